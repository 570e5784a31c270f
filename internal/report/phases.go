package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

// Phase is a part of a recording with one verdict.
type Phase struct {
	Start      float64 `json:"start_seconds"`
	Seconds    float64 `json:"duration_seconds"`
	Bottleneck string  `json:"bottleneck"`
	Confidence float64 `json:"confidence"`
	Detail     string  `json:"detail"`

	lostSeconds float64
}

func newPhases(phases []diagnose.Phase) []Phase {
	return each(phases, func(p diagnose.Phase) Phase {
		return Phase{
			Start: round(p.Start.Sub(phases[0].Start).Seconds(), 6), Seconds: round(p.Duration.Seconds(), 6),
			Bottleneck: string(p.Verdict), Confidence: p.Confidence, Detail: p.Detail,
			lostSeconds: p.Time.Job() - p.Time[diagnose.Working] + p.Time[diagnose.Broken],
		}
	})
}

// A report lists about this many phases; the JSON has them all.
const listedPhases = 8

// phasesToList keeps, in order of time, the costliest phase of each verdict, so that a short
// stall shows beside days of other losses, and then the longest and the costliest in turn.
func phasesToList(phases []Phase) []Phase {
	if len(phases) < 2 {
		return nil
	}
	longest := slices.SortedStableFunc(slices.Values(phases), func(a, b Phase) int { return cmp.Compare(b.Seconds, a.Seconds) })
	costliest := slices.SortedStableFunc(slices.Values(longest), func(a, b Phase) int { return cmp.Compare(b.lostSeconds, a.lostSeconds) })
	listed := []Phase{costliest[0]}
	for _, p := range costliest {
		if !slices.ContainsFunc(listed, func(other Phase) bool { return other.Bottleneck == p.Bottleneck }) {
			listed = append(listed, p)
		}
	}
	for i := range phases {
		for _, p := range []Phase{longest[i], costliest[i]} {
			if (i == 0 || len(listed) < listedPhases) && !slices.Contains(listed, p) {
				listed = append(listed, p)
			}
		}
	}
	slices.SortStableFunc(listed, func(a, b Phase) int { return cmp.Compare(a.Start, b.Start) })
	return listed
}

// sharedBy reports whether another GPU had the same verdict at some time in the phase.
func (p Phase) sharedBy(others []Phase) bool {
	return slices.ContainsFunc(others, func(o Phase) bool {
		return o.Bottleneck == p.Bottleneck && o.Start <= p.Start+p.Seconds && p.Start <= o.Start+o.Seconds
	})
}

// From says when the phase began. It keeps the minutes, to find the place in a log of days.
func (p Phase) From() string {
	if minutes := int64(p.Start / 60); minutes >= 120 {
		return fmt.Sprintf("%d h %d min", minutes/60, minutes%60)
	}
	return brief(p.Start)
}

// timeByVerdict returns the verdicts, the longest first, and the seconds of each.
func timeByVerdict(phases []Phase) ([]string, map[string]float64) {
	seconds := map[string]float64{}
	for _, phase := range phases {
		seconds[phase.Bottleneck] += phase.Seconds
	}
	return longestFirst(seconds), seconds
}

func longestFirst(seconds map[string]float64) []string {
	return slices.SortedFunc(maps.Keys(seconds), func(a, b string) int {
		return cmp.Or(cmp.Compare(seconds[b], seconds[a]), cmp.Compare(a, b))
	})
}
