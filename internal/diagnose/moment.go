package diagnose

import (
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// Below this busy %, the readings are a display or the driver, not a job.
	quietBelow = 3
	// A GPU with a job leaves its resting clock (210 to 450 MHz, P5 or slower)
	// at once. One that stays there is drawing a desktop, which at so low a
	// clock can take a quarter of the time.
	restingClock, restingPState, desktopBusy = 450, 5, 25
	// With the driver's word that it is idle, a desktop may take more. A card that is
	// stuck at its resting clock can give that reason too, but its job keeps it full.
	idleDesktopBusy = 60
	// Below this % of a link, traffic is commands and small copies.
	linkIdleBelow = 15
	// The driver holds power within a few % of the limit, and readings lag it.
	atLimitShare = 0.92
)

// moment is one sample of one GPU, with what it says about the use of its time.
type moment struct {
	gpu.Sample
	round int
	// step is the seconds since the previous sample. Of them, the sample stands
	// for seconds, and hole are unseen.
	step, seconds, hole float64
	// In % of the time. Busy is kernels, active adds copies, and peak is the
	// highest of the driver's finer steps.
	busy, active, peak float64
	holdsMemory        bool
	unowned            bool // no process accounts for its load
	setting            int
	// leadIn is the share of the sample that passed before its job began.
	leadIn float64

	run, spin *run
}

func (m *moment) measure(c *card) {
	m.busy, m.setting = kernelBusy(&m.Sample), c.limits.settingOf(&m.Sample)
	switch {
	case !known(m.busy) && (AtPowerLimit(&m.Sample) || (heatFlag(&m.Sample) >= flagged && m.Value(gpu.Temperature) >= coolBelow)):
		m.busy = 100 // nothing but work brings a GPU to its limits
	case drawsDesktop(&m.Sample):
		m.busy, m.BusyTrace = 0, nil
	}
	m.busy = min(100, max(0, m.busy))
	m.active = m.busy
	if copying, traced := m.Get(gpu.CopyWait); traced {
		m.active = min(100, m.busy+copying)
	} else if load := c.linkLoad(&m.Sample); load >= linkIdleBelow {
		m.active = max(m.busy, linkBusy(load))
	}
	m.peak = m.active
	if len(m.BusyTrace) > 0 {
		m.peak = max(m.active, float64(slices.Max(m.BusyTrace)))
	} else if peak, glimpsed := m.Get(gpu.BusyPeak); glimpsed && m.active >= quietBelow {
		m.peak = max(m.active, peak)
	}
}

// linkBusy is the % of the time that a link is in use. One that never rests shows about half its nominal rate.
func linkBusy(load float64) float64 { return min(100, 2*load) }

func drawsDesktop(s *gpu.Sample) bool {
	busy := kernelBusy(s)
	if !(busy <= idleDesktopBusy) || !(smClock(s) <= restingClock || s.Value(gpu.PState) >= restingPState) {
		return false
	}
	calledIdle := s.Value(gpu.EventIdle) >= 50
	return calledIdle || (busy <= desktopBusy && !slices.ContainsFunc(s.BusyTrace, func(step float32) bool { return step > idleDesktopBusy }))
}

func kernelBusy(s *gpu.Sample) float64 { return s.Value(gpu.Busy, gpu.GraphicsActive, gpu.SMActive) }
func smClock(s *gpu.Sample) float64    { return s.Value(gpu.SMClock, gpu.GraphicsClock) }
func maxSMClock(s *gpu.Sample) float64 { return s.Value(gpu.MaxSMClock, gpu.MaxGraphicsClock) }

func memoryShare(s *gpu.Sample) float64 {
	if total := s.Value(gpu.MemoryTotal); total > 0 {
		return s.Value(gpu.MemoryUsed) / total
	}
	return absent
}

// heatFlag and slowdownFlag are the % of the time for which the driver gave such a reason.
func heatFlag(s *gpu.Sample) float64 {
	return greatest(s.Value(gpu.EventSoftThermal), s.Value(gpu.EventHardThermal))
}

func slowdownFlag(s *gpu.Sample) float64 {
	return greatest(heatFlag(s), s.Value(gpu.EventHardSlowdown), s.Value(gpu.EventPowerBrake))
}

// AtPowerLimit reports whether a sample draws all the power that it may.
func AtPowerLimit(s *gpu.Sample) bool {
	limit := s.Value(gpu.PowerLimit)
	return limit > 0 && s.Value(gpu.Power) >= atLimitShare*limit
}
