package trace

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const topRanges = 10

// Host sums up the host's named ranges against what one GPU did during them.
type Host struct {
	timeline *Timeline
	launches Launches
	ranges   map[string]*gpu.Range
}

// NewHost takes over the launches, which are empty if the profile has none.
func NewHost(timeline *Timeline, launches Launches) *Host {
	launches.accumulate()
	return &Host{timeline, launches, map[string]*gpu.Range{}}
}

// MayUseGPU is false for a process that the launches show to have started nothing on this GPU.
func (h *Host) MayUseGPU(process int64) bool {
	return !h.launches.traced() || h.launches.processes[process]
}

// AddRange takes the ranges in any order.
func (h *Host) AddRange(name string, thread Thread, during Interval) {
	total := h.ranges[name]
	if total == nil {
		total = &gpu.Range{Name: ClipName(name)}
		if h.launches.traced() {
			total.KernelTime = new(time.Duration)
		}
		h.ranges[name] = total
	}
	total.Count++
	total.Time += during.Duration()
	total.Waits += h.timeline.waitedBefore(during.End) - h.timeline.waitedBefore(during.Start)
	if total.KernelTime != nil {
		list := h.launches.byThread[thread]
		*total.KernelTime += kernelTimeBefore(list, during.End) - kernelTimeBefore(list, during.Start)
	}
}

// Finish stores the longest ranges and the time in launch calls in the timeline.
func (h *Host) Finish() {
	if h.launches.traced() {
		h.timeline.Launch.CallTime = new(h.launches.callTime)
	}
	ranked := slices.SortedFunc(maps.Values(h.ranges), func(a, b *gpu.Range) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Name, b.Name))
	})
	for _, total := range ranked[:min(topRanges, len(ranked))] {
		h.timeline.Ranges = append(h.timeline.Ranges, *total)
	}
}
