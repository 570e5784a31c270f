package diagnose

import (
	"fmt"
	"slices"
)

// pool is a kind of time that the rules share out.
type pool uint8

const (
	// A job's time.
	gaps pool = iota
	copies
	kernels
	// The time outside jobs.
	rest
	strayKernels
	unread
	pools
)

// rule takes some of a pool's time for one use, and says what that means.
type rule struct {
	name    string
	from    pool
	use     Use
	verdict Verdict
	cause   Cause
	// take returns its share, from 0 to 1, of what the rules before it have left in the pool.
	take func(*evidence) float64
	// explain is given the evidence of all the time that the rule took from.
	explain func(*evidence) *claim
}

// rules is in order of precedence. The last rule of each pool takes all that is left.
var rules = []*rule{
	&lostGPU, &notSampled, &withoutUtilization,
	&needsReset, &oneGap, &memoryHeld, &nothingHeld,
	&videoWork, &briefBursts, &trickle, &blips,

	&gapsWithoutKernels, &copiesWithoutKernels, &fillsWithoutKernels,
	&noRequests, &takesTurns, &launchGaps, &tracedWaits, &lateRank, &allocatorRetries, &waitsForVideo, &idleSMs, &gapsBetweenSmallKernels, &hostWaits,
	&evictions, &exposedCopies,

	// Kernels that only wait,
	&loadWithoutProcess, &hungCollective, &exposedCollectives, &spinsForDeadRank, &spinsForPeer, &spinning, &pageFaults, &pagingOverPCIe, &busyNVLink, &busyPCIe, &pacedByPeer,
	// the price of a low clock,
	&powerBrake, &heatFlagged, &heatInferred, &powerCap, &hardwareSlowdown, &restingState, &clockSetting, &lowClock,
	// a low clock whose price the readings do not show,
	&slowdownUnpriced, &heatUnpriced, &powerCapUnpriced,
	// and the kind of work, by counters, by the kernels of a trace, and then by the driver's figures.
	&mixedWithSpin, &fewBlocks, &pipesUnread, &smsUnread, &fewSMsActive, &waitingWarps, &bothByCounters, &memoryByCounters, &computeByCounters,
	&shortKernels, &computeByClasses, &memoryByClasses, &bothByClasses, &traceAlone,
	&lowPowerAlone, &memoryUnread, &memoryAlwaysZero, &memoryAlwaysBusy, &mixedSamples, &bothByDriver, &memoryAtLowPower, &computeByDriver,
	&neverFreeAtLowPower, &smallKernels, &nothingNearItsLimit,
}

// Rules lists the name of every rule.
func Rules() []string {
	names := make([]string, len(rules))
	for i, r := range rules {
		names[i] = r.name
	}
	return names
}

func takeAll(*evidence) float64 { return 1 }

func takeIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (r *rule) isAboutAJob() bool { return r.from <= kernels }

func (r *rule) isLoss() bool { return r.use.InJob() && r.use != Working }

// isKindOfWork is true of the rules that say what limits a job's kernels while they run.
func (r *rule) isKindOfWork() bool { return r.from == kernels && r.use == Working }

// shareOut gives each second of a part to one rule.
func shareOut(e *evidence, seconds float64) shares {
	var left [pools]float64
	busy, active := e.sums.busy.value/100, e.sums.active.value/100
	switch e.standing {
	case inJob:
		left[gaps], left[copies], left[kernels] = 1-active-e.leadIn, active-busy, busy
		left[rest] = e.leadIn
	case briefWork, loneGap, atRest:
		if video := videoLoad(e.all); video >= steadyJob {
			active = max(active, video/100)
		}
		left[rest], left[strayKernels] = 1-active, active
	default:
		left[unread] = 1
	}
	taken := make(shares, 0, 2)
	for _, r := range rules {
		const rounding = 1e-12
		if left[r.from] < rounding {
			continue
		}
		if portion := left[r.from] * min(1, r.take(e)); portion > 0 {
			left[r.from] -= portion
			taken = append(taken, share{rule: r, seconds: portion * seconds, samples: e.sums.activeSamples})
		}
	}
	return taken
}

// kindOfWork returns the rule that the kernels would go to if they lost no time.
func kindOfWork(e *evidence) *rule {
	return rules[slices.IndexFunc(rules, func(r *rule) bool { return r.isKindOfWork() && r.take(e) > 0 })]
}

// claim is one rule's case for its verdict.
//
// Confidence only ever grows with the readings that support a claim, and a
// fallback starts below the rule that it stands in for: so dropping a reading
// never makes a verdict surer.
type claim struct {
	confidence float64
	detail     string
	missing    []*need
	// cause replaces the rule's.
	cause  Cause
	advice []Advice
}

func claimOf(confidence float64, format string, args ...any) *claim {
	return &claim{confidence: confidence, detail: fmt.Sprintf(format, args...)}
}

// backedBy adds confidence if a supporting reading is there, and otherwise
// names that reading as missing.
func (c *claim) backedBy(present bool, bonus float64, reading *need) *claim {
	if present {
		c.confidence += bonus
		return c
	}
	return c.lacking(reading)
}

func (c *claim) lacking(readings ...*need) *claim {
	for _, reading := range readings {
		if !slices.Contains(c.missing, reading) {
			c.missing = append(c.missing, reading)
		}
	}
	return c
}

func (c *claim) advising(advice ...Advice) *claim {
	c.advice = append(c.advice, advice...)
	return c
}

func (c *claim) adding(format string, args ...any) *claim {
	c.detail += " " + fmt.Sprintf(format, args...)
	return c
}

func (c *claim) atMost(confidence float64) *claim {
	c.confidence = min(c.confidence, confidence)
	return c
}
