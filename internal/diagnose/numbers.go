package diagnose

import (
	"math"
	"slices"
	"time"
)

var absent = math.NaN()

func known(x float64) bool { return !math.IsNaN(x) }

// notUnder is true of a value that reaches the limit or is absent.
func notUnder(x, limit float64) bool { return !(x < limit) }

// notOver is true of a value that stays under the limit or is absent.
func notOver(x, limit float64) bool { return !(x >= limit) }

// greatest is the largest of the values that are known.
func greatest(values ...float64) float64 {
	best := absent
	for _, v := range values {
		if v > best || !known(best) {
			best = v
		}
	}
	return best
}

func firstKnown(values ...float64) float64 {
	for _, v := range values {
		if known(v) {
			return v
		}
	}
	return absent
}

func alike(a, b, tolerance float64) bool { return math.Abs(a-b) <= tolerance*max(a, b) }

// median sorts the values.
func median(values []float64) float64 {
	if len(values) == 0 {
		return absent
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func duration(seconds float64) time.Duration {
	return time.Duration(math.Round(min(seconds, 1e9) * float64(time.Second)))
}

// mean is a weighted mean of the values that are known.
type mean struct{ value, weight float64 }

func (m *mean) add(value, weight float64) {
	if known(value) && weight > 0 {
		m.weight += weight
		m.value += (value - m.value) * weight / m.weight
	}
}

func (m *mean) join(other mean) { m.add(other.value, other.weight) }

// follow is add for a mean that forgets what is older than about a minute.
func (m *mean) follow(value, seconds float64) {
	const remembered = 60
	m.weight = min(m.weight, remembered)
	m.add(value, seconds)
}

func (m mean) get() float64 {
	if m.weight == 0 {
		return absent
	}
	return m.value
}
