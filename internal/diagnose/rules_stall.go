package diagnose

import "github.com/gpuwhy/gpuwhy/internal/gpu"

const (
	// A spinning kernel never ends, so the GPU never reads as free.
	neverFree = 97
	// A spin polls one address: memory and the pipes read under this %.
	untouched = 3
	// A reading in whole percents that is often 0 has a mean under this.
	flickering = 0.7
	// A GPU that only holds a context draws a fifth to a third of its limit.
	restingPower = 0.35
	// No collective that makes progress lasts this many seconds.
	stallSeconds = 5
)

// spinningPower is the most of its limit that a GPU draws while it spins: half
// with GDDR6X, and more on a small card.
func spinningPower(limit float64) float64 { return lightWork(limit) + 0.1 }

// looksLikeSpin is true of a sample that reads as busy and shows no work. Witnessed, it needs less to show that.
// Traffic is the mean memory busy % of the spin that it would be a part of.
func (c *card) looksLikeSpin(m *moment, read counters, traffic float64, witnessed bool) bool {
	memoryBusy := m.Value(gpu.MemoryBusy)
	if notOver(m.busy, neverFree) || memoryBusy >= untouched || m.Has(gpu.CopyWait) || c.linkLoad(&m.Sample) >= linkIdleBelow {
		return false
	}
	if read.present() {
		return greatest(read.dram, read.tensor, read.pipes, read.issue) < untouched
	}
	power, ownPower := m.Value(gpu.Power), c.highestPower.get()
	if witnessed {
		return notOver(power, (1+samePower)*c.spinPower)
	}
	// With no counters the least steady memory traffic is work that goes on, and a low clock explains low power.
	if full, _ := c.fullClock(&m.Sample); traffic > flickering || smClock(&m.Sample) <= (1-clockFarDown)*full {
		return false
	}
	limit, _ := c.powerLimit(&m.Sample)
	switch {
	case !known(memoryBusy):
		return power < greatest(restingPower*firstKnown(limit, ownPower), (1+samePower)*c.spinPower)
	case known(power + limit):
		return power < spinningPower(limit)*limit
	}
	return c.highestMemoryBusy.value >= memoryBarelyUsed && notOver(power, hardWork*ownPower)
}

var hungCollective = rule{
	name: "hung_collective", from: kernels, use: Peers, verdict: Stalled,
	take: func(e *evidence) float64 {
		// A collective that began before this time has no launch in it.
		hangs := e.trace.kernelSeconds >= stallSeconds || (!e.trace.present() && e.sums.all.Seconds >= stallSeconds)
		return takeIf(hangs) * e.trace.collectiveWait / e.sums.busy.value
	},
	explain: func(e *evidence) *claim {
		return claimOf(0.85, "Collectives that last for seconds take %.0f%% of the time: they wait for another rank.", e.percent(Peers)).advising(adviseStall(e, nil))
	},
}

var spinsForPeer = rule{
	name: "spins_for_peer", from: kernels, use: Peers, verdict: Stalled, cause: SlowPeer,
	take: func(e *evidence) float64 { return takeIf(e.spins && e.spinsFor != nil) },
	explain: func(e *evidence) *claim {
		return claimOf(0.65, "Reads as busy at the power of a GPU at rest: it spins, waiting for %s.", e.spinsFor.Label()).
			backedBy(known(e.memoryBusy), 0.1, needMemoryBusy).backedBy(e.counters.present(), 0.15, needCounters).advising(adviseStall(e, e.spinsFor))
	},
}

var spinning = rule{
	name: "spinning", from: kernels, use: Peers, verdict: Stalled,
	take: func(e *evidence) float64 {
		return takeIf(e.spins && (known(e.memoryBusy) || e.counters.present() || e.powerFlat()))
	},
	explain: func(e *evidence) *claim {
		const meaning = "a kernel spins, or one tiny kernel runs very long."
		var c *claim
		switch {
		case e.counters.present():
			return claimOf(0.75, "Busy all the time with memory and every pipe unused: "+meaning).advising(adviseStall(e, nil))
		case known(e.powerShare):
			c = claimOf(0.5, "Reads as busy at about the power of a GPU at rest: "+meaning)
		case known(e.power):
			c = claimOf(0.4, "Reads as busy at far less power than it draws at work: "+meaning).lacking(needPower)
		default:
			c = claimOf(0.35, "Reads as busy but has stopped using memory: "+meaning).lacking(needPower)
		}
		if e.maySpill() {
			c.adding("Memory is full, so it may also be spilling to the host.").lacking(needLinks)
		}
		return c.backedBy(known(e.memoryBusy), 0.1, needMemoryBusy).lacking(needCounters).advising(adviseStall(e, nil))
	},
}

// A GPU that spins for part of each step has the power of a mix of work and spin, which is less than it had before.
var pacedByPeer = rule{
	name: "paced_by_peer", from: kernels, use: Peers, verdict: Stalled, cause: SlowPeer,
	take: func(e *evidence) float64 {
		return takeIf(e.pacedBy != nil && !e.trace.present() && notOver(e.power/firstKnown(e.unpacedPower, e.powerLimit), 1-e.lag/2)) * e.lag
	},
	explain: func(e *evidence) *claim {
		return claimOf(0.55, "Reads as busy, but gets no more done than %s of the same job, which lags: it spins for about %.0f%% of the time.",
			e.pacedBy.Label(), e.percent(Peers)).lacking(needTrace).advising(adviseStall(e, e.pacedBy))
	},
}

// What is left of such a GPU's time would pass for kernels that are too small.
var mixedWithSpin = kind("mixed_with_spin", Unknown,
	func(e *evidence) bool { return pacedByPeer.take(e) >= lossesMatter },
	func(*evidence) *claim {
		return claimOf(unsure, "The readings mix this GPU's work with its wait for another.").lacking(needTrace)
	})

// makesNoProgress is true of the rules for a GPU that has stopped, and not of one that is slowed.
func (r *rule) makesNoProgress() bool { return r.verdict == Stalled && r != &pacedByPeer }
