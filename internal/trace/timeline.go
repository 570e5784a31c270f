package trace

import (
	"sort"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Timeline is one GPU's totals, and what it did when.
type Timeline struct {
	gpu.Trace
	// Judged is the span, which the samples cover.
	Judged Interval
	// KernelSpan is from the first kernel's start to the last one's end, if there are kernels.
	KernelSpan Interval
	// Shift sizes the bins, which count from Judged.Start.
	Shift int

	whole Interval
	// marked is the host's time from the first step's start to the last one's end.
	marked      Interval
	hasMarks    bool
	bins        []bin
	setUpCopies time.Duration
	// setUpActivity fills much of the time outside the span, if any does.
	setUpActivity gpu.Activity
	alone         []aloneRun // in order of time
}

// bin is in ns.
type bin struct {
	byKind          [kindCount]int64
	paging          int64
	fill, fillKnown float64 // % times ns, and the ns for which it is known
	launches        int
}

// aloneRun is time in which one of the top kernels, and no other, ran.
type aloneRun struct {
	Interval
	rank int
}

// Samples returns a sample for each bin, in order. The epoch is the Unix ns at which the profiler's clock read 0.
func (t *Timeline) Samples(epoch int64) []gpu.Sample {
	samples := make([]gpu.Sample, 0, len(t.bins))
	for i, from := 0, t.Judged.Start; from < t.Judged.End; i, from = i+1, from+1<<t.Shift {
		s := gpu.Sample{Time: time.Unix(0, epoch+from).In(gpu.StatedUTC), Span: time.Duration(min(1<<t.Shift, t.Judged.End-from))}
		t.bins[i].store(&s)
		samples = append(samples, s)
	}
	return samples
}

func (b *bin) store(s *gpu.Sample) {
	share := func(ns int64) float64 { return 100 * float64(ns) / float64(s.Span) }
	s.Set(gpu.Busy, share(b.byKind[kernelOp]+b.byKind[collectiveOp]+b.byKind[withinDeviceOp]))
	s.Set(gpu.CopyWait, share(b.byKind[hostToDeviceOp]+b.byKind[deviceToHostOp]+b.byKind[peerToPeerOp]))
	s.Set(gpu.PagingWait, share(b.paging))
	s.Set(gpu.CollectiveWait, share(b.byKind[collectiveOp]))
	s.Set(gpu.KernelFill, b.fill/b.fillKnown)
	s.Set(gpu.KernelRate, float64(b.launches)/s.Span.Seconds())
}

// A kernel that ran alone for this share of an interval explains the hardware counters of that interval.
const aloneShare = 0.9

// SoleKernel returns the index in Kernels of the one that had the GPU to itself for nearly all of an interval.
func (t *Timeline) SoleKernel(during Interval) (int, bool) {
	var covered [topKernels]int64
	first := sort.Search(len(t.alone), func(i int) bool { return t.alone[i].End > during.Start })
	for _, run := range t.alone[first:] {
		if run.Start >= during.End {
			break
		}
		covered[run.rank] += min(during.End, run.End) - max(during.Start, run.Start)
		if float64(covered[run.rank]) >= aloneShare*float64(during.Duration()) {
			return run.rank, true
		}
	}
	return 0, false
}
