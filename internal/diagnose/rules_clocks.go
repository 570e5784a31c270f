package diagnose

import (
	"fmt"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// Under this busy %, the driver lowers the clocks by choice.
	clockMattersFrom = 50
	// No driver throttles for a core under this many °C. Memory has its own, higher limit.
	coolBelow = 65
	hotMemory = 85
)

var (
	// A reason counts when the driver gives it for this % of the working time.
	flagged = threshold{30, 15}
	// Boost wanders by a few % with heat and voltage on a sound card.
	clockDown = threshold{0.10, 0.03}
	// A sound card may come set a tenth under its top.
	clockSetDown = threshold{0.15, 0.03}
	// With no reason given, only a far larger loss is beyond doubt.
	clockFarDown = threshold{0.30, 0.05}
	// A kernel that waits on memory feels a lower SM clock only past this loss.
	clockDownForMemory = threshold{0.40, 0.05}
	// Drivers start to throttle between 83 and 90 °C, by model.
	throttleHeat = threshold{83, 2}
	nearLimit    = threshold{atLimitShare, 0.04}

	thermalReasons = []gpu.Reading{gpu.EventSoftThermal, gpu.EventHardThermal}
)

// judgeClocks finds what holds the clocks down. A flag alone is no proof, nor
// is power at the limit: the clock has to be down too, where it is known.
func judgeClocks(e *evidence) *claim {
	if e.level < clockMattersFrom {
		return nil
	}
	for _, rule := range []func(*evidence) *claim{judgeBrake, judgeHeat, judgePowerCap, judgeSlowdown} {
		c := rule(e)
		if c == nil {
			continue
		}
		if e.lossShown() {
			c.lost = e.clockLoss
		}
		if c.verdict != ThermalThrottled && e.memorySaturated() {
			c.minor = !e.reaches(c.verdict, e.clockLoss, clockDownForMemory)
		}
		return c
	}
	return nil
}

// clockMayBeDown is true unless the readings show the clock to be fine.
func (e *evidence) clockMayBeDown(v Verdict) bool {
	return !e.fullClockSure || e.reaches(v, e.clockLoss, clockDown)
}

// lossShown is false where a throttled clock is as high as any that the card is known to reach.
func (e *evidence) lossShown() bool { return e.fullClockSure && e.clockLoss >= 0.01 }

// throttledBy is true of reasons that last, or that are brief and cut so deep as to cost as much.
func (e *evidence) throttledBy(v Verdict, reasons ...gpu.Reading) bool {
	flag := e.flag(reasons...)
	if !(flag > 0) {
		return false
	}
	share, on, off := e.working.clocksUnder(reasons...)
	return e.reaches(v, flag, flagged) || e.reaches(v, share*(1-on/off), clockDown)
}

func (e *evidence) clockPhrase() string {
	switch {
	case e.lossShown() && e.fullClock > e.card.highestClock && e.fullClock != e.all.latest(maxSMClock):
		return fmt.Sprintf("the SM clock is %.0f MHz, about %.0f%% under what such a card reaches", e.clock, 100*e.clockLoss)
	case e.lossShown():
		return fmt.Sprintf("the SM clock is %.0f of %.0f MHz, %.0f%% down", e.clock, e.fullClock, 100*e.clockLoss)
	case known(e.clock):
		return fmt.Sprintf("the SM clock is %.0f MHz", e.clock)
	}
	return "the clock is not known"
}

// judgeBrake comes before heat: the brake also sets the hardware slowdown bit.
func judgeBrake(e *evidence) *claim {
	share := e.flag(gpu.EventPowerBrake)
	if !e.throttledBy(ClockLimited, gpu.EventPowerBrake) {
		return nil
	}
	return claimOf(ClockLimited, 0.85, "The chassis or power supply asserts the power brake %.0f%% of the time; %s.", share, e.clockPhrase()).
		backedBy(e.fullClockSure, 0.1, needClocks).advising(adviseBrake(e.card))
}

func judgeHeat(e *evidence) *claim {
	target := e.all.latest(reading(gpu.TemperatureTarget))
	hot := e.reaches(ThermalThrottled, e.temperature, threshold{firstKnown(target-2, throttleHeat.at), throttleHeat.slack})
	reasons := thermalReasons
	if hot {
		reasons = append([]gpu.Reading{gpu.EventHardSlowdown}, reasons...)
	}
	at := ""
	if known(e.temperature) {
		at = fmt.Sprintf(" at %.0f C", e.temperature)
	}
	hard := e.reaches(ThermalThrottled, e.flag(gpu.EventHardThermal), flagged)
	// A log may never have seen the clock that the card has when cool, and an estimate of it errs low.
	stated := e.all.latest(maxSMClock)
	unproven := (!known(stated) && !(e.temperature < coolBelow)) || (hot && !e.card.reaches(stated))
	// Some laptops keep the flag on while cool. Memory with no sensor of its
	// own can also set it, so it stands unless the cap explains the clock.
	warm := hard || e.temperature >= coolBelow || e.working.peak(reading(gpu.MemoryTemperature)) >= hotMemory
	capped := !warm && known(e.temperature) && (e.flag(gpu.EventPowerCap) >= flagged.at || e.powerShare >= nearLimit.at)
	if e.throttledBy(ThermalThrottled, reasons...) && !capped && (hard || unproven || e.clockMayBeDown(ThermalThrottled)) {
		c := claimOf(ThermalThrottled, 0.55, "The driver reports thermal slowdown %.0f%% of the time%s; %s.", e.flag(reasons...), at, e.clockPhrase())
		switch {
		case warm:
			c.confidence += 0.2
		case !known(e.temperature):
			c.lacking(needTemperatures)
		case !known(e.working.peak(reading(gpu.MemoryTemperature))):
			c.detail += " The core is cool, so the heat may be the memory's."
			c.lacking(needMemoryHeat)
		}
		if e.fullClockSure && e.clockLoss >= clockDown.at-clockDown.slack {
			c.confidence += 0.2
		} else if !known(stated + e.clock) {
			c.lacking(needClocks)
		}
		return c.advising(adviseHeat(e))
	}
	// dmon's thermal flag has been seen to stay off on a throttled card, so
	// only the driver naming another reason clears a hot, slow GPU.
	otherReason := e.flag(gpu.EventPowerCap, gpu.EventClockSetting) >= flagged.at || e.powerShare >= 0.97
	if hot && !otherReason && e.fullClockSure && e.reaches(ThermalThrottled, e.clockLoss, clockDown) {
		return claimOf(ThermalThrottled, 0.6, "The GPU sits%s, where drivers throttle, and %s.", at, e.clockPhrase()).
			lacking(needReasons).advising(adviseHeat(e))
	}
	return nil
}

func judgePowerCap(e *evidence) *claim {
	share := e.flag(gpu.EventPowerCap)
	isFlagged := e.reaches(PowerLimited, share, flagged)
	down := e.reaches(PowerLimited, e.clockLoss, clockDown)
	var c *claim
	switch {
	case e.reaches(PowerLimited, e.powerShare, nearLimit) && (down || (isFlagged && !e.fullClockSure)):
		c = claimOf(PowerLimited, 0.6, "Power is at its limit, %.0f of %.0f W, and %s.", e.power, e.powerLimit, e.clockPhrase())
	case isFlagged && down && e.fullClockSure && !(e.powerShare < 0.75):
		// Mean power stays under the limit when only its peaks are cut.
		c = claimOf(PowerLimited, 0.5, "The driver reports the power cap %.0f%% of the time, and %s.", share, e.clockPhrase())
	case known(e.powerLimit):
		return nil
	case down && e.fullClockSure && e.powerHeldFlat(), isFlagged && !e.fullClockSure && e.powerHeldFlat():
		c = claimOf(PowerLimited, 0.4, "Power is held flat at %.0f W, as by a limit that the log does not state, and %s.", e.power, e.clockPhrase())
	default:
		return nil
	}
	if !known(e.powerLimit) {
		c.lacking(needPower)
	}
	c.backedBy(e.fullClockSure, 0.15, needClocks).backedBy(isFlagged, 0.15, needReasons)
	// Kernels that wait on memory lose nothing to a cap, and a small loss of
	// clock may matter less than the kind of work.
	memoryUnread := !known(e.memoryBusy) && !e.counters.present() && !(e.clockLoss >= clockDownForMemory.at)
	if memoryUnread {
		c.lacking(needMemoryBusy)
	}
	if memoryUnread || !(e.clockLoss >= 2*clockDown.at) {
		c.confidence = min(c.confidence, 0.75)
	}
	return c.advising(advisePower(e))
}

// powerHeldFlat sees a power controller at work: it moves the clock to keep
// power still, near the highest ever drawn. A locked clock does the opposite.
func (e *evidence) powerHeldFlat() bool {
	return e.working.spread(power) < 0.04 && e.power >= 0.7*e.card.highestPower && !e.clockHeldFlat()
}

func (e *evidence) clockHeldFlat() bool {
	usual := e.working.median(smClock)
	return e.working.share(smClock, func(clock float64) bool { return clock == usual }) >= 0.9
}

func judgeSlowdown(e *evidence) *claim {
	for _, cause := range []struct {
		reason gpu.Reading
		phrase string
		advice func(*card) Advice
	}{
		{gpu.EventHardSlowdown, "The hardware slows the GPU, and not for heat,", adviseBrake},
		{gpu.EventClockSetting, "A clock setting applies", adviseClockSetting},
		{gpu.EventSyncBoost, "Sync boost ties the GPU to a slower one", adviseSyncBoost},
		{gpu.EventDisplayClock, "A display clock setting applies", adviseClockSetting},
	} {
		share := e.flag(cause.reason)
		// A clock setting is also flagged when it is set to the top.
		proven := e.reaches(ClockLimited, e.clockLoss, clockSetDown) && e.fullClockSure
		if e.throttledBy(ClockLimited, cause.reason) && (proven || cause.reason == gpu.EventHardSlowdown) {
			return claimOf(ClockLimited, 0.75, "%s %.0f%% of the time; %s.", cause.phrase, share, e.clockPhrase()).
				backedBy(proven, 0.15, needClocks).advising(cause.advice(e.card))
		}
	}
	// A clock that moves may be a cap that is not logged, unless the reasons say no.
	flat, reasonsRead := e.clockHeldFlat(), e.flag(gpu.EventPowerCap) < flagged.at && !(e.flag(thermalReasons...) >= flagged.at)
	farDown := clockFarDown
	switch {
	case !e.fullClockSure:
		farDown.at = 0.4 // Kepler and Maxwell cards run a third below lowestBoost
	case flat && reasonsRead && known(e.all.latest(maxSMClock)):
		farDown.at = clockSetDown.at // a lock sets no reason on some drivers
	case flat:
		farDown.at = 0.2 // boost that is free to move does not stand still this far down
	}
	if e.level < 80 || !e.reaches(ClockLimited, e.clockLoss, farDown) || (!flat && !reasonsRead && !(e.powerShare < 0.75)) {
		return nil
	}
	how := "with no sign of heat or a power cap"
	if flat {
		how = "and never moves, as when it is locked"
	}
	return claimOf(ClockLimited, 0.5, "Under full load %s, %s.", e.clockPhrase(), how).
		backedBy(e.fullClockSure, 0.15, needClocks).backedBy(reasonsRead, 0.1, needReasons).advising(adviseClockSetting(e.card))
}
