package steps

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Ratio says how many times as fast the second of two runs is, and the range that chance allows.
type Ratio struct{ Value, Low, High float64 }

const (
	// Fewer steps after the warm-up show no spread.
	fewestSteps = 4
	// Standard errors in the range: about 99%, as the error is itself an estimate.
	standardErrors = 4
	// Runs of one job differ by what neither shows: the cores and memory that it got, a card's heat.
	betweenRuns = 0.05
	// A duration is a single measurement, and has the job's start and its caches in it.
	betweenDurations = 0.1
	betweenStarts    = 200 * time.Millisecond
)

// Compare gives the ratio of the mean step times, unless either run has too few steps.
func Compare(before, after Summary) (Ratio, bool) {
	if min(len(before.steady), len(after.steady)) < fewestSteps {
		return Ratio{}, false
	}
	both := func(a, b float64) float64 { return math.Exp(math.Hypot(betweenRuns, math.Hypot(a, b))) }
	ratio := before.Mean / after.Mean
	return Ratio{ratio, ratio / both(before.marginBelow(), after.margin()), ratio * both(before.margin(), after.marginBelow())}, true
}

// marginBelow is how much lower the mean may be. Stalls make a mean unsure, but those that recur are no chance:
// another run would have at least one, and no fewer than twice their square root below this count.
func (s Summary) marginBelow() float64 {
	const stall = 2
	ordinary := Summary{steady: slices.DeleteFunc(slices.Clone(s.steady), func(g gpu.StepGroup) bool { return mean(g) > stall*s.Median })}
	stalls := len(s.steady) - len(ordinary.steady)
	if stalls < 2 || len(ordinary.steady) < fewestSteps {
		return s.margin()
	}
	ordinary.Mean = mean(sum(ordinary.steady))
	byTime := slices.SortedFunc(slices.Values(s.steady), func(a, b gpu.StepGroup) int { return cmp.Compare(mean(b), mean(a)) })
	fewer := sum(byTime[min(stalls-1, int(2*math.Sqrt(float64(stalls)))):])
	return min(s.margin(), math.Log(s.Mean/mean(fewer))+ordinary.margin())
}

// CompareDurations gives the ratio of two finished runs.
func CompareDurations(before, after time.Duration) Ratio {
	return Within(before.Seconds()/after.Seconds(), math.Log1p(betweenDurations+betweenStarts.Seconds()/min(before, after).Seconds()))
}

// CompareFew is for runs with too few steps for Compare. What spread they show widens the range of a single measurement.
func CompareFew(before, after Summary) Ratio {
	spread := func(s Summary) (most float64) {
		for _, g := range s.steady {
			most = max(most, math.Abs(math.Log(mean(g)/s.Mean)))
		}
		return most
	}
	return Within(before.Mean/after.Mean, math.Hypot(betweenDurations, math.Hypot(spread(before), spread(after))))
}

// CompareOnce gives the ratio of two single measurements of the same work, without its start.
func CompareOnce(before, after time.Duration) Ratio {
	return Within(before.Seconds()/after.Seconds(), betweenDurations)
}

// Within gives a ratio a range. The margin is about a share of it.
func Within(value, margin float64) Ratio {
	return Ratio{value, value * math.Exp(-margin), value * math.Exp(margin)}
}

// margin is how far the mean may be off, as a share of it. Neighbouring steps are alike, so the error comes
// from the means of long, overlapping windows. Of their lengths the steadiest counts: for a job that
// stalls every Nth step it is a multiple of N. That the run may hold one stall more or less is added.
func (s Summary) margin() float64 {
	n := len(s.steady)
	excess, counts, longest := make([]float64, n+1), make([]float64, n+1), 0.0 // sums of the first groups
	for i, g := range s.steady {
		over := g.Time.Seconds()/s.Mean - float64(g.Count)
		excess[i+1], counts[i+1], longest = excess[i]+over, counts[i]+float64(g.Count), max(longest, over)
	}
	variance := math.Inf(1)
	for length := max(1, n/8); length <= n/4; length++ {
		squares := 0.0
		for end := length; end <= n; end++ {
			off := (excess[end] - excess[end-length]) / (counts[end] - counts[end-length])
			squares += off * off
		}
		// A run counts as only four windows of any length, since a slow drift does not average out.
		variance = min(variance, squares/float64(n-length+1)/3)
	}
	return math.Hypot(standardErrors*math.Sqrt(variance), longest/counts[n])
}
