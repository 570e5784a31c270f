package diagnose

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// With slow sampling a window grows to hold this many samples.
	windowSamples = 10
	// A GPU that has given no reading for this many samples on end is unreadable.
	failuresToUnreadable = 3
	// The driver has fewer kinds of XID than this.
	mostXIDs = 512
)

var errNoReadings = errors.New("it gave no readings")

// followed is one GPU of a Judge.
type followed struct {
	options *Options
	card    *card
	pid     int
	pace    pace
	// watched is the seconds since it was first seen. Its owners came, or it came back, at since.
	watched, since float64
	samples        int // since then
	everRead       bool
	failures       int
	failure        error
	xids           map[int]time.Time
	panicked       panicked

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
	g := &followed{options: options, card: &card{}, xids: map[int]time.Time{}}
	g.tracker.profiled, g.phases.card = options.Profiled, g.card
	return g
}

// window is in seconds.
func (g *followed) window() float64 {
	return max(g.options.Window.Seconds(), windowSamples*g.pace.usual)
}

func (g *followed) look() look { return look{g.card, g.watched - g.since, g.options.Profiled} }

func (g *followed) unreadable() bool {
	return g.failures >= failuresToUnreadable || (g.failures > 0 && !g.everRead)
}

func (g *followed) awaitsFirstVerdict() bool {
	return g.failures == 0 && (g.samples == fewestSamples || (g.samples == 1 && g.since > 0))
}

// take adds an observation to the open block, and reports whether it changes the assessment at once.
func (g *followed) take(o *gpu.Observation, round int) (urgent bool) {
	if !slices.Equal(g.card.owners, o.Owners) {
		g.changeOwners(o.Owners)
	}
	urgent = g.noteXIDs(o) || g.samples < fewestSamples

	g.moments = slices.Grow(g.moments, 1)[:len(g.moments)+1]
	m := &g.moments[len(g.moments)-1]
	*m = moment{Sample: m.Sample, round: round, step: g.pace.stepTo(o.Sample.Time), busy: absent, active: absent}
	m.CopyFrom(&o.Sample)
	m.BusyTrace = slices.Clone(m.BusyTrace)

	if o.Err != nil || (o.Sample.Empty() && o.Device.Instance == "") {
		g.failures, g.failure, m.run = g.failures+1, cmp.Or(o.Err, errNoReadings), notReadRun
		for i := len(g.moments) - 1; g.unreadable() && i >= max(0, len(g.moments)-g.failures); i-- {
			g.moments[i].run = lostRun
		}
		return true
	}
	if g.unreadable() {
		g.restart() // what it did before it failed says nothing now
		urgent = true
	}
	g.failures, g.samples, g.everRead, g.pid = 0, g.samples+1, true, mainProcess(o.Processes)
	g.card.learn(&m.Sample)
	m.measure(g.card)
	m.holdsMemory = g.card.holdsMemory(o)
	if !known(m.active) {
		m.run = noUtilizationRun
	}
	return urgent
}

// A recording counts an XID wherever it came, as it may be why the work ended.
func (g *followed) noteXIDs(o *gpu.Observation) (changed bool) {
	before := len(g.xids)
	if g.options.Live && before > 0 {
		maps.DeleteFunc(g.xids, func(_ int, seen time.Time) bool { return o.Sample.Time.Sub(seen).Abs() > History })
	}
	for _, xid := range o.XIDs {
		if _, seen := g.xids[xid.Code]; seen || len(g.xids) < mostXIDs {
			g.xids[xid.Code] = o.Sample.Time
		}
	}
	return len(o.XIDs) > 0 || len(g.xids) != before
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

func (g *followed) events() []Finding {
	events := xidFinding(g.card.Device, g.xids)
	if g.unreadable() {
		events = append(events, unreadable(g.card, g.failure))
	}
	return events
}
