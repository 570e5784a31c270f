package diagnose

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// section is the kind of time that a phase is made of. Phases of different sections are never mixed by choice.
type section uint8

const (
	jobSection section = iota
	restSection
	unreadSection
)

type phase struct {
	totals
	start   time.Time
	section section
	verdict Verdict
	setting int // the power limit, where several were set
}

// goesOnAs is true of two phases in a row that nothing sets apart.
func (p *phase) goesOnAs(next *phase) bool {
	return p.verdict == next.verdict && p.setting == next.setting
}

func (p *phase) length() float64 { return p.seconds(func(r *rule) bool { return r != &notSampled }) }

// phaseList cuts a GPU's time into phases. Parts that differ from the last
// phase wait until they make a window, whose verdict then decides where they go.
type phaseList struct {
	card    *card
	limit   int
	window  float64
	all     []*phase
	section section
	setting int
	waiting []*part
}

func (l *phaseList) add(p *part, window float64) {
	l.window = window
	// A hole or a short stop does not end a phase.
	belongsAnywhere := p.run.standing == notRead || (p.run.standing == loneGap && p.run.seconds < window)
	if last := l.last(); last != nil && p.run.isGap && p.run.standing == atRest && p.run.seconds <= min(window, last.wait) {
		belongsAnywhere = true // the source ended in what looks like one more wait
	}
	section, setting := sectionOf(p), cmp.Or(p.setting, l.setting)
	if section != jobSection {
		setting = 0
	}
	if (section != l.section || setting != l.setting) && !belongsAnywhere {
		l.place(l.waiting)
		l.section, l.setting, l.waiting = section, setting, nil
	}
	if last := l.last(); last != nil && len(l.waiting) == 0 && (belongsAnywhere || p.verdict == last.verdict) {
		last.add(p)
		return
	}
	l.waiting = append(l.waiting, p)
	if first := l.waiting[0]; p.end-first.end+first.seconds < window {
		return
	}
	// The phase runs from the first part that has the window's verdict to the last.
	verdict := l.verdictOf(l.waiting)
	from := slices.IndexFunc(l.waiting, func(p *part) bool { return p.verdict == verdict })
	to := len(l.waiting)
	for from >= 0 && l.waiting[to-1].verdict != verdict {
		to--
	}
	if last := l.last(); from > 0 && (last == nil || last.verdict != verdict) {
		l.place(l.waiting[:from])
	} else {
		from = 0
	}
	l.placeUnder(verdict, l.waiting[from:to])
	l.waiting = slices.Delete(l.waiting, 0, to)
}

func sectionOf(p *part) section {
	switch p.run.standing {
	case inJob:
		return jobSection
	case noUtilization, lost:
		return unreadSection
	}
	return restSection
}

// last is the phase that the waiting parts could go on with.
func (l *phaseList) last() *phase {
	if len(l.all) == 0 || l.all[len(l.all)-1].section != l.section || l.all[len(l.all)-1].setting != l.setting {
		return nil
	}
	return l.all[len(l.all)-1]
}

func (l *phaseList) verdictOf(parts []*part) Verdict {
	var standing Verdict
	if last := l.last(); last != nil {
		standing = last.verdict
	}
	return totalsOf(parts).steadyLead(standing, l.card).rule.verdict
}

func (l *phaseList) place(parts []*part) {
	if len(parts) > 0 {
		l.placeUnder(l.verdictOf(parts), parts)
	}
}

func (l *phaseList) placeUnder(verdict Verdict, parts []*part) {
	last := l.last()
	opens := last == nil || last.verdict != verdict
	if opens {
		last = &phase{start: parts[0].start, section: l.section, setting: l.setting, verdict: verdict}
		l.all = append(l.all, last)
	}
	for _, p := range parts {
		last.add(p)
	}
	if opens {
		l.absorb(len(l.all) - 2)
	}
	for len(l.all) > l.limit {
		l.joinLeastNotable()
	}
}

// absorb joins a phase that has ended to a neighbour of which it is only a piece.
func (l *phaseList) absorb(i int) {
	if i < 0 {
		return
	}
	inner := l.all[i]
	betweenRequests := inner.verdict == Idle && inner.length() <= longestWait && i > 0 && i+1 < len(l.all) &&
		l.all[i-1].verdict == LightLoad && l.all[i+1].verdict == LightLoad
	switch {
	case i > 0 && (betweenRequests || l.isPieceOf(inner, l.all[i-1])):
		l.join(i-1, l.all[i-1].verdict)
	case i+1 < len(l.all) && l.isPieceOf(inner, l.all[i+1]):
		l.join(i, l.all[i+1].verdict)
	}
}

// isPieceOf is true of a phase too short to tell, and of the work between two of a job's waits.
func (l *phaseList) isPieceOf(inner, outer *phase) bool {
	longest := l.window / blocksPerWindow
	if inner.lead(inner.verdict).rule.isKindOfWork() && outer.verdict != Stalled {
		longest = max(2*longest, takeIf(outer.lead(outer.verdict).rule.from == gaps)*(workPerWait-1)*outer.wait)
	}
	return inner.length() == 0 || (inner.section == outer.section && inner.length() < longest)
}

// join makes one phase of two, and of their neighbours that then have the same verdict.
func (l *phaseList) join(i int, standing Verdict) {
	p, next := l.all[i], l.all[i+1]
	if next.job.all.Seconds > p.job.all.Seconds || p.length() == 0 {
		p.section, p.setting = next.section, next.setting
	}
	p.join(&next.totals)
	p.verdict, l.all = p.steadyLead(standing, l.card).rule.verdict, slices.Delete(l.all, i+1, i+2)
	if i+1 < len(l.all) && p.goesOnAs(l.all[i+1]) {
		l.join(i, p.verdict)
	} else if i > 0 && l.all[i-1].goesOnAs(p) {
		l.join(i-1, p.verdict)
	}
}

// joinLeastNotable gives up a short phase of a frequent verdict, so that a rare one stays however short it is.
func (l *phaseList) joinLeastNotable() {
	counts := map[Verdict]float64{}
	for _, p := range l.all {
		counts[p.verdict]++
	}
	at, least := 0, math.Inf(1)
	for i := range len(l.all) - 2 {
		p, next := l.all[i], l.all[i+1]
		rarer := min(counts[p.verdict], counts[next.verdict])
		if loss := min(p.length(), next.length()) / (rarer * rarer); loss < least {
			at, least = i, loss
		}
	}
	l.join(at, "")
}

// sum places what still waits, and returns the totals of all the phases.
func (l *phaseList) sum() *totals {
	l.place(l.waiting)
	l.waiting = nil
	l.absorb(len(l.all) - 1)
	whole := new(totals)
	for _, p := range l.all {
		whole.join(&p.totals)
	}
	return whole
}

func (l *phaseList) explain(overall Verdict, at look) []Phase {
	for i := len(l.all) - 1; i >= 0; i-- {
		p := l.all[min(i, len(l.all)-1)]
		// A phase at a threshold sides with the whole.
		if p.lead("").rule.verdict == overall || len(l.all) == 1 {
			p.verdict = overall
		}
		p.verdict = p.steadyLead(p.verdict, l.card).rule.verdict
		if i+1 < len(l.all) && p.goesOnAs(l.all[i+1]) {
			l.join(i, p.verdict)
		}
	}
	phases := make([]Phase, len(l.all))
	for i, p := range l.all {
		phases[i] = Phase{p.start, duration(p.length()), float64(p.setting), p.explain(p.steadyLead(p.verdict, l.card), at)}
	}
	return phases
}
