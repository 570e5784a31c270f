package diagnose

import (
	"fmt"
	"math"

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
	horizon float64
	find    func(c *card, s stretch) *Finding
}

var patterns = []pattern{
	{120, findClockOscillation}, {300, findTemperatureRising}, {300, findUtilizationDips},
	{math.Inf(1), findMemoryCreep}, {120, findThrottleCycling},
}

// seconds is longer with slow sampling, to hold as many points.
func (p pattern) seconds(s stretch) float64 { return max(p.horizon, 30*s.interval()) }

// currentPatterns finds the patterns that hold at the end of the stretch.
func currentPatterns(c *card, s stretch) []Finding {
	var found []Finding
	for _, p := range patterns {
		if finding := p.find(c, s.last(p.seconds(s))); finding != nil {
			found = append(found, *finding)
		}
	}
	return found
}

// pastPatterns finds the worst case of each pattern anywhere in the episodes.
func pastPatterns(c *card, episodes []stretch) []Finding {
	var found []Finding
	for _, p := range patterns {
		var worst *Finding
		for _, episode := range episodes {
			for _, piece := range episode.cut(max(1, int(math.Round(episode.seconds()/p.seconds(episode))))) {
				if f := p.find(c, piece); f != nil && (worst == nil || f.Severity.rank() > worst.Severity.rank()) {
					worst = f
				}
			}
		}
		if worst != nil {
			found = append(found, *worst)
		}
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
	r := findRhythm(s, 0.45, DefaultWindow.Seconds()*2)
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
	f := &Finding{Name: UtilizationDips, Severity: Warning, Period: duration(r.period)}
	f.Detail = fmt.Sprintf("Utilisation dips from %.0f%% to under %.0f%% about every %s, for %.0f%% of the time.",
		r.burstLevel, r.lullLevel, Brief(f.Period), 100*dipped)
	f.advice = Advice{Title: "Find what happens every " + Brief(f.Period), Actions: []string{
		"Match the period to the job: a loader's refill, a checkpoint, evaluation or logging",
		"Move that work off the training loop: prefetch, persistent_workers=True, asynchronous checkpoints",
	}}
	return f
}
