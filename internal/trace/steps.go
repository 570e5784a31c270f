package trace

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/steps"
)

// stepList is the steps of one GPU.
type stepList struct {
	// ends has the start of the first step, and then the end of each one's last kernel.
	ends []int64
	// marker is nil for a pattern.
	marker *group
	steps  gpu.Steps
	warmUp int // of those in ends
}

// findSteps returns nil where it finds none.
func findSteps(ops operations, host *hostView, names int) *stepList {
	list := markedSteps(ops, host)
	if list == nil {
		list = repeatedSteps(ops, names)
	}
	if list == nil {
		return nil
	}
	list.steps.MayStartWarm = true
	for i, end := range list.ends[1:] {
		took := time.Duration(max(1, end-list.ends[i]))
		list.steps.Add(gpu.StepGroup{Count: 1, Time: took, Picked: took}, gpu.MaxStepGroups)
	}
	list.warmUp = steps.Summarize(list.steps).WarmUp - list.steps.Untimed
	return list
}

// steady covers the steps after the warm-up.
func (l *stepList) steady() (during Interval, count int) {
	if l == nil {
		return Interval{}, 0
	}
	return Interval{l.ends[l.warmUp], l.ends[len(l.ends)-1]}, len(l.ends) - 1 - l.warmUp
}

// marked is the host's time from the first mark to the last, if there are marks.
func (l *stepList) marked() (Interval, bool) {
	if l == nil || l.marker == nil {
		return Interval{}, false
	}
	marks := l.marker.marks
	return Interval{marks[0].Start, marks[len(marks)-1].End}, true
}

// markerRank is 0 for a group that cannot mark steps, and higher the more surely its name says that it does.
func markerRank(g *group) int {
	counts := slices.Contains(g.varies, true) && 4*g.repeats < len(g.marks)
	switch {
	case len(g.marks) == 0:
		return 0
	case strings.HasPrefix(g.name, "ProfilerStep#"):
		return 3
	case len(g.marks) > 1 && (bareStepName.MatchString(g.name) || (counts && stepName.MatchString(g.name))):
		return 2
	case len(g.marks) > 2 && counts && g.repeats == 0:
		return 1
	}
	return 0
}

func markedSteps(ops operations, host *hostView) *stepList {
	candidates := slices.DeleteFunc(slices.Clone(host.groups), func(g *group) bool { return markerRank(g) == 0 || !host.hasProcess(g.process) })
	slices.SortStableFunc(candidates, func(a, b *group) int { return cmp.Or(markerRank(b)-markerRank(a), cmp.Compare(b.time, a.time)) })
	const tried = 4
	for _, g := range candidates[:min(tried, len(candidates))] {
		if list := stepsMarkedBy(g, ops, host.launchers != nil); list != nil {
			return list
		}
	}
	return nil
}

// stepsMarkedBy gives each step the kernels launched from its start to the next one's, since the host may run far ahead.
// Where the launches were not traced, a kernel's start has to stand in.
func stepsMarkedBy(g *group, ops operations, launchesTraced bool) *stepList {
	type step struct {
		end     int64
		kernels int
	}
	marks, begin := g.marks, g.marks[0].Start
	all, kernels, inSteps, inMarks := make([]step, len(marks)), 0, 0, 0
	for i := range ops {
		op := &ops[i]
		if !op.isKernel() {
			continue
		}
		kernels++
		at, known := op.launch()
		if !launchesTraced {
			at, known = op.Start, true
		}
		n := sort.Search(len(marks), func(i int) bool { return marks[i].Start > at }) - 1
		switch {
		case inSteps == 0 && (!known || n < 0):
			begin = max(begin, op.End) // work that was queued before the first step
		case known && n >= 0 && at <= marks[len(marks)-1].End:
			if inSteps++; all[n].kernels == 0 || op.End > all[n].end {
				all[n].end = op.End
			}
			if all[n].kernels++; marks[n].holds(at) {
				inMarks++
			}
		}
	}
	all = slices.DeleteFunc(all, func(s step) bool { return s.kernels == 0 })
	if n := len(all); n > 2 && 2*all[n-1].kernels < all[n-2].kernels {
		all = all[:n-1] // the recording ended within it
	}
	// The less its name says, the more of the work a range has to hold.
	if rank := markerRank(g); len(all) == 0 || (rank < 3 && (len(all) < 2 || 4*inSteps < kernels)) || (rank == 1 && 2*inMarks < kernels) {
		return nil
	}
	list := &stepList{ends: []int64{min(begin, all[0].end)}, marker: g}
	for _, s := range all {
		list.ends = append(list.ends, max(s.end, list.ends[len(list.ends)-1]))
	}
	return list
}
