package diagnose

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// History is how far back patterns and faults look, and so how long an XID costs health.
	History = 10 * time.Minute
	// A new verdict must also hold in the latest half window, and in the half
	// window that ended this share of a window ago. The sum stays within one.
	settleShare = 0.3
	// Judging costs more than sampling. It is done this often in a window while
	// every verdict holds, and at most this often while one is in doubt.
	calmTurns, doubtfulTurns = 9, 40
	// A fault must not wait for a share of a long window.
	longestTurn = 5 * time.Second
	// Patterns move slowly and cost the most.
	patternTurn = 10 * time.Second
	// This bounds the history when sampling is very fast, or time stands still.
	mostRemembered = 12_000
)

// remembered are the readings that outlive the window.
var remembered = []gpu.Reading{
	gpu.Busy, gpu.MemoryBusy, gpu.MemoryUsed, gpu.MemoryTotal, gpu.Power, gpu.PowerLimit, gpu.Temperature, gpu.SMClock, gpu.GraphicsClock,
	gpu.PState, gpu.EventIdle, gpu.EventPowerCap, gpu.EventHardSlowdown, gpu.EventSoftThermal, gpu.EventHardThermal, gpu.EventPowerBrake,
	gpu.PCIeReplays, gpu.NVLinkErrors, gpu.ECCCorrected, gpu.SMActive,
}

// Live follows the GPUs of one source as their samples come. Its only clock
// is the samples' own time.
type Live struct {
	window time.Duration
	gpus   map[string]*followed
	// blocks holds the GPUs over each of the latest thirds of a window.
	blocks     [][]*peer
	blockStart time.Time
	lastTurn   time.Time
	stragglers map[*card][]Outlier
}

type followed struct {
	card    card
	history stretch
	slimmed int // moments before this one hold only the remembered readings
	xids    map[int]time.Time
	errors  errorWatch

	failures int
	failure  error

	profile *borrowed
	// handedOver is when the GPU's owners came. What it did before says nothing of their work.
	handedOver time.Time

	confirmed  time.Time // when the verdict last held
	patternsAt time.Time
	assessment Assessment
}

// NewLive returns a follower whose verdicts are about the given window.
func NewLive(window time.Duration) *Live {
	return &Live{window: window, gpus: map[string]*followed{}}
}

// Observe takes one round, with every GPU of the source, and returns their
// assessments in the same order. A GPU that is not in the round is forgotten.
func (l *Live) Observe(now time.Time, round []gpu.Observation) []Assessment {
	current := make(map[string]*followed, len(round))
	gpus := make([]*followed, len(round))
	urgent, turn := len(round) != len(l.gpus), l.window/calmTurns
	for i := range round {
		o := &round[i]
		g := l.gpus[o.Device.ID()]
		if g == nil {
			g = &followed{card: newCard(o.Device), xids: map[int]time.Time{}}
		}
		if g.changesHands(o.Owners) {
			l.handOver(now, g)
		}
		standingXIDs := len(g.xids)
		g.take(now, o, l.window)
		current[o.Device.ID()], gpus[i] = g, g
		urgent = urgent || g.failures > 0 || len(o.XIDs) > 0 || len(g.xids) < standingXIDs || len(g.ownersPart()) <= fewestSamples
		if g.confirmed.Before(l.lastTurn) || len(g.ownersPart()) <= windowSamples {
			turn = l.window / doubtfulTurns
		}
	}
	l.gpus = current
	blockEnds := len(gpus) > 0 && due(&l.blockStart, now, duration(gpus[0].window(l.window)/blocksPerWindow))
	if urgent || blockEnds || now.Sub(l.lastTurn).Abs() >= min(turn, longestTurn) {
		l.lastTurn = now
		l.assess(now, gpus, blockEnds)
	}
	assessments := make([]Assessment, len(gpus))
	for i, g := range gpus {
		assessments[i] = g.assessment
	}
	return assessments
}

// due reports whether the period has passed since last, and if so starts the next.
func due(last *time.Time, now time.Time, period time.Duration) bool {
	if now.Sub(*last).Abs() < period {
		return false
	}
	*last = now
	return true
}

func (l *Live) assess(now time.Time, gpus []*followed, blockEnds bool) {
	var peers []*peer
	for _, g := range gpus {
		if len(gpus) > 1 && len(g.history) > 0 && g.failures == 0 {
			peers = append(peers, newPeer(&g.card, g.ownersPart().last(g.window(l.window)/blocksPerWindow)))
		}
	}
	if blockEnds {
		l.blocks = append(l.blocks[max(0, len(l.blocks)-2*blocksPerWindow+1):], peers)
		l.stragglers = findStragglers(l.blocks)
	}
	all := make([]*Assessment, len(gpus))
	for i, g := range gpus {
		g.assess(now, setting{card: &g.card, peers: peers, stragglers: l.stragglers}, g.window(l.window))
		all[i] = &g.assessment
	}
	markLoneECC(all)
	for _, a := range all {
		a.rankAdvice()
	}
}

func (g *followed) changesHands(owners []gpu.Owner) bool {
	return len(owners)+len(g.card.owners) > 0 && !slices.ContainsFunc(owners, func(owner gpu.Owner) bool { return slices.Contains(g.card.owners, owner) })
}

// handOver forgets what was found of the last owners' work.
func (l *Live) handOver(now time.Time, g *followed) {
	g.handedOver, g.profile, g.patternsAt = now, nil, time.Time{}
	delete(l.stragglers, &g.card)
	for i, block := range l.blocks {
		l.blocks[i] = filter(block, func(p *peer) bool { return p.card != &g.card })
	}
}

// ownersPart is the history since the hand-over, and at least its last sample.
func (g *followed) ownersPart() stretch {
	return g.history[sort.Search(max(0, len(g.history)-1), func(i int) bool { return !g.history[i].Time.Before(g.handedOver) }):]
}

// window is in seconds, and grows with slow sampling.
func (g *followed) window(asked time.Duration) float64 {
	latest := g.history[max(0, len(g.history)-windowSamples):]
	return greatest(asked.Seconds(), windowSamples*latest.interval())
}

func (g *followed) take(now time.Time, o *gpu.Observation, window time.Duration) {
	g.card.Device = o.Device
	g.card.owners = o.Owners
	for _, xid := range o.XIDs {
		g.xids[xid.Code] = now
	}
	maps.DeleteFunc(g.xids, func(_ int, seen time.Time) bool { return now.Sub(seen).Abs() > History })
	if err := o.Err; err != nil || (o.Sample.Empty() && o.Device.Instance == "") {
		g.failures, g.failure = g.failures+1, cmp.Or(err, errNoReadings)
		return
	}
	// What it did before it failed, or before the clock was set back, says nothing now.
	if g.failures >= failuresToUnreadable || (len(g.history) > 0 && o.Sample.Time.Before(g.history[len(g.history)-1].Time)) {
		g.history, g.slimmed, g.handedOver = nil, 0, time.Time{}
	}
	g.failures = 0
	g.remember(o.Sample, duration(g.window(window)))
}

var errNoReadings = errors.New("it gave no readings")

func (g *followed) remember(sample gpu.Sample, window time.Duration) {
	g.history = append(g.history, newMoment(&sample))
	g.card.learn(g.history[len(g.history)-1])
	g.errors.note(&sample)
	from := max(0, len(g.history)-windowSamples)
	for from > 0 && g.history[from-1].Time.Equal(g.history[from].Time) {
		from--
	}
	g.history[from:].weigh()

	// Only a cycle of long waits is judged over more than four windows.
	for sample.Time.Sub(g.history[g.slimmed].Time) > 4*window {
		slim := g.history[g.slimmed].Only(remembered...)
		g.history[g.slimmed].Sample = &slim
		g.slimmed++
	}
	old := max(0, len(g.history)-mostRemembered)
	for sample.Time.Sub(g.history[old].Time) > max(History, rhythmWindows*window) {
		old++
	}
	clear(g.history[:old])
	g.history, g.slimmed = g.history[old:], max(0, g.slimmed-old)
}

func (g *followed) assess(now time.Time, set setting, window float64) {
	a, history := &g.assessment, g.history
	a.Outliers = slices.Clone(set.stragglers[&g.card])
	faults := xidFinding(g.card.Device, g.xids)
	if g.failures >= failuresToUnreadable || len(history) == 0 {
		*a = assessUnreadable(&g.card, g.failure, faults)
		return
	}
	a.Faults, a.Health = examine(&hardware{card: &g.card, now: history.last(window), past: g.errors.worthSearching(history)}, faults)
	history = g.ownersPart()
	if due(&g.patternsAt, now, patternTurn) {
		a.Patterns = currentPatterns(&g.card, history)
	}

	set.incumbent, set.glimpse = a.Verdict, history.seconds() < window
	if g.profile != nil && now.Before(g.profile.expires) {
		set.profile = g.profile
	}
	if c, ok := currentCycle(history, window, a.Verdict); ok {
		set.rhythm = findRhythm(history[c.from:], lullShare, c.patience())
		a.Diagnosis, g.confirmed = judge(history.last(2*(c.work+c.wait)), set), now
		return
	}
	set.rhythm = findRhythm(history.last(rhythmWindows*window), lullShare, window)
	s := history.last(set.rhythm.horizon(window))
	regime := latestRegime(s, &set, window)
	d := judge(regime, set)
	// Verdicts that take turns must not keep a dead one standing.
	stale := now.Sub(g.confirmed).Seconds() >= window
	if d.Verdict == a.Verdict || len(history) < windowSamples || stale || holdsThroughout(d.Verdict, s, set) {
		a.Diagnosis, g.confirmed = d, now
	}
}

// latestRegime narrows the window to its last run once that has outlasted the
// rhythm before it: the job has ended, or stopped waiting.
func latestRegime(s stretch, set *setting, window float64) stretch {
	runs := s.runs(set.rhythm.lullLevel)
	last := runs[len(runs)-1]
	outlasts := 2 * set.rhythm.period
	if last.lull {
		outlasts = set.rhythm.longestWait
	}
	if last.seconds >= max(window/2, min(0.9*window, outlasts)) && last.to-last.from >= fewestSamples {
		set.rhythm = rhythm{lullLevel: quietBelow}
		return s[last.from:]
	}
	if !set.rhythm.recurs() && 1-s.lullTime(set.rhythm.lullLevel) < briefShare {
		set.amid = s
	}
	return s
}

// holdsThroughout keeps out a verdict that noise gave, or that only a mix of
// the old work and the new has.
func holdsThroughout(v Verdict, s stretch, set setting) bool {
	// The first lull of a new job may be the start of a rhythm: wait and see.
	if runs := s.runs(set.rhythm.lullLevel); !set.rhythm.recurs() && len(runs) > 2 &&
		slices.ContainsFunc(runs[1:len(runs)-1], func(x run) bool { return x.lull }) {
		return false
	}
	half := s.seconds() / 2
	earlier := s[:len(s)-len(s.last(2*settleShare*half))]
	return judge(s.last(half), set).Verdict == v && judge(earlier.last(half), set).Verdict == v
}
