package diagnose

import (
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// History is how far back patterns and faults look, and so how long an XID costs health.
	History = 10 * time.Minute
	// A new verdict must hold for this share of a window before it is announced.
	// Medians turn half a window after a change, so the sum stays within one.
	settleShare = 0.3
	// A GPU that has given no reading for this many samples on end is unreadable.
	failuresToUnreadable = 3
)

// remembered are the readings that outlive the window.
var remembered = []gpu.Reading{
	gpu.Busy, gpu.MemoryBusy, gpu.MemoryUsed, gpu.MemoryTotal, gpu.Power, gpu.PowerLimit, gpu.Temperature, gpu.SMClock, gpu.GraphicsClock,
	gpu.PState, gpu.EventPowerCap, gpu.EventHardSlowdown, gpu.EventSoftThermal, gpu.EventHardThermal, gpu.EventPowerBrake,
	gpu.PCIeReplays, gpu.NVLinkErrors, gpu.ECCCorrected, gpu.SMActive,
}

// Live follows the GPUs of one source as their samples come. Its only clock
// is the samples' own time.
type Live struct {
	window time.Duration
	gpus   map[string]*followed
	// blocks holds the GPUs over each of the latest thirds of a window.
	blocks     [][]peer
	blockStart time.Time
}

type followed struct {
	card    card
	samples []gpu.Sample
	slimmed int // samples before this one hold only the remembered readings
	xids    map[int]time.Time

	failures int
	failure  error

	profile      *Counters
	profileUntil time.Time

	confirmed       time.Time // when the verdict last held
	challenger      Verdict
	challengerSince time.Time
	assessment      Assessment
	outliers        []Outlier
}

// NewLive returns a follower whose verdicts are about the given window.
func NewLive(window time.Duration) *Live {
	return &Live{window: window, gpus: map[string]*followed{}}
}

// Observe takes one round, with every GPU of the source, and returns their
// assessments in the same order. A GPU that is not in the round is forgotten.
func (l *Live) Observe(now time.Time, round []gpu.Observation) []Assessment {
	current := make(map[string]*followed, len(round))
	gpus, histories := make([]*followed, len(round)), make([]stretch, len(round))
	for i := range round {
		o := &round[i]
		g := l.gpus[o.Device.ID()]
		if g == nil {
			g = &followed{card: newCard(o.Device), xids: map[int]time.Time{}}
		}
		g.take(now, o, l.window)
		current[o.Device.ID()], gpus[i], histories[i] = g, g, newStretch(g.samples)
	}
	l.gpus = current

	var peers []peer
	if len(gpus) > 1 {
		peers = peersOver(gpus, histories, l.window.Seconds()/blocksPerWindow)
	}
	// Patterns and stragglers move slowly and cost the most.
	slowTurn := now.Sub(l.blockStart) >= l.window/blocksPerWindow
	if slowTurn {
		l.blockStart, l.blocks = now, append(l.blocks[max(0, len(l.blocks)-2*blocksPerWindow+1):], peers)
		outliers := findStragglers(l.blocks)
		for i, g := range gpus {
			g.outliers, g.assessment.Patterns = outliers[&g.card], nil
			if g.failures < failuresToUnreadable {
				g.assessment.Patterns = currentPatterns(&g.card, histories[i])
			}
		}
	}
	all := make([]*Assessment, len(gpus))
	for i, g := range gpus {
		g.assess(now, histories[i], peers, l.window.Seconds())
		all[i] = &g.assessment
	}
	markLoneECC(all)
	assessments := make([]Assessment, len(gpus))
	for i, a := range all {
		a.rankAdvice()
		assessments[i] = *a
	}
	return assessments
}

func peersOver(gpus []*followed, histories []stretch, seconds float64) []peer {
	var peers []peer
	for i, g := range gpus {
		if s := histories[i]; len(s) > 0 && g.failures == 0 {
			peers = append(peers, newPeer(&g.card, s.last(max(seconds, fewestSamples*s[len(s)-1].seconds))))
		}
	}
	return peers
}

func (g *followed) take(now time.Time, o *gpu.Observation, window time.Duration) {
	g.card.Device = o.Device
	for _, xid := range o.XIDs {
		g.xids[xid.Code] = now
	}
	for code, seen := range g.xids {
		if now.Sub(seen) > History {
			delete(g.xids, code)
		}
	}
	if o.Err != nil {
		g.failures, g.failure = g.failures+1, o.Err
		return
	}
	if g.failures >= failuresToUnreadable {
		g.samples, g.slimmed = nil, 0 // what it did before it failed says nothing now
	}
	g.failures = 0
	g.card.learn(&o.Sample)
	g.samples = append(g.samples, o.Sample)

	for g.slimmed < len(g.samples)-4*windowSamples && now.Sub(g.samples[g.slimmed].Time) > 4*window {
		g.samples[g.slimmed] = g.samples[g.slimmed].Only(remembered...)
		g.slimmed++
	}
	old := 0
	for old < g.slimmed && now.Sub(g.samples[old].Time) > max(History, rhythmWindows*window) {
		old++
	}
	clear(g.samples[:old])
	g.samples, g.slimmed = g.samples[old:], g.slimmed-old
}

func (g *followed) assess(now time.Time, history stretch, peers []peer, window float64) {
	a := &g.assessment
	a.Outliers = slices.Clone(g.outliers)
	faults := xidFinding(g.card.Device, g.xids)
	if g.failures >= failuresToUnreadable || len(history) == 0 {
		detail := "The GPU cannot be read: " + g.failure.Error() + "."
		a.Diagnosis = Diagnosis{Verdict: Unknown, Confidence: unsureConfidence, Detail: detail}
		a.Faults, a.Health = examine(&hardware{card: &g.card}, append(faults, fault("unreadable", Critical, 100, detail,
			"Get the GPU back", "Look for its XID: dmesg | grep Xid", resetAction(&g.card), "If it is off the bus, restart the machine")))
		return
	}
	window = max(window, windowSamples*history[len(history)-1].seconds)
	a.Faults, a.Health = examine(&hardware{card: &g.card, now: history.last(window), past: history}, faults)

	set := setting{card: &g.card, peers: peers, incumbent: a.Verdict}
	if now.Before(g.profileUntil) {
		set.profile = g.profile
	}
	set.rhythm = findRhythm(history.last(rhythmWindows*window), lullShare, window)
	s, settled := latestRegime(history.last(set.rhythm.horizon(window)), &set, window)
	g.announce(now, judge(s, set), settled || len(history) <= fewestSamples, window)
}

// latestRegime narrows the window to its last run once that has outlasted the
// rhythm before it: the job has ended, or stopped waiting. Settled says that the
// run has filled nearly a whole window, so that its verdict need not wait.
func latestRegime(s stretch, set *setting, window float64) (latest stretch, settled bool) {
	runs := s.runs(set.rhythm.lullLevel)
	last, work := runs[len(runs)-1], 0.0
	outlasts := max(window/2, min(0.9*window, 2*set.rhythm.period))
	if last.lull {
		outlasts = max(window/2, min(0.9*window, set.rhythm.longestWait))
	}
	if last.seconds >= outlasts && last.to-last.from >= fewestSamples {
		changed := len(runs) > 1
		set.rhythm = rhythm{lullLevel: quietBelow, burstLevel: absent}
		return s[last.from:], changed && last.seconds >= 0.9*window
	}
	for _, x := range runs {
		if !x.lull {
			work += x.seconds
		}
	}
	set.occasional = !set.rhythm.recurs() && work < briefShare*s.seconds()
	return s, false
}

// announce lets a new verdict in only once it has held for a while.
func (g *followed) announce(now time.Time, d Diagnosis, atOnce bool, window float64) {
	a := &g.assessment
	if d.Verdict != g.challenger {
		g.challenger, g.challengerSince = d.Verdict, now
	}
	if d.Verdict == a.Verdict {
		g.confirmed = now
	}
	held := now.Sub(g.challengerSince).Seconds() >= settleShare*window
	// Challengers that take turns must not keep a dead verdict standing.
	stale := now.Sub(g.confirmed).Seconds() >= 2*settleShare*window
	if d.Verdict == a.Verdict || atOnce || held || stale || a.Verdict == "" {
		a.Diagnosis, g.confirmed = d, now
	}
}
