package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

// answerOf says which GPUs are at fault, why, what to do first, and what else is wrong.
func answerOf(gpus []GPU, states [][]int, label func([]GPU) string) []Block {
	lead := gpus[states[0][0]]
	var alike []GPU
	var troubles []string
	troubled := map[string][]GPU{}
	for i, places := range states {
		own := each(places, func(place int) GPU { return gpus[place] })
		trouble := own[0].trouble()
		if i == 0 || own[0].sharesAnswerOf(lead) {
			if alike, trouble = append(alike, own...), ""; own[0].Lags && own[0].reasonToLead() < lagsItsJob {
				trouble = "A straggler, which cost less"
			}
		}
		if trouble != "" && troubled[trouble] == nil {
			troubles = append(troubles, trouble)
		}
		troubled[trouble] = append(troubled[trouble], own...)
	}
	others := each(troubles, func(trouble string) string {
		return strings.TrimSuffix(label(troubled[trouble]), ",") + ": " + trouble + "."
	})
	const mostOthers = 3
	if len(others) > mostOthers {
		others = append(others[:mostOthers], "There is more below.")
	}
	who := label(alike)
	switch {
	case len(alike) < len(gpus) || len(gpus) == 1:
	case len(gpus) == 2:
		who = "Both GPUs"
	default:
		who = fmt.Sprintf("All %d GPUs", len(gpus))
	}
	return append(lead.answer(who, len(alike), len(gpus)), present(prose("Besides", strings.Join(others, " ")))...)
}

// sharesAnswerOf is true where what the answer says of the lead holds for this GPU too, though they differ in other ways.
func (g GPU) sharesAnswerOf(lead GPU) bool {
	switch reason := lead.reasonToLead(); {
	case g.Words() != lead.Words() || g.Analysis.causeText() != lead.Analysis.causeText():
		return false
	case reason == hasAnEpisode:
		return lead.worstEpisode().sharedBy(g.Phases)
	case reason == losesTime || reason == endsInAStall:
		return g.reasonToLead() == reason && math.Abs(g.lostShare()-lead.lostShare()) < 0.1
	default:
		return reason <= hasWork
	}
}

// episodeToTell is the phase that stands for the GPU in the place of its verdict, or nil.
func (g GPU) episodeToTell() *Phase {
	if reason := g.reasonToLead(); reason == hasAnEpisode || (reason == lagsItsJob && !g.losesTime()) {
		return g.worstEpisode()
	}
	return nil
}

// trouble is a few words, or none for a GPU that is sound.
func (g GPU) trouble() string {
	switch reason, episode := g.reasonToLead(), g.episodeToTell(); {
	case reason == isBroken:
		return "A critical fault (" + g.gravestFault().Name + ")"
	case reason == endsInAStall:
		return "Stalled at the end"
	case episode != nil:
		return episode.words() + episode.timeText()
	case reason == lagsItsJob:
		return "A straggler"
	case reason == losesTime:
		return g.Words()
	}
	return ""
}

// answer is that of a report which the GPU leads. It speaks for so many alike, of all.
func (g GPU) answer(who string, alike, all int) []Block {
	verb := func(one, several string) string {
		if alike > 1 {
			return several
		}
		return one
	}
	reason, episode := g.reasonToLead(), g.episodeToTell()
	verdict, why, step := g.Words()+" ("+g.Analysis.Bottleneck+")", g.Analysis.Detail, firstStepText(g.Recommendations)
	cause := filled(" The cause is %s.", g.Analysis.causeText())
	if episode != nil {
		verdict = episode.words() + " (" + episode.Bottleneck + ")" + episode.timeText()
	} else if g.losesTime() {
		verdict += g.worstTimeText()
	}
	answer, last := fmt.Sprintf("%s: %s.", strings.TrimSuffix(who, ","), verdict), Phase{}
	if len(g.Phases) > 1 {
		last = g.Phases[len(g.Phases)-1]
	}
	since := func(applies bool) string {
		if !applies {
			return ""
		}
		return ", from " + last.from
	}
	switch {
	case reason == isBroken:
		answer = fmt.Sprintf("%s %s a critical fault (%s)%s.", who, verb("has", "have"), g.gravestFault().Name, since(last.broken))
		why = g.gravestFault().Detail
	case reason == lagsItsJob:
		answer, why = fmt.Sprintf("%s %s the job back: %s.", who, verb("holds", "hold"), verdict), g.Outliers[0].Detail
	case reason == endsInAStall:
		answer = fmt.Sprintf("%s %s in a stall%s.", who, verb("ends", "end"), since(last.Bottleneck == string(diagnose.Stalled)))
		if worst := g.worstEpisode(); worst != nil && worst.Bottleneck == string(diagnose.Stalled) {
			why = worst.Detail
		}
	case reason == hasAnEpisode:
		answer += " Over the whole time: " + diagnose.Verdict(g.Analysis.Bottleneck).Info().Words + "."
		why, cause, step = episode.Detail, "", cmp.Or(episode.firstStep, step)
	case reason == hasAWarning:
		name := ""
		if i := slices.IndexFunc(g.Faults, func(f Finding) bool { return f.Severity == string(diagnose.Warning) }); i >= 0 {
			name = g.Faults[i].Name
		}
		answer, why = fmt.Sprintf("%s %s a warning%s.", who, verb("has", "have"), filled(" (%s)", name)), g.Analysis.Warnings[0]
	case all == 1:
	case alike == all:
		answer = who + " have the same verdict: " + verdict + "."
	case reason == losesTime:
		answer = fmt.Sprintf("%s %s the most time: %s.", who, verb("loses", "lose"), verdict)
	}
	return present(prose("Answer", answer), prose("Why", strings.TrimSpace(why+cause)), prose(firstStepLabel, step))
}

// worstTimeText says when the verdict held, if that was mostly at one time.
func (g GPU) worstTimeText() string {
	var worst Phase
	lost, seconds := 0.0, 0.0
	for _, p := range g.Phases {
		if seconds += p.Seconds; p.Bottleneck != g.Analysis.Bottleneck {
			continue
		}
		if lost += p.lostSeconds; p.lostSeconds > worst.lostSeconds {
			worst = p
		}
	}
	if worst.lostSeconds <= 0.8*lost || worst.Seconds >= 0.8*seconds {
		return ""
	}
	return worst.timeText()
}

const firstStepLabel = "First step"

func firstStep(advice []Recommendation) Block { return prose(firstStepLabel, firstStepText(advice)) }

func firstStepText(advice []Recommendation) string {
	if len(advice) == 0 {
		return ""
	}
	return advice[0].Title + "." + filled(" %s", strings.Join(firstRows(advice[0].Actions, 1), ""))
}
