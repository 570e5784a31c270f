package diagnose

import (
	"math"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// Below this busy %, the readings are a display or the driver, not a job.
	quietBelow = 3
	// A GPU with a job leaves its resting clock (210 to 450 MHz, P5 or slower)
	// at once. One that stays there is drawing a desktop, which at so low a
	// clock can take a quarter of the time.
	restingClock   = 450
	restingPState  = 5
	restingBusyMax = 25
	// With the driver's word that it is idle, a desktop may take more. A card that is
	// stuck at its resting clock can give that reason too, but its job keeps it full.
	idleBusyMax = 60
	// Below this % of a link, traffic is commands and small copies.
	linkIdleBelow = 15
)

// kernelBusy is the % of time with a kernel running.
var kernelBusy = reading(gpu.Busy, gpu.SMActive)

// activity is the % of time for which the GPU had something to do, copies included.
func activity(s moment) float64 { return s.active }

func measureActivity(s moment) float64 {
	busy := kernelBusy(s)
	if !known(busy) {
		// Nothing but work brings a GPU to its power limit.
		if atPowerLimit(s) {
			return 100
		}
		return absent
	}
	if (busy <= restingBusyMax && atRestingClock(s)) || calledIdle(s) {
		busy = 0
	}
	if copying, traced := s.Get(gpu.CopyWait); traced {
		return busy + copying
	}
	if load := linkLoad(s); load >= linkIdleBelow {
		// Even a link that never rests shows only about half its nominal rate.
		return min(100, max(busy, 2*load))
	}
	return busy
}

func atRestingClock(s moment) bool {
	return smClock(s) <= restingClock || s.Value(gpu.PState) >= restingPState
}

func calledIdle(s moment) bool {
	return s.Value(gpu.EventIdle) >= 50 && kernelBusy(s) <= idleBusyMax && atRestingClock(s)
}

// steps sums up the driver's finer readings within a sample, unless they are a
// desktop's. Each live verdict walks minutes of them, and need not fetch the samples.
//
// With a fifth field here or in moment, the compiler would no longer keep them in registers.
type steps struct {
	peak  float32 // NaN where there are none
	floor uint8   // no step is under it
	count uint8   // 0 for more than it holds
	// timed: the steps time the sample's work, as no copies add to it.
	timed bool
}

func measureSteps(s moment) steps {
	if len(s.BusyTrace) == 0 || calledIdle(s) {
		return steps{peak: float32(absent)}
	}
	sum := steps{peak: slices.Max(s.BusyTrace), floor: uint8(slices.Min(s.BusyTrace)), timed: !(activity(s) > kernelBusy(s))}
	if len(s.BusyTrace) <= math.MaxUint8 {
		sum.count = uint8(len(s.BusyTrace))
	}
	return sum
}

func quiet(s moment) bool { return activity(s) < quietBelow && !(s.steps.peak > restingBusyMax) }

func notQuiet(s moment) bool { return !quiet(s) }

// The driver holds power within a few % of the limit, and readings lag it.
const atLimitShare = 0.92

func atPowerLimit(s moment) bool {
	return s.Value(gpu.PowerLimit) > 0 && power(s) >= atLimitShare*s.Value(gpu.PowerLimit)
}

func linkLoad(s moment) float64 { return greatest(pcieLoad(s), nvlinkLoad(s)) }

// pcieLoad adds both directions: a job that copies in and then out keeps the
// link busy all the time while each direction shows half.
func pcieLoad(s moment) float64 {
	load := s.Value(gpu.PCIeReceiveLoad) + s.Value(gpu.PCIeTransmitLoad)
	if !known(load) && s.Has(gpu.PCIeReceive) {
		load = 100 * (s.Value(gpu.PCIeReceive) + s.Value(gpu.PCIeTransmit)) / pcieCapacity(s)
	}
	return min(100, load)
}

// pcieCapacity is in bytes/s each way. Where the link is not logged it takes
// Gen 4 x16, the middle of what is in use.
func pcieCapacity(s moment) float64 {
	generation := firstKnown(s.Value(gpu.PCIeMaxGen, gpu.PCIeGen), 4)
	return gpu.PCIeRate(generation, firstKnown(s.Value(gpu.PCIeWidth), 16))
}

func nvlinkLoad(s moment) float64 {
	const bytesPerLink = 25e9 // each way, from Volta to Hopper
	if load, ok := s.Get(gpu.NVLinkLoad); ok {
		return load
	}
	if links := s.Value(gpu.NVLinksUp); links > 0 {
		return min(100, 100*max(s.Value(gpu.NVLinkReceive), s.Value(gpu.NVLinkTransmit))/(links*bytesPerLink))
	}
	return absent
}

// peakBusy is the highest of the driver's finer steps within a sample.
func peakBusy(s moment) float64 {
	if !known(float64(s.steps.peak)) {
		return activity(s)
	}
	return float64(s.steps.peak)
}
