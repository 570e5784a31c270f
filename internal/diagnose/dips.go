package diagnose

import (
	"fmt"
	"math"
	"slices"
)

const (
	// A dip is a fall to under this share of the work's own level.
	dipShare = 0.45
	// Dips have a period if two in three come within this share of it.
	evenDips = 0.15
	// They are a pattern in a job that is otherwise this busy, if they take this share of its time.
	busyBetweenDips, leastDipped = 0.4, 0.05
	mostDips                     = 64
)

// dipLog follows the dips in a GPU's utilisation, in the driver's finer steps where a sample has them.
type dipLog struct {
	now, activeSeconds float64
	level              mean
	open               dip
	dips               []dip
	// sinceFitted counts the dips that the rhythm does not know yet.
	sinceFitted      int
	rhythm, clearest rhythm
}

type dip struct {
	start, seconds float64
	activeSeconds  float64 // from the log's start to the dip's
}

// rhythm describes dips that keep coming.
type rhythm struct {
	dips          int
	level, length float64
	period        float64 // seconds; 0 where they are uneven
	// isPattern is false where the dips are the rule and the verdict says so, or too slight to matter.
	isPattern bool
}

func (l *dipLog) add(m *moment) {
	if len(m.BusyTrace) == 0 || m.active > m.busy {
		l.step(m.active, m.seconds)
		return
	}
	for _, busy := range m.BusyTrace {
		l.step(float64(busy), m.seconds/float64(len(m.BusyTrace)))
	}
}

func (l *dipLog) step(busy, seconds float64) {
	switch {
	case l.level.value >= burstFrom && busy < dipShare*l.level.value:
		if l.open.seconds == 0 {
			l.open = dip{start: l.now, activeSeconds: l.activeSeconds}
		}
		l.open.seconds += seconds
		if l.open.seconds > longestWait {
			l.restart()
		}
	case dipShare*busy > l.level.value:
		l.restart() // what came before was lighter work, or none
		l.level.follow(busy, seconds)
	default:
		l.level.follow(busy, seconds)
		l.closeDip(seconds)
	}
	l.now, l.activeSeconds = l.now+seconds, l.activeSeconds+seconds*busy/100
}

func (l *dipLog) restart() { *l = dipLog{dips: l.dips[:0], clearest: l.clearest} }

func (l *dipLog) closeDip(resolution float64) {
	if l.open.seconds == 0 {
		return
	}
	if len(l.dips) == mostDips {
		l.dips = slices.Delete(l.dips, 0, 1)
	}
	l.dips, l.open = append(l.dips, l.open), dip{}
	// One more dip changes little among many.
	if l.sinceFitted++; l.sinceFitted*4 < len(l.dips) {
		return
	}
	l.rhythm, l.sinceFitted = fitRhythm(l.dips, resolution), 0
	if l.rhythm.period == 0 {
		// In a long time, stops of all kinds add up to three.
		recent := slices.IndexFunc(l.dips, func(d dip) bool { return l.now-d.start <= History.Seconds() })
		l.rhythm = fitRhythm(l.dips[recent:], resolution)
	}
	l.rhythm.level = l.level.value
	if l.rhythm.isPattern && l.rhythm.dips > l.clearest.dips {
		l.clearest = l.rhythm
	}
}

func fitRhythm(dips []dip, resolution float64) rhythm {
	if len(dips) < repeats {
		return rhythm{}
	}
	count := len(dips) - 1
	steps, lengths, work := make([]float64, count), make([]float64, count), make([]float64, count)
	dipped := 0.0
	for i, d := range dips[:count] {
		steps[i], lengths[i] = dips[i+1].start-d.start, d.seconds
		work[i], dipped = steps[i]-d.seconds, dipped+d.seconds
	}
	r, usual := rhythm{dips: len(dips), length: median(lengths)}, median(steps)
	var even mean
	for _, step := range steps {
		even.add(step, takeIf(math.Abs(step-usual) <= max(evenDips*usual, 1.1*resolution)))
	}
	if 3*even.weight >= 2*float64(count) {
		r.period = even.value
	}
	// Long dips that only blips part are the rest between two jobs.
	slices.Sort(work)
	span, active := dips[count].start-dips[0].start, dips[count].activeSeconds-dips[0].activeSeconds
	r.isPattern = active >= busyBetweenDips*span && dipped >= leastDipped*span && span >= patternSeconds && quantile(work, 0.25) >= r.length/4
	return r
}

// recurs is false once the dips have stopped coming.
func (l *dipLog) recurs() bool {
	last := len(l.dips) - 1
	return last > 0 && l.now-l.dips[last].start <= max(repeats*(l.dips[last].start-l.dips[0].start)/float64(last), patternSeconds)
}

func (l *dipLog) recurring() *rhythm {
	if !l.recurs() {
		return nil
	}
	return new(l.rhythm)
}

// explains is true where the dips are even, and make up much of the given share of the time.
func (r *rhythm) explains(share float64) bool {
	return r != nil && r.period > 0 && r.length/r.period >= share/3
}

func (l *dipLog) current() *Finding {
	if !l.recurs() {
		return nil
	}
	return l.rhythm.finding()
}

func (r rhythm) finding() *Finding {
	if !r.isPattern {
		return nil
	}
	f := &Finding{Name: UtilizationDips, Severity: Warning, Period: duration(r.period)}
	when, title := "at uneven times", "Find what interrupts the work"
	if r.period > 0 {
		when, title = "about every "+Brief(f.Period), "Find what happens every "+Brief(f.Period)
	}
	f.Detail = fmt.Sprintf("Utilisation dips from %.0f%% to under %.0f%% %s, for about %s each time.", r.level, dipShare*r.level, when, Brief(duration(r.length)))
	f.advice = Advice{Title: title, Actions: []string{
		"Match the dips to the job: loading, a checkpoint, evaluation, logging, or the time between requests",
		"If it is the job's own work, run it beside the GPU's: prefetch, and write checkpoints asynchronously",
	}}
	return f
}
