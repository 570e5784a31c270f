package diagnose

import (
	"fmt"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Thresholds on hardware counters, in % of peak.
var (
	// Real kernels reach 80 to 90% of a unit's peak at best; from 60% on,
	// NVIDIA's profiler too takes the busier unit as the limit.
	saturated = threshold{60, 5}
	atLimit   = threshold{80, 4}
	used      = threshold{35, 5}
	// Units within this many points of each other share the limit.
	evenlyUsed = threshold{20, 4}
	fewSMs     = threshold{50, 6}
)

// Thresholds on the driver's figures.
var (
	// utilization.memory is a share of time, not of bandwidth. Streaming kernels
	// read 85 to 100, matrix products and convolutions 15 to 50.
	memorySaturated  = threshold{75, 5}
	memoryWellUsed   = threshold{50, 5}
	memoryBarelyUsed = threshold{15, 4}
	// Full pipes need operands: even a matrix product at a third of its clock reads more.
	memoryFeedsPipes = threshold{6, 2}
	// Kernels that keep the SMs' pipes full draw most of the card's limit.
	hardWork = threshold{0.6, 0.05}
)

// Under this busy %, power and memory figures are mostly those of the gaps.
const mostlyKernels = 55

// lightWork is the share of the limit that kernels which leave the chip dark
// stay under. A small card spends more of its limit on just being on.
func (e *evidence) lightWork() threshold {
	if e.powerLimit <= 100 {
		return threshold{0.5, 0.04}
	}
	return threshold{0.4, 0.04}
}

// judgeWork says what limits the kernels while they run. It always has a claim.
func judgeWork(e *evidence) *claim {
	if e.counters.present() {
		return judgeCounters(e)
	}
	if known(e.trace.kernelSeconds) {
		return claimOf(Unknown, unsureConfidence,
			"Kernels run %.0f%% of the time, and a trace alone cannot tell whether compute or memory limits them.", e.busy).lacking(needCounters)
	}
	return judgeUtilization(e)
}

func (e *evidence) memorySaturated() bool {
	if e.counters.present() {
		return e.reaches(MemoryBandwidthBound, e.counters.dram, atLimit)
	}
	// Where kernels run only part of each sample, memory can too.
	return e.reaches(MemoryBandwidthBound, e.memoryBusy, memorySaturated) ||
		(e.memoryBusy >= memoryWellUsed.at && e.reaches(MemoryBandwidthBound, 100*e.memoryBusy/e.level, threshold{92, 4}))
}

// computeLoad is the busiest of the SMs' units, and its name.
func (e *evidence) computeLoad() (float64, string) {
	c := e.counters
	if e.card.halfRateTensors() && c.tensor >= used.at && c.tensor <= 52 && !(e.job.quantile(reading(gpu.TensorActive), 0.95) > 52) {
		return min(100, 2*c.tensor), "half-rate tensor cores"
	}
	load := greatest(c.tensor, c.pipes, c.issue)
	switch load {
	case c.tensor:
		return load, "tensor cores"
	case c.pipes:
		return load, "arithmetic pipes"
	}
	return load, "instruction issue slots"
}

func judgeCounters(e *evidence) *claim {
	compute, unit := e.computeLoad()
	memory, sm := e.counters.dram, e.counters.sm
	if !known(compute) && memory < saturated.at && sm >= fewSMs.at {
		return claimOf(Unknown, unsureConfidence, "The SMs are %.0f%% active and memory is at %.0f%% of its peak; nothing shows how full the pipes are.",
			sm, memory).lacking(needCounters)
	}
	loads := fmt.Sprintf("memory bandwidth is at %.0f%% of its peak", memory)
	if known(compute) {
		loads += fmt.Sprintf(" and the %s at %.0f%%", unit, compute)
	}
	compute = firstKnown(compute, 0)
	higher, lower := max(compute, memory), min(compute, memory)

	switch {
	case e.staysUnder(Underutilized, sm, fewSMs) && e.staysUnder(Underutilized, higher, saturated):
		return claimOf(Underutilized, 0.85, "While kernels run, only %.0f%% of the SMs have work; %s.", sm, loads).advising(adviseUnderutilized())
	case e.staysUnder(Underutilized, higher, used):
		return claimOf(Underutilized, 0.65, "The SMs hold work that mostly waits: %s.", loads).advising(adviseLatency(e))
	case e.reaches(Balanced, lower, used) && e.staysUnder(Balanced, higher-lower, evenlyUsed) && e.staysUnder(Balanced, higher, atLimit):
		return claimOf(Balanced, 0.7, "Both are well used and neither is at its limit: %s.", loads).advising(adviseBalanced())
	}
	verdict, detail, advice := ComputeBound, "Compute is the limit", adviseCompute(e)
	if e.reaches(MemoryBandwidthBound, memory-compute, threshold{0, 5}) && !(e.incumbent == ComputeBound && memory-compute < 5) {
		verdict, detail, advice = MemoryBandwidthBound, "Memory is the limit", adviseBandwidth()
	}
	c := claimOf(verdict, 0.7, "%s: %s.", detail, loads).advising(advice)
	if higher >= saturated.at && higher-lower >= evenlyUsed.at {
		// A clock that is held down makes any work compute-bound.
		c.backedBy(verdict == MemoryBandwidthBound || e.fullClockSure, 0.2, needClocks)
	}
	return c
}

func judgeUtilization(e *evidence) *claim {
	watts := ""
	if known(e.powerShare) {
		watts = fmt.Sprintf(" at %.0f of %.0f W", e.power, e.powerLimit)
	}
	if !known(e.memoryBusy) {
		c := claimOf(Unknown, unsureConfidence, "The GPU is busy%s, but without utilization.memory compute cannot be told from memory bandwidth.", watts)
		if !known(e.busy) {
			c.lacking(needUtilization)
		}
		return c.lacking(needMemoryBusy)
	}
	figures := fmt.Sprintf("kernels run %.0f%% of the time%s, and memory is in use %.0f%% of the time", e.level, watts, e.memoryBusy)
	if e.stopsUnexplained() {
		figures = "while it works, " + figures
	}
	// Some platforms, such as GB10 and Jetson, always report 0.
	filler := e.card.highestMemoryBusy == 0 && (e.card.SharedMemory || !known(e.powerShare))
	// Power says little of the work once the clock is held down.
	powerTells := known(e.powerShare) && !(e.clockLoss >= clockFarDown.at && e.powerShare < hardWork.at)

	switch {
	case filler:
		return claimOf(Unknown, unsureConfidence, "The GPU is busy and utilization.memory is always 0: either a tiny or spinning kernel, "+
			"or a platform that does not report it.").lacking(needCounters)
	case e.memorySaturated():
		c := claimOf(MemoryBandwidthBound, 0.6, "Memory is the limit: %s.", figures)
		if e.memoryBusy >= 90 {
			c.confidence = 0.75
		}
		return c.lacking(needCounters).advising(adviseBandwidth())
	case e.level < mostlyKernels:
		return claimOf(Unknown, unsureConfidence, "Each sample mixes too much rest with the work to show what limits the kernels: %s.", figures).
			lacking(needCounters)
	case powerTells && e.reaches(MemoryBandwidthBound, e.memoryBusy, memoryWellUsed) && e.staysUnder(MemoryBandwidthBound, e.powerShare, hardWork):
		return claimOf(MemoryBandwidthBound, 0.5, "Memory is the likely limit, as full pipes would draw more power: %s.", figures).
			lacking(needCounters).advising(adviseBandwidth())
	case e.reaches(Balanced, e.memoryBusy, memoryWellUsed):
		return claimOf(Balanced, 0.5, "Compute and memory both look well used: %s.", figures).lacking(needCounters).advising(adviseBalanced())
	case powerTells && e.reaches(ComputeBound, e.powerShare, hardWork):
		return claimOf(ComputeBound, 0.65, "Compute is the likely limit: %s.", figures).lacking(needCounters).advising(adviseCompute(e))
	case !powerTells && e.reaches(ComputeBound, e.memoryBusy, memoryFeedsPipes):
		return claimOf(ComputeBound, 0.5, "Compute is the likely limit: %s.", figures).lacking(needPower, needCounters).advising(adviseCompute(e))
	case powerTells && e.staysUnder(ComputeBound, e.memoryBusy, untouched) && e.reaches(ComputeBound, e.powerShare, e.spinningPower()):
		return claimOf(ComputeBound, 0.4, "Compute is the likely limit, as nothing else would draw this power: %s.", figures).
			lacking(needCounters).advising(adviseCompute(e))
	case e.staysUnder(Underutilized, e.powerShare, e.lightWork()) && e.staysUnder(Underutilized, e.memoryBusy, memoryBarelyUsed):
		return e.judgeLowPower(figures)
	case !powerTells || e.memoryBusy < untouched.at:
		c := claimOf(Unknown, unsureConfidence, "Memory is hardly used: %s. Pure arithmetic and tiny kernels both read so.", figures)
		if !known(e.powerShare) {
			c.lacking(needPower)
		}
		return c.lacking(needCounters)
	}
	c := claimOf(Unknown, unsureConfidence, "Neither memory nor power is near its limit: %s. Copies, collectives and small kernels all read so.", figures)
	if e.fullClockSure && e.clockLoss >= clockDown.at {
		c.detail += " A low clock may be why: " + e.clockPhrase() + "."
	}
	return c.lacking(needCounters, needTrace)
}

// judgeLowPower weighs small kernels against copies, which also read as busy at
// low power. A link is so slow beside device memory that they barely show there.
func (e *evidence) judgeLowPower(figures string) *claim {
	linkUnread := !known(e.job.mean(pcieLoad))
	if linkUnread && e.reaches(Unknown, e.level, neverFree) && e.staysUnder(Unknown, e.memoryBusy, untouched) {
		c := claimOf(Unknown, unsureConfidence, "The GPU is never free and does little: %s. "+
			"Copies over PCIe, tiny kernels and a slow collective all read so.", figures)
		if e.maySpill() {
			c.detail += fmt.Sprintf(" Memory is %.0f%% full, so data may be spilling to the host: see whether a smaller batch runs faster.", 100*e.memoryFull)
		}
		return c.lacking(needLinks, needTrace)
	}
	c := claimOf(Underutilized, 0.5, "The kernels leave most of the chip unused: %s.", figures).lacking(needCounters)
	if linkUnread {
		c.detail += " Kernels that wait on copies over PCIe read the same."
		c.lacking(needLinks)
	}
	return c.advising(adviseUnderutilized())
}
