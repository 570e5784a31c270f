package nsys

import (
	"math"
	"math/bits"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Values under 1<<exactBits, and so all percentages, have a bucket each. Larger
// ones keep that many bits, which puts a percentile within 0.2%.
const exactBits = 9

// histogram describes any number of samples in bounded memory.
type histogram struct {
	count   int64
	sum     float64
	max     uint64
	buckets [64 - exactBits + 1]*[1 << exactBits]uint32 // by the number of bits dropped
}

func (h *histogram) add(value uint64) {
	dropped := max(0, bits.Len64(value)-exactBits)
	if h.buckets[dropped] == nil {
		h.buckets[dropped] = new([1 << exactBits]uint32)
	}
	h.buckets[dropped][value>>dropped]++
	h.count, h.sum, h.max = h.count+1, h.sum+float64(value), max(h.max, value)
}

// merge takes over the samples of other, which must not be used again.
func (h *histogram) merge(other *histogram) {
	h.count, h.sum, h.max = h.count+other.count, h.sum+other.sum, max(h.max, other.max)
	for dropped, counts := range other.buckets {
		if h.buckets[dropped] == nil {
			h.buckets[dropped] = counts
		} else if counts != nil {
			for i, count := range counts {
				h.buckets[dropped][i] += count
			}
		}
	}
}

// quantile is the lowest value with that share of the samples at or under it.
func (h *histogram) quantile(q float64) float64 {
	left := int64(math.Ceil(q * float64(h.count)))
	for dropped, counts := range h.buckets {
		if counts == nil {
			continue
		}
		for i, count := range counts {
			left -= int64(count)
			if left <= 0 && count > 0 {
				return float64(min(h.max, uint64(i)<<dropped+1<<dropped/2))
			}
		}
	}
	return float64(h.max)
}

func (h *histogram) stats(scale float64) gpu.Stats {
	if h.count == 0 {
		return gpu.Stats{}
	}
	return gpu.Stats{
		Count: h.count, Mean: scale * h.sum / float64(h.count), Max: scale * float64(h.max),
		P50: scale * h.quantile(0.5), P90: scale * h.quantile(0.9), P99: scale * h.quantile(0.99),
	}
}
