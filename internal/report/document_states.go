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

// hasFiguresOf is true of two GPUs of one state for which one account will do.
func (g GPU) hasFiguresOf(other GPU) bool {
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
		return !slices.ContainsFunc(own, func(p Phase) bool { return (p.isIncident() || p.isPlainLoss()) && !p.sharedBy(others) })
	}
	return g.Profile == nil && shares(g.Phases, other.Phases) && shares(other.Phases, g.Phases)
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
		if at := slices.IndexFunc(byState[key], func(state int) bool { return g.hasFiguresOf(gpus[states[state][0]]) }); at >= 0 {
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
