package diagnose

import (
	"fmt"
	"slices"
)

var (
	// One small request a second reads 1 or 2%; a GPU with nothing to do reads 0.
	anyWork = threshold{0.75, 0.5}
	// Under this busy %, steady work looks the same as a server with few requests.
	steadyJob = threshold{20, 4}
	// Bursts that reach this busy % and keep coming are a job's steps.
	realBurst = threshold{30, 6}
	// Bursts that fill less than this % of the time are a poll or a health check.
	burstyJob = threshold{2, 1}
	// Waits that show as lulls are plainly waits, and lead from a quarter of
	// the time. A reading that is merely low may be the nature of the kernels'
	// launches, so it has to be lower.
	visibleWaits = threshold{0.25, 0.06}
	hiddenWaits  = threshold{0.4, 0.06}
	// Waits count as seen when lulls hold this share of them.
	seenInLulls = threshold{0.4, 0.1}
	// Sound training loses about a tenth of its time between kernels.
	notableWaits = threshold{0.15, 0}
)

// Work that is mostly pauses between brief requests is a light load.
const mostlyPaused = 2.0 / 3

// judgeRest finds a GPU that is asked for little or nothing.
func judgeRest(e *evidence) *claim {
	if waiter, ok := e.holdsUp(); ok && e.active < steadyJob.at {
		return claimOf(DataStarved, 0.7, "Busy %.0f%% of the time while %s spins waiting for it: this rank's host process is doing something else.",
			e.active, waiter.card.Label()).lacking(needHostView).advising(adviseRank(e.card))
	}
	overall := e.all.mean(activity)
	steps := e.rhythm.recurs() && e.reaches(DataStarved, e.rhythm.burstLevel, realBurst)
	noBurst := e.all.peak(peakBusy) < realBurst.at
	// The sample before a job starts often reads 1 or 2%.
	blip := e.all.peak(activity) < quietBelow && e.all.seconds() < sureAfterSeconds
	if noBurst && (blip || !e.reaches(LightLoad, overall, anyWork)) && (!steps || e.all.seconds() > e.rhythm.longestWait) {
		return claimOf(Idle, 0.9, "No work: %s.%s", e.restPhrase(), e.heldMemory()).advising(adviseIdle(e)...)
	}
	overall = e.withSilences().mean(activity)
	light := func(confidence float64, format string, args ...any) *claim {
		return claimOf(LightLoad, confidence, format, args...).lacking(needHostView).advising(adviseLightLoad(overall))
	}
	switch {
	case !e.profiled && (e.amid != nil || e.paused >= mostlyPaused):
		return light(0.7, "Brief work between long silences: busy %.0f%% of the time.", overall)
	case e.reaches(DataStarved, e.active, steadyJob), steps && e.reaches(DataStarved, e.active, burstyJob):
		return nil
	case known(e.trace.kernelSeconds):
		return nil // a traced program that leaves the GPU alone is working on the host
	}
	return light(0.55, "Busy %.0f%% of the time, with no heavy bursts. A job that is bound by its CPU between very short kernels reads the same.", overall)
}

func (e *evidence) restPhrase() string {
	if busy := e.all.mean(kernelBusy); busy >= quietBelow {
		return fmt.Sprintf("busy %.0f%% of the time, but at a resting clock, as when it draws a desktop", busy)
	}
	return fmt.Sprintf("busy %.0f%% of the time", e.all.mean(activity))
}

func (e *evidence) heldMemory() string {
	if used := e.all.latest(memoryUsed); used >= 1<<30 {
		return fmt.Sprintf(" %.1f GiB of memory is held.", used/(1<<30))
	}
	return ""
}

func judgeWaiting(e *evidence) *claim {
	waiting := e.waiting()
	if !e.reaches(DataStarved, waiting, notableWaits) || e.launchBound() {
		return nil
	}
	traced := known(e.trace.kernelSeconds)
	visible := e.rhythm.recurs() && e.reaches(DataStarved, e.job.lullTime(e.rhythm.lullLevel)/waiting, seenInLulls)
	var c *claim
	if visible || traced {
		c = claimOf(DataStarved, 0.65, "The GPU waits for the host %.0f%% of the time", 100*waiting)
		if visible {
			c.detail += ", in gaps that come about every " + Brief(duration(e.rhythm.period))
		}
		c.detail += "."
		if !traced {
			c.detail += " A server whose requests come at this pace reads the same."
		}
		c.minor = !e.reaches(DataStarved, waiting, visibleWaits)
	} else if e.lagsByHost() {
		c = claimOf(DataStarved, 0.6, "The GPU has no kernel for %.0f%% of the time, while the others of its job stay busy.", 100*waiting)
		c.minor = !e.reaches(DataStarved, waiting, visibleWaits)
	} else {
		c = claimOf(DataStarved, 0.5, "The GPU has no kernel for %.0f%% of the time, in gaps shorter than a sample. "+
			"A server at part load reads the same.", 100*waiting)
		c.minor = !e.reaches(DataStarved, waiting, hiddenWaits)
	}
	// Heat or a power brake that takes more than the waits do comes first.
	if throttle := judgeClocks(e); throttle != nil && !throttle.minor && throttle.lost > waiting {
		c.minor = true
	}
	c.lost = waiting
	return c.backedBy(traced, 0.15, needTrace).advising(adviseStarved(waiting))
}

// stopsUnexplained is true where much time went to lulls too few to tell waits from pauses.
func (e *evidence) stopsUnexplained() bool {
	return !e.profiled && !e.rhythm.recurs() && e.stopped >= visibleWaits.at
}

// doubtStops owns up to the time that the leading claim leaves out, and returns
// the claim that it was spent waiting.
func (e *evidence) doubtStops(lead *claim) *claim {
	lead.detail += fmt.Sprintf(" This leaves out %.0f%% of the time, in stops too few to tell waits for the host from pauses between runs.", 100*e.stopped)
	lead.lacking(needLonger)
	if slices.Contains([]Verdict{ComputeBound, MemoryBandwidthBound, Balanced, Underutilized}, lead.verdict) {
		// If they are waits, the kind of work is not the limit.
		lead.confidence, lead.advice = min(lead.confidence, 0.4), nil
	}
	return (&claim{verdict: DataStarved, minor: true}).advising(adviseWatching(e.stopped))
}

var (
	// A launch costs the host 5 to 10 µs, so kernels this short cannot be queued fast enough.
	shortKernel = 20e-6
	// Gaps this short are the launches themselves; longer ones are other host work.
	launchGap = 100e-6
	// Kernels with blocks for under this % of the SMs leave most of the chip dark.
	fewBlocks = threshold{30, 0}
)

func (e *evidence) launchBound() bool {
	return e.trace.kernelSeconds < shortKernel && e.trace.gapSeconds < launchGap && e.waiting() >= visibleWaits.at
}

// judgeLaunches finds what a trace can prove: kernels too short or too small.
func judgeLaunches(e *evidence) *claim {
	t := e.trace
	var c *claim
	switch {
	case e.launchBound():
		c = claimOf(Underutilized, 0.85, "Launch-bound: kernels last %s on average, and the GPU waits %s for each next one.",
			Brief(duration(t.kernelSeconds)), Brief(duration(t.gapSeconds)))
	case t.fill < fewBlocks.at && !(e.counters.dram >= saturated.at) && !(e.counters.sm >= fewSMs.at):
		// Small kernels on several streams can fill the chip together.
		c = claimOf(Underutilized, 0.75, "The kernels have blocks for only %.0f%% of the SMs.", t.fill).
			backedBy(e.counters.present(), 0.15, needCounters)
		c.minor = e.waiting() >= 0.5
	default:
		return nil
	}
	return c.advising(adviseUnderutilized())
}
