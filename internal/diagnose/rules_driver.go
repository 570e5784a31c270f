package diagnose

import (
	"fmt"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Thresholds on the driver's figures.
const (
	// utilization.memory is a share of time, not of bandwidth. Streaming kernels
	// read 85 to 100, matrix products and convolutions 15 to 50.
	memoryBarelyUsed, memoryWellUsed, memorySaturated, memoryAlways = 15, 50, 75, 90.0
	// Full pipes need operands: even a matrix product at a third of its clock reads more.
	memoryFeedsPipes = 6
	// No kernel that only waits draws this share of the card's limit.
	hardWork = 0.6
)

// lightWork is the share of the limit that kernels which leave the chip dark
// stay under. A small card spends more of its limit on just being on.
func lightWork(limit float64) float64 {
	if limit <= 100 {
		return 0.5
	}
	return 0.4
}

// fullPipes is the least share of the limit that kernels draw which keep the SMs' pipes full.
func fullPipes(limit float64) float64 { return lightWork(limit) + 0.25 }

func (e *evidence) memorySaturated() bool {
	if e.counters.present() {
		return e.counters.dram >= atLimit
	}
	// Where kernels run only part of each sample, memory can too.
	return e.memoryBusy >= memorySaturated || (e.memoryBusy >= memoryWellUsed && e.memoryBusy >= memoryAlways/100*e.level)
}

func (e *evidence) worksHard() bool {
	return e.powerShare >= hardWork || e.memoryBusy >= memorySaturated || (e.counters.sm >= atLimit && e.higherLoad() >= used)
}

// powerTells is false where power is not read, or says little of the work as the clock is held down.
func (e *evidence) powerTells() bool {
	return e.powerShare >= hardWork || (known(e.powerShare) && notOver(e.clockLoss, clockFarDown))
}

func (e *evidence) wattsPhrase() string {
	if !known(e.powerShare) {
		return ""
	}
	return fmt.Sprintf(" at %.0f of %.0f W", e.power, e.powerLimit)
}

func (e *evidence) figures() string {
	return fmt.Sprintf("while kernels run%s, memory is in use %.0f%% of the time", e.wattsPhrase(), e.memoryBusy)
}

// mayBeCollective is true of a busy GPU beside others at the same work: its kernels may wait for them.
func (e *evidence) mayBeCollective() bool { return e.inGroup && e.level >= underLoadFrom }

// Even kernels that only stream memory draw more than this.
var lowPowerAlone = kind("low_power_alone", Underutilized,
	func(e *evidence) bool {
		return !known(e.memoryBusy) && e.powerTells() && e.powerShare < lightWork(e.powerLimit) && e.level >= clockMattersFrom && !e.mayBeCollective()
	},
	func(e *evidence) *claim {
		return claimOf(0.35, "The kernels leave most of the chip unused: it reads %.0f%% busy%s. Kernels that wait on copies read the same.", e.level, e.wattsPhrase()).
			lacking(needMemoryBusy, needCounters).advising(adviseUnderutilized(e))
	})

var memoryUnread = kind("memory_unread", Unknown,
	func(e *evidence) bool { return !known(e.memoryBusy) },
	func(e *evidence) *claim {
		c := claimOf(unsure, "The GPU is busy%s, but without utilization.memory compute cannot be told from memory bandwidth.", e.wattsPhrase())
		if !known(kernelBusy(e.all)) {
			c.lacking(needUtilization)
		}
		return c.lacking(needMemoryBusy)
	})

// Some platforms, such as GB10 and Jetson, always report 0.
var memoryAlwaysZero = kind("memory_always_zero", Unknown,
	func(e *evidence) bool {
		return e.memoryBusy == 0 && e.card.highestMemoryBusy.value == 0 && (e.card.SharedMemory || !known(e.powerShare))
	},
	func(*evidence) *claim {
		return claimOf(unsure, "The GPU is busy and utilization.memory is always 0: either a tiny or spinning kernel, "+
			"or a platform that does not report it.").lacking(needCounters)
	})

var memoryAlwaysBusy = kind("memory_always_busy", MemoryBandwidthBound, (*evidence).memorySaturated,
	func(e *evidence) *claim {
		c := claimOf(0.6, "Memory is the limit: %s.", e.figures())
		if e.memoryBusy >= memoryAlways {
			c.confidence = likely
		}
		return c.lacking(needCounters).advising(adviseBandwidth(e))
	})

var mixedSamples = kind("mixed_samples", Unknown,
	func(e *evidence) bool { return e.level < clockMattersFrom },
	func(*evidence) *claim {
		return claimOf(unsure, "Each sample mixes too much rest with the work to show what limits the kernels.").lacking(needCounters)
	})

var bothByDriver = kind("both_by_driver", Balanced,
	func(e *evidence) bool {
		return e.memoryBusy >= memoryWellUsed && e.powerShare >= fullPipes(e.powerLimit)
	},
	func(e *evidence) *claim {
		return claimOf(0.5, "Compute and memory seem to share the work: %s.", e.figures()).lacking(needCounters).advising(adviseBalanced(e))
	})

var memoryAtLowPower = kind("memory_at_low_power", MemoryBandwidthBound,
	func(e *evidence) bool { return e.memoryBusy >= memoryWellUsed },
	func(e *evidence) *claim {
		c := claimOf(0.5, "Memory is the likely limit, as full pipes would draw more power: %s.", e.figures())
		if !e.powerTells() {
			c = claimOf(0.35, "Memory is the busiest unit that these readings show: %s. Nothing shows how hard the SMs work, "+
				"so small kernels read the same.", e.figures()).backedBy(known(e.powerShare), 0, needPower)
		}
		return c.lacking(needCounters).advising(adviseBandwidth(e))
	})

var computeByDriver = kind("compute_by_driver", ComputeBound,
	func(e *evidence) bool {
		if !e.powerTells() {
			return e.memoryBusy >= memoryFeedsPipes
		}
		// With memory unused, nothing but arithmetic draws more than a spin does.
		return e.powerShare >= fullPipes(e.powerLimit) || (e.memoryBusy < untouched && e.powerShare >= spinningPower(e.powerLimit))
	},
	func(e *evidence) *claim {
		c := claimOf(0.5, "Compute is the likely limit: %s.", e.figures())
		if e.powerShare >= fullPipes(e.powerLimit) {
			c.confidence = 0.65
		} else if !known(e.powerShare) {
			c.adding("With no reading of power against its limit, small kernels read the same.").lacking(needPower).atMost(0.35)
		}
		return c.lacking(needCounters).advising(adviseCompute(e))
	})

func (e *evidence) doesLittle() bool {
	return e.powerShare < lightWork(e.powerLimit) && e.memoryBusy < memoryBarelyUsed
}

// Copies also read as busy at low power. A link is so slow beside device memory that they barely show there.
var neverFreeAtLowPower = kind("never_free_at_low_power", Unknown,
	func(e *evidence) bool {
		return e.doesLittle() && e.level >= neverFree && e.memoryBusy < untouched && !e.all.Has(gpu.PCIeReceive)
	},
	func(e *evidence) *claim {
		c := claimOf(unsure, "The GPU is never free and does little: %s. Copies over PCIe, tiny kernels and a slow collective all read so.", e.figures())
		if e.maySpill() {
			c.adding("Memory is %.0f%% full, so data may be spilling to the host: see whether less of it runs faster.", 100*e.sums.memoryFull).advising(adviseFit())
		}
		return c.lacking(needLinks, needTrace)
	})

var smallKernels = kind("small_kernels", Underutilized,
	func(e *evidence) bool {
		atSpeed := !e.fullClockSure || e.clockLoss < clockDown
		return e.doesLittle() || (e.powerTells() && atSpeed && e.memoryBusy >= untouched && !e.mayBeCollective())
	},
	func(e *evidence) *claim {
		c := claimOf(0.5, "The kernels leave most of the chip unused: %s.", e.figures()).lacking(needCounters)
		if e.powerShare >= lightWork(e.powerLimit) {
			c = claimOf(0.4, "The kernels seem to leave much of the chip unused, as full pipes would draw more power: %s.", e.figures()).lacking(needCounters)
		}
		if !e.all.Has(gpu.PCIeReceive) {
			c.adding("Kernels that wait on copies over PCIe read the same.").lacking(needLinks)
		}
		return c.advising(adviseUnderutilized(e))
	})

var nothingNearItsLimit = kind("nothing_near_its_limit", Unknown,
	func(*evidence) bool { return true },
	func(e *evidence) *claim {
		if !e.powerTells() || e.memoryBusy < untouched {
			return claimOf(unsure, "Memory is hardly used: %s. Pure arithmetic and tiny kernels both read so.", e.figures()).
				backedBy(known(e.powerShare), 0, needPower).lacking(needCounters)
		}
		c := claimOf(unsure, "The GPU reads as busy, but neither memory nor power is near its limit: %s. Collectives and small kernels both read so.", e.figures())
		if e.fullClockSure && e.clockLoss >= clockDown {
			c.adding("A low clock may be why: %s.", e.clockPhrase())
		}
		return c.lacking(needCounters, needTrace)
	})
