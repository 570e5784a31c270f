package diagnose

import (
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// Work that lasts up to this many times a wait still loses a quarter of the time to it.
	workPerWait = 1/lossesMatter - 1
	// A job with long waits is judged over this many of them.
	waitsPerVerdict = 6
	// Patterns move slowly and cost the most, so they are sought once in this many seconds.
	patternTurn = 10
)

// liveState is what a GPU has with Options.Live.
type liveState struct {
	assessment Assessment
	standing   Diagnosis
	// In the GPU's seconds: when the verdict last held, and when patterns were last sought.
	confirmed, patternsAt float64
	borrowed              *borrowed
	unbooked              []*part
}

func (g *followed) assessCurrent() {
	window := g.window()
	g.forgetOldParts(window)
	g.opinion = opinion{}
	a := Assessment{Outliers: g.lags.current(window), Patterns: g.assessment.Patterns}
	g.guard(func() {
		if g.patternsAt == 0 || g.watched-g.patternsAt >= min(patternTurn, window) {
			a.Patterns, g.patternsAt = g.patterns.current(g.card, g.pace.usual, g.health.last.Value(gpu.MemoryTotal)), g.watched
		}
		a.Faults, a.Health = g.currentHealth(window)
		g.updateVerdict(window)
		a.Diagnosis = g.standing
	})
	if g.outages.unreadable() {
		a, g.opinion = g.assessUnreadable(a.Time), opinion{}
	}
	if g.panicked.cause != nil && g.watched-g.panicked.at <= window {
		a.showFailure(g.panicked.cause)
		g.opinion = opinion{}
	}
	g.assessment = a
}

// currentHealth goes by the latest sample alone until a block has closed.
func (g *followed) currentHealth(window float64) ([]Finding, *Health) {
	if parts := g.last(window); len(parts) > 0 || len(g.moments) == 0 {
		return g.health.current(g.card, parts, g.events())
	}
	latest := g.moments[len(g.moments)-1]
	latest.seconds = driverSeconds
	alone, now := sumUp([]*moment{&latest}), new(condition)
	now.add(&alone)
	return examine(&hardware{now, g.card, &latest.Sample, nil}, g.events())
}

func (g *followed) assessUnreadable(time Account) Assessment {
	a := Assessment{Diagnosis: Diagnosis{Verdict: Unknown, Confidence: unsure, Detail: g.outages.detail(g.options.Live, g.watched), Time: time}}
	a.Faults, a.Health = examine(&hardware{condition: new(condition), card: g.card, last: new(gpu.Sample)}, g.events())
	return a
}

func (g *followed) forgetOldParts(window float64) {
	gap := g.tracker.longestGap
	if g.tracker.gap != nil {
		gap = max(gap, g.tracker.gap.seconds)
	}
	g.parts = slices.Delete(g.parts, 0, len(g.parts)-len(g.last(max(window, waitsPerVerdict*min(gap, longestWait)))))
}

// last returns the parts of the latest seconds.
func (g *followed) last(seconds float64) []*part {
	from := len(g.parts)
	for from > 0 && g.parts[from-1].end-g.parts[from-1].seconds/2 > max(g.since, g.watched-seconds) {
		from--
	}
	return g.parts[from:]
}

func (g *followed) updateVerdict(window float64) {
	wait := g.recentWait()
	horizon := max(window, waitsPerVerdict*wait)
	for _, p := range g.last(horizon) {
		if !p.settled || p.borrowed != nil || g.borrowed != nil {
			g.judge(p, g.likelyStanding(p.run, wait), p.spin != nil && (p.spin.standing == inJob || g.spinFillsLook()))
		}
	}
	parts := g.last(window)
	if g.samples < fewestSamples && (g.since == 0 || len(parts) == 0 || parts[0].activeSamples > 0) {
		g.standing = tooFewSamples(g.samples, totalsOf(parts).account())
		return
	}
	isFirst := g.confirmed <= g.since || g.standing.Rule == ""
	if len(parts) == 0 || (!isFirst && g.jobIsTooYoung(window)) {
		return
	}

	standing, abrupt := g.standing.Verdict, true
	if isFirst {
		standing = ""
	}
	t := totalsOf(parts)
	lead := t.steadyLead(standing, g.card)
	if rest := restingTail(parts); len(rest) > 0 && g.watched-(rest[0].end-rest[0].seconds) >= window/2 {
		t, abrupt = totalsOf(rest), t.job.samples > 0 || horizon > window
	} else if horizon > window && (!lead.rule.isLoss() || lead.rule.from == gaps) {
		t = totalsOf(g.last(horizon))
	} else {
		abrupt = false
	}
	lead = t.steadyLead(standing, g.card)
	// A verdict that only a mix of the old work and the new has is passed over, but not for ever.
	if lead.rule.verdict == standing || isFirst || abrupt || g.watched-g.confirmed >= window || g.holdsLately(lead.rule.verdict, window) {
		g.standing, g.confirmed, g.opinion = t.explain(lead, g.look()), g.watched, opinion{t, lead.rule.verdict}
	}
}

// jobIsTooYoung is true in a job's first seconds, which look like one request, or like work with no waits.
func (g *followed) jobIsTooYoung(window float64) bool {
	t := &g.tracker
	if t.work == nil {
		return false
	}
	return (t.seconds < window/3 && g.standing.Verdict == Idle) || (t.seconds < window/2 && g.likelyStanding(t.work, 0) != inJob)
}

func (g *followed) holdsLately(v Verdict, window float64) bool {
	lead := totalsOf(g.last(window/3)).steadyLead(v, g.card)
	return lead != nil && lead.rule.verdict == v
}

// recentWait is the longest wait that is recent for its length.
func (g *followed) recentWait() float64 {
	workEnd, longest := g.watched, 0.0
	if g.tracker.gap != nil {
		workEnd -= g.tracker.gap.seconds
	}
	for _, p := range g.last(g.watched) {
		if wait := p.longestWait(); g.tracker.work != nil && workEnd-p.end <= workPerWait*wait {
			longest = max(longest, wait)
		}
	}
	return longest
}

// likelyStanding is what the live verdict takes a run for until it is decided.
func (g *followed) likelyStanding(r *run, wait float64) standing {
	switch {
	case r.standing != undecided:
		return r.standing
	case r == g.tracker.lone:
		return loneGap
	case r == g.tracker.edge, r.isGap && r.seconds <= workPerWait*wait, !r.isGap && g.tracker.fills(g.watched-g.since):
		return inJob
	case r.isGap:
		return atRest
	}
	return briefWork
}

func restingTail(parts []*part) []*part {
	from := len(parts)
	for from > 0 && !parts[from-1].isInJob() {
		from--
	}
	return parts[from:]
}

// book appends the time that has been settled. It goes under the GPU's verdict,
// unless that is about a job and the time is not, or the other way round.
func (g *followed) book(bookings []Booking) []Booking {
	for _, p := range g.unbooked {
		verdict, rule := g.assessment.Verdict, g.assessment.Rule
		aboutJob := g.assessment.Time.Job() > 0 && verdict != Idle && verdict != LightLoad
		if rule == "" || p.isInJob() != aboutJob || p.end <= g.since || p.run.standing >= noUtilization || (p.longestWait() > 0 && p.end < g.watched-g.window()) {
			verdict = p.verdict
		}
		bookings = append(bookings, Booking{g.card.Device, p.owners, p.start, p.shares.account(), verdict})
	}
	g.unbooked = slices.Delete(g.unbooked, 0, len(g.unbooked))
	return bookings
}
