package diagnose

import "github.com/gpuwhy/gpuwhy/internal/gpu"

var takesTurns = rule{
	name: "takes_turns", from: gaps, use: Peers, verdict: Underutilized, cause: TakesTurns,
	take: func(e *evidence) float64 {
		// In sparse samples, ranks that all work at once for a part of each step add up in the same way.
		return takeIf(e.turns != nil && (!e.sparse || e.turns.oneProcess)) * e.othersBusy / (100 - e.sums.active.value)
	},
	explain: func(e *evidence) *claim {
		c := claimOf(0.5, "%d GPUs take turns, as when one stream passes through a model that is split by layers: "+
			"their busy shares add up to about one GPU's. This one waits for the others %.0f%% of the time.", e.turns.gpus, e.percent(Peers))
		c.advising(adviseTurns(e.turns.gpus))
		switch {
		case e.turns.oneProcess:
			c.adding("One process runs on all of them.").confidence = 0.75
		case e.turns.opposed():
			c.adding("One is busy when the others are not.").confidence = 0.7
		default:
			c.adding("Separate jobs or ranks that each wait for their host read the same.").lacking(needProcesses)
			c.advising(adviseTellTurns())
		}
		return c
	},
}

var lateRank = rule{
	name: "late_rank", from: gaps, use: Waiting, verdict: DataStarved,
	take: func(e *evidence) float64 { return takeIf(e.holdsUp || e.lagsByHost) },
	explain: func(e *evidence) *claim {
		c := claimOf(0.7, "The GPU waits for its host %.0f%% of the time, while the others of its job read as busy: "+
			"this rank's process is doing something else.", e.percent(Waiting))
		if c.withHostCause(e) {
			return c
		}
		return c.lacking(needHostView).advising(adviseRank(e.card))
	},
}

// isEven is true of work that reads about the same in every sample.
func (e *evidence) isEven() bool {
	const within = 0.2
	return !e.sparse && e.level >= steadyJob && alike(e.level, e.sums.active.value, within) && alike(e.level, e.recentBusy, within)
}

// The share of active SMs is low for gaps and for small kernels alike.
var idleSMs = rule{
	name: "idle_sms", from: gaps, use: Waiting, verdict: Underutilized,
	take: func(e *evidence) float64 {
		return takeIf(e.all.Has(gpu.SMActive) && !known(e.all.Value(gpu.Busy, gpu.GraphicsActive)) && e.isEven())
	},
	explain: func(e *evidence) *claim {
		return claimOf(0.5, "The SMs have no work %.0f%% of the time, evenly. Without the utilisation, small kernels cannot be told from short waits for the host.",
			e.percent(Waiting)).lacking(needUtilization, needTrace).advising(adviseUnderutilized(e))
	},
}

// Steady work that reads the same in every sample has gaps far shorter than one. Beside small kernels, they are the launches.
var gapsBetweenSmallKernels = rule{
	name: "gaps_between_small_kernels", from: gaps, use: Waiting, verdict: Underutilized,
	take: func(e *evidence) float64 {
		const leastResting = 0.15
		// In the gaps the GPU draws at least what one at rest does, so this errs high.
		whileRunning := leastResting + (e.powerShare-leastResting)*100/e.level
		return takeIf(e.isEven() && !e.trace.present() && e.powerTells() && whileRunning < spinningPower(e.powerLimit) && !e.memorySaturated() && !e.hostLoadsData())
	},
	explain: func(e *evidence) *claim {
		c := claimOf(0.5, "Small kernels with short gaps between them: the GPU waits for the host %.0f%% of the time, evenly, and reads %.0f%% busy%s. "+
			"Copies, or a host that is slow in every step, read the same.", e.percent(Waiting), e.level, e.wattsPhrase())
		c.lacking(needTrace).advising(adviseUnderutilized(e)).withHostCause(e)
		return c
	},
}

var hostWaits = rule{
	name: "host_waits", from: gaps, use: Waiting, verdict: DataStarved, take: takeAll,
	explain: func(e *evidence) *claim {
		c := claimOf(0.55, "The GPU waits for the host %.0f%% of the time.", e.percent(Waiting))
		if e.rhythm.explains(e.time.Share(Waiting)) {
			c = claimOf(0.65, "The GPU waits for the host %.0f%% of the time, in gaps that come about every %s.", e.percent(Waiting), Brief(duration(e.rhythm.period)))
		}
		if c.withHostCause(e) {
			return c
		}
		if e.demand != nil {
			c.adding("Its server had requests meanwhile.").confidence = 0.7
			return c.advising(adviseServerHost(e))
		}
		c.adding("These readings do not show why: a server between requests, or a script that rests between runs, reads the same.")
		return c.lacking(needTrace).advising(adviseHostCheck(e), adviseFeeding(2, "Do this if the check shows a job that is slow to hand over its work."))
	},
}
