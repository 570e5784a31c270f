package diagnose

import "github.com/gpuwhy/gpuwhy/internal/gpu"

var (
	// A spinning kernel never ends, so the GPU never reads as free.
	neverFree = threshold{97, 3}
	// A spin polls one address: memory and the pipes read as unused.
	untouched = threshold{3, 2}
	// With no other GPU to point at, the least memory traffic is work that goes on.
	neverTouched = threshold{1, 1}
	// A GPU that only holds a context draws a fifth to a third of its limit.
	restingPower = threshold{0.35, 0.04}
)

// spinningPower is the most of its limit that a GPU draws while it spins: half
// with GDDR6X, and more on a small card.
func (e *evidence) spinningPower() threshold {
	light := e.lightWork()
	return threshold{light.at + 0.1, light.slack}
}

// No collective that makes progress lasts this many seconds.
const hungCollective = 5

func (e *evidence) hangsInCollective() bool {
	return e.trace.collectiveWait >= 80 && e.trace.kernelSeconds >= hungCollective
}

// judgeStall finds a GPU that reads as busy and does nothing.
func judgeStall(e *evidence) *claim {
	if e.hangsInCollective() {
		return stall(e, 0.85, "Collectives that last "+Brief(duration(e.trace.kernelSeconds))+" on average fill the time: they wait for another rank.")
	}
	memoryUnused := e.staysUnder(Stalled, e.memoryBusy, untouched)
	if !e.reaches(Stalled, e.level, neverFree) || known(e.trace.kernelSeconds) || e.job.mean(linkLoad) >= linkIdleBelow ||
		(known(e.memoryBusy) && !memoryUnused) {
		return nil
	}
	culprit, waits := e.waitsFor()
	if c := e.counters; c.present() {
		if !e.staysUnder(Stalled, greatest(c.dram, c.tensor, c.pipes, c.issue), untouched) || e.job.seconds() < hungCollective {
			return nil
		}
		if waits {
			return stall(e, 0.9, "Busy all the time with memory and every pipe unused, while "+culprit.card.Label()+" of the same job lags.")
		}
		return stall(e, 0.75, "Busy all the time with memory and every pipe unused: a kernel spins, or one tiny kernel runs very long.")
	}

	// A low clock explains low power without any stall.
	if e.clockLoss >= clockFarDown.at {
		return nil
	}
	lowPower := e.staysUnder(Stalled, e.powerShare, restingPower)
	farBelowOwn := !known(e.powerShare) && e.staysUnder(Stalled, e.power/e.card.highestPower, restingPower)
	var c *claim
	switch {
	case waits && !(e.powerShare >= hardWork.at):
		c = stall(e, 0.65, "Reads as busy at the power of a GPU at rest: it spins, waiting for "+culprit.card.Label()+".")
	case known(e.memoryBusy) && !e.staysUnder(Stalled, e.working.quantile(reading(gpu.MemoryBusy), 0.75), neverTouched):
		return nil
	case lowPower && (memoryUnused || e.working.spread(power) < 0.03):
		c = stall(e, 0.5, "Reads as busy at the power of a GPU at rest: a kernel spins, or one tiny kernel runs very long.")
	case e.memoryBusy == 0 && e.staysUnder(Stalled, e.powerShare, e.spinningPower()) && e.working.spread(power) < 0.03:
		c = stall(e, 0.45, "Reads as busy with memory unused and power low and flat: a kernel spins, or one tiny kernel runs very long.")
	case farBelowOwn && e.working.spread(power) < 0.05:
		c = stall(e, 0.45, "Reads as busy at a third of the power that it draws at work: a kernel spins, or one tiny kernel runs very long.")
	case e.memoryBusy == 0 && e.card.highestMemoryBusy >= memoryBarelyUsed.at && !known(e.powerShare) && !(e.power >= hardWork.at*e.card.highestPower):
		c = stall(e, 0.35, "Reads as busy but has stopped using memory: a kernel spins, or one tiny kernel runs very long.").lacking(needPower)
	default:
		return nil
	}
	if !waits && e.maySpill() {
		c.detail += " Memory is full, so it may also be spilling to the host."
		c.lacking(needLinks)
	}
	return c.backedBy(memoryUnused, 0.1, needMemoryBusy).lacking(needCounters)
}

// judgePace finds a GPU that spins for part of each step. Its power and counters
// are a mix of work and spin, which would pass for kernels that are too small.
func judgePace(e *evidence) *claim {
	if !e.reaches(Stalled, e.level, neverFree) || known(e.trace.kernelSeconds) ||
		!e.staysUnder(Stalled, e.powerShare, hardWork) || !e.staysUnder(Stalled, e.memoryBusy, memoryWellUsed) {
		return nil
	}
	straggler, lag, ok := e.pacedBy()
	if !ok {
		return nil
	}
	c := claimOf(Stalled, 0.55, "Reads as busy, but gets no more done than %s of the same job, which lags: it spins for about %.0f%% of each step.",
		straggler.card.Label(), 100*lag).lacking(needTrace).advising(adviseStall(e, straggler.card))
	c.lost = lag
	return c
}

func stall(e *evidence, confidence float64, detail string) *claim {
	var culprit *card
	if other, waits := e.waitsFor(); waits {
		culprit = other.card
	}
	c := claimOf(Stalled, confidence, "%s", detail).advising(adviseStall(e, culprit))
	c.lost = e.trace.collectiveWait / 100
	if !known(c.lost) {
		// The time at the resting level; a step's brief work stands well above it.
		c.lost = firstKnown(e.job.share(reading(gpu.Power), func(watts float64) bool { return watts < 1.15*e.power }), 1)
	}
	return c
}
