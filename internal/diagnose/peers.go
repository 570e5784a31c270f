package diagnose

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// peer is a GPU over one block, in the few means by which GPUs are compared.
type peer struct {
	*followed
	busy, memoryBusy, memory, power, powerShare, clock, temperature float64
	heatFlag, capFlag, brakeFlag                                    float64
	powerLimit, highestLimit, pcieWidth                             float64
}

func peerOf(g *followed) peer {
	s := &g.block.all.Sample
	p := peer{
		followed: g, busy: firstKnown(kernelBusy(s), g.block.busy.value), memoryBusy: s.Value(gpu.MemoryBusy), memory: s.Value(gpu.MemoryUsed),
		power: s.Value(gpu.Power), temperature: s.Value(gpu.Temperature), clock: absent,
		heatFlag: heatFlag(s), capFlag: s.Value(gpu.EventPowerCap), brakeFlag: s.Value(gpu.EventPowerBrake),
		powerLimit: s.Value(gpu.PowerLimit), highestLimit: s.Value(gpu.PowerLimitMax), pcieWidth: s.Value(gpu.PCIeWidth),
	}
	if g.block.level.value >= quietBelow {
		p.clock = smClock(&g.block.working.Sample)
	}
	limit, _ := g.card.powerLimit(s)
	p.powerShare = p.power / limit
	return p
}

const (
	// Ranks of one job hold the same tensors, within this share.
	sameJobMemory = 0.12
	// Rank 0 often holds the others' contexts too, which is more of a small job.
	rankZeroExtra, rankZeroShare = 3072 * gpu.MiB, 0.2
	// A process with a context and no model holds up to about this much.
	bareContext = 1024 * gpu.MiB
	// Ranks in lockstep have the same memory traffic, within this share or the driver's rounding.
	sameTraffic = 0.15
	// A spin draws up to this many times the power of a GPU at rest, and up to this share of one at work.
	spinOverRest, spinUnderWork = 1.3, 0.45
)

// comparable holds for whole cards of one model, unless they are known to work for different jobs.
// Nothing but their memory ties those of two hosts together.
func (p *peer) comparable(other *peer) bool {
	return p.card.Name == other.card.Name && p.card.Instance == "" && other.card.Instance == "" &&
		(p.card.Host == other.card.Host || known(p.memory+other.memory)) &&
		slices.EqualFunc(p.card.owners, other.card.owners, func(a, b gpu.Owner) bool { return a.Job() == b.Job() })
}

// sameJob is as near as a monitor gets to knowing: like cards that hold a model of like size.
func (p *peer) sameJob(other *peer) bool {
	return p.comparable(other) && p.memory > bareContext && (alike(p.memory, other.memory, sameJobMemory) ||
		(math.Abs(p.memory-other.memory) <= rankZeroExtra && alike(p.memory, other.memory, rankZeroShare)))
}

// inLockstep reports whether two GPUs of a job get as much done in a second, as
// ranks do however long each waits: a spin adds busy time, but no memory traffic.
func (p *peer) inLockstep(other *peer) bool {
	return p.sameJob(other) && (alike(p.memoryBusy, other.memoryBusy, sameTraffic) || math.Abs(p.memoryBusy-other.memoryBusy) < untouched)
}

// lagOf is the share of p's time that it spins if other sets the pace.
func (p *peer) lagOf(other *peer) float64 {
	return greatest(1-other.busy/p.busy, 1-other.clock/p.clock)
}

func (p *peer) maySpin() bool {
	return p.busy >= neverFree && notOver(p.memoryBusy, memoryBarelyUsed) && notOver(p.powerShare, hardWork)
}

// spinsFor reports whether p spins in a collective until other arrives. It
// reads as busy, yet does no more than other at rest, or draws far less than other at work.
func (p *peer) spinsFor(other *peer) bool {
	if !p.maySpin() || p.followed == other.followed || p.clock < (1-clockFarDown)*other.clock {
		return false
	}
	if !p.sameJob(other) && (known(p.memory) || !p.comparable(other) || other.busy < 1) {
		return false
	}
	if other.busy <= steadyJob {
		// A rank that has stopped drops its clocks and its power, so there the unused memory has to tell.
		spinning := p.memoryBusy < untouched || (!known(p.memoryBusy) && p.powerShare < restingPower)
		return p.power <= spinOverRest*other.power || (known(p.memory) && spinning)
	}
	return known(p.memory) && p.power <= spinUnderWork*other.power
}

// compareBlock tells each GPU what the others show about it.
func compareBlock(block []*peer) {
	spinners := filter(block, (*peer).maySpin)
	best, lagging := bestOf(block), []*peer(nil)
	for _, self := range block {
		waiters := filter(spinners, func(p *peer) bool { return p.spinsFor(self) })
		for _, waiter := range waiters {
			waiter.witness.spinsFor = cmp.Or(waiter.witness.spinsFor, self.card)
		}
		self.witness.inGroup = slices.ContainsFunc(block, func(p *peer) bool { return p != self && self.sameWork(p) })
		lags, compared := lagsIn(self, block, waiters, &best)
		self.lags.add(lags, compared, self.block.all.Seconds, self.window())
		self.witness.holdsUp = len(waiters) > 0 && self.busy <= steadyJob
		self.witness.lagsByHost = slices.ContainsFunc(lags, func(o Outlier) bool { return o.Metric == OutlierUtilization })
		if slices.ContainsFunc(lags, func(o Outlier) bool { return o.Metric != outlierTemperature }) {
			lagging = append(lagging, self)
		}
	}
	for _, straggler := range lagging {
		for _, self := range block {
			// Kernels that wait on memory get as much done at any clock, with no GPU waiting for another.
			lag, w := self.lagOf(straggler), &self.witness
			if self.busy >= neverFree && notOver(self.memoryBusy, memoryWellUsed) && lag >= max(clockLag, w.lag) && self.inLockstep(straggler) {
				w.pacedBy, w.lag = straggler.card, lag
			}
		}
	}
}

func filter(peers []*peer, keep func(*peer) bool) []*peer {
	var kept []*peer
	for i, p := range peers {
		if keep(p) {
			kept = append(slices.Grow(kept, len(peers)-i), p)
		}
	}
	return kept
}
