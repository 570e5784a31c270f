package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

// Less than this many seconds, or this share of the source, is only the GPUs being read in turn.
const leastAbsence, leastAbsentShare = 5, 0.02

// absenceNotes says which GPUs come late or end early, and where samples are missing. GPUs with the same story share a note.
func absenceNotes(gpus []GPU, clock Clock) (notes []string) {
	for _, story := range []func(GPU, Clock) string{lateStory, earlyStory, holesStory} {
		for _, alike := range groupsOf(gpus, func(g GPU) string { return story(g, clock) }) {
			switch text := story(alike[0], clock); {
			case text == "":
			case len(alike) == len(gpus):
				notes = append(notes, strings.ToUpper(text[:1])+text[1:]+".")
			default:
				notes = append(notes, labelOf(alike)+": "+text+".")
			}
		}
	}
	const most = 6
	if len(notes) > most {
		notes = append(notes[:most], fmt.Sprintf("There are %d more such gaps; each GPU's unseen time has its own.", len(notes)-most))
	}
	return notes
}

func (g GPU) isAbsence(seconds float64, clock Clock) bool {
	step := g.span.Seconds / math.Max(1, float64(g.sampleCount-1))
	return g.Profile == nil && g.sampleCount > 0 && seconds >= max(leastAbsence, min(60, leastAbsentShare*clock.Seconds), min(3*step, 600))
}

func lateStory(g GPU, clock Clock) string {
	if late := g.span.Start.Sub(clock.Start).Seconds(); g.isAbsence(late, clock) {
		return "the readings begin only at " + clock.At(late) + ", " + Brief(late) + " after the others'"
	}
	return ""
}

func earlyStory(g GPU, clock Clock) string {
	end := g.span.Start.Sub(clock.Start).Seconds() + g.span.Seconds
	if g.isAbsence(clock.Seconds-end, clock) {
		return "the readings end at " + clock.At(end) + ", " + Brief(clock.Seconds-end) + " before the others'"
	}
	return ""
}

// holesToTell has those that are absences, in order of time.
func holesToTell(all []diagnose.Hole) []diagnose.Hole {
	holes := slices.DeleteFunc(slices.Clone(all), func(h diagnose.Hole) bool { return h.Seconds < leastAbsence })
	slices.SortFunc(holes, func(a, b diagnose.Hole) int { return a.End.Compare(b.End) })
	return holes
}

func holesStory(g GPU, clock Clock) string {
	holes := g.holes
	parts := each(holes, func(h diagnose.Hole) string {
		return Brief(h.Seconds) + " from " + clock.At(h.End.Sub(clock.Start).Seconds()-h.Seconds)
	})
	if len(holes) == diagnose.KeptHoles {
		listed := 0.0
		for _, h := range holes {
			listed += h.Seconds
		}
		if rest := g.Analysis.account[diagnose.Unseen] - listed; rest >= leastAbsence {
			parts = append(parts, "and for up to "+Brief(rest)+" at other times")
		}
	}
	return filled("there is no sample for %s, so that time is unseen", strings.Join(parts, ", "))
}
