package inference

import (
	"maps"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const startGauge = "process_start_time_seconds"

// SameServer is false where two captures show that they are of different processes, whose counters must not be subtracted.
func SameServer(a, b *Capture) bool {
	differ := func(name string, by float64) bool {
		change := valueOf(a.gauges, name) - valueOf(b.gauges, name)
		return change > by || change < -by
	}
	// The start is worked out from the boot time, which moves with the clock.
	const clockSlack = 2
	if a.Engine != b.Engine || differ(startGauge, clockSlack) || differ("nv_cpu_memory_total_bytes", 1<<30) {
		return false
	}
	// Triton loads and unloads models as it runs, and an engine does not.
	return overlap(a.gpuBusy, b.gpuBusy) && (a.Engine == "" || overlap(a.models, b.models))
}

// overlap is also true where either is empty.
func overlap[K comparable, V any](a, b map[K]V) bool {
	return len(a) == 0 || len(b) == 0 || slices.ContainsFunc(slices.Collect(maps.Keys(a)), func(key K) bool {
		_, inBoth := b[key]
		return inBoth
	})
}

// Precedes reports whether a capture is sure to be older than another of its server. Counters
// only grow within one process, but Triton does not show when it has started again.
func Precedes(a, b *Capture) bool {
	if !a.Time.IsZero() && !b.Time.IsZero() {
		return a.Time.Before(b.Time)
	}
	_, oneProcess := a.gauges[startGauge]
	return oneProcess && Restarted(b, a)
}

// Restarted reports whether a counter of any model fell from one capture to the other.
func Restarted(before, after *Capture) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(after.models)), func(id gpu.ModelID) bool {
		return before.models[id] != nil && restarted(before.models[id], after.models[id])
	})
}
