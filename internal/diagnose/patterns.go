package diagnose

import (
	"fmt"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// The patterns over time, under NVSonar's names.
const (
	ClockOscillation  = "clock_oscillation"
	TemperatureRising = "temperature_rising"
	UtilizationDips   = "utilization_dips"
	MemoryCreep       = "memory_creep"
	ThrottleCycling   = "throttle_cycling"
)

// patterns are those that show in a GPU's latest seconds.
var patterns = [...]struct {
	seconds float64
	find    func(*card, points) *Finding
}{{120, findClockOscillation}, {300, findTemperatureRising}, {120, findThrottleCycling}}

const (
	// With slow sampling a pattern is sought over a longer time, to hold this many points.
	patternPoints = 30
	// This bounds the points when sampling is very fast.
	mostPoints = 12_000
)

// patternLog follows a GPU's samples for patterns.
type patternLog struct {
	recent points
	memory memoryLog
	dips   dipLog
	sparse bool

	// Without Options.Live, each pattern is sought as the time passes, and its worst case is kept.
	sinceSearch [len(patterns)]float64
	worst       map[string]Finding
}

func (l *patternLog) add(m *moment, c *card, live bool) {
	p := pointOf(m)
	if len(l.recent) == cap(l.recent) {
		kept := l.recent.last(max(History.Seconds(), patternPoints*m.seconds))
		kept = kept[max(0, len(kept)-mostPoints):]
		l.recent = slices.Grow(append(l.recent[:0], kept...), len(kept)/4+1)
	}
	l.recent = append(l.recent, p)
	if !l.sparse {
		l.dips.add(m)
	}
	if l.memory.isReleasedAt(&p) {
		l.keep(findMemoryCreep(c, l.memory.ofWork(), m.Value(gpu.MemoryTotal)))
		l.memory = memoryLog{}
		l.dips.restart()
	}
	l.memory.add(p)
	if live {
		return
	}
	for i, pattern := range patterns {
		// The start of a warm-up looks like any trend, so the first search waits for a whole span.
		seconds := max(pattern.seconds, patternPoints*m.seconds)
		if l.sinceSearch[i] += m.seconds; l.sinceSearch[i] >= seconds {
			l.sinceSearch[i] = seconds / 2
			l.keep(pattern.find(c, l.recent.last(seconds)))
		}
	}
}

func (l *patternLog) keep(f *Finding) {
	if f == nil || (l.sparse && f.Period > 0) || f.Severity.rank() < l.worst[f.Name].Severity.rank() {
		return
	}
	if l.worst == nil {
		l.worst = map[string]Finding{}
	}
	l.worst[f.Name] = *f
}

// current returns the patterns that hold now.
func (l *patternLog) current(c *card, step, memoryTotal float64) []Finding {
	l.worst = nil
	l.keep(findMemoryCreep(c, l.recent.last(History.Seconds()), memoryTotal))
	l.keep(l.dips.current())
	return l.search(c, step, memoryTotal)
}

// overall returns the worst case of each pattern.
func (l *patternLog) overall(c *card, step, memoryTotal float64) []Finding {
	l.keep(l.dips.clearest.finding())
	return l.search(c, step, memoryTotal)
}

func (l *patternLog) search(c *card, step, memoryTotal float64) []Finding {
	for _, pattern := range patterns {
		l.keep(pattern.find(c, l.recent.last(max(pattern.seconds, patternPoints*step))))
	}
	l.keep(findMemoryCreep(c, l.memory.ofWork(), memoryTotal))
	var found []Finding
	for _, name := range []string{ClockOscillation, TemperatureRising, UtilizationDips, MemoryCreep, ThrottleCycling} {
		if f, ok := l.worst[name]; ok {
			found = append(found, f)
		}
	}
	return found
}

const (
	// Three repeats make a pattern; a single step is a change of phase.
	repeats = 3
	// Over less time than this, a job's start looks like any pattern.
	patternSeconds = 15
	// A power cap moves the clock by a tenth as the kernels change, so a swing has to be about twice that.
	leastSwing = 0.18
)

func findClockOscillation(c *card, s points) *Finding {
	if notOver(s.spread(clockOf), 1) {
		return nil
	}
	clocks := s.sorted(underLoad(clockOf))
	low, high := quantile(clocks, 0.15), quantile(clocks, 0.85)
	depth := 1 - low/high
	if notOver(depth, leastSwing) {
		return nil
	}
	swings, period := s.swings(underLoad(clockOf), low+(high-low)/4, high-(high-low)/4)
	if swings < repeats || s.secondsOf(underLoad(clockOf)) < patternSeconds {
		return nil
	}
	f := &Finding{Name: ClockOscillation, Severity: Warning, Period: duration(period)}
	if depth >= 1.0/3 {
		f.Severity = Critical
	}
	f.Detail = fmt.Sprintf("Under load the SM clock swings between %.0f and %.0f MHz, about every %s.", low, high, Brief(f.Period))
	f.advice = Advice{Title: "Steady the clock", Actions: []string{
		"See what pulls it down: " + smi(c, "-q -d PERFORMANCE"),
	}}
	// Under a power cap the clock follows the kind of kernel, and a lock would only slow the light ones.
	if s.mean(underLoad(cappedOf)) >= flagged || c.atItsLimit(s.mean(underLoad(powerOf))) {
		f.Severity, f.Detail = Info, f.Detail+" At its power limit, that is heavy and light kernels in turn."
	} else if c.locksClocks() {
		f.advice.Actions = append(f.advice.Actions, lockClock+"at a level that it can hold: "+smi(c, "-lgc %.0f,%.0f", low, low)+" (undo with -rgc)")
	}
	return f
}

func findThrottleCycling(c *card, s points) *Finding {
	flag, cause, needsDrop := underLoad(slowedOf), "Heat or a hardware slowdown", false
	cycles, period := s.swings(flag, 25, 50)
	if cycles == 0 {
		// The cap's flag flickers at full load on a sound card, at no cost.
		flag, cause, needsDrop = underLoad(cappedOf), "The power cap", true
		cycles, period = s.swings(flag, 25, 50)
	}
	if cycles < repeats || s.secondsOf(flag) < patternSeconds {
		return nil
	}
	on := s.mean(where(clockOf, func(p *point) bool { return flag(p) >= 50 }))
	off := s.mean(where(clockOf, func(p *point) bool { return flag(p) <= 25 }))
	drop := 1 - on/off
	if drop < clockDown/2 || (needsDrop && notOver(drop, clockDown)) {
		return nil
	}
	f := &Finding{Name: ThrottleCycling, Severity: Warning, Period: duration(period)}
	if drop >= lossesMatter && !needsDrop {
		f.Severity = Critical
	}
	f.Detail = fmt.Sprintf("%s sets in and lets go about every %s.", cause, Brief(f.Period))
	f.advice = Advice{Title: "Stop the throttle cycling", Actions: []string{
		"The card runs at the edge of its cooling or power. See which: " + smi(c, "-q -d PERFORMANCE,TEMPERATURE,POWER"),
		"Improve the airflow or the supply",
	}}
	if c.setsPowerLimit() && !needsDrop {
		f.advice.Actions = append(f.advice.Actions, lowerLimit+"a little, so that the card stays inside the edge")
	}
	return f
}
