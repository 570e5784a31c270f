package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

// Words is the GPU's verdict as every face says it.
func (g GPU) Words() string {
	verdict := diagnose.Verdict(g.Analysis.Bottleneck)
	switch {
	case slices.ContainsFunc(g.Faults, func(f Finding) bool { return f.Name == diagnose.FindingUnreadable }):
		return CannotBeRead
	case verdict == diagnose.Unknown && g.partitioned:
		return SplitByMIG
	}
	return verdict.Info().Words
}

// The words that stand in place of a verdict's.
const (
	CannotBeRead = "Cannot be read"
	SplitByMIG   = "Split by MIG"
)

func (g GPU) gravestFault() *Finding {
	if i := slices.IndexFunc(g.Faults, func(f Finding) bool { return f.Severity == string(diagnose.Critical) }); i >= 0 {
		return &g.Faults[i]
	}
	return nil
}

func (g GPU) waitsForAnother() bool { return g.Analysis.causeText() == string(diagnose.SlowPeer) }

func (g GPU) losesTime() bool {
	tone := diagnose.Verdict(g.Analysis.Bottleneck).Info().Tone
	return tone == diagnose.Bad || tone == diagnose.Fair
}

// worstEpisode is the costliest phase in which the GPU plainly did worse than its verdict says, or nil.
func (g GPU) worstEpisode() (worst *Phase) {
	// A job's start and its checkpoints are waits too, and a sound card touches its power limit.
	const leastShare = 0.05
	for i, p := range g.Phases {
		isFault := p.isIncident() && p.Bottleneck != string(diagnose.PowerLimited)
		isCostly := (p.isIncident() || p.isPlainLoss()) && p.lostSeconds >= leastShare*g.Analysis.account.Job()
		if p.Bottleneck != g.Analysis.Bottleneck && (isFault || isCostly) && (worst == nil || p.lostSeconds > worst.lostSeconds) {
			worst = &g.Phases[i]
		}
	}
	return worst
}

// The reasons for a GPU to lead a report, the weakest first.
const (
	onlyHoldsInstances = iota
	restsOrIsUnread
	hasWork
	hasAWarning
	hasAnEpisode
	losesTime
	endsInAStall
	lagsItsJob
	isBroken
)

func (g GPU) reasonToLead() int {
	verdict := diagnose.Verdict(g.Analysis.Bottleneck)
	switch {
	case g.gravestFault() != nil:
		return isBroken
	case g.Lags:
		return lagsItsJob
	case g.waitsForAnother():
		return hasWork
	case g.partitioned && len(g.Analysis.Warnings) == 0:
		return onlyHoldsInstances
	case g.endsInStall:
		return endsInAStall
	case g.losesTime():
		return losesTime
	case g.worstEpisode() != nil:
		return hasAnEpisode
	case len(g.Analysis.Warnings) > 0:
		return hasAWarning
	case g.Analysis.account.Job() > 0 && verdict != diagnose.Idle:
		return hasWork
	}
	return restsOrIsUnread
}

// compareBlame puts first the GPU that a reader should look at first. Small differences leave the order as it is.
func compareBlame(a, b GPU) int {
	lost := func(g GPU) float64 {
		account := g.Analysis.account
		return math.Round(10 * (account.Job() - account[diagnose.Working] + account[diagnose.Broken]) / max(1e-9, account.Total()))
	}
	episode := func(g GPU) float64 { return math.Round(cmp.Or(g.worstEpisode(), &Phase{}).lostSeconds / 10) }
	return cmp.Or(cmp.Compare(b.reasonToLead(), a.reasonToLead()), cmp.Compare(lost(b), lost(a)), cmp.Compare(episode(b), episode(a)))
}

// answerOf says which of several GPUs is at fault, why, and what to do first. The label is that of the lead and those in its state.
func answerOf(lead GPU, label string, alike, all int) []Block {
	verb := func(one, several string) string {
		if alike > 1 {
			return several
		}
		return one
	}
	switch {
	case alike == all && all == 2:
		label = "Both GPUs"
	case alike == all:
		label = fmt.Sprintf("All %d GPUs", all)
	}
	reason, episode := lead.reasonToLead(), lead.worstEpisode()
	verdict, why, step := lead.Words()+" ("+lead.Analysis.Bottleneck+")", lead.Analysis.Detail, firstStepText(lead.Recommendations)
	cause := filled(" The cause is %s.", lead.Analysis.causeText())
	if episode != nil && (reason == hasAnEpisode || (reason == lagsItsJob && !lead.losesTime())) {
		verdict = fmt.Sprintf("%s (%s) for %s from %s", diagnose.Verdict(episode.Bottleneck).Info().Words, episode.Bottleneck, Brief(episode.Seconds), episode.from)
	}
	answer := fmt.Sprintf("%s: %s.", strings.TrimSuffix(label, ","), verdict)
	switch {
	case reason == isBroken:
		answer, why = fmt.Sprintf("%s %s a critical fault (%s).", label, verb("has", "have"), lead.gravestFault().Name), lead.gravestFault().Detail
	case reason == lagsItsJob:
		answer, why = fmt.Sprintf("%s %s the job back: %s.", label, verb("holds", "hold"), verdict), lead.Outliers[0].Detail
	case reason == endsInAStall:
		answer = fmt.Sprintf("%s %s in a stall.", label, verb("ends", "end"))
		if episode != nil && episode.Bottleneck == string(diagnose.Stalled) {
			why = episode.Detail
		}
	case reason == hasAnEpisode:
		answer += " Over the whole time: " + lead.Words() + "."
		why, cause, step = episode.Detail, "", cmp.Or(episode.firstStep, step)
	case reason == hasAWarning:
		name := ""
		if i := slices.IndexFunc(lead.Faults, func(f Finding) bool { return f.Severity == string(diagnose.Warning) }); i >= 0 {
			name = lead.Faults[i].Name
		}
		answer, why = fmt.Sprintf("%s %s a warning%s.", label, verb("has", "have"), filled(" (%s)", name)), lead.Analysis.Warnings[0]
	case alike == all:
		answer = label + " are in the same state: " + verdict + "."
	case reason == losesTime:
		answer = fmt.Sprintf("%s %s the most time: %s.", label, verb("loses", "lose"), verdict)
	}
	return present(prose("Answer", answer), prose("Why", strings.TrimSpace(why+cause)), prose(firstStepLabel, step))
}

const firstStepLabel = "First step"

func firstStep(advice []Recommendation) Block { return prose(firstStepLabel, firstStepText(advice)) }

func firstStepText(advice []Recommendation) string {
	if len(advice) == 0 {
		return ""
	}
	return advice[0].Title + "." + filled(" %s", strings.Join(firstRows(advice[0].Actions, 1), ""))
}
