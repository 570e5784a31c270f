package diagnose

import (
	"fmt"
	"math"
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

// pattern looks for one finding in the latest seconds of a stretch.
type pattern struct {
	horizons []float64 // tried in turn
	// spansPauses: it goes on through a job's pauses, or is made of them.
	spansPauses bool
	find        func(c *card, s stretch) *Finding
}

var patterns = []pattern{
	{[]float64{120}, false, findClockOscillation},
	{[]float64{300}, false, findTemperatureRising},
	// A loader stalls every few seconds, a checkpoint comes every few minutes or each hour.
	{[]float64{300, 1800, 4 * 3600}, true, findUtilizationDips},
	{[]float64{math.Inf(1)}, true, findMemoryCreep},
	{[]float64{120}, false, findThrottleCycling},
}

// worst returns the worst case in the pieces of the first horizon that has one.
func (p pattern) worst(c *card, stretches []stretch, pieces func(s stretch, seconds float64) []stretch) []Finding {
	var worst []Finding
	for i, horizon := range p.horizons {
		for _, s := range stretches {
			if i > 0 && s.seconds() <= p.horizons[i-1] {
				continue
			}
			// With slow sampling a piece is longer, to hold as many points.
			for _, piece := range pieces(s, max(horizon, 30*s.interval())) {
				if f := p.find(c, piece); f != nil && (worst == nil || f.Severity.rank() > worst[0].Severity.rank()) {
					worst = []Finding{*f}
				}
			}
		}
		if worst != nil {
			break
		}
	}
	return worst
}

// currentPatterns finds the patterns that hold at the end of the stretch.
func currentPatterns(c *card, s stretch) []Finding {
	var found []Finding
	for _, p := range patterns {
		found = append(found, p.worst(c, []stretch{s}, func(s stretch, seconds float64) []stretch { return []stretch{s.last(seconds)} })...)
	}
	return found
}

// pastPatterns finds the worst case of each pattern anywhere in the episodes,
// or in the jobs that several of them make up.
func pastPatterns(c *card, episodes, jobs []stretch) []Finding {
	var found []Finding
	for _, p := range patterns {
		searched := episodes
		if p.spansPauses {
			searched = slices.Concat(jobs, episodes)
		}
		found = append(found, p.worst(c, searched, func(s stretch, seconds float64) []stretch {
			return s.cut(max(1, int(math.Round(s.seconds()/seconds))))
		})...)
	}
	return found
}

// underLoad leaves out lulls, in which clocks and reasons change by design.
func underLoad(s stretch) stretch {
	return s.where(func(sample moment) bool { return activity(sample) >= 70 })
}

// swings counts the passages from at or under low to at or over high.
func (s stretch) swings(of measure, low, high float64) float64 {
	count, wasLow := 0.0, false
	for _, m := range s {
		switch v := of(m); {
		case v <= low:
			wasLow = true
		case v >= high && wasLow:
			count, wasLow = count+1, false
		}
	}
	return count
}

const (
	// Three repeats make a pattern; a single step is a change of phase.
	repeats = 3
	// Over less time than this, a job's start looks like any pattern.
	patternSeconds = 15
)

func findClockOscillation(c *card, s stretch) *Finding {
	loaded := underLoad(s)
	low, high := loaded.quantile(smClock, 0.15), loaded.quantile(smClock, 0.85)
	depth := 1 - low/high
	swings := loaded.swings(smClock, low+(high-low)/4, high-(high-low)/4)
	// A power cap moves the clock by a tenth as the kernels change.
	if !(depth >= 0.18) || swings < repeats || loaded.seconds() < patternSeconds {
		return nil
	}
	f := &Finding{Name: ClockOscillation, Severity: Warning, Period: duration(loaded.seconds() / swings)}
	if depth >= 1.0/3 {
		f.Severity = Critical
	}
	f.Detail = fmt.Sprintf("Under load the SM clock swings between %.0f and %.0f MHz, about every %s.", low, high, Brief(f.Period))
	f.advice = Advice{Title: "Steady the clock", Actions: []string{
		"See what pulls it down: " + smi(c, "-q -d PERFORMANCE"),
		"For even step times, lock it at a level that it can hold: " + smi(c, "-lgc %.0f,%.0f", low, low) + " (undo with -rgc)",
	}}
	return f
}

func findThrottleCycling(c *card, s stretch) *Finding {
	loaded := underLoad(s)
	throttle := anyReason(gpu.EventSoftThermal, gpu.EventHardThermal, gpu.EventHardSlowdown, gpu.EventPowerBrake)
	cause, needsDrop := "Heat or a hardware slowdown", false
	if !(loaded.peak(throttle) >= 50) {
		// The cap's flag flickers at full load on a sound card, at no cost.
		throttle, cause, needsDrop = reading(gpu.EventPowerCap), "The power cap", true
	}
	cycles := loaded.swings(throttle, 25, 50)
	on := loaded.where(func(sample moment) bool { return throttle(sample) >= 50 })
	off := loaded.where(func(sample moment) bool { return throttle(sample) <= 25 })
	drop := 1 - on.median(smClock)/off.median(smClock)
	if cycles < repeats || loaded.seconds() < patternSeconds || drop < clockDown.at/2 || (needsDrop && !(drop >= clockDown.at)) {
		return nil
	}
	f := &Finding{Name: ThrottleCycling, Severity: Warning, Period: duration(loaded.seconds() / cycles)}
	if drop >= 0.25 && !needsDrop {
		f.Severity = Critical
	}
	f.Detail = fmt.Sprintf("%s set in and let go %.0f times, about every %s.", cause, cycles, Brief(f.Period))
	f.advice = Advice{Title: "Stop the throttle cycling", Actions: []string{
		"The card runs at the edge of its cooling or power. See which: " + smi(c, "-q -d PERFORMANCE,TEMPERATURE,POWER"),
		"Improve the airflow, or lower the power limit a little so that it stays inside the edge",
	}}
	return f
}

func findUtilizationDips(_ *card, s stretch) *Finding {
	r := findRhythm(s, 0.45, max(DefaultWindow.Seconds()*2, s.seconds()/10))
	job, _ := r.withoutPauses(s)
	var work []point
	var dips []float64
	for _, x := range job.runs(r.lullLevel) {
		if x.lull {
			dips = append(dips, x.seconds)
		} else {
			work = append(work, point{x.seconds, 1})
		}
	}
	// Under 40% busy the dips are the rule, and the verdict says so. Long lulls
	// parted by blips are the rest between two jobs.
	dipped := job.lullTime(r.lullLevel)
	if !r.recurs() || !(job.mean(activity) >= 40) || dipped < 0.05 || job.seconds() < patternSeconds ||
		quantileOf(work, 0.25) < median(dips)/4 {
		return nil
	}
	// In a long time, stops of all kinds add up to three. Only a period makes them one pattern.
	if s.seconds() > History.Seconds() && !r.even {
		return nil
	}
	f := &Finding{Name: UtilizationDips, Severity: Warning, Period: duration(r.period)}
	f.Detail = fmt.Sprintf("Utilisation dips from %.0f%% to under %.0f%% about every %s, for %.0f%% of the time.",
		r.burstLevel, r.lullLevel, Brief(f.Period), 100*dipped)
	f.advice = Advice{Title: "Find what happens every " + Brief(f.Period), Actions: []string{
		"Match the period to the job: a loader's refill, a checkpoint, evaluation or logging",
		"Move that work off the training loop: prefetch, persistent_workers=True, asynchronous checkpoints",
	}}
	return f
}
