package diagnose

import (
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Phase is a part of a recording with one verdict.
type Phase struct {
	Start    time.Time
	Duration time.Duration // less any holes in the data
	Diagnosis

	from, to int // in the track's samples
	setting  setting
}

// recorded is one GPU of a recording.
type recorded struct {
	card   card
	all    stretch
	window float64 // seconds
	cycles []cycle
}

// With slow sampling a window grows to hold this many samples.
const windowSamples = 10

// Recording assesses each GPU of a recording, in the order of its tracks.
func Recording(recording *gpu.Recording, window time.Duration) []Assessment {
	gpus := make([]*recorded, len(recording.Tracks))
	for i, track := range recording.Tracks {
		g := &recorded{card: newCard(track.Device), all: newStretch(track.Samples), window: window.Seconds()}
		for _, m := range g.all {
			g.card.learn(m)
		}
		if !recording.Profiled && len(g.all) > 0 {
			g.window = max(g.window, windowSamples*g.all.interval())
		}
		g.cycles = findCycles(g.all, g.window, waitsToCycle)
		gpus[i] = g
	}
	peers := newPeerCache(gpus)
	outliers := findStragglers(peers.blocks)

	assessments := make([]Assessment, len(gpus))
	var all []*Assessment
	for i, g := range gpus {
		a, track := &assessments[i], &recording.Tracks[i]
		all = append(all, a)
		if len(g.all) == 0 && track.Failure != nil {
			*a = assessUnreadable(&g.card, track.Failure, recordedXIDs(track))
			continue
		}
		episodes := g.episodes()
		a.Phases = g.phases(episodes, setting{card: &g.card, profiled: recording.Profiled, stragglers: outliers}, peers)
		a.Diagnosis = g.overall(a.Phases, episodes)
		if trace := track.Trace; trace != nil {
			a.Kernels = judgeKernels(&g.card, trace.Kernels)
			a.blame(trace)
		}
		work := []stretch{}
		for _, x := range episodes {
			work = append(work, g.all[x.from:x.to])
		}
		if len(work) == 0 && len(g.all) > 0 {
			work = append(work, g.all)
		}
		a.Patterns, a.Outliers = pastPatterns(&g.card, work, g.jobs(episodes)), outliers[&g.card]
		events := recordedXIDs(track)
		if track.Failures >= failuresToUnreadable {
			events = append(events, unreadable(&g.card, track.Failure))
		}
		a.Faults, a.Health = g.examine(work, events)
	}
	markLoneECC(all)
	for _, a := range all {
		a.rankAdvice()
	}
	return assessments
}

// episode is a run of work with no silence in it but its own waits.
type episode struct {
	run
	patience float64 // seconds that a wait may last
}

// episodes are parted by every silence as long as a window, unless it is a
// wait of a job that its waits starve.
func (g *recorded) episodes() []episode {
	var episodes []episode
	for _, x := range g.all.bursts(g.window) {
		if last := len(episodes) - 1; last >= 0 {
			if c, ok := g.cycleAt(episodes[last].to); ok && c.starves(visibleWaits.at) {
				joined := &episodes[last]
				joined.seconds += g.all[joined.to:x.to].seconds()
				joined.to, joined.patience = x.to, max(joined.patience, c.patience())
				continue
			}
		}
		episodes = append(episodes, episode{x, g.window})
	}
	return episodes
}

func (g *recorded) cycleAt(i int) (cycle, bool) {
	if at := slices.IndexFunc(g.cycles, func(c cycle) bool { return c.covers(i) }); at >= 0 {
		return g.cycles[at], true
	}
	return cycle{}, false
}

// jobs joins the episodes between which the memory stays in use. It leaves out
// those that stand alone.
func (g *recorded) jobs(episodes []episode) []stretch {
	var jobs []stretch
	first := 0
	for i, x := range episodes {
		if i+1 < len(episodes) && !letsGo(g.all[x.from:x.to], g.all[x.to:episodes[i+1].from]) {
			continue
		}
		if i > first {
			jobs = append(jobs, g.all[episodes[first].from:x.to])
		}
		first = i + 1
	}
	return jobs
}

// withSilence returns an episode with the longer of the silences beside it.
func (g *recorded) withSilence(episodes []episode, i int) stretch {
	x, from, to := episodes[i], 0, len(g.all)
	if i > 0 {
		from = episodes[i-1].to
	}
	if i+1 < len(episodes) {
		to = episodes[i+1].from
	}
	if x.from-from > to-x.to {
		return g.all[from:x.to]
	}
	return g.all[x.from:to]
}

// phases judges each episode window by window, and joins neighbours that agree.
func (g *recorded) phases(episodes []episode, set setting, peers *peerCache) []Phase {
	var phases []Phase
	add := func(from, to int, set setting) {
		if from == to {
			return
		}
		s := g.all[from:to]
		set.peers = peers.over(s)
		last := len(phases) - 1
		if last >= 0 {
			set.incumbent = phases[last].Verdict
		}
		d := judge(s, set)
		if last >= 0 && d.Verdict == phases[last].Verdict {
			phases[last].to = to
			return
		}
		phases = append(phases, Phase{Start: s.start(), Diagnosis: d, from: from, to: to, setting: set})
	}
	rest := set
	rest.profiled = true // a silence of any length is known to be one

	allWork, next := 0.0, 0
	for _, x := range episodes {
		allWork += x.seconds
	}
	for i, x := range episodes {
		add(next, x.from, rest)
		episode, around := g.all[x.from:x.to], duration(rhythmWindows*g.window)
		work := set
		work.rhythm = findRhythm(g.all.between(episode.start().Add(-around), episode.end().Add(around)), lullShare, x.patience)
		// A short benchmark that is the recording's whole point is judged as such.
		if !work.rhythm.recurs() && len(episode) < len(g.all) &&
			(len(episode) < fewestSamples || (x.seconds < g.window*briefShare && x.seconds < 0.8*allWork)) {
			work.amid = g.withSilence(episodes, i)
		}
		from := x.from
		for _, piece := range episode.cut(max(1, int(x.seconds/work.rhythm.horizon(g.window)))) {
			add(from, from+len(piece), work)
			from += len(piece)
		}
		next = x.to
	}
	add(next, len(g.all), rest)

	for i := range phases {
		p := &phases[i]
		s := g.all[p.from:p.to]
		p.Duration = duration(s.seconds())
		// The evidence should be the whole phase's, not its first window's.
		p.setting.incumbent, p.setting.peers = p.Verdict, peers.over(s)
		if whole := judge(s, p.setting); whole.Verdict == p.Verdict {
			p.Diagnosis = whole
		}
	}
	return phases
}

// Work that lasts under this share of a window is a request, not a job.
const briefShare = 0.25

// horizon is the time needed to judge work of this rhythm: two whole cycles.
func (r rhythm) horizon(window float64) float64 {
	if r.longestWait > window {
		return max(window, 2*r.period)
	}
	return min(max(window, 2*r.period), 4*window)
}

// examine scores the last third of the work, so that the score recovers from a
// fault that ended. Such a fault is still listed.
func (g *recorded) examine(work []stretch, events []Finding) ([]Finding, *Health) {
	if len(work) == 0 {
		return nil, nil
	}
	all := slices.Concat(work...)
	recent := all.last(max(g.window, all.seconds()/3))
	tail := g.all.between(all.end(), g.all.end()).last(min(g.window, recent.seconds()) / 2)
	now := slices.Concat(recent, tail)
	faults, health := examine(&hardware{card: &g.card, now: now, past: now}, events)
	for _, piece := range g.all.cut(max(1, int(g.all.seconds()/(2*g.window)))) {
		earlier, _ := examine(&hardware{card: &g.card, now: piece, past: piece}, nil)
		for _, f := range earlier {
			if f.points > 0 && !slices.ContainsFunc(faults, func(kept Finding) bool { return kept.Name == f.Name }) {
				f.Severity, f.points, f.Detail = Info, 0, "For a while, but not at the end of the work: "+f.Detail
				faults = append(faults, f)
			}
		}
	}
	return faults, health
}
