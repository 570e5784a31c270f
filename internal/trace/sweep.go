package trace

import (
	"cmp"
	"container/heap"
	"math"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	topKernels = 10
	// A shorter gap is the launch itself; a longer one is other host work.
	launchGap = 100 * time.Microsecond
	// Where the top kernel runs this often, the program is a loop, and the copies
	// before and after it are set-up that a longer run would not repeat.
	loopLaunches = 5
)

// sweeper fills a timeline in one pass over the operations, in order of time.
type sweeper struct {
	*Timeline
	now     int64
	running running
	ranks   map[int32]int // of the top kernels, by index
}

func sweep(b *Builder) *Timeline {
	ops := b.operations
	slices.SortFunc(ops, func(a, b operation) int { return cmp.Compare(a.start, b.start) })
	s := &sweeper{Timeline: &Timeline{}, now: ops[0].start}
	for _, copies := range b.copies {
		if copies.Count > 0 {
			s.Copies = append(s.Copies, copies)
		}
	}
	s.rankKernels(b.kernels)
	end := s.measure(ops)
	for i := range ops {
		op := &ops[i]
		s.advance(op.start)
		heap.Push(&s.running, op)
		if op.kind.isKernel() {
			s.bins[(op.start-s.Judged.Start)>>s.Shift].launches++
		}
	}
	s.advance(end)
	return s.Timeline
}

func (s *sweeper) rankKernels(kernels []kernelTotal) {
	order := make([]int32, len(kernels))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortStableFunc(order, func(a, b int32) int { return cmp.Compare(kernels[b].Time, kernels[a].Time) })
	s.ranks = map[int32]int{}
	for rank, index := range order[:min(topKernels, len(order))] {
		k := kernels[index]
		if k.filled > 0 {
			k.Readings.Set(gpu.KernelFill, k.filled/float64(k.Time))
		}
		s.ranks[index], s.Kernels = rank, append(s.Kernels, k.Kernel)
	}
}

// measure sets the timeline's intervals and makes its bins. It returns the end of the last operation.
func (s *sweeper) measure(ops []operation) (end int64) {
	whole, kernels := Interval{ops[0].start, ops[0].start}, Interval{math.MaxInt64, math.MinInt64}
	for _, op := range ops {
		whole.End = max(whole.End, op.end)
		if op.kind.isKernel() {
			kernels = Interval{min(kernels.Start, op.start), max(kernels.End, op.end)}
			s.Launch.Kernels++
		}
	}
	s.Span, s.Judged = whole.Duration(), whole
	if s.Launch.Kernels > 0 {
		s.KernelSpan = kernels
	}
	if s.isLoop() {
		s.Judged = kernels
	}
	s.Judged.End = max(s.Judged.End, s.Judged.Start+1)
	length := s.Judged.End - s.Judged.Start
	s.Shift = shiftFor(length)
	s.bins = make([]bin, length>>s.Shift+1)
	return whole.End
}

// advance counts the time up to an instant, and drops the operations that end by then.
func (s *sweeper) advance(to int64) {
	for s.running.Len() > 0 && s.running.ops[0].end <= to {
		s.countUntil(s.running.ops[0].end)
		heap.Pop(&s.running)
	}
	s.countUntil(to)
}

// countUntil counts an interval in which no operation starts or ends.
func (s *sweeper) countUntil(to int64) {
	during := Interval{s.now, to}
	s.now = to
	if during.Start == during.End {
		return
	}
	if lead, busy := s.running.leadingKind(); busy {
		s.countWork(during, lead)
	} else {
		s.countGap(during)
	}
}

func (s *sweeper) countGap(gap Interval) {
	took := gap.Duration()
	s.Division.Gaps += took
	if took < launchGap {
		s.Launch.ShortGaps += took
	} else if gap.Start >= s.Judged.Start && gap.End <= s.Judged.End {
		s.Waits += took
		s.waits = append(s.waits, wait{gap.End, took, s.Waits})
	}
}

func (s *sweeper) countWork(during Interval, lead kind) {
	d, r, judged := &s.Division, &s.running, s.Judged
	parts := [kindCount]*time.Duration{&d.Kernels, &d.Collectives, &d.WithinDevice, &d.HostToDevice, &d.DeviceToHost, &d.PeerToPeer}
	*parts[lead] += during.Duration()
	if during.End <= judged.Start || during.Start >= judged.End {
		if lead > withinDeviceOp {
			s.setUpCopies += during.Duration()
		}
		return
	}
	from, to := max(during.Start, judged.Start), min(during.End, judged.End)
	OverBins(from-judged.Start, to-judged.Start, s.Shift, func(i, overlap int64) {
		bin := &s.bins[i]
		bin.byKind[lead] += overlap
		if r.evicting > 0 {
			bin.paging += overlap
		}
		if lead == kernelOp && r.unknownFill == 0 {
			bin.fill += min(100, float64(r.fill)/10) * float64(overlap)
			bin.fillKnown += float64(overlap)
		}
	})
	if index, ok := r.soleKernel(); ok {
		if rank, top := s.ranks[index]; top {
			s.alone = append(s.alone, aloneRun{during, rank})
		}
	}
}
