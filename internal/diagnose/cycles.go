package diagnose

import "math"

// bursts are the runs of work between the idle head, the idle tail and every
// silence of the given seconds.
func (s stretch) bursts(longSilence float64) []run {
	var bursts []run
	silence := math.Inf(1)
	for i, m := range s {
		if quiet(m) {
			silence += m.seconds
			continue
		}
		if silence >= longSilence {
			bursts = append(bursts, run{from: i})
		}
		bursts[len(bursts)-1].to, silence = i+1, 0
	}
	for i, x := range bursts {
		bursts[i].seconds = s[x.from:x.to].seconds()
	}
	return bursts
}

// letsGo reports whether the work's memory is given back in the silence after
// it, as when a process ends. A job that waits keeps its tensors.
func letsGo(work, silence stretch) bool {
	return silence.quantile(memoryUsed, 0) < work.median(memoryUsed)/2
}

// cycle is a job that works and waits by turns, with waits so long that each
// alone would pass for idleness.
type cycle struct {
	from, to    int     // from the start of its first burst to the end of its last
	work, wait  float64 // mean seconds
	longestWait float64
	// holds: the readings show a model in memory through the waits.
	holds bool
}

const (
	// A benchmark is seldom repeated more than five times, which is four waits.
	waitsToCycle = 5
	// A loop's turns are this much alike. Requests come at random.
	evenTurns = 1.0 / 3
)

// findCycles returns the rows of like turns that have a wait of a window or more.
func findCycles(s stretch, window float64, fewestWaits int) []cycle {
	var cycles []cycle
	// Waits of about a window fall on both sides of it.
	for bursts := s.bursts(window / 3); len(bursts) > fewestWaits; {
		c, waits := firstCycle(s, bursts, window)
		if waits >= fewestWaits && c.longestWait >= window {
			cycles = append(cycles, c)
		}
		bursts = bursts[max(1, waits):]
	}
	return cycles
}

// firstCycle follows the bursts for as long as the turns are alike. The first
// and last may be cut short, so their lengths are not compared.
func firstCycle(s stretch, bursts []run, window float64) (c cycle, waits int) {
	c = cycle{from: bursts[0].from, holds: true}
	for ; waits+1 < len(bursts); waits++ {
		x, next := bursts[waits], bursts[waits+1]
		work, silence := s[x.from:x.to], s[x.to:next.from]
		wait := silence.seconds()
		if wait >= longestPlausibleWait || (waits > 0 && !alike(wait, c.wait, evenTurns)) || letsGo(work, silence) {
			break
		}
		if waits > 0 {
			if x.seconds < briefShare*window || !(work.mean(activity) >= realBurst.at) || (waits > 1 && !alike(x.seconds, c.work, evenTurns)) {
				break
			}
			c.work += (x.seconds - c.work) / float64(waits)
		}
		c.wait += (wait - c.wait) / float64(waits+1)
		c.to, c.longestWait = next.to, max(c.longestWait, wait)
		c.holds = c.holds && silence.median(memoryUsed) > bareContext
	}
	return c, waits
}

// starves reports whether the waits are the verdict. Without memory in use, a
// script of runs reads the same, and that deserves the verdict of its work.
func (c cycle) starves(share float64) bool { return c.holds && c.wait/(c.work+c.wait) >= share }

func (c cycle) covers(i int) bool { return c.from <= i && i < c.to }

// patience is the seconds after which a silence is no longer one of the waits.
func (c cycle) patience() float64 { return c.longestWait / (1 - evenTurns) }

// currentCycle returns the cycle that starves the GPU at the end of the stretch.
func currentCycle(s stretch, window float64, incumbent Verdict) (cycle, bool) {
	fewest, share := waitsToCycle, visibleWaits.at
	if incumbent == DataStarved {
		fewest, share = lullsToRecur, share-visibleWaits.slack
	}
	cycles := findCycles(s, window, fewest)
	if len(cycles) == 0 {
		return cycle{}, false
	}
	c, bursts := cycles[len(cycles)-1], s.bursts(window/3)
	last := bursts[len(bursts)-1]
	return c, c.starves(share) && last.to == c.to && last.seconds <= c.work/(1-evenTurns) && s[c.to:].seconds() < c.patience()
}
