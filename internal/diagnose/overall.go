package diagnose

import (
	"cmp"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// overallState is what a GPU has without Options.Live.
type overallState struct {
	phases phaseList
	stalls stallLog
	holes  []Hole // the longest first
}

func (s *overallState) noteHole(m *moment) {
	s.holes = append(s.holes, Hole{m.Time, m.hole})
	slices.SortStableFunc(s.holes, func(a, b Hole) int { return cmp.Compare(b.Seconds, a.Seconds) })
	s.holes = s.holes[:min(KeptHoles, len(s.holes))]
}

// stallLog tells a stall that the work ends in from those that it recovers from. All is in seconds.
type stallLog struct {
	latest float64
	// What came after the latest.
	work, rest  float64
	workSamples int
	// recurring is the length that two earlier stalls reached, and longest that of one.
	recurring, longest float64
}

func (l *stallLog) add(p *part) {
	if stalled := p.shares.seconds((*rule).makesNoProgress); stalled > 0 {
		l.latest, l.work, l.rest, l.workSamples = l.latest+stalled, 0, 0, 0
	}
	if work := p.shares.seconds((*rule).isKindOfWork); work > 0 {
		l.work, l.workSamples = l.work+work, l.workSamples+p.activeSamples
	} else if !p.isInJob() {
		l.rest += p.seconds
	}
	// The samples in which a job is killed show a little work.
	if l.work >= shortJobSeconds && l.workSamples >= fewestSamples {
		l.latest, l.recurring, l.longest = 0, max(l.recurring, min(l.latest, l.longest)), max(l.longest, l.latest)
	}
}

// endsWork is false of one more checkpoint, and of a last barrier before a clean exit.
func (l *stallLog) endsWork() bool {
	return l.latest >= max(stallSeconds, 2*l.recurring) && (l.rest == 0 || l.latest >= longestUnprovenWait)
}

func (g *followed) addToPhases() {
	settled := slices.IndexFunc(g.parts, func(p *part) bool { return !p.settled })
	if settled < 0 {
		settled = len(g.parts)
	}
	for _, p := range g.parts[:settled] {
		g.guard(func() { g.phases.add(p, g.window()) })
		g.stalls.add(p)
	}
	g.parts = slices.Delete(g.parts, 0, settled)
}

func (g *followed) formOpinion() {
	g.outages.end()
	g.opinion.totals = new(totals)
	g.guard(func() {
		g.opinion.totals = g.phases.sum()
		if lead := g.opinion.lead(""); lead != nil {
			g.opinion.verdict = lead.rule.verdict
		}
	})
}

// assessOverall takes the share that names the verdict, where that is not the GPU's own leading one.
func (g *followed) assessOverall(agreed *share) *Assessment {
	a := &Assessment{Outliers: g.lags.overall(), Holes: g.holes}
	g.since = 0
	g.guard(func() {
		whole := g.opinion.totals
		a.Time = whole.account()
		for _, x := range whole.shares {
			a.Rules = append(a.Rules, x.rule.name)
		}
		a.Faults, a.Health = g.health.overall(g.card, g.events())
		a.Patterns = g.patterns.overall(g.card, g.pace.usual, g.health.last.Value(gpu.MemoryTotal))
		if !g.outages.everRead {
			*a = g.assessUnreadable(a.Time)
			return
		}
		g.explainOverall(a, whole, cmp.Or(agreed, whole.lead("")))
	})
	if g.panicked.cause != nil {
		a.showFailure(g.panicked.cause)
	}
	return a
}

func (g *followed) explainOverall(a *Assessment, whole *totals, lead *share) {
	if samples := whole.job.samples + whole.outside.samples; samples < fewestSamples && (samples == 0 || !g.options.Profiled) {
		a.Diagnosis = tooFewSamples(samples, a.Time)
		a.describeInstant(g.card, &g.health.last)
		for _, p := range g.phases.all[:min(1, len(g.phases.all))] {
			a.Phases = []Phase{{p.start, duration(a.Time.Total()), 0, a.Diagnosis}}
		}
		return
	}
	a.Diagnosis, a.Phases = whole.explain(lead, g.look()), g.phases.explain(lead.rule.verdict, g.look())
	a.EndsInStall = g.stalls.endsWork()
	if a.EndsInStall && a.Verdict != Stalled {
		a.Detail += " The work ends in a stall of " + Brief(duration(g.stalls.latest)) + "."
		a.Also = slices.Insert(slices.DeleteFunc(a.Also, func(v Verdict) bool { return v == Stalled }), 0, Stalled)
		a.Advice = slices.Concat(whole.adviceOf(whole.largest("", (*rule).makesNoProgress), g.look()), a.Advice)
	}
	if g.outages.unreadable() {
		a.Detail, a.Missing = "The GPU was lost before the end. Until then: "+a.Detail, nil
	}
	if t := g.card.trace; t != nil {
		a.Kernels = judgeKernels(g.card, t.Kernels)
		if whole.job.all.Has(gpu.CopyWait) { // or else the verdict is about another process's work
			a.adviseOnKernels(g.card, lead.rule)
		}
	}
}
