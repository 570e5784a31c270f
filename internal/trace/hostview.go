package trace

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const topRanges = 10

// hostView is the part of the host that works for one GPU.
type hostView struct {
	*host
	// launchers has the threads that launch its kernels, and processes theirs. Nil stands for all.
	launchers map[threadNumber]bool
	processes map[int64]bool
	// launching is the time of the kernels launched within the ranges of a group, where that is known.
	launching map[*group]time.Duration
}

func (h *host) viewFrom(l launched, onlyGPU bool) *hostView {
	v := &hostView{host: h}
	if l.calls == 0 {
		return v
	}
	v.launchers = map[threadNumber]bool{}
	// With one GPU, a process that launches nothing, such as a data loader's, works for it too.
	if !onlyGPU {
		v.processes = map[int64]bool{}
	}
	for thread, calls := range l.byThread {
		// A thread that prepares data beside the loop launches a few.
		const leastShare = 0.02
		v.launchers[thread] = float64(calls) >= leastShare*float64(l.calls)
		if !onlyGPU {
			v.processes[h.threads[thread].Process] = true
		}
	}
	return v
}

func (v *hostView) hasProcess(process int64) bool { return v.processes == nil || v.processes[process] }

func (v *hostView) launches(thread threadNumber) bool {
	return v.launchers == nil || v.launchers[thread]
}

func (v *hostView) loader() gpu.Loader {
	loader, most := gpu.NoLoaderSeen, time.Duration(-1)
	for _, g := range v.groups {
		if kind := loaderOf(g.name); kind != gpu.NoLoaderSeen && v.hasProcess(g.process) && g.time > most {
			loader, most = kind, g.time
		}
	}
	return loader
}

// sumUpRanges returns the longest. Those of one name in several processes are one.
func (v *hostView) sumUpRanges(ops operations) (ranges []gpu.Range) {
	v.measureLaunching(ops)
	byName := map[string]*gpu.Range{}
	for _, g := range v.groups {
		if !g.listed || !v.hasProcess(g.process) {
			continue
		}
		if byName[g.name] == nil {
			byName[g.name] = &gpu.Range{Name: g.name, KernelTime: new(time.Duration)}
		}
		r := byName[g.name]
		r.Count, r.Time = r.Count+g.count, r.Time+g.time
		if launching, known := v.launching[g]; known && r.KernelTime != nil {
			*r.KernelTime += launching
		} else {
			r.KernelTime = nil
		}
	}
	ranked := slices.SortedFunc(maps.Values(byName), func(a, b *gpu.Range) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Name, b.Name))
	})
	for _, r := range ranked[:min(topRanges, len(ranked))] {
		ranges = append(ranges, *r)
	}
	return ranges
}

// measureLaunching goes by time over all the threads that launch, since a backward pass has one of its own.
func (v *hostView) measureLaunching(ops operations) {
	if v.launchers == nil {
		return
	}
	var edges []int64
	kept := map[*group]int{}
	for _, s := range v.all {
		if s.group != nil && s.group.listed && v.hasProcess(s.group.process) {
			edges = append(edges, s.Start, s.End)
			kept[s.group]++
		}
	}
	slices.Sort(edges)
	edges = slices.Compact(edges)
	place := func(at int64) int { i, _ := slices.BinarySearch(edges, at); return i }
	before := make([]time.Duration, len(edges)+1) // launched before each edge
	for i := range ops {
		if at, known := ops[i].launch(); known {
			before[place(at+1)] += ops[i].Duration()
		}
	}
	for i := range edges {
		before[i+1] += before[i]
	}
	v.launching = map[*group]time.Duration{}
	for _, s := range v.all {
		if s.group != nil && kept[s.group] == s.group.count {
			if v.launching[s.group] += 0; v.launches(s.thread) {
				v.launching[s.group] += before[place(s.End)] - before[place(s.Start)]
			}
		}
	}
}

// activityOf distrusts the name of a user's range that holds whole steps, such as "train_with_dataloader".
func (v *hostView) activityOf(s *stretch, step time.Duration) gpu.Activity {
	switch s.call {
	case SyncCall, CopyCall:
		return gpu.Synchronizing
	case AllocationCall:
		return gpu.Allocating
	case ModuleCall, LaunchCall: // a launch that takes long while the GPU is idle loads its kernel
		return gpu.LoadingKernels
	}
	if g := s.group; g.activity != "" && (!g.byUser || v.launching[g] < g.time/4 || s.Duration() < step-step/10) {
		return g.activity
	}
	return ""
}

// activityOutside returns one whose ranges fill a third of the time around a span.
func (v *hostView) activityOutside(span, whole Interval) gpu.Activity {
	covered := map[gpu.Activity][]Interval{}
	for _, s := range v.all {
		for _, side := range []Interval{{whole.Start, span.Start}, {span.End, whole.End}} {
			if s.group != nil && s.group.activity != "" && s.overlap(side) > 0 {
				covered[s.group.activity] = append(covered[s.group.activity], Interval{max(s.Start, side.Start), min(s.End, side.End)})
			}
		}
	}
	most := slices.MaxFunc(shownActivities, func(a, b gpu.Activity) int { return cmp.Compare(lengthOf(covered[a]), lengthOf(covered[b])) })
	if 3*lengthOf(covered[most]) <= whole.Duration()-whole.overlap(span) {
		return ""
	}
	return most
}
