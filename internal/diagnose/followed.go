package diagnose

import (
	"cmp"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// With slow sampling a window grows to hold this many samples.
const windowSamples = 10

// followed is one GPU of a Judge.
type followed struct {
	options *Options
	card    *card
	pid     int
	pace    pace
	// watched is the seconds since it was first seen. Its owners came, or it came back, at since.
	watched, since float64
	samples        int // since then
	outages        outageLog
	xids           xidLog
	latchedXID     latchedXID
	rank           rank
	sharers        []gpu.Process // in the latest sample
	demand         *gpu.Demand
	panicked       panicked
	offered        *Profile

	// The open block.
	moments []moment
	scratch []*moment
	block   sums
	witness witness
	// evidence is kept here to spare each part an allocation.
	evidence evidence

	division
	// undecided holds the parts that wait for their standing. Parts holds them
	// and the others in order, until they are in a phase or too old for a verdict.
	undecided, parts []*part

	lags     lagLog
	health   healthLog
	patterns patternLog
	opinion  opinion

	liveState
	overallState
}

func newFollowed(options *Options) *followed {
	g := &followed{options: options, card: &card{}}
	g.tracker.profiled, g.phases.card, g.outages.isReport = options.Profiled, g.card, !options.Live
	return g
}

// window is in seconds.
func (g *followed) window() float64 {
	return max(g.options.Window.Seconds(), windowSamples*g.pace.usual)
}

func (g *followed) look() look { return look{g.card, g.watched - g.since, g.options.Profiled} }

func (g *followed) awaitsFirstVerdict() bool {
	return g.outages.failures == 0 && (g.samples == fewestSamples || (g.samples == 1 && g.since > 0))
}

// take adds an observation to the open block, and reports whether it changes the assessment at once.
func (g *followed) take(o *gpu.Observation, round int) (urgent bool) {
	if !slices.Equal(g.card.owners, o.Owners) {
		g.changeOwners(o.Owners)
	}
	urgent = g.xids.note(o, g.options.Live) || g.samples < fewestSamples
	g.card.containment.note(o)

	g.moments = slices.Grow(g.moments, 1)[:len(g.moments)+1]
	m := &g.moments[len(g.moments)-1]
	*m = moment{Sample: m.Sample, round: round, step: g.pace.stepTo(o.Sample.Time), busy: absent, active: absent}
	m.CopyFrom(&o.Sample)
	m.BusyTrace = slices.Clone(m.BusyTrace)

	// Where series are asked for one by one, a sample with none is only a gap.
	isSilent := o.Sample.Empty() && o.Device.Instance == "" && o.Impossible == gpu.ReadingSet{} && o.Device.Origin.Kind != gpu.FromDCGM
	if err := cmp.Or(o.Err, g.latchedXID.apply(o.LatchedXID, &m.Sample)); err != nil || isSilent {
		g.outages.fail(err, m.step)
		m.run = notReadRun
		for i := len(g.moments) - 1; g.outages.unreadable() && i >= max(0, len(g.moments)-g.outages.failures); i-- {
			g.moments[i].run = lostRun
		}
		return true
	}
	if g.outages.read() {
		g.restart() // what it did before it failed says nothing now
		urgent = true
	}
	g.samples, g.pid, g.sharers = g.samples+1, mainProcess(o.Processes), sharers(o.Processes)
	g.demand = o.Demand
	g.card.sensors.note(g.card, &m.Sample, o.Impossible)
	g.card.lapses.note(&m.Sample, m.step)
	g.card.learn(&m.Sample)
	m.measure(g.card)
	m.holdsMemory, m.unowned = g.card.holdsMemory(o), m.busy >= steadyJob && noProcessWorks(o)
	if !m.holdsMemory && m.Value(gpu.RecoveryAction) > 0 { // a halted GPU repeats its last readings
		m.busy, m.active, m.peak = 0, 0, 0
	}
	// MIG hides the utilisation before Hopper, but nothing works without a process and its memory.
	if !known(m.active) && (o.Device.Instance != "" || o.Device.Partitioned) && !m.holdsMemory && len(o.Processes) == 0 {
		m.busy, m.active, m.peak = 0, 0, 0
	}
	if !known(m.active) {
		m.run = noUtilizationRun
	}
	return urgent
}

// changeOwners comes between two blocks.
func (g *followed) changeOwners(owners []gpu.Owner) {
	stays := func(owner gpu.Owner) bool { return slices.Contains(owners, owner) }
	handedOver := !slices.ContainsFunc(g.card.owners, stays)
	if handedOver || slices.ContainsFunc(g.card.owners, func(owner gpu.Owner) bool { return !stays(owner) }) {
		g.endJob()
	}
	if handedOver {
		g.restart()
	}
	g.card.owners = slices.Clone(owners)
}

// restart keeps what the GPU did so far out of its live verdict.
func (g *followed) restart() {
	g.since, g.samples, g.recentBusy = g.watched, 0, mean{}
	if g.options.Live {
		g.lags, g.patterns, g.borrowed, g.patternsAt = lagLog{}, patternLog{}, nil, 0
	}
}

// events are the findings that no single window shows.
func (g *followed) events() []Finding {
	return slices.Concat(g.xids.findings(g.card, g.pace.last), g.outages.findings(g.card, g.options.Live, g.watched),
		g.rankFindings(), g.card.lapses.findings(g.card), g.card.sensors.findings(g.card, g.options.Live))
}
