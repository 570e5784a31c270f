package diagnose

import (
	"fmt"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// Under this busy %, the driver lowers the clocks by choice.
	clockMattersFrom = 50
	// A reason counts when the driver gives it for this % of the working time.
	flagged = 30

	// Boost wanders by less than this share with heat and voltage on a sound card.
	clockDown = 0.10
	// A sound card may come set a tenth under its top.
	clockSetDown = 0.15
	// With no reason given, only a far larger loss is beyond doubt.
	clockFarDown = 0.30
	// A kernel that waits on memory feels a lower SM clock only past this loss.
	// Kepler and Maxwell cards run nearly as far below lowestBoost.
	clockVeryLow = 0.40

	// No driver throttles for a core under this many °C. Memory has its own, higher limit.
	coolBelow, hotMemory = 65, 85
	// Drivers start to throttle between 83 and 90 °C, by model.
	throttleHeat = 83
	// Mean power stays under the limit when only its peaks are cut, but not under this share of it.
	peaksCutFrom = 0.75
	// Heat takes power off the limit, so at this share of it the cap is what acts.
	pinnedAtLimit = 0.97
)

// price is the share of the kernels' time that a low clock costs, if the reason applies.
func (e *evidence) price(applies bool) float64 {
	waitsOnMemory := e.memorySaturated() && (e.sustained == nil || e.sustained.memoryBusy.get() >= memorySaturated)
	if !applies || e.level < clockMattersFrom || (e.clockLoss < clockVeryLow && waitsOnMemory) {
		return 0
	}
	return e.clockLoss
}

// unpriced is true where nothing shows how far the clock is down.
func (e *evidence) unpriced() bool { return e.level >= clockMattersFrom && !e.fullClockSure }

// lastingLoss is the loss of the highest clock. A clock lags the start of work, but a setting holds down every sample.
func (e *evidence) lastingLoss() float64 { return 1 - e.sums.topClock.get()/e.fullClock }

func (e *evidence) clockPhrase() string {
	switch {
	case !known(e.clock):
		return "no reading shows how low the SM clock is"
	case !e.fullClockSure || e.clockLoss < 0.01:
		return fmt.Sprintf("the SM clock is %.0f MHz", e.clock)
	case e.fullClock == e.card.limits.best:
		return fmt.Sprintf("the SM clock is %.0f MHz, where this work sustains %.0f under a higher limit", e.clock, e.fullClock)
	case e.fullClock > e.card.highestClock.value && e.fullClock != maxSMClock(e.working):
		return fmt.Sprintf("the SM clock is %.0f MHz, where such a card is assumed to reach %.0f", e.clock, e.fullClock)
	}
	return fmt.Sprintf("the SM clock is %.0f of %.0f MHz", e.clock, e.fullClock)
}

// The brake comes before heat, as it also sets the hardware slowdown bit.
var powerBrake = rule{
	name: "power_brake", from: kernels, use: Throttled, verdict: ClockLimited, explain: explainSlowdown,
	take: func(e *evidence) float64 { return e.price(e.flag(gpu.EventPowerBrake) >= flagged) },
}

var hardwareSlowdown = rule{
	name: "hardware_slowdown", from: kernels, use: Throttled, verdict: ClockLimited, explain: explainSlowdown,
	take: func(e *evidence) float64 {
		return e.price(e.slowsDown() && !e.capApplies() && notOver(e.flag(gpu.EventPowerBrake), flagged))
	},
}

var slowdownUnpriced = rule{
	name: "slowdown_unpriced", from: kernels, use: Working, verdict: ClockLimited, explain: explainSlowdown,
	take: func(e *evidence) float64 { return takeIf(e.unpriced() && e.slowsDown()) },
}

// slowsDown is true where the hardware slows the GPU, and not for heat.
func (e *evidence) slowsDown() bool {
	return e.flag(gpu.EventPowerBrake) >= flagged || (e.flag(gpu.EventHardSlowdown) >= flagged && !e.heatIsFlagged())
}

func explainSlowdown(e *evidence) *claim {
	c := claimOf(0.75, "The hardware slows the GPU, and not for heat; %s.", e.clockPhrase())
	if e.flag(gpu.EventPowerBrake) >= flagged {
		c = claimOf(0.85, "The chassis or power supply asserts the power brake; %s.", e.clockPhrase())
	}
	return c.backedBy(e.fullClockSure, 0.1, needClocks).advising(adviseBrake(e.card))
}

var heatFlagged = rule{
	name: "heat_flagged", from: kernels, use: Throttled, verdict: ThermalThrottled, explain: explainHeat,
	take: func(e *evidence) float64 {
		return takeIf(e.level >= clockMattersFrom && e.heatIsFlagged()) * e.clockLoss
	},
}

// A log may never have seen the clock that the card has when cool, and an estimate of it errs low.
var heatUnpriced = rule{
	name: "heat_unpriced", from: kernels, use: Working, verdict: ThermalThrottled, explain: explainHeat,
	take: func(e *evidence) float64 {
		if e.level < clockMattersFrom || e.clockLoss >= clockDown || !e.heatIsFlagged() {
			return 0
		}
		stated := firstKnown(maxSMClock(e.working), e.card.topClock)
		estimated := (stated == 0 && notUnder(e.temperature, coolBelow)) || (e.hot() && !e.card.reaches(stated))
		return takeIf(!e.fullClockSure || estimated || e.flag(gpu.EventHardThermal) >= flagged)
	},
}

// dmon's thermal flag has been seen to stay off on a throttled card, so
// only the driver naming another reason clears a hot, slow GPU.
var heatInferred = rule{
	name: "heat_inferred", from: kernels, use: Throttled, verdict: ThermalThrottled,
	take: func(e *evidence) float64 { return takeIf(e.heatIsInferred()) * e.clockLoss },
	explain: func(e *evidence) *claim {
		return claimOf(0.6, "The GPU sits at %.0f C, where drivers throttle, and %s.", e.temperature, e.clockPhrase()).
			lacking(needReasons).advising(adviseHeat(e))
	},
}

func (e *evidence) hot() bool {
	if e.card.throttleHeat > 0 {
		return e.temperature >= e.card.throttleHeat-2 // the driver holds it a little under its target
	}
	return e.temperature >= throttleHeat
}

func (e *evidence) warm() bool {
	return e.temperature >= coolBelow || e.flag(gpu.EventHardThermal) >= flagged || e.working.Value(gpu.MemoryTemperature) >= hotMemory
}

// Some laptops keep the flag on while cool. Memory with no sensor of its own
// can also set it, so it stands unless the cap explains the clock.
func (e *evidence) heatIsFlagged() bool {
	if notOver(slowdownFlag(e.working), flagged) || e.flag(gpu.EventPowerBrake) >= flagged {
		return false
	}
	capped := e.flag(gpu.EventPowerCap) >= flagged || e.powerShare >= atLimitShare
	return e.hot() || (heatFlag(e.working) >= flagged && (e.warm() || !known(e.temperature) || !capped))
}

func (e *evidence) heatIsInferred() bool {
	return e.clockLoss >= clockDown && e.fullClockSure && e.level >= clockMattersFrom && e.hot() && notOver(e.powerShare, pinnedAtLimit) &&
		notOver(greatest(slowdownFlag(e.working), e.flag(gpu.EventPowerCap), e.flag(gpu.EventClockSetting)), flagged)
}

func explainHeat(e *evidence) *claim {
	c := claimOf(0.55, "The driver reports thermal slowdown%s; %s.", atTemperature(e.temperature), e.clockPhrase())
	switch {
	case e.hot() && e.card.throttleHeat > 0:
		c.adding("Its thermal limit is %.0f C.", e.card.throttleHeat).confidence += 0.2
	case e.warm():
		c.confidence += 0.2
	case !known(e.temperature):
		c.lacking(needTemperatures)
	case !e.working.Has(gpu.MemoryTemperature):
		c.adding("The core is cool, so the heat may be the memory's.").lacking(needMemoryHeat)
	}
	if e.fullClockSure && e.clockLoss >= clockDown {
		c.confidence += 0.2
	} else if !known(maxSMClock(e.working) + e.clock) {
		c.lacking(needClocks)
	}
	return c.advising(adviseHeat(e))
}

func atTemperature(celsius float64) string {
	if !known(celsius) {
		return ""
	}
	return fmt.Sprintf(" at %.0f C", celsius)
}

var powerCap = rule{
	name: "power_cap", from: kernels, use: Throttled, verdict: PowerLimited, explain: explainCap,
	take: func(e *evidence) float64 { return e.price(e.clockLoss > 0 && e.capApplies()) },
}

// Kernels that wait on memory lose nothing to a cap, so without the flag the memory has to be read.
var powerCapUnpriced = rule{
	name: "power_cap_unpriced", from: kernels, use: Working, verdict: PowerLimited, explain: explainCap,
	take: func(e *evidence) float64 {
		if !e.unpriced() || e.clockLoss >= clockDown || e.memorySaturated() {
			return 0
		}
		if e.flag(gpu.EventPowerCap) >= flagged {
			return takeIf(e.powerShare >= atLimitShare || e.heldByUnstatedLimit())
		}
		return takeIf(AtPowerLimit(e.working) && known(e.memoryBusy) && !known(e.clock) && !e.working.Has(gpu.EventPowerCap))
	},
}

func (e *evidence) capApplies() bool {
	if e.flag(gpu.EventPowerBrake) >= flagged || e.heatIsFlagged() || e.heatIsInferred() {
		return false
	}
	if e.flag(gpu.EventPowerCap) >= flagged && e.fullClockSure && (e.clockLoss >= clockDown || e.limitAssumed || notUnder(e.powerShare, peaksCutFrom)) {
		return true
	}
	return !e.capIsRuledOut() && (e.powerShare >= atLimitShare || (e.fullClockSure && e.clockLoss >= clockDown && e.heldByUnstatedLimit()))
}

// capIsRuledOut is true where the driver gives its reasons and never this one. dmon's flag can stay off on a capped card.
func (e *evidence) capIsRuledOut() bool {
	return !e.card.everCapped && e.working.Has(gpu.EventPowerCap) && (e.card.Origin.Kind != gpu.OtherOrigin || e.working.Has(gpu.EventHardSlowdown))
}

// heldByUnstatedLimit sees a power controller at work: it moves the clock to keep
// power still, near the highest ever drawn. A locked clock does the opposite.
func (e *evidence) heldByUnstatedLimit() bool {
	return !e.working.Has(gpu.PowerLimit) && e.powerFlat() && e.power >= peaksCutFrom*e.card.highestPower.value && !e.clockStill
}

func explainCap(e *evidence) *claim {
	var c *claim
	isFlagged := e.flag(gpu.EventPowerCap) >= flagged
	switch {
	case e.powerShare >= 1/atLimitShare && e.clock <= restingClock:
		c = claimOf(0.6, "The power limit, %.0f W, is under the least that this work draws, %.0f W, and %s.", e.powerLimit, e.power, e.clockPhrase())
	case e.powerShare >= atLimitShare || (!isFlagged && e.working.Has(gpu.PowerLimit)):
		c = claimOf(0.6, "Power is at its limit, %.0f of %.0f W, and %s.", e.power, e.powerLimit, e.clockPhrase())
	case isFlagged && e.cappedFromOutside():
		c = claimOf(0.5, "The driver reports a power cap at %.0f W, under the stated limit of %.0f W, and %s.", e.power, e.powerLimit, e.clockPhrase())
	case isFlagged:
		c = claimOf(0.5, "The driver reports the power cap, and %s.", e.clockPhrase())
	default:
		c = claimOf(0.4, "Power is held flat at %.0f W, as by a limit that the log does not state, and %s.", e.power, e.clockPhrase())
	}
	if !e.working.Has(gpu.PowerLimit) {
		c.lacking(needPower)
	}
	if !known(e.clock) && !isFlagged {
		c.adding("A card that is merely well fed reads the same; the clocks would show what the limit costs.").atMost(0.45)
	}
	c.backedBy(e.fullClockSure, 0.15, needClocks).backedBy(isFlagged, 0.15, needReasons)
	// Kernels that wait on memory lose nothing to a cap, and a small loss of clock may matter less than the kind of work.
	if !known(e.memoryBusy) && !e.counters.present() && notOver(e.clockLoss, clockVeryLow) {
		c.lacking(needMemoryBusy).atMost(likely)
	}
	if notOver(e.clockLoss, 2*clockDown) {
		c.atMost(likely)
	}
	return c.advising(advisePower(e))
}

// restsUnderLoad is true of a GPU that keeps the performance state, or the memory clock, of one at rest.
func restsUnderLoad(s *gpu.Sample) bool {
	return s.Value(gpu.PState) >= restingPState || s.Value(gpu.MemoryClock) < s.Value(gpu.MaxMemoryClock)/4
}

var restingState = rule{
	name: "resting_state", from: kernels, use: Throttled, verdict: ClockLimited,
	take: func(e *evidence) float64 {
		if e.level < underLoadFrom || !restsUnderLoad(e.working) || e.clockIsExplained() {
			return 0
		}
		memoryLoss := 1 - e.working.Value(gpu.MemoryClock)/e.working.Value(gpu.MaxMemoryClock)
		return greatest(0, e.clockLoss, takeIf(e.memoryBusy >= memoryWellUsed)*memoryLoss)
	},
	explain: func(e *evidence) *claim {
		state := "a resting state"
		if pState, ok := e.working.Get(gpu.PState); ok {
			state = fmt.Sprintf("P%.0f, a resting state", pState)
		}
		c := claimOf(likely, "Under full load the GPU stays in %s: %s.", state, e.clockPhrase())
		if clock, ok := e.working.Get(gpu.MemoryClock); ok && e.working.Has(gpu.MaxMemoryClock) {
			c.adding("The memory clock is %.0f of %.0f MHz.", clock, e.working.Value(gpu.MaxMemoryClock))
		} else if ok {
			c.adding("The memory clock is %.0f MHz.", clock)
		}
		return c.advising(adviseRestingState(e.card))
	},
}

// A clock setting is also flagged when it is set to the top.
var clockSetting = rule{
	name: "clock_setting", from: kernels, use: Throttled, verdict: ClockLimited,
	take: func(e *evidence) float64 { return e.price(e.settingApplies()) },
	explain: func(e *evidence) *claim {
		if e.flag(gpu.EventSyncBoost) >= flagged {
			return claimOf(0.9, "Sync boost ties the GPU to a slower one; %s.", e.clockPhrase()).advising(adviseSyncBoost())
		}
		return claimOf(0.9, "A clock setting applies; %s.", e.clockPhrase()).advising(adviseClockSetting(e.card))
	},
}

func (e *evidence) settingApplies() bool {
	return e.fullClockSure && e.lastingLoss() >= clockSetDown && e.settingFlag() >= flagged && !e.clockIsExplained() && !restsUnderLoad(e.working)
}

func (e *evidence) settingFlag() float64 {
	return greatest(e.flag(gpu.EventClockSetting), e.flag(gpu.EventSyncBoost), e.flag(gpu.EventDisplayClock))
}

func (e *evidence) clockIsExplained() bool {
	return e.slowsDown() || e.heatIsFlagged() || e.heatIsInferred() || e.capApplies()
}

var lowClock = rule{
	name: "low_clock", from: kernels, use: Throttled, verdict: ClockLimited,
	take: func(e *evidence) float64 {
		least := clockFarDown
		if !e.fullClockSure {
			least = clockVeryLow
		} else if e.clockStill {
			least = clockSetDown // boost that is free to move does not stand still this far down
		}
		if notOver(e.lastingLoss(), least) || e.level < underLoadFrom || e.clockIsExplained() || e.settingApplies() || restsUnderLoad(e.working) {
			return 0
		}
		// A clock that moves may be a cap that is not logged, unless the reasons or the power say no.
		return e.price(e.clockStill || e.flag(gpu.EventPowerCap) < flagged || e.powerShare < peaksCutFrom)
	},
	explain: func(e *evidence) *claim {
		how := "with no sign of heat or a power cap"
		if e.settingFlag() >= flagged {
			how = "and a clock setting applies"
		} else if e.clockStill {
			how = "and never moves, as when it is locked"
		}
		if e.all.Value(gpu.VGPUUnlicensed) > 0 {
			return claimOf(likely, "Under full load %s, as the driver slows a vGPU that has no licence.", e.clockPhrase())
		}
		c, advice := claimOf(0.5, "Under full load %s, %s.", e.clockPhrase(), how), adviseClockSetting(e.card)
		if e.limitAssumed && e.powerFlat() && !e.working.Has(gpu.EventPowerCap) && e.card.setsPowerLimit() {
			c.adding("A power limit that was lowered to about %.0f W reads the same.", e.power)
			advice.Actions = slices.Insert(advice.Actions, 0, "See whether its power limit is under the default, and raise it if so: "+smi(e.card, "-q -d POWER"))
		}
		return c.backedBy(e.fullClockSure, 0.15, needClocks).backedBy(e.working.Has(gpu.EventPowerCap), 0.1, needReasons).advising(advice)
	},
}
