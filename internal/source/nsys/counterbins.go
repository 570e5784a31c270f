package nsys

import (
	"math"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/trace"
)

// levels is one value for each role. NaN is unread.
type levels [roleCount]float64

var unread = func() (l levels) {
	for i := range l {
		l[i] = math.NaN()
	}
	return l
}()

// weightedMean averages levels.
type weightedMean struct{ sum, weight [roleCount]float32 }

func (b *weightedMean) add(l *levels, weight float64) {
	for r, value := range l {
		if !math.IsNaN(value) {
			b.sum[r] += float32(value * weight)
			b.weight[r] += float32(weight)
		}
	}
}

func (b *weightedMean) merge(other *weightedMean) {
	for r := range b.sum {
		b.sum[r] += other.sum[r]
		b.weight[r] += other.weight[r]
	}
}

func (b *weightedMean) mean(r role) float64 { return float64(b.sum[r]) / float64(b.weight[r]) }

// sampled is the weight of the counter that has the most.
func (b *weightedMean) sampled() float64 { return float64(slices.Max(b.weight[:])) }

// store puts the counters in a sample. One that was not read stays absent.
func (b *weightedMean) store(s *gpu.Sample, withNVLink bool) {
	s.Set(gpu.SMClock, b.mean(smClock))
	s.Set(gpu.PCIeReceiveLoad, b.mean(pcieReceive))
	s.Set(gpu.PCIeTransmitLoad, b.mean(pcieTransmit))
	if withNVLink {
		s.Set(gpu.NVLinkLoad, min(100, max(b.mean(nvlinkReceiveRequests)+b.mean(nvlinkReceiveResponses),
			b.mean(nvlinkTransmitRequests)+b.mean(nvlinkTransmitResponses))))
	}
	s.Set(gpu.SMActive, b.mean(smActive))
	s.Set(gpu.SMIssue, b.mean(smIssue))
	s.Set(gpu.Occupancy, b.mean(occupancy))
	s.Set(gpu.TensorActive, b.mean(tensorActive))
	s.Set(gpu.DRAMActive, min(100, b.mean(dramRead)+b.mean(dramWrite)))
}

// counterBins averages counters in bins of time. The bins widen as the recording
// turns out longer, so that its length need not be known before the one pass.
type counterBins struct {
	shift int   // a bin is 1<<shift ns
	first int64 // the first bin's start, in bins
	bins  []weightedMean
}

// add spreads a sample over the time that it stands for.
func (t *counterBins) add(from, to int64, l *levels) {
	if from >= to {
		return
	}
	t.cover(from, to)
	trace.OverBins(from, to, t.shift, func(bin, overlap int64) { t.bins[bin-t.first].add(l, float64(overlap)) })
}

func (t *counterBins) cover(from, to int64) {
	if len(t.bins) == 0 {
		t.shift = max(t.shift, trace.FinestShift)
		t.first = from >> t.shift
	}
	for max((to-1)>>t.shift+1, t.first+int64(len(t.bins)))-min(from>>t.shift, t.first) > trace.MaxBins {
		t.widen()
	}
	if before := t.first - from>>t.shift; before > 0 {
		t.bins, t.first = slices.Insert(t.bins, 0, make([]weightedMean, before)...), t.first-before
	}
	if after := (to-1)>>t.shift + 1 - t.first - int64(len(t.bins)); after > 0 {
		t.bins = append(t.bins, make([]weightedMean, after)...)
	}
}

func (t *counterBins) widen() {
	kept := 0
	for i, bin := range t.bins {
		if to := int((t.first+int64(i))>>1 - t.first>>1); to < kept {
			t.bins[to].merge(&bin)
		} else {
			t.bins[to], kept = bin, to+1
		}
	}
	t.shift, t.first, t.bins = t.shift+1, t.first>>1, t.bins[:kept]
}

func (t *counterBins) merge(other *counterBins) {
	if len(other.bins) == 0 {
		return
	}
	for t.shift < other.shift {
		t.widen()
	}
	t.cover(other.first<<other.shift, (other.first+int64(len(other.bins)))<<other.shift)
	for i := range other.bins {
		t.bins[(other.first+int64(i))<<other.shift>>t.shift-t.first].merge(&other.bins[i])
	}
}

// at returns the bin, or nil outside the time that is covered.
func (t *counterBins) at(bin int64) *weightedMean {
	if bin < t.first || bin >= t.first+int64(len(t.bins)) {
		return nil
	}
	return &t.bins[bin-t.first]
}
