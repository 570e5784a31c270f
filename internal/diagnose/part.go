package diagnose

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// sums describes any amount of a GPU's time. Two of them add up to the sums of both.
type sums struct {
	all gpu.Means
	// working leaves out the samples that are mostly gaps, whose power and clock say nothing of the kernels.
	working gpu.Means
	// whileWaiting has the samples with readings of the host, each weighted by its wait.
	whileWaiting gpu.Means

	busy, active  mean // %, over all the time
	held          mean // share of the time with memory held
	unowned       mean // share of the busy time that no process accounts for
	countedBusy   mean // %, over the samples that have hardware counters
	fill          mean // %, over the kernels' time
	throttledHeat mean // °C, while the driver gave heat as a reason
	// Over the working samples.
	level, topClock, powerSwing mean

	// Peaks; 0 is not read.
	memoryFull, pcieGen, pcieWidth float64
	samples, activeSamples         int
	borrowed                       *borrowed
}

func (s *sums) join(other *sums) {
	s.joinAsGap(other)
	s.working.Join(&other.working)
	s.level.join(other.level)
	s.topClock.join(other.topClock)
	s.powerSwing.join(other.powerSwing)
	s.pcieGen, s.pcieWidth = max(s.pcieGen, other.pcieGen), max(s.pcieWidth, other.pcieWidth)
	s.borrowed = cmp.Or(other.borrowed, s.borrowed)
}

// joinAsGap takes none of the other's samples for working ones.
func (s *sums) joinAsGap(other *sums) {
	s.all.Join(&other.all)
	s.whileWaiting.Join(&other.whileWaiting)
	s.busy.join(other.busy)
	s.active.join(other.active)
	s.held.join(other.held)
	s.unowned.join(other.unowned)
	s.countedBusy.join(other.countedBusy)
	s.fill.join(other.fill)
	s.throttledHeat.join(other.throttledHeat)
	s.memoryFull = max(s.memoryFull, other.memoryFull)
	s.samples, s.activeSamples = s.samples+other.samples, s.activeSamples+other.activeSamples
}

// A sample under this share of its neighbours' level straddles the edge of a burst.
const edgeShare = 0.6

func sumUp(moments []*moment) sums {
	s, peak := sums{samples: len(moments)}, 0.0
	for _, m := range moments {
		s.all.Add(&m.Sample, m.seconds)
		s.busy.add(m.busy, m.seconds)
		s.active.add(m.active, m.seconds)
		s.held.add(takeIf(m.holdsMemory), m.seconds)
		s.unowned.add(takeIf(m.unowned), m.seconds*m.busy)
		if m.Has(gpu.HostCPU) && known(m.active) {
			s.whileWaiting.Add(&m.Sample, waitWeight(m))
		}
		if hasCounters(&m.Sample) {
			s.countedBusy.add(m.Value(gpu.GraphicsActive, gpu.Busy), m.seconds) // the first is of the counters' own interval
		}
		if share := heatFlag(&m.Sample); share > 0 {
			s.throttledHeat.add(m.Value(gpu.Temperature), share*m.seconds)
		}
		s.fill.add(m.Value(gpu.KernelFill), m.seconds*m.busy)
		s.memoryFull, peak = greatest(s.memoryFull, memoryShare(&m.Sample)), greatest(peak, m.active)
		if m.active > 0 {
			s.activeSamples++
		}
	}
	working := moments[:0]
	for _, m := range moments {
		if notUnder(m.active, edgeShare*peak) {
			working = append(working, m)
		}
	}
	s.sumUpWorking(working)
	return s
}

func (s *sums) sumUpWorking(working []*moment) {
	if len(working) == s.samples {
		s.working = s.all
	} else {
		for _, m := range working {
			s.working.Add(&m.Sample, m.seconds)
		}
	}
	topClock, power := absent, s.working.Value(gpu.Power)
	for _, m := range working {
		s.level.add(m.active, m.seconds)
		topClock = greatest(topClock, smClock(&m.Sample))
		s.pcieGen, s.pcieWidth = greatest(s.pcieGen, m.Value(gpu.PCIeGen)), greatest(s.pcieWidth, m.Value(gpu.PCIeWidth))
		if len(working) >= fewestSamples {
			s.powerSwing.add(math.Abs(m.Value(gpu.Power)/power-1), m.seconds)
		}
	}
	s.topClock.add(topClock, s.working.Seconds)
}

// part is those samples of a block that the rules judge together.
type part struct {
	partKey
	sums
	witness
	start   time.Time
	seconds float64
	end     float64 // in seconds since the GPU was first seen
	owners  []gpu.Owner
	// wait is the length of the longest decided gap that it holds some of.
	wait float64
	// leadIn is the seconds of a job's first sample that passed before the job began.
	leadIn float64

	// shares is nil until the rules have run.
	shares  shares
	verdict Verdict // of this part alone
	settled bool
}

// partKey is what the samples of a part have in common.
type partKey struct {
	run, spin *run
	slowed    bool
	setting   int // the power limit, where several were set
}

func keyOf(m *moment) partKey {
	key := partKey{m.run, m.spin, m.active >= quietBelow && slowdownFlag(&m.Sample) >= flagged, m.setting}
	if m.spin != nil && m.spin.standing == briefWork {
		key.spin = nil
	}
	return key
}

func (k partKey) matches(other partKey) bool {
	sameStanding := k.run == other.run || (k.run.standing != undecided && k.run.standing == other.run.standing)
	return sameStanding && k.spin == other.spin && k.slowed == other.slowed && k.setting == other.setting
}

func (p *part) decided() bool {
	return p.run.standing != undecided && (p.spin == nil || p.spin.standing != undecided)
}

func (p *part) isInJob() bool {
	return slices.ContainsFunc(p.shares, func(x share) bool { return x.rule.isAboutAJob() })
}

// longestWait is 0 for a part that holds none of a job's waits.
func (p *part) longestWait() float64 {
	if p.run.isGap && p.run.standing == inJob {
		return max(p.wait, p.run.seconds)
	}
	return p.wait
}

// witness is what the time around a block, and the other GPUs, show about it.
type witness struct {
	recentBusy float64 // %, over about a minute
	rhythm     *rhythm // of the job's gaps, while they keep coming
	clockStill bool    // under load the clock has not moved for a while
	sparse     bool    // the samples are too far apart to show a step
	retries    bool    // full memory keeps being released and filled again

	demand  *gpu.Demand // nil unless its server is known
	pid     int         // of the process that holds the most memory
	sharers []gpu.Process
	// Of a GPU that spins: others do too; a rank of its job has ended; a like GPU that may have been one is empty.
	allSpin                bool
	diedFirst, emptyBeside *card

	inGroup  bool  // another GPU does the same work
	spinsFor *card // a GPU of the job that has not arrived
	pacedBy  *card // one that is slower at every step,
	lag      float64
	// unpacedPower is what the GPU drew at work when no other held it back.
	unpacedPower float64
	// holdsUp: others spin for this GPU. lagsByHost: it is less busy than they are.
	holdsUp, lagsByHost bool
	turns               *turns
	othersBusy          float64 // %, the sum of those that it takes turns with
}
