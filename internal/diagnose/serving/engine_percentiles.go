package serving

import (
	"math"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Latency is in seconds. A percentile is NaN where the histogram's buckets cannot place it.
type Latency struct{ Mean, P50, P90, P99 float64 }

func latencyOf(h gpu.Histogram) Latency {
	return Latency{h.Mean(), percentile(h, 0.5), percentile(h, 0.9), percentile(h, 0.99)}
}

// partOf leaves out each percentile that exceeds the whole's, as one from a wider bucket can.
func (l Latency) partOf(whole Latency) Latency {
	within := func(part, whole float64) float64 {
		if part > whole {
			return math.NaN()
		}
		return part
	}
	return Latency{l.Mean, within(l.P50, whole.P50), within(l.P90, whole.P90), within(l.P99, whole.P99)}
}

// percentile needs a value beyond it, and a bucket with two near bounds. It takes the bucket's values
// to be evenly spread, unless the histogram's sum puts their mean within a quarter of either end.
func percentile(h gpu.Histogram, share float64) float64 {
	const widest = 3
	rank := share * h.Count
	i := slices.IndexFunc(h.Buckets, func(b gpu.Bucket) bool { return b.Count >= rank })
	if i < 1 || h.Count-rank < 0.999 || h.Buckets[i].UpTo > widest*h.Buckets[i-1].UpTo {
		return math.NaN()
	}
	low, high := h.Buckets[i-1], h.Buckets[i]
	least, most := sumBounds(h)
	if quarter := (high.Count - low.Count) * (high.UpTo - low.UpTo) / 4; h.Sum < least+quarter || h.Sum > most-quarter {
		return math.NaN()
	}
	return low.UpTo + (high.UpTo-low.UpTo)*(rank-low.Count)/(high.Count-low.Count)
}

// sumBounds is the sum with each value at its bucket's lower bound, and with each at its upper one.
func sumBounds(h gpu.Histogram) (least, most float64) {
	var below gpu.Bucket
	for _, b := range slices.Concat(h.Buckets, []gpu.Bucket{{UpTo: math.Inf(1), Count: h.Count}}) {
		if count := b.Count - below.Count; count > 0 {
			least, most = least+count*below.UpTo, most+count*b.UpTo
		}
		below = b
	}
	return least, most
}
