package nvml

import (
	"math"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// sameLoad is the most points of Busy by which two readings of one load differ.
const sameLoad = 10

// matchSpan makes power and memory busy tell of the span that the sample's mean Busy tells of.
// The driver gives both for an instant, and start and end are the polls around the span.
func matchSpan(s, start, end *gpu.Sample) {
	busy := s.Value(gpu.Busy)
	// A poll that saw the span's load stands for it. The energy counter, which grows in steps, would add noise.
	for _, poll := range []*gpu.Sample{end, start} {
		if math.Abs(poll.Value(gpu.Busy)-busy) <= sameLoad {
			replace(s, gpu.Power, poll.Value(gpu.Power))
			replace(s, gpu.MemoryBusy, poll.Value(gpu.MemoryBusy))
			return
		}
	}
	replace(s, gpu.Power, meanPower(busy, start, end))
	// Memory is busy only while the GPU is, so their ratio carries over from a poll that saw work.
	if seen := start.Value(gpu.Busy) + end.Value(gpu.Busy); seen > sameLoad {
		replace(s, gpu.MemoryBusy, min(100, busy*(start.Value(gpu.MemoryBusy)+end.Value(gpu.MemoryBusy))/seen))
	} else {
		s.Remove(gpu.MemoryBusy)
	}
}

// meanPower is the energy counter's rate. Where the load lies between those of the two polls,
// so does the power, which is interpolated if the counter is absent or says otherwise.
func meanPower(busy float64, start, end *gpu.Sample) float64 {
	counted := (end.Value(gpu.Energy) - start.Value(gpu.Energy)) / end.Time.Sub(start.Time).Seconds()
	from, to := start.Value(gpu.Power), end.Value(gpu.Power)
	share := (busy - start.Value(gpu.Busy)) / (end.Value(gpu.Busy) - start.Value(gpu.Busy))
	between := share > 0 && share < 1
	switch {
	case between && (counted-from)*(counted-to) < 0, !between && counted > 0:
		return counted
	case between:
		return from + share*(to-from)
	}
	return (from + to) / 2
}

// replace leaves an absent reading absent, and one with no better value as it is.
func replace(s *gpu.Sample, r gpu.Reading, value float64) {
	if s.Has(r) {
		s.Set(r, value)
	}
}
