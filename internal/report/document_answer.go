package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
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

// The reasons for a GPU to lead a report, the weakest first.
const (
	onlyHoldsInstances = iota
	restsOrIsUnread
	hasWork
	hasAWarning
	losesTime
	endsInAStall
	lagsItsJob
	isBroken
)

func (g GPU) reasonToLead() int {
	verdict := diagnose.Verdict(g.Analysis.Bottleneck)
	switch tone := verdict.Info().Tone; {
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
	case tone == diagnose.Bad || tone == diagnose.Fair:
		return losesTime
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
	return cmp.Or(cmp.Compare(b.reasonToLead(), a.reasonToLead()), cmp.Compare(lost(b), lost(a)))
}

// isInStateOf is true of GPUs for which one account will do.
func (g GPU) isInStateOf(other GPU) bool {
	const points = 0.1
	a, b := g.Analysis.account, other.Analysis.account
	for _, use := range diagnose.Uses {
		if math.Abs(a[use]-b[use]) > points*max(a.Total(), b.Total()) {
			return false
		}
	}
	if busy, otherBusy := *cmp.Or(g.Metrics.GPUUtilization, new(0)), *cmp.Or(other.Metrics.GPUUtilization, new(0)); a.Total() == 0 && math.Abs(float64(busy-otherBusy)) > 100*points {
		return false
	}
	shares := func(own, others []Phase) bool {
		return !slices.ContainsFunc(incidentsOf(own), func(p Phase) bool { return !p.sharedBy(others) })
	}
	return g.state() == other.state() && g.Profile == nil && shares(g.Phases, other.Phases) && shares(other.Phases, g.Phases)
}

// state has what must be the very same. A fault's figures are its own, so two GPUs with faults are seldom alike.
func (g GPU) state() string {
	// Lesser advice comes and goes with a point or two of a share.
	lesser := slices.IndexFunc(g.Recommendations, func(r Recommendation) bool { return r.Priority > 1 && r.Title != g.Recommendations[0].Title })
	chief := g.Recommendations
	if lesser >= 0 {
		chief = chief[:lesser]
	}
	return fmt.Sprint([]string{g.Identity.Name, g.Words(), g.Analysis.causeText(), g.Health.grade()}, g.endsInStall,
		each(chief, func(r Recommendation) string { return strings.Replace(r.Title, g.Identity.label(), "", 1) }),
		each(g.Patterns, func(f Finding) string { return f.Name }),
		each(g.Faults, func(f Finding) string { return f.Detail }), each(g.Outliers, func(o Outlier) string { return o.Metric }))
}

// statesOf gives the places of the GPUs in each state, with the state that matters most first.
func statesOf(gpus []GPU) (states [][]int) {
	byState := map[string][]int{}
	for i, g := range gpus {
		key := g.state()
		if at := slices.IndexFunc(byState[key], func(state int) bool { return g.isInStateOf(gpus[states[state][0]]) }); at >= 0 {
			states[byState[key][at]] = append(states[byState[key][at]], i)
		} else {
			byState[key], states = append(byState[key], len(states)), append(states, []int{i})
		}
	}
	slices.SortStableFunc(states, func(a, b []int) int { return compareBlame(gpus[a[0]], gpus[b[0]]) })
	return states
}

// labelOf names several GPUs, as in "GPUs 0, 2-7 on a and 0-7 on b".
func labelOf(gpus []GPU) string {
	const mostHosts = 3
	hosts := groupsOf(gpus, func(g GPU) string { return g.Identity.Host })
	switch {
	case len(gpus) == 1:
		return gpus[0].Identity.label()
	case slices.ContainsFunc(gpus, func(g GPU) bool { return g.Identity.Instance != "" }):
		return fmt.Sprintf("%s and %d more", gpus[0].Identity.label(), len(gpus)-1)
	case len(hosts) > mostHosts:
		return fmt.Sprintf("%d GPUs on %d hosts", len(gpus), len(hosts))
	}
	return "GPUs " + strings.Join(each(hosts, func(own []GPU) string {
		place := strings.TrimPrefix(Identity{Host: own[0].Identity.Host}.label(), "GPU 0")
		return rangesOf(each(own, func(g GPU) int { return g.Identity.Index })) + place
	}), " and ")
}

func rangesOf(numbers []int) string {
	var parts []string
	slices.Sort(numbers)
	for first, end := 0, 0; first < len(numbers); first = end {
		for end = first + 1; end < len(numbers) && numbers[end] <= numbers[end-1]+1; {
			end++
		}
		if parts = append(parts, strconv.Itoa(numbers[first])); numbers[end-1] > numbers[first] {
			parts[len(parts)-1] += "-" + strconv.Itoa(numbers[end-1])
		}
	}
	return strings.Join(parts, ", ")
}

// answerOf says which of several GPUs is at fault, why, and what to do first. The label is that of the lead and those in its state.
func answerOf(lead GPU, label string, alike, all int) []Block {
	verdict := lead.Words() + " (" + lead.Analysis.Bottleneck + ")"
	verb := func(one, several string) string {
		if alike > 1 {
			return several
		}
		return one
	}
	answer, cause := fmt.Sprintf("%s: %s.", strings.TrimSuffix(label, ","), verdict), lead.Analysis.Detail
	switch reason := lead.reasonToLead(); {
	case reason == isBroken:
		answer, cause = fmt.Sprintf("%s %s a critical fault (%s).", label, verb("has", "have"), lead.gravestFault().Name), lead.gravestFault().Detail
	case reason == lagsItsJob:
		answer, cause = fmt.Sprintf("%s %s the job back: %s.", label, verb("holds", "hold"), verdict), lead.Outliers[0].Detail
	case alike == all && all == 2:
		answer = "Both GPUs are in the same state: " + verdict + "."
	case alike == all:
		answer = fmt.Sprintf("All %d GPUs are in the same state: %s.", all, verdict)
	case reason == endsInAStall:
		answer = fmt.Sprintf("%s %s in a stall.", label, verb("ends", "end"))
	case reason == losesTime:
		answer = fmt.Sprintf("%s %s the most time: %s.", label, verb("loses", "lose"), verdict)
	case reason == hasAWarning:
		answer, cause = fmt.Sprintf("%s %s a warning.", label, verb("has", "have")), lead.Analysis.Warnings[0]
	}
	return present(prose("Answer", answer), prose("Why", strings.TrimSpace(cause+filled(" The cause is %s.", lead.Analysis.causeText()))), firstStep(lead.Recommendations))
}

func firstStep(advice []Recommendation) Block {
	if len(advice) == 0 {
		return Block{}
	}
	return prose("First step", advice[0].Title+"."+filled(" %s", strings.Join(firstRows(advice[0].Actions, 1), "")))
}
