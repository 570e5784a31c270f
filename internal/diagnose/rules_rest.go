package diagnose

import (
	"fmt"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

var lostGPU = rule{
	name: "lost_gpu", from: unread, use: Broken, verdict: Unknown,
	take:    func(e *evidence) float64 { return takeIf(e.standing == lost) },
	explain: func(*evidence) *claim { return claimOf(unsure, "The GPU could not be read.") },
}

var notSampled = rule{
	name: "not_sampled", from: unread, use: Unseen, verdict: Unknown,
	take:    func(e *evidence) float64 { return takeIf(e.standing == notRead) },
	explain: func(*evidence) *claim { return claimOf(unsure, "There are no samples.").lacking(needTime) },
}

var withoutUtilization = rule{
	name: "no_utilization", from: unread, use: Unseen, verdict: Unknown, take: takeAll,
	explain: func(e *evidence) *claim {
		if e.card.Partitioned || e.card.Instance != "" {
			return claimOf(unsure, "With MIG on, the driver reports no utilisation for %s.", e.card.Label()).lacking(needMIGCounters)
		}
		if e.card.Origin.Columns.Has(gpu.Busy) && e.card.sensors[gpu.Busy] == nil && !e.card.consumer && (e.card.generation == 0 || e.card.generation >= ampere) {
			return claimOf(unsure, "The driver gave no utilisation, most likely because MIG is on.").lacking(needMIGCounters)
		}
		return claimOf(unsure, "There is no utilisation reading, so work cannot be told from rest.").lacking(needUtilization, needMemoryBusy)
	},
}

var needsReset = rule{
	name: "needs_reset", from: rest, use: Broken, verdict: Idle,
	take: func(e *evidence) float64 { return takeIf(e.all.Value(gpu.RecoveryAction) > 0) },
	explain: func(*evidence) *claim {
		return claimOf(0.9, "No work, and the driver says that the GPU needs recovery.")
	},
}

var oneGap = rule{
	name: "one_gap", from: rest, use: Held, verdict: Idle, explain: explainIdle,
	take: func(e *evidence) float64 { return takeIf(e.standing == loneGap) },
}

var memoryHeld = rule{
	name: "memory_held", from: rest, use: Held, verdict: Idle, explain: explainIdle,
	take: func(e *evidence) float64 { return e.sums.held.value },
}

var nothingHeld = rule{name: "nothing_held", from: rest, use: Free, verdict: Idle, take: takeAll, explain: explainIdle}

// restsAtFullPower is a contradiction: power lags the end of work by a second or so, but no GPU at rest draws what full pipes do.
func (e *evidence) restsAtFullPower() bool {
	limit := greatest(e.powerLimit, e.all.Value(gpu.PowerLimitDefault), e.card.watts)
	return (limit > 0 && e.all.Value(gpu.Power) >= fullPipes(limit)*limit) || e.all.Value(gpu.SMActive) >= steadyJob
}

func explainIdle(e *evidence) *claim {
	if e.restsAtFullPower() {
		return claimOf(0.3, "The readings contradict each other: it reads %.0f%% busy%s, while its power or its counters are those of work. "+
			"Either the utilisation misses a job, as with MIG or a guest's work, or a sensor is stuck.", e.busy(), e.wattsPhrase()).
			advising(Advice{2, "Find which reading is right", "Do not take this GPU for free.", []string{
				"See whether it has processes, and whether MIG is on: " + smi(e.card, "-q"),
				"See whether its temperature fits the power; if not, restart the machine",
			}})
	}
	c := claimOf(0.9, "No work: busy %.0f%% of the time.", e.busy())
	if e.busy() >= quietBelow && e.card.hasDesktop {
		c = claimOf(0.9, "No work: busy %.0f%% of the time, but at a resting clock, as when it draws a desktop.", e.busy())
	}
	if (e.card.Instance != "" || e.card.Partitioned) && !known(kernelBusy(e.all)) {
		c = claimOf(0.9, "No work: it has no process, and holds no memory.")
	}
	if used := e.all.Value(gpu.MemoryUsed); used >= bareContext && e.time[Held] > e.time[Free] {
		held := fmt.Sprintf("%.1f GiB of memory is held.", used/(1<<30))
		c.adding("%s", held).advising(adviseRelease(e.card, "It does no work. "+held))
	}
	return c
}

const (
	// One small request a second reads 1 or 2%; a GPU with nothing to do reads under this.
	anyWork = 0.75
	// In fewer seconds than this, a light load cannot be told from a job between two long waits.
	fairLook = 120
)

var briefBursts = rule{
	name: "brief_bursts", from: strayKernels, use: Working, verdict: LightLoad, explain: explainBursts,
	take: func(e *evidence) float64 { return takeIf(e.standing == briefWork && !e.single) },
}

var trickle = rule{
	name: "trickle", from: strayKernels, use: Working, verdict: LightLoad,
	take: func(e *evidence) float64 { return takeIf(e.recentBusy >= anyWork && !e.single) },
	explain: func(e *evidence) *claim {
		return claimOf(0.55, "Busy %.0f%% of the time, with no heavy bursts. A job that is bound by its CPU between very short kernels reads the same.",
			e.busy()).lacking(needHostView).advising(adviseLightLoad(e)).doubtingFit(e)
	},
}

// blips are single samples and faint readings, which are a load only if they add up to one.
var blips = rule{name: "blips", from: strayKernels, use: Working, verdict: LightLoad, take: takeAll, explain: explainBursts}

func explainBursts(e *evidence) *claim {
	c := claimOf(0.7, "Brief work between long silences: busy %.0f%% of the time.", e.busy())
	if e.watched < fairLook {
		c.adding("In so short a look, a job that waits long for its host reads the same.").atMost(doubtful).lacking(needLonger)
	}
	return c.lacking(needHostView).advising(adviseLightLoad(e)).doubtingFit(e)
}
