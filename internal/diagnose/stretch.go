package diagnose

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

var absent = math.NaN()

func known(x float64) bool { return !math.IsNaN(x) }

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
	if i := slices.IndexFunc(values, known); i >= 0 {
		return values[i]
	}
	return absent
}

// moment is a sample with the seconds that it stands for, so that evidence is
// counted in time and not in rows.
type moment struct {
	*gpu.Sample
	seconds float64
	active  float64 // its activity, which nearly every rule asks for
	steps   steps
}

func newMoment(sample *gpu.Sample) moment {
	m := moment{Sample: sample}
	m.active = measureActivity(m)
	m.steps = measureSteps(m)
	return m
}

type stretch []moment

// A step longer than this many usual steps is a hole in the data.
const holeSteps = 5

func newStretch(samples []gpu.Sample) stretch {
	s := make(stretch, len(samples))
	for i := range samples {
		s[i] = newMoment(&samples[i])
	}
	s.weigh()
	return s
}

// weigh gives each moment the time until the next.
func (s stretch) weigh() {
	steps := make([]float64, 0, len(s))
	for i := 1; i < len(s); i++ {
		if step := s[i].Time.Sub(s[i-1].Time).Seconds(); step > 0 {
			steps = append(steps, step)
		}
	}
	usual := 1.0
	if len(steps) > 0 {
		usual = median(steps)
	}
	for from := 0; from < len(s); {
		// Samples with one stamp, from a clock of whole seconds, share its step.
		to := from + 1
		for to < len(s) && s[to].Time.Equal(s[from].Time) {
			to++
		}
		step := usual
		if to < len(s) {
			if next := s[to].Time.Sub(s[from].Time).Seconds(); next > 0 && next <= holeSteps*usual {
				step = next
			}
		}
		for i := from; i < to; i++ {
			s[i].seconds = cmp.Or(s[i].Span.Seconds(), step/float64(to-from))
		}
		from = to
	}
}

func median(values []float64) float64 {
	sorted := slices.Clone(values)
	slices.Sort(sorted)
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func duration(seconds float64) time.Duration {
	return time.Duration(min(seconds, 1e9) * float64(time.Second))
}

func (s stretch) seconds() float64 {
	total := 0.0
	for _, m := range s {
		total += m.seconds
	}
	return total
}

// interval is the usual time between samples.
func (s stretch) interval() float64 { return s.seconds() / float64(len(s)) }

func (s stretch) start() time.Time { return s[0].Time }
func (s stretch) end() time.Time   { return s[len(s)-1].Time.Add(duration(s[len(s)-1].seconds)) }

// between returns the moments from one time up to, but not at, another.
func (s stretch) between(from, to time.Time) stretch {
	at := func(t time.Time) int { return sort.Search(len(s), func(i int) bool { return !s[i].Time.Before(t) }) }
	first := at(from)
	return s[first:max(first, at(to))]
}

// last returns the moments of the final seconds.
func (s stretch) last(seconds float64) stretch {
	from := len(s)
	for from > 0 && seconds > s[from-1].seconds/2 {
		from--
		seconds -= s[from].seconds
	}
	return s[from:]
}

// cut parts the stretch into at most n pieces of about the same time.
func (s stretch) cut(n int) []stretch {
	var pieces []stretch
	each, elapsed, from := s.seconds()/float64(n), 0.0, 0
	for i, m := range s {
		elapsed += m.seconds
		if i == len(s)-1 || (len(pieces) < n-1 && elapsed+m.seconds/2 > each*float64(len(pieces)+1)) {
			pieces, from = append(pieces, s[from:i+1]), i+1
		}
	}
	return pieces
}

// where copies only if the moments that it keeps do not all follow each other.
func (s stretch) where(keep func(moment) bool) stretch {
	from := 0
	for from < len(s) && !keep(s[from]) {
		from++
	}
	to := from
	for to < len(s) && keep(s[to]) {
		to++
	}
	kept := s[from:to:to]
	for i := to + 1; i < len(s); i++ {
		if keep(s[i]) {
			kept = append(slices.Grow(kept, len(s)-i), s[i])
		}
	}
	return kept
}

// measure takes one number from a sample, or NaN.
type measure func(moment) float64

// reading measures the first of the readings that a sample has.
func reading(readings ...gpu.Reading) measure {
	return func(s moment) float64 { return s.Value(readings...) }
}

var (
	smClock    = reading(gpu.SMClock, gpu.GraphicsClock)
	maxSMClock = reading(gpu.MaxSMClock, gpu.MaxGraphicsClock)
	power      = reading(gpu.Power)
	heat       = reading(gpu.Temperature)
	memoryUsed = reading(gpu.MemoryUsed)
)

// mean is weighted by time, over the samples that have the value.
func (s stretch) mean(of measure) float64 {
	sum, seconds := 0.0, 0.0
	for _, m := range s {
		if v := of(m); known(v) {
			sum, seconds = sum+v*m.seconds, seconds+m.seconds
		}
	}
	return sum / seconds
}

// share is the part of the time, 0 to 1, for which the value passes the test.
func (s stretch) share(of measure, test func(float64) bool) float64 {
	return s.mean(func(sample moment) float64 {
		switch v := of(sample); {
		case !known(v):
			return absent
		case test(v):
			return 1
		}
		return 0
	})
}

func (s stretch) quantile(of measure, q float64) float64 {
	// A live window and its rhythm stay on the stack. Room is zeroed, so the window gets less.
	var points []point
	switch {
	case len(s) <= 32:
		points = make([]point, 0, 32)
	case len(s) <= 320:
		points = make([]point, 0, 320)
	default:
		points = make([]point, 0, len(s))
	}
	for _, m := range s {
		if v := of(m); known(v) {
			points = append(points, point{v, m.seconds})
		}
	}
	return quantileOf(points, q)
}

func (s stretch) median(of measure) float64 { return s.quantile(of, 0.5) }

func (s stretch) peak(of measure) float64 {
	best := absent
	for _, m := range s {
		best = greatest(best, of(m))
	}
	return best
}

// spread is the distance between the quartiles as a share of the median.
func (s stretch) spread(of measure) float64 {
	return (s.quantile(of, 0.75) - s.quantile(of, 0.25)) / s.median(of)
}

func (s stretch) latest(of measure) float64 {
	for _, m := range slices.Backward(s) {
		if v := of(m); known(v) {
			return v
		}
	}
	return absent
}

// growth adds up a counter's rises, so that a reset does not count as a fall.
func (s stretch) growth(of measure) float64 {
	total, previous := absent, absent
	for _, m := range s {
		if v := of(m); known(v) {
			total, previous = firstKnown(total+max(0, v-previous), 0), v
		}
	}
	return total
}
