// Package steps has the statistics of a job's steps: how long one takes, and whether two runs differ.
package steps

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Summary is about the steps after the warm-up. Times are in seconds, and what is not known is NaN.
type Summary struct {
	// Count is of all steps, and WarmUp of the first ones, which the rest leaves out.
	Count, WarmUp                     int
	Mean, Median, Deviation, P95      float64
	SamplesPerSecond, TokensPerSecond float64

	steady []gpu.StepGroup
}

// Summarize takes the steps of one run.
func Summarize(all gpu.Steps) Summary {
	warmUp := warmUpGroups(all.Groups, all.MayStartWarm)
	s := Summary{WarmUp: all.Untimed + sum(all.Groups[:warmUp]).Count, steady: all.Groups[warmUp:]}
	total := sum(s.steady)
	s.Count, s.Mean = s.WarmUp+total.Count, mean(total)
	s.Median, s.P95, s.Deviation = quantile(s.steady, 0.5), quantile(s.steady, 0.95), math.NaN()
	if total.Count > 1 {
		squares := 0.0
		for _, g := range s.steady {
			squares += float64(g.Count) * math.Pow(g.Picked.Seconds()-s.Mean, 2)
		}
		s.Deviation = math.Sqrt(squares / float64(total.Count-1))
	}
	s.SamplesPerSecond = cmp.Or(total.Samples, math.NaN()) / total.Time.Seconds()
	s.TokensPerSecond = cmp.Or(total.Tokens, math.NaN()) / total.Time.Seconds()
	return s
}

// A step of the warm-up takes this many times as long as those of the run's second half.
const warmUpExcess = 1.25

// warmUpGroups counts the first group and the slow ones that follow it. A compiler may also start
// some steps in, so it goes on to any in the first tenth that is slower than all of the second half.
func warmUpGroups(groups []gpu.StepGroup, mayStartWarm bool) int {
	half := len(groups) / 2
	if half == 0 {
		return 0
	}
	var later []float64
	for _, g := range groups[half:] {
		later = append(later, mean(g))
	}
	slices.Sort(later)
	slow, slowest := later[len(later)*9/10], later[len(later)-1]
	count := 1
	if first := mean(groups[0]); mayStartWarm && first <= warmUpExcess*slow && warmUpExcess*first >= later[0] {
		count = 0
	}
	for i, g := range groups[:half] {
		if (i == count && mean(g) > warmUpExcess*slow) || (i < len(groups)/10 && mean(g) > warmUpExcess*slowest) {
			count = i + 1
		}
	}
	return count
}

func sum(groups []gpu.StepGroup) (total gpu.StepGroup) {
	for _, g := range groups {
		total.Join(g)
	}
	return total
}

func mean(g gpu.StepGroup) float64 { return g.Time.Seconds() / float64(g.Count) }

func quantile(groups []gpu.StepGroup, share float64) float64 {
	left := share * float64(sum(groups).Count)
	for _, g := range slices.SortedFunc(slices.Values(groups), func(a, b gpu.StepGroup) int { return cmp.Compare(a.Picked, b.Picked) }) {
		if left -= float64(g.Count); left <= 0 {
			return g.Picked.Seconds()
		}
	}
	return math.NaN()
}
