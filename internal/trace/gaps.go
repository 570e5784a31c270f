package trace

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// blamer gives the GPU's gaps, in order of time, to what the host did meanwhile.
type blamer struct {
	host  *hostView
	steps *stepList
	// stepTime is 0 without steps.
	stepTime time.Duration
	// coming has the stretches that have not begun, and open those that may overlap the gap. Both are by their starts.
	coming []stretch
	open   []openStretch
	marks  []stretch // that have not ended
	totals map[blame]*gpu.Gaps
}

type openStretch struct {
	*stretch
	activity gpu.Activity
	// feeds: its thread is one that the GPU waits for.
	feeds bool
}

type blame struct {
	activity gpu.Activity
	group    *group
}

func newBlamer(host *hostView, steps *stepList) *blamer {
	b := &blamer{host: host, steps: steps, coming: host.all, totals: map[blame]*gpu.Gaps{}}
	if steady, count := steps.steady(); count > 0 {
		b.stepTime = steady.Duration() / time.Duration(count)
	}
	if _, marked := steps.marked(); marked {
		b.marks = steps.marker.marks
	}
	return b
}

// mostOpen bounds the work for each gap that is carried over from the one before. The outermost stretches go.
const mostOpen = 128

func (b *blamer) moveTo(gap Interval) {
	b.open = slices.DeleteFunc(b.open, func(s openStretch) bool { return s.End < gap.Start })
	b.open = slices.Delete(b.open, 0, max(0, len(b.open)-mostOpen))
	for ; len(b.coming) > 0 && b.coming[0].Start < gap.End; b.coming = b.coming[1:] {
		s := &b.coming[0]
		if s.End < gap.Start || !b.host.hasProcess(b.host.threads[s.thread].Process) || (len(b.marks) > 0 && s.group == b.steps.marker) {
			continue
		}
		feeds := b.host.launches(s.thread) || (len(b.marks) > 0 && s.thread == b.marks[0].thread)
		if activity := b.host.activityOf(s, b.stepTime); feeds || activity == gpu.Compiling {
			b.open = append(b.open, openStretch{s, activity, feeds})
		}
	}
	for len(b.marks) > 1 && b.marks[0].End < (gap.Start+gap.End)/2 {
		b.marks = b.marks[1:]
	}
}

// The activities that ranges and calls show. Where they overlap, the first gets the time.
var shownActivities = []gpu.Activity{gpu.Loading, gpu.Checkpointing, gpu.Compiling, gpu.LoadingKernels, gpu.Allocating, gpu.Synchronizing}

// add takes a gap, and whether the kernel that ends it had been launched when it began.
func (b *blamer) add(gap Interval, queued bool) {
	b.moveTo(gap)
	long, left := gap.Duration() >= gpu.LongGap, gap.Duration()
	// A host that is still waiting when the next kernel starts had launched it.
	queued = queued || slices.ContainsFunc(b.open, func(s openStretch) bool { return s.call == SyncCall && s.Start < gap.Start && s.End > gap.End })
	if queued && !long { // the GPU's own time from one kernel to the next
		b.book(gap, gpu.Dispatch, nil, left, false)
		return
	}
	// The call that finds the GPU done returns just after its last kernel, or after the copy of a result.
	afterSync := slices.ContainsFunc(b.open, func(s openStretch) bool {
		return s.activity == gpu.Synchronizing && s.Start < gap.Start+int64(blockingCall) && s.End <= gap.End
	})
	var covered []Interval
	if slices.ContainsFunc(b.open, func(s openStretch) bool { return s.activity != "" }) {
		for _, activity := range shownActivities {
			if activity == gpu.Synchronizing && afterSync && !long { // it gets all the rest below
				break
			}
			outer := b.cover(gap, activity, long, &covered)
			if took := lengthOf(covered) - (gap.Duration() - left); took > 0 {
				b.book(gap, activity, outer, took, afterSync)
				left -= took
			}
		}
	}
	switch {
	case left == 0:
	case left < gpu.LongGap && afterSync && !long:
		b.book(gap, gpu.Synchronizing, nil, left, afterSync)
	case left < gpu.LongGap:
		b.book(gap, gpu.Dispatch, nil, left, afterSync)
	case queued:
		b.book(gap, gpu.Queued, nil, left, false)
	default:
		b.book(gap, gpu.HostCode, nil, left, afterSync)
	}
}

// cover adds the parts of the gap that an activity fills, and returns the range that fills the most.
// A short gap is dispatch whatever the names around it say, unless the framework's own say that it loads.
func (b *blamer) cover(gap Interval, activity gpu.Activity, long bool, covered *[]Interval) (outer *stretch) {
	for _, s := range b.open {
		if s.activity != activity || s.overlap(gap) == 0 || !long && s.group != nil && (s.group.byUser || activity != gpu.Loading) {
			continue
		}
		*covered = append(*covered, Interval{max(s.Start, gap.Start), min(s.End, gap.End)})
		if s.group != nil && (outer == nil || s.overlap(gap) > outer.overlap(gap)) {
			outer = s.stretch
		}
	}
	return outer
}

// lengthOf is that of the union.
func lengthOf(intervals []Interval) (sum time.Duration) {
	if len(intervals) == 0 {
		return 0
	}
	slices.SortFunc(intervals, func(a, b Interval) int { return cmp.Compare(a.Start, b.Start) })
	reached := intervals[0].Start
	for _, i := range intervals {
		sum, reached = sum+time.Duration(max(0, i.End-max(reached, i.Start))), max(reached, i.End)
	}
	return sum
}

// innermost returns the shortest of the user's ranges, and of the others, that hold half of the time to explain.
func (b *blamer) innermost(gap Interval, took time.Duration, activity gpu.Activity, outer *stretch) (users, other *stretch) {
	for _, s := range b.open {
		switch {
		case s.group == nil || !s.feeds || 2*s.overlap(gap) < took:
		case outer != nil && (s.Start < outer.Start || s.End > outer.End):
		case outer == nil && s.activity != "" && s.activity != activity:
		// A range around the whole loop holds every gap, and explains none.
		case outer == nil && s.Duration() > max(4*gap.Duration(), b.stepTime):
		case s.group.byUser && (users == nil || s.Duration() <= users.Duration()):
			users = s.stretch
		case !s.group.byUser && (other == nil || s.Duration() <= other.Duration()):
			other = s.stretch
		}
	}
	return users, other
}

func (b *blamer) book(gap Interval, activity gpu.Activity, outer *stretch, took time.Duration, afterSync bool) {
	users, other := b.innermost(gap, took, activity, outer)
	key := blame{activity: activity}
	if named := cmp.Or(users, outer); named != nil {
		key.group = named.group
	}
	total := b.totals[key]
	if total == nil {
		total = &gpu.Gaps{Activity: activity}
		b.totals[key] = total
	}
	total.Count, total.Time = total.Count+1, total.Time+took
	if took > total.Longest {
		if total.Longest, total.Inner = took, ""; other != nil && activity == gpu.HostCode {
			total.Inner = other.group.name
		}
	}
	if gap.Duration() < gpu.LongGap {
		total.Brief += took
	}
	if afterSync {
		total.AfterSync += took
	}
	middle := (gap.Start + gap.End) / 2
	if all, marked := b.steps.marked(); marked && all.holds(middle) && !b.marks[0].holds(middle) {
		total.BetweenSteps += took
	}
}

// rangesPerActivity are named. The gaps in the others join those that no range explains.
const rangesPerActivity = 3

func (b *blamer) finish() (all []gpu.Gaps) {
	for key, total := range b.totals {
		if key.group != nil {
			total.Range = key.group.name
		}
	}
	longestFirst := func(a, b gpu.Gaps) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Activity, b.Activity), cmp.Compare(a.Range, b.Range))
	}
	named := map[gpu.Activity]int{}
	for _, g := range slices.SortedFunc(maps.Values(b.totals), func(a, b *gpu.Gaps) int { return longestFirst(*a, *b) }) {
		if named[g.Activity]++; named[g.Activity] > rangesPerActivity {
			g.Range = ""
		}
		if i := slices.IndexFunc(all, func(kept gpu.Gaps) bool { return kept.Activity == g.Activity && kept.Range == g.Range }); i >= 0 {
			all[i].Join(*g)
		} else {
			all = append(all, *g)
		}
	}
	slices.SortFunc(all, longestFirst)
	return all
}
