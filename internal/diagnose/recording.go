package diagnose

import (
	"math"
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
		gpus[i] = g
	}
	peers := newPeerCache(gpus)
	outliers := findStragglers(peers.blocks)

	assessments := make([]Assessment, len(gpus))
	var all []*Assessment
	for i, g := range gpus {
		a := &assessments[i]
		episodes := g.episodes()
		a.Phases = g.phases(episodes, setting{card: &g.card, profiled: recording.Profiled}, peers)
		a.Diagnosis = g.overall(a.Phases)
		if trace := recording.Tracks[i].Trace; trace != nil {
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
		a.Patterns, a.Outliers = pastPatterns(&g.card, work), outliers[&g.card]
		a.Faults, a.Health = g.examine(work)
		all = append(all, a)
	}
	markLoneECC(all)
	for _, a := range all {
		a.rankAdvice()
	}
	return assessments
}

// episodes are the runs of work between the idle head, the idle tail and every
// silence as long as a window.
func (g *recorded) episodes() []run {
	var episodes []run
	silence := math.Inf(1)
	for i, m := range g.all {
		if quiet(m) {
			silence += m.seconds
			continue
		}
		if silence >= g.window {
			episodes = append(episodes, run{from: i})
		}
		episodes[len(episodes)-1].to, silence = i+1, 0
	}
	for i, x := range episodes {
		episodes[i].seconds = g.all[x.from:x.to].seconds()
	}
	return episodes
}

// phases judges each episode window by window, and joins neighbours that agree.
func (g *recorded) phases(episodes []run, set setting, peers *peerCache) []Phase {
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
	for _, x := range episodes {
		add(next, x.from, rest)
		episode, around := g.all[x.from:x.to], duration(rhythmWindows*g.window)
		work := set
		work.rhythm = findRhythm(g.all.between(episode.start().Add(-around), episode.end().Add(around)), lullShare, g.window)
		// A short benchmark that is the recording's whole point is judged as such.
		work.occasional = !work.rhythm.recurs() && len(episode) < len(g.all) &&
			(len(episode) < fewestSamples || (x.seconds < g.window*briefShare && x.seconds < 0.8*allWork))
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
func (r rhythm) horizon(window float64) float64 { return min(max(window, 2*r.period), 4*window) }

// overall is the verdict that holds for most of the working time, with the
// evidence of its longest phase.
func (g *recorded) overall(phases []Phase) Diagnosis {
	if len(phases) == 0 {
		return judge(nil, setting{card: &g.card})
	}
	seconds, total, awake := map[Verdict]float64{}, 0.0, 0.0
	for _, p := range phases {
		weight := p.Duration.Seconds()
		switch p.Verdict {
		case Idle:
			continue
		case LightLoad: // hours of a desktop must not outvote the job that was recorded
			weight *= g.all[p.from:p.to].mean(activity) / 100
		}
		seconds[p.Verdict] += weight
		total, awake = total+weight, awake+p.Duration.Seconds()
	}
	// A blip or two in a long silence is the driver or a starting process.
	if seconds[LightLoad] == total && g.all.peak(peakBusy) < realBurst.at && total < 1 && g.all.mean(activity) < anyWork.at {
		clear(seconds)
	}
	lead := Idle
	for _, v := range Verdicts {
		if seconds[v] > seconds[lead] {
			lead = v
		}
	}
	var longest *Phase
	for i := range phases {
		if p := &phases[i]; p.Verdict == lead && (longest == nil || p.Duration > longest.Duration) {
			longest = p
		}
	}
	if longest == nil {
		longest = &phases[0]
	}
	d := longest.Diagnosis
	if lead == Idle {
		return d
	}
	if seconds[lead] < total*2/3 || (lead != LightLoad && seconds[lead] < awake/2) {
		d.Confidence = min(d.Confidence, 0.6)
	}
	d.Also = slices.Clone(d.Also)
	for _, v := range Verdicts {
		if v != lead && v != Unknown && seconds[v] >= total/10 && !slices.Contains(d.Also, v) {
			d.Also = append(d.Also, v)
		}
	}
	return d
}

// examine scores the last third of the work, so that the score recovers from a
// fault that ended. Such a fault is still listed.
func (g *recorded) examine(work []stretch) ([]Finding, *Health) {
	if len(work) == 0 {
		return nil, nil
	}
	all := slices.Concat(work...)
	recent := all.last(max(g.window, all.seconds()/3))
	tail := g.all.between(all.end(), g.all.end()).last(min(g.window, recent.seconds()) / 2)
	now := slices.Concat(recent, tail)
	faults, health := examine(&hardware{card: &g.card, now: now, past: now}, nil)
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
