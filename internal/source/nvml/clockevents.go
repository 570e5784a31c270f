package nvml

import (
	"fmt"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func clockEventMask(h ml.Device) reader {
	mask := func(symbol string, call func() (uint64, ml.Return)) reader {
		return func(s *gpu.Sample) ml.Return {
			reasons, ret := get(symbol, call)
			if ret == ml.SUCCESS {
				s.SetReasons(reasons)
			}
			return ret
		}
	}
	return either(
		mask("nvmlDeviceGetCurrentClocksEventReasons", h.GetCurrentClocksEventReasons),
		mask("nvmlDeviceGetCurrentClocksThrottleReasons", h.GetCurrentClocksThrottleReasons),
	)
}

// clockEventCounters lists the time counters of a driver version. The ids of the
// three slowdowns have moved, and elsewhere name settings that answer just as well.
func clockEventCounters(driver string) []field {
	counters := []field{
		timeCounter(ml.FI_DEV_PERF_POLICY_POWER, gpu.EventPowerCap),
		timeCounter(ml.FI_DEV_PERF_POLICY_SYNC_BOOST, gpu.EventSyncBoost),
	}
	var major, minor int
	var firstID uint32
	switch _, err := fmt.Sscanf(driver, "%d.%d", &major, &minor); {
	case err == nil && (major > 580 || major == 580 && minor >= 82):
		firstID = 269
	case err == nil && major >= 575 && (major < 580 || minor <= 65):
		firstID = 251
	default: // older, or of a version whose ids are not known
		return append(counters, timeCounter(ml.FI_DEV_PERF_POLICY_THERMAL, gpu.EventSoftThermal))
	}
	return append(counters,
		timeCounter(firstID, gpu.EventSoftThermal),
		timeCounter(firstID+1, gpu.EventHardThermal),
		timeCounter(firstID+2, gpu.EventPowerBrake),
	)
}

// timeCounter replaces the mask's 0 or 100 by the share of the interval spent
// under a reason. The mask stands where the counter has not grown.
func timeCounter(id uint32, share gpu.Reading) field {
	const (
		// A counter is updated in steps, so one interval can get a little of the last.
		greatestShare = 1.25
		// One that outruns the clock this often in a row is not a time.
		distrustAfter = 3
	)
	total := gpu.ReasonTimes[share]
	var spent counter
	overruns := 0
	return field{id: id, store: func(s *gpu.Sample, nanoseconds, at float64) {
		if overruns == distrustAfter {
			return
		}
		rate := spent.rate(nanoseconds/1e9, at)
		if rate > greatestShare {
			overruns++
			return
		}
		overruns = 0
		s.Set(total, nanoseconds/1e9)
		if rate > 0 || !s.Has(share) {
			s.Set(share, 100*min(1, rate))
		}
	}}
}
