package nvml

import (
	"cmp"
	"slices"
	"time"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func utilisation(h ml.Device, sharedMemory bool) reader {
	return func(s *gpu.Sample) ml.Return {
		rates, ret := get("nvmlDeviceGetUtilizationRates", h.GetUtilizationRates)
		if ret != ml.SUCCESS {
			return ret
		}
		s.Set(gpu.Busy, float64(rates.Gpu))
		if !sharedMemory { // there it stays 0 under any load
			s.Set(gpu.MemoryBusy, float64(rates.Memory))
		}
		return ret
	}
}

// busyTrace reads the driver's buffer of utilisation samples, which covers the
// whole time since the last poll, where the plain reading covers only its end.
func busyTrace(h ml.Device) reader {
	// The driver adds a sample at least once a second. A longer silence means
	// that the wall clock, which stamps them, has stepped back.
	const longestSilence = 3 * time.Second
	var lastSeen uint64
	var lastArrival time.Time
	return func(s *gpu.Sample) ml.Return {
		var kind ml.ValueType
		var buffer []ml.Sample
		ret := invoke("nvmlDeviceGetSamples", func() (ret ml.Return) {
			kind, buffer, ret = h.GetSamples(ml.GPU_UTILIZATION_SAMPLES, lastSeen)
			return ret
		})
		if ret != ml.SUCCESS && ret != ml.ERROR_NOT_FOUND {
			lastSeen = 0
			return ret
		}
		buffer = slices.DeleteFunc(buffer, func(step ml.Sample) bool { return step.TimeStamp <= lastSeen })
		if ret == ml.ERROR_NOT_FOUND || len(buffer) == 0 {
			if s.Time.Sub(lastArrival).Abs() > longestSilence {
				lastSeen = 0
			}
			return ml.SUCCESS
		}
		slices.SortFunc(buffer, func(a, b ml.Sample) int { return cmp.Compare(a.TimeStamp, b.TimeStamp) })
		if lastSeen != 0 { // the first answer reaches back to before any poll
			setTrace(s, kind, buffer)
		}
		lastSeen, lastArrival = buffer[len(buffer)-1].TimeStamp, s.Time
		return ret
	}
}

func setTrace(s *gpu.Sample, kind ml.ValueType, buffer []ml.Sample) {
	trace, sum := make([]float32, len(buffer)), 0.0
	for i, step := range buffer {
		busy := decode(kind, step.SampleValue)
		if !gpu.Percent.Plausible(busy) {
			return
		}
		trace[i] = float32(busy)
		sum += busy
	}
	s.BusyTrace = trace
	s.Set(gpu.Busy, sum/float64(len(trace)))
}
