package diagnose

import (
	"slices"
)

// run is a longest row of moments that are all lulls or all work.
type run struct {
	from, to int // the moments that it covers whole
	seconds  float64
	peak     float64 // busy %
	lull     bool
}

// runs cuts the stretch where activity crosses the level, in the driver's
// finer steps where a sample has them.
func (s stretch) runs(level float64) []run {
	var runs []run
	add := func(i int, busy float64, startsSample bool, seconds float64) {
		lull := busy < level
		if len(runs) == 0 || runs[len(runs)-1].lull != lull {
			from := i
			if !startsSample {
				from++
			}
			runs = append(runs, run{from: from, to: from, lull: lull})
		}
		last := &runs[len(runs)-1]
		last.seconds, last.peak = last.seconds+seconds, greatest(last.peak, busy)
	}
	for i, m := range s {
		switch sum := m.steps; {
		case !sum.timed:
			add(i, activity(m), true, m.seconds)
		case sum.count > 0 && (float64(sum.floor) >= level || float64(sum.peak) < level): // all on one side
			each := m.seconds / float64(sum.count)
			add(i, float64(sum.peak), true, each)
			// Step by step, as a sum that rounds otherwise could fall on the other side of a threshold.
			for range sum.count - 1 {
				runs[len(runs)-1].seconds += each
			}
		default:
			for step, busy := range m.BusyTrace {
				add(i, float64(busy), step == 0, m.seconds/float64(len(m.BusyTrace)))
			}
		}
		last := &runs[len(runs)-1]
		last.to = max(last.to, i+1)
	}
	return runs
}

// rhythm tells a job's waits from its pauses. Waits keep coming: a loader that
// falls behind does so at every step. A pause (set-up, the time between two
// requests or two jobs) has no like nearby, and says nothing about the work.
type rhythm struct {
	burstLevel  float64 // busy % that the work reaches
	lullLevel   float64
	longestWait float64 // seconds; 0 when lulls do not recur
	period      float64 // seconds from one wait to the next
	waits       int
	even        bool // most waits keep to the period
}

func (r rhythm) recurs() bool { return r.waits > 0 }

func (r rhythm) isPause(x run) bool { return x.lull && x.seconds > r.longestWait }

const (
	// A lull is a fall to this share of the work's own level.
	lullShare = 0.2
	// Three lulls, so four bursts, make a rhythm.
	lullsToRecur = 3
	// Waits vary, but one this many times the third longest is something else.
	pauseFactor = 4
	// However slow the sampling, a GPU that rests for this many seconds is not waiting for a batch.
	longestPlausibleWait = 300
	// The rhythm is taken from this many windows around the time judged.
	rhythmWindows = 10
)

// findRhythm takes lulls as falls to the given share of the work's level. One
// as long as the window is idleness, whatever comes after it.
func findRhythm(s stretch, share, window float64) rhythm {
	level := func(of measure) float64 {
		return s.quantile(func(m moment) float64 {
			if quiet(m) {
				return absent
			}
			return of(m)
		}, 0.9)
	}
	r := rhythm{burstLevel: level(activity)}
	if slices.ContainsFunc(s, func(m moment) bool { return known(float64(m.steps.peak)) }) {
		r.burstLevel = greatest(r.burstLevel, level(peakBusy))
	}
	r.lullLevel = greatest(quietBelow, share*r.burstLevel)

	window = min(window, longestPlausibleWait)
	var lulls, starts, peaks []float64
	runs, elapsed, long := s.runs(r.lullLevel), 0.0, 0
	for i, x := range runs {
		if !x.lull {
			peaks = append(peaks, x.peak)
		} else if i > 0 && i < len(runs)-1 {
			if x.seconds < window {
				lulls, starts = append(lulls, x.seconds), append(starts, elapsed)
			} else {
				long++
			}
		}
		elapsed += x.seconds
	}
	// Requests that come at random sometimes come close together, and a desktop
	// flickers before and after a job at a fraction of the job's level.
	if len(lulls) < lullsToRecur || len(lulls) < 2*long || median(peaks) < r.burstLevel/3 {
		return r
	}
	steps := make([]float64, len(starts)-1)
	for i := range steps {
		steps[i] = starts[i+1] - starts[i]
	}
	slices.Sort(lulls)
	r.longestWait = min(window, pauseFactor*lulls[len(lulls)-lullsToRecur])
	r.period, r.waits = median(steps), len(lulls)
	r.even = 3*len(slices.DeleteFunc(steps, func(step float64) bool { return alike(step, r.period, evenTurns) })) <= len(lulls)
	return r
}

// lullTime is the share of the stretch that is under the level.
func (s stretch) lullTime(level float64) float64 {
	seconds := 0.0
	for _, x := range s.runs(level) {
		if x.lull {
			seconds += x.seconds
		}
	}
	return seconds / s.seconds()
}

// withoutPauses returns the work with its waits, and the share of the time
// from its start to its end that went to pauses.
func (r rhythm) withoutPauses(s stretch) (work stretch, paused float64) {
	runs, from, inside := s.runs(r.lullLevel), 0, 0.0
	for i, x := range runs {
		if !r.isPause(x) {
			continue
		}
		work, from = append(work, s[from:x.from]...), x.to
		if i > 0 && i < len(runs)-1 {
			inside += x.seconds
		}
	}
	if len(work) == 0 {
		work = s[from:]
	} else {
		work = append(work, s[from:]...)
	}
	if len(work) == 0 {
		return s, 0 // all of it is lighter than the work nearby: a load of its own
	}
	return work, inside / (inside + work.seconds())
}
