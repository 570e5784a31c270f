package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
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
	// Last is the place of that rank, or -1 if no one rank is.
	Last   int
	Detail string
	// Doubtful marks too few steps to tell a slow rank from a late start.
	Doubtful bool

	// waits is the share of each rank's collectives that is over those of the last rank in each step.
	waits  []float64
	inTurn bool
	ranks  []TracedRank
}

const lastRankMetric = "collective_time"

const (
	// The usual rank's collectives must take this much longer than the last one's, and the difference this share of its time.
	clearlyLonger, notableWait = 1.25, 0.05
	// A profiler starts at another moment on each rank, which shows in the first steps.
	fewestRankSteps = 5
)

// communicationBySteps has a row for each step, with each rank's time in collectives. Traces whose steps do not match make one row.
func communicationBySteps(ranks []TracedRank) (rows [][]float64) {
	first := ranks[0].Trace
	if !slices.ContainsFunc(ranks, func(r TracedRank) bool {
		return r.Trace.Steps == nil || first.Steps == nil || len(r.Trace.Steps.Communication) != len(first.Steps.Communication)
	}) && len(first.Steps.Communication) > 1 {
		rows = make([][]float64, len(first.Steps.Communication))
		for _, r := range ranks {
			for step, took := range r.Trace.Steps.Communication {
				rows[step] = append(rows[step], took.Seconds())
			}
		}
		return rows
	}
	// The stages of a pipeline have collectives of their own, so there only shares compare.
	byShare := slices.ContainsFunc(ranks, func(r TracedRank) bool {
		return !alike(float64(r.Trace.Collectives().Launches), float64(first.Collectives().Launches), 0.25)
	})
	row := make([]float64, len(ranks))
	for i, r := range ranks {
		if row[i] = r.Trace.Communication.Seconds() / float64(max(1, r.Trace.Collectives().Launches)); byShare {
			row[i] = r.Trace.Share(r.Trace.Communication)
		}
	}
	return [][]float64{row}
}

// usualOf is the place of the median, or of the longer of two.
func usualOf(values []float64) int {
	return slices.Index(values, slices.Sorted(slices.Values(values))[len(values)/2])
}

// CompareRanks goes by the collectives: they end together on all ranks, so they are shortest on the one that comes last.
func CompareRanks(ranks []TracedRank) RankComparison {
	c, rows := RankComparison{Last: -1, waits: make([]float64, len(ranks)), ranks: ranks}, communicationBySteps(ranks)
	totals, timesLast, unevenSteps := make([]float64, len(ranks)), make([]int, len(ranks)), 0
	for _, row := range rows {
		least := slices.Min(row)
		for i, took := range row {
			totals[i], c.waits[i] = totals[i]+took, c.waits[i]+took-least
		}
		if row[usualOf(row)] > clearlyLonger*least {
			timesLast[slices.Index(row, least)]++
			unevenSteps++
		}
	}
	for i := range c.waits {
		c.waits[i] /= max(totals[i], 1e-12)
	}
	last, usual := slices.Index(timesLast, slices.Max(timesLast)), usualOf(totals)
	switch t := ranks[usual].Trace; {
	case unevenSteps == 0:
		c.Detail = "No rank here holds up the others: the collectives take about as long on each."
	case t.Share(c.waited(usual)) < notableWait:
		c.Detail = fmt.Sprintf("No rank here holds up the others by much: a typical rank waits for another under %.0f%% of its time.", 100*notableWait)
	case 3*timesLast[last] >= 2*len(rows) || (timesLast[last] == unevenSteps && unevenSteps > 1 && usual != last):
		c.Last = last
		c.Detail = fmt.Sprintf("The others wait for %s%s: its collectives take %s, against %s on %s. A collective is shortest on the rank that comes last.",
			ranks[last].Label, takeText(len(rows) > 1, fmt.Sprintf(", in %d of %d steps", timesLast[last], len(rows))),
			Brief(ranks[last].Trace.Communication), Brief(t.Communication), takeText(len(ranks) > 2, "a typical rank, ")+ranks[usual].Label)
	case unevenSteps == 1:
		c.Detail = fmt.Sprintf("No rank here holds up the others as a rule: %s is late in one of %d steps, as a late start would make it.", ranks[last].Label, len(rows))
	default:
		c.inTurn = true
		c.Detail = fmt.Sprintf("The ranks wait for one another in turn: in %d of %d steps one is late, but not always the same. "+
			"On a typical rank, %.0f%% of the collectives' time is that wait and no transfer.", unevenSteps, len(rows), 100*c.waits[usual])
	}
	if steps := stepCount(ranks[last].Trace); steps < fewestRankSteps && c.Last >= 0 {
		c.Doubtful = true
		c.Detail += fmt.Sprintf(" That is doubtful with %s: the profiler's own start can make a rank late. Record %d or more.",
			cmp.Or(takeText(steps == 0, "no steps found"), "only "+english.Plural(steps, "step", "")), fewestRankSteps)
	}
	if all := ranks[0].Trace.Ranks; all > len(ranks) {
		c.Detail += fmt.Sprintf(" These are %d of the job's %d ranks, and a later one may be among the rest.", len(ranks), all)
	}
	return c
}

// waited is the part of a rank's exposed collectives that went to waiting for others.
func (c RankComparison) waited(place int) time.Duration {
	t := c.ranks[place].Trace
	return min(time.Duration(c.waits[place]*float64(t.Communication)), t.Division.Collectives)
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
	switch waits := c.waited(place); {
	case c.Last == place:
		a.Outliers = append(slices.Clip(a.Outliers), Outlier{
			Metric: lastRankMetric, Severity: severity, ZScore: standsOut, Detail: "The other ranks wait for this one in their collectives." + doubt,
		})
	case (c.Last >= 0 || c.inTurn) && t.Share(waits) >= notableWait:
		advice := Advice{1, "Even out the ranks' steps", fmt.Sprintf("This rank waits for the last one in collectives, up to %s of the time.", percentOf(t, waits)) + doubt,
			[]string{"A rank is late when its host stalls, as the table of gaps shows, or its inputs are larger. A faster link will not shorten this wait"}}
		if c.Last >= 0 {
			advice.Title = "Look at " + c.ranks[c.Last].Label + " first"
			advice.Actions = []string{"See what makes it late: its gaps, larger inputs, or a slower GPU. A faster link will not shorten this wait"}
		}
		// Where the wait is most of a collective, its transfer is not worth tuning.
		for i := range a.Advice {
			if strings.HasPrefix(a.Advice[i].Title, titleCollectives) && 4*waits >= 3*t.Division.Collectives && !c.Doubtful {
				a.Advice[i] = Advice{}
			}
		}
		if all, sum := gapsBy(t, hostTime); c.inTurn && t.Share(sum) >= notableGaps {
			own := adviseOnGaps(t, all[0])
			own.Priority = 1
			a.Advice = append(a.Advice, own)
		}
		a.Advice = slices.Insert(a.Advice, 0, advice)
		if (a.Verdict == TransferBound || a.Verdict == Stalled) && 2*waits >= t.Division.Collectives && !c.Doubtful {
			a.Cause = SlowPeer
		}
	}
	a.rankAdvice()
}
