package gpu

import "slices"

// Means holds the mean of each reading over the time in which it was read.
// The zero value is empty. Copies share their storage.
type Means struct {
	Sample
	Seconds float64
	// weights holds each reading's seconds. It is nil while all have the same.
	weights []float64
}

// Add takes in a sample that stands for the given time.
func (m *Means) Add(s *Sample, seconds float64) { m.add(s, seconds, nil) }

// Join takes in other means.
func (m *Means) Join(other *Means) { m.add(&other.Sample, other.Seconds, other.weights) }

func (m *Means) add(s *Sample, seconds float64, weights []float64) {
	switch {
	case seconds <= 0:
		return
	case m.Seconds == 0:
		m.present, m.values, m.weights = s.present, append(m.values[:0], s.values...), slices.Clone(weights)
	case m.present == s.present && m.weights == nil && weights == nil:
		share := seconds / (m.Seconds + seconds)
		for i, value := range s.values {
			m.values[i] += (value - m.values[i]) * share
		}
	default:
		m.addEach(s, seconds, weights)
	}
	m.Seconds += seconds
}

func (m *Means) addEach(s *Sample, seconds float64, weights []float64) {
	if m.weights == nil {
		m.weights = slices.Repeat([]float64{m.Seconds}, len(m.values))
	}
	for r, value := range s.All() {
		slot := m.slot(r)
		if !m.Has(r) {
			m.Set(r, value)
			m.weights = slices.Insert(m.weights, slot, 0)
		}
		if weights != nil {
			seconds = weights[s.slot(r)]
		}
		m.weights[slot] += seconds
		m.values[slot] += (value - m.values[slot]) * seconds / m.weights[slot]
	}
}
