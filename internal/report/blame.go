package report

import (
	"cmp"
	"math"
	"slices"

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
	// A fault of moments does not lead beside a loss that is many times as large.
	for i, p := range g.Phases {
		if worst != nil && p.Bottleneck != g.Analysis.Bottleneck && p.isPlainLoss() && p.lostSeconds > 10*worst.lostSeconds {
			worst = &g.Phases[i]
		}
	}
	return worst
}

// losesMoreThanItsClock is true of a straggler whose slow clock cost far less than a wait, which then leads.
func (g GPU) losesMoreThanItsClock() bool {
	account, episode := g.Analysis.account, g.worstEpisode()
	waits := (g.losesTime() && !diagnose.Verdict(g.Analysis.Bottleneck).IsOfTheClock()) || (episode != nil && !diagnose.Verdict(episode.Bottleneck).IsOfTheClock())
	late := slices.ContainsFunc(g.Outliers, func(o Outlier) bool { return o.Metric == diagnose.OutlierUtilization })
	return waits && !late && account[diagnose.Throttled] > 0 && account[diagnose.Waiting]+account[diagnose.Peers] > 3*account[diagnose.Throttled]
}

func lostIn(a diagnose.Account) float64 { return a.Job() - a[diagnose.Working] + a[diagnose.Broken] }

func (g GPU) lostShare() float64 {
	return lostIn(g.Analysis.account) / max(1e-9, g.Analysis.account.Total())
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
	case g.Lags && !g.losesMoreThanItsClock():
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
	lost := func(g GPU) float64 { return math.Round(10 * g.lostShare()) }
	episode := func(g GPU) float64 {
		if g.Lags && g.losesTime() { // its verdict is its episode
			return math.Round(lostIn(g.Analysis.account) / 10)
		}
		return math.Round(cmp.Or(g.worstEpisode(), &Phase{}).lostSeconds / 10)
	}
	return cmp.Or(cmp.Compare(b.reasonToLead(), a.reasonToLead()), cmp.Compare(lost(b), lost(a)), cmp.Compare(episode(b), episode(a)))
}
