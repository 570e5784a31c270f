package diagnose

import (
	"math"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// peer is a GPU over one stretch of time, in the few numbers by which GPUs are compared.
type peer struct {
	card   *card
	owners []gpu.Owner // at that time
	busy   float64     // mean
	// Medians.
	memoryBusy, memory, power, powerShare, clock, temperature float64
	// % of the time.
	heatFlag, capFlag, brakeFlag float64
	// Latest.
	powerLimit, highestLimit, pcieWidth float64
}

func newPeer(c *card, s stretch) peer {
	p := peer{
		card: c, owners: c.owners, busy: s.mean(kernelBusy), memoryBusy: s.mean(reading(gpu.MemoryBusy)),
		memory: s.median(memoryUsed), power: s.median(power), temperature: s.median(heat),
		clock:    s.where(notQuiet).median(smClock),
		heatFlag: s.mean(anyReason(thermalReasons...)), capFlag: s.mean(reading(gpu.EventPowerCap)),
		brakeFlag:  s.mean(reading(gpu.EventPowerBrake)),
		powerLimit: s.latest(reading(gpu.PowerLimit)), highestLimit: s.latest(reading(gpu.PowerLimitMax)),
		pcieWidth: s.latest(reading(gpu.PCIeWidth)),
	}
	p.powerShare = p.power / p.powerLimit
	return p
}

const (
	// Ranks of one job hold the same tensors, within this share.
	sameJobMemory = 0.12
	// Rank 0 often holds the others' contexts too, which is more of a small job.
	rankZeroExtra, rankZeroShare = 3072 * gpu.MiB, 0.2
	// A process with a context and no model holds up to about this much.
	bareContext = 1024 * gpu.MiB
)

func alike(a, b, tolerance float64) bool { return math.Abs(a-b) <= tolerance*max(a, b) }

// comparable holds for whole cards of one model, unless they are known to work for different jobs.
func (p peer) comparable(other peer) bool {
	return p.card.Name == other.card.Name && p.card.Instance == "" && other.card.Instance == "" &&
		slices.EqualFunc(p.owners, other.owners, func(a, b gpu.Owner) bool { return a.Job() == b.Job() })
}

// sameJob is as near as a monitor gets to knowing: like cards that hold a model of like size.
func (p peer) sameJob(other peer) bool {
	return p.comparable(other) && p.memory > bareContext && (alike(p.memory, other.memory, sameJobMemory) ||
		(math.Abs(p.memory-other.memory) <= rankZeroExtra && alike(p.memory, other.memory, rankZeroShare)))
}

// inLockstep reports whether two GPUs of a job get as much done in a second, as
// ranks do however long each waits: a spin adds busy time, but no memory traffic.
func (p peer) inLockstep(other peer) bool {
	return p.sameJob(other) && (alike(p.memoryBusy, other.memoryBusy, 0.15) || math.Abs(p.memoryBusy-other.memoryBusy) <= 2)
}

// lagOf is the share of p's time that it spins if other sets the pace.
func (p peer) lagOf(other peer) float64 { return greatest(1-other.busy/p.busy, 1-other.clock/p.clock) }

// spinsFor reports whether p spins in a collective until other arrives. It
// reads as busy, yet does no more than other at rest, or draws far less than other at work.
func (p peer) spinsFor(other peer) bool {
	if !(p.busy >= neverFree.at-neverFree.slack) || p.memoryBusy >= memoryBarelyUsed.at || p.powerShare >= hardWork.at ||
		p.clock < (1-clockFarDown.at)*other.clock {
		return false
	}
	if !p.sameJob(other) && (known(p.memory) || !p.comparable(other) || other.busy < 1) {
		return false
	}
	if other.busy <= steadyJob.at {
		// A rank that has stopped drops its clocks and its power, so there the unused memory has to tell.
		spinning := p.memoryBusy < untouched.at || (!known(p.memoryBusy) && p.powerShare < restingPower.at)
		return p.power <= 1.3*other.power || (known(p.memory) && spinning)
	}
	return known(p.memory) && p.power <= 0.45*other.power
}

// waitsFor returns a GPU that this one spins for.
func (e *evidence) waitsFor() (peer, bool) {
	return e.findPeer(func(self, other peer) bool { return self.spinsFor(other) })
}

// pacedBy returns a named straggler that this GPU waits for at each step, and the share of the time that takes.
func (e *evidence) pacedBy() (straggler peer, lag float64, ok bool) {
	straggler, ok = e.findPeer(func(self, other peer) bool {
		lag = self.lagOf(other)
		return len(e.stragglers[other.card]) > 0 && self.inLockstep(other) && e.reaches(Stalled, lag, visibleWaits)
	})
	return straggler, lag, ok
}

// lagsByHost is true of a GPU that is named for being less busy than the others of its job.
func (e *evidence) lagsByHost() bool {
	return slices.ContainsFunc(e.stragglers[e.card], func(o Outlier) bool { return o.Metric == outlierUtilization })
}

// holdsUp returns a GPU that spins for this one.
func (e *evidence) holdsUp() (peer, bool) {
	return e.findPeer(func(self, other peer) bool { return other.spinsFor(self) })
}

func (e *evidence) findPeer(match func(self, other peer) bool) (peer, bool) {
	var self *peer
	for i := range e.peers {
		if e.peers[i].card == e.card {
			self = &e.peers[i]
		}
	}
	for _, other := range e.peers {
		if self != nil && other.card != e.card && match(*self, other) {
			return other, true
		}
	}
	return peer{}, false
}
