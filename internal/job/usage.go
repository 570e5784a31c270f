package job

import (
	"math"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Usage sums up every sample of a GPU, also those that a long track does not keep.
type Usage struct {
	Samples int

	readings [gpu.Readings]tally
	joules   *float64
	last     gpu.Sample
}

type tally struct{ count, sum, peak float64 }

// Power is not known over a gap longer than this, unless the driver counted the energy.
const longestGap = time.Minute

func (u *Usage) add(s *gpu.Sample) {
	u.Samples++
	for reading, value := range s.All() {
		t := &u.readings[reading]
		if t.count == 0 || value > t.peak {
			t.peak = value
		}
		t.count, t.sum = t.count+1, t.sum+value
	}
	joules := s.Value(gpu.Energy) - u.last.Value(gpu.Energy)
	if gap := s.Time.Sub(u.last.Time); !(joules >= 0) && gap <= longestGap { // no counter, or it was reset
		joules = gap.Seconds() * (s.Value(gpu.Power) + u.last.Value(gpu.Power)) / 2
	}
	if joules >= 0 {
		if u.joules != nil {
			joules += *u.joules
		}
		u.joules = &joules
	}
	u.last = *s
}

// Mean is NaN for a reading that was never taken.
func (u *Usage) Mean(r gpu.Reading) float64 { return u.readings[r].sum / u.readings[r].count }

// Peak is NaN for a reading that was never taken.
func (u *Usage) Peak(r gpu.Reading) float64 {
	if u.readings[r].count == 0 {
		return math.NaN()
	}
	return u.readings[r].peak
}

// Joules is the energy used from the first sample to the last, or NaN.
func (u *Usage) Joules() float64 {
	if u.joules == nil {
		return math.NaN()
	}
	return *u.joules
}
