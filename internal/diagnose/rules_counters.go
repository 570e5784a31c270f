package diagnose

import "fmt"

// Thresholds on hardware counters, in % of peak.
const (
	// Real kernels reach 80 to 90% of a unit's peak at best; from 60% on,
	// NVIDIA's profiler too takes the busier unit as the limit.
	used, saturated, atLimit = 35, 60, 80
	// Units within this many points of each other share the limit.
	evenlyUsed = 20
	// With work on fewer of the SMs than this, most of the chip is dark.
	fewSMs = 50
	// The same for a trace, which counts the SMs that the kernels' blocks could fill.
	fewBlocksFill = 30
)

// kind is a rule that takes all of the kernels' working time or none.
func kind(name string, verdict Verdict, applies func(*evidence) bool, explain func(*evidence) *claim) rule {
	return rule{name: name, from: kernels, use: Working, verdict: verdict, explain: explain,
		take: func(e *evidence) float64 { return takeIf(applies(e)) }}
}

// Small kernels on several streams can fill the chip together, which the counters show.
var fewBlocks = kind("few_blocks", Underutilized,
	func(e *evidence) bool {
		return e.trace.fill < fewBlocksFill && notOver(e.counters.dram, saturated) && notOver(e.counters.sm, fewSMs)
	},
	func(e *evidence) *claim {
		return claimOf(0.75, "The kernels have blocks for only %.0f%% of the SMs.", e.trace.fill).
			backedBy(e.counters.present(), 0.15, needCounters).advising(adviseUnderutilized(e))
	})

var pipesUnread = kind("pipes_unread", Unknown,
	func(e *evidence) bool {
		return e.counters.dram < saturated && e.counters.sm >= fewSMs && !known(e.computeLoad())
	},
	func(e *evidence) *claim {
		return claimOf(unsure, "The SMs are %.0f%% active and %s; nothing shows how full the pipes are.", e.counters.sm, e.loadsPhrase()).lacking(needCounters)
	})

var smsUnread = kind("sms_unread", Unknown,
	func(e *evidence) bool { return known(e.counters.dram) && !e.counters.present() && !known(e.memoryBusy) },
	func(e *evidence) *claim {
		return claimOf(unsure, "Neither of the units that are read is the limit: %s. Small kernels and FP32 arithmetic both read so.", e.loadsPhrase()).lacking(needCounters)
	})

var fewSMsActive = kind("few_sms_active", Underutilized,
	func(e *evidence) bool { return e.counters.sm < fewSMs && e.higherLoad() < saturated },
	func(e *evidence) *claim {
		return claimOf(0.85, "While kernels run, only %.0f%% of the SMs have work; %s.", e.counters.sm, e.loadsPhrase()).advising(adviseUnderutilized(e))
	})

var waitingWarps = kind("waiting_warps", Underutilized,
	func(e *evidence) bool { return e.counters.present() && e.higherLoad() < used },
	func(e *evidence) *claim {
		return claimOf(0.65, "The SMs hold work that mostly waits: %s.", e.loadsPhrase()).advising(adviseLatency(e))
	})

var bothByCounters = kind("both_by_counters", Balanced,
	func(e *evidence) bool {
		return e.counters.present() && e.higherLoad() < atLimit && e.lowerLoad() >= used && e.higherLoad()-e.lowerLoad() < evenlyUsed
	},
	func(e *evidence) *claim {
		return claimOf(0.7, "Compute and memory share the work and neither is at its limit: %s.", e.loadsPhrase()).advising(adviseBalanced(e))
	})

var memoryByCounters = kind("memory_by_counters", MemoryBandwidthBound,
	func(e *evidence) bool { return e.counters.present() && e.counters.dram == e.higherLoad() },
	func(e *evidence) *claim {
		c := e.limitedBy("Memory").advising(adviseBandwidth(e))
		if e.oneUnitLeads() {
			c.confidence = 0.9
		}
		return c
	})

var computeByCounters = kind("compute_by_counters", ComputeBound,
	func(e *evidence) bool { return e.counters.present() },
	func(e *evidence) *claim {
		c := e.limitedBy("Compute").advising(adviseCompute(e))
		if e.oneUnitLeads() {
			c.backedBy(e.fullClockSure, 0.2, needClocks) // a clock that is held down makes any work compute-bound
		}
		return c
	})

func (e *evidence) limitedBy(unit string) *claim {
	if e.higherLoad() < saturated {
		return claimOf(0.55, "%s is the busier part, though far from its peak: %s.", unit, e.loadsPhrase())
	}
	return claimOf(0.7, "%s is the limit: %s.", unit, e.loadsPhrase())
}

// tensorLoad allows for work at half rate, whose counter stops at 50. A higher
// reading is of full-rate work, and is never taken for a lighter load.
func (e *evidence) tensorLoad() float64 {
	tensor := e.counters.tensor
	if e.card.halfRateTensors && tensor >= used {
		return max(tensor, min(2*tensor, atLimit))
	}
	return tensor
}

// computeLoad is that of the busiest of the SMs' units.
func (e *evidence) computeLoad() float64 {
	return greatest(e.tensorLoad(), e.counters.pipes, e.counters.issue)
}

func (e *evidence) higherLoad() float64 { return max(firstKnown(e.computeLoad(), 0), e.counters.dram) }
func (e *evidence) lowerLoad() float64  { return min(firstKnown(e.computeLoad(), 0), e.counters.dram) }

func (e *evidence) oneUnitLeads() bool {
	return e.higherLoad() >= saturated && e.higherLoad()-e.lowerLoad() >= evenlyUsed
}

func (e *evidence) loadsPhrase() string {
	c := e.counters
	phrase := fmt.Sprintf("memory bandwidth is at %.0f%% of its peak", c.dram)
	switch e.computeLoad() {
	case e.tensorLoad():
		phrase += fmt.Sprintf(" and the tensor cores at %.0f%%", c.tensor)
		if e.tensorLoad() > c.tensor {
			phrase += " (on a GeForce card, work that accumulates in FP32 stops at half)"
		}
	case c.pipes:
		phrase += fmt.Sprintf(" and the arithmetic pipes at %.0f%%", c.pipes)
	case c.issue:
		phrase += fmt.Sprintf(" and the instruction issue slots at %.0f%%", c.issue)
	}
	return phrase
}
