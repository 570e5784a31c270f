package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// TracedRank is one GPU's trace, which may be of a job with other GPUs.
type TracedRank struct {
	Label string
	// Device is empty where the GPU cannot be known again.
	Device string
	Trace  *gpu.Trace
	Start  time.Time
}

// JobsOf groups the traces that are of one job over the same steps, by their places. It leaves out those that are alone.
func JobsOf(ranks []TracedRank) (jobs [][]int) {
	var order []int
	for i, r := range ranks {
		if r.Trace != nil && r.Trace.Communication > 0 {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return ranks[a].Start.Compare(ranks[b].Start) })
	for _, i := range order {
		j := slices.IndexFunc(jobs, func(job []int) bool {
			return ranks[i].runsWith(ranks[job[0]]) && !slices.ContainsFunc(job, func(other int) bool { return ranks[i].isSameAs(ranks[other]) })
		})
		if j < 0 {
			j, jobs = len(jobs), append(jobs, nil)
		}
		jobs[j] = append(jobs[j], i)
	}
	for _, job := range jobs {
		slices.Sort(job)
	}
	return slices.DeleteFunc(jobs, func(job []int) bool { return len(job) < 2 })
}

// runsWith takes a trace that starts no later.
func (r TracedRank) runsWith(first TracedRank) bool {
	// The clocks of two nodes differ. Ranks that say what they are need less to show that they are together.
	slack := 2 * time.Second
	if r.Trace.Rank != nil && first.Trace.Rank != nil {
		slack = 30 * time.Second
	}
	return r.Trace.Ranks == first.Trace.Ranks && r.Trace.Profiler == first.Trace.Profiler && r.Start.Sub(first.Start) <= first.Trace.Span+slack
}

func (r TracedRank) isSameAs(other TracedRank) bool {
	if r.Trace.Rank != nil && other.Trace.Rank != nil {
		return *r.Trace.Rank == *other.Trace.Rank
	}
	return r.Device != "" && r.Device == other.Device
}

// RankComparison says which rank of a job the others wait for.
type RankComparison struct {
	// Last is the place of that rank, or -1 if none stands out.
	Last   int
	Detail string
	// Doubtful marks too few steps to tell a slow rank from a late start.
	Doubtful bool
	// Waits is how much longer each rank's collectives take than those of the last.
	Waits []time.Duration

	ranks []TracedRank
}

const lastRankMetric = "collective_time"

const (
	// The usual rank's collectives must take this much longer than the last one's, and the difference this share of its time.
	clearlyLonger, notableWait = 1.25, 0.05
	// A profiler starts at another moment on each rank, which shows in the first steps.
	fewestRankSteps = 5
)

// CompareRanks goes by the collectives: they end together on all ranks, so they are shortest on the one that comes last.
func CompareRanks(ranks []TracedRank) RankComparison {
	c := RankComparison{Last: -1, Waits: make([]time.Duration, len(ranks)), ranks: ranks}
	// Traces may hold different numbers of steps.
	each := func(t *gpu.Trace) float64 {
		return float64(t.Communication) / float64(max(1, t.Collectives().Launches))
	}
	if first := ranks[0].Trace.Collectives().Launches; slices.ContainsFunc(ranks, func(r TracedRank) bool {
		return !alike(float64(r.Trace.Collectives().Launches), float64(first), 0.25)
	}) {
		each = func(t *gpu.Trace) float64 { return t.Share(t.Communication) } // stages of a pipeline have collectives of their own
	}
	order := make([]int, len(ranks))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(each(ranks[a].Trace), each(ranks[b].Trace)) })
	last, usual := ranks[order[0]], order[(1+len(order))/2]
	for i, r := range ranks {
		c.Waits[i] = time.Duration(float64(r.Trace.Communication) * (1 - each(last.Trace)/each(r.Trace)))
	}
	if t := ranks[usual].Trace; each(t) < clearlyLonger*each(last.Trace) || t.Share(c.Waits[usual]) < notableWait {
		c.Detail = "No rank here holds up the others: the collectives take about as long on each."
	} else {
		c.Last = order[0]
		c.Detail = fmt.Sprintf("The others wait for %s: its collectives take %s, against %s on %s. A collective is shortest on the rank that comes last.",
			last.Label, Brief(last.Trace.Communication), Brief(t.Communication), takeText(len(ranks) > 2, "a typical rank, ")+ranks[usual].Label)
	}
	if steps := stepCount(last.Trace); steps < fewestRankSteps && c.Last >= 0 {
		c.Doubtful = true
		c.Detail += fmt.Sprintf(" That is doubtful with too few steps (%s): the profiler's own start can make a rank late. Record %d or more.",
			cmp.Or(takeText(steps == 0, "none found"), english.Plural(steps, "step", "")), fewestRankSteps)
	}
	if all := last.Trace.Ranks; all > len(ranks) {
		c.Detail += fmt.Sprintf(" These are %d of the job's %d ranks, and a later one may be among the rest.", len(ranks), all)
	}
	return c
}

func stepCount(t *gpu.Trace) (count int) {
	if t.Steps == nil {
		return 0
	}
	for _, g := range t.Steps.Groups {
		count += g.Count
	}
	return count
}

// Revise adds what the other ranks show to the assessment of one.
func (c RankComparison) Revise(place int, a *Assessment) {
	t := c.ranks[place].Trace
	a.Advice = slices.Clone(a.Advice)
	for i := range a.Advice {
		a.Advice[i].Actions = slices.DeleteFunc(slices.Clone(a.Advice[i].Actions), func(action string) bool { return action == compareRanksAction })
	}
	severity, doubt := Warning, ""
	if c.Doubtful {
		severity, doubt = Info, " More steps would show whether that is so in every one."
	}
	switch waits := min(c.Waits[place], t.Division.Collectives); {
	case c.Last == place:
		a.Outliers = append(slices.Clip(a.Outliers), Outlier{Metric: lastRankMetric, Severity: severity, ZScore: standsOut, Detail: "The other ranks wait for this one in their collectives." + doubt})
	case c.Last >= 0 && t.Share(waits) >= notableWait:
		last := c.ranks[c.Last].Label
		a.Advice = slices.Insert(a.Advice, 0, Advice{1, "Look at " + last + " first",
			fmt.Sprintf("This rank waits for it in collectives, up to %s of the time.", percentOf(t, waits)) + doubt,
			[]string{"See what makes " + last + " late: its gaps, larger inputs, or a slower GPU. A faster link will not shorten this wait"}})
		if (a.Verdict == TransferBound || a.Verdict == Stalled) && 2*waits >= t.Division.Collectives && !c.Doubtful {
			a.Cause = SlowPeer
		}
	}
	a.rankAdvice()
}
