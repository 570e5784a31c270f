package nsys

import (
	"cmp"
	"container/heap"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	topKernels = 10
	// A gap under this many ns is the launch itself; a longer one is other host work.
	launchGap = 100_000
	// A kernel owns a counter sample if it ran alone for this share of it.
	aloneShare = 0.9
	// Where the top kernel runs this often, the program is a loop, and the copies
	// before and after it are set-up that a longer run would not repeat.
	loopLaunches = 5
)

// sweep is one GPU's operations, gone through once in order of time.
type sweep struct {
	gpu.Trace
	start, end              int64 // of what is judged
	setUpCopies             time.Duration
	firstKernel, lastKernel int64
	shift                   int
	bins                    []traceBin
	alone                   []aloneRun // in order of time
	waits                   []wait     // in order of time
}

// wait is a long gap.
type wait struct {
	end   int64
	took  time.Duration
	total time.Duration // of this one and all before it
}

// traceBin is in ns.
type traceBin struct {
	byKind       [kindCount]int64
	paging       int64
	fill, filled float64 // % times ns, and the ns for which it is known
	launches     int
}

// aloneRun is time in which one of the top kernels, and no other, ran.
type aloneRun struct {
	start, end int64
	kernel     int
}

// running is the operations in progress, as a heap with the first to end on top.
type running struct {
	ops      []*operation
	byKind   [kindCount]int
	evicting int
	fill     int
	unfilled int // kernels whose fill is unknown
	// Sums over the kernels' names, whose variance is 0 when all are the same.
	names, squares int64
}

func (r *running) Len() int           { return len(r.ops) }
func (r *running) Less(i, j int) bool { return r.ops[i].end < r.ops[j].end }
func (r *running) Swap(i, j int)      { r.ops[i], r.ops[j] = r.ops[j], r.ops[i] }

func (r *running) Push(op any) {
	r.ops = append(r.ops, op.(*operation))
	r.count(op.(*operation), 1)
}

func (r *running) Pop() any {
	op := r.ops[len(r.ops)-1]
	r.ops = r.ops[:len(r.ops)-1]
	r.count(op, -1)
	return op
}

func (r *running) count(op *operation, sign int) {
	r.byKind[op.kind] += sign
	if op.evicts {
		r.evicting += sign
	}
	if op.kind <= collectiveOp {
		r.names, r.squares = r.names+int64(sign)*int64(op.name), r.squares+int64(sign)*int64(op.name)*int64(op.name)
	}
	if op.kind == kernelOp {
		if r.fill += sign * int(op.fill); op.fill == 0 {
			r.unfilled += sign
		}
	}
}

// soleKernel returns the name that all running kernels share.
func (r *running) soleKernel() (int32, bool) {
	n := int64(r.byKind[kernelOp] + r.byKind[collectiveOp])
	if n == 0 || r.names*r.names != n*r.squares {
		return 0, false
	}
	return int32(r.names / n), true
}

func newSweep(o *operations) *sweep {
	slices.SortFunc(o.list, func(a, b operation) int { return cmp.Compare(a.start, b.start) })
	s := &sweep{firstKernel: math.MaxInt64, lastKernel: math.MinInt64}
	first, last := o.list[0].start, o.list[0].start
	for _, op := range o.list {
		if last = max(last, op.end); op.kind <= collectiveOp {
			s.firstKernel, s.lastKernel = min(s.firstKernel, op.start), max(s.lastKernel, op.end)
			s.Launch.Kernels++
		}
	}
	for _, copies := range o.copies {
		if copies.Count > 0 {
			s.Copies = append(s.Copies, copies)
		}
	}
	ranks := s.rankKernels(o.kernels)
	s.Span, s.start, s.end = time.Duration(last-first), first, last
	if len(s.Kernels) > 0 && s.Kernels[0].Launches >= loopLaunches {
		s.start, s.end = s.firstKernel, s.lastKernel
	}
	s.end = max(s.end, s.start+1)
	s.shift = shiftFor(s.end - s.start)
	s.bins = make([]traceBin, (s.end-s.start)>>s.shift+1)

	now, r := first, &running{}
	advance := func(to int64) {
		for r.Len() > 0 && r.ops[0].end <= to {
			s.account(now, r.ops[0].end, r, ranks)
			now = heap.Pop(r).(*operation).end
		}
		s.account(now, to, r, ranks)
		now = to
	}
	for i := range o.list {
		op := &o.list[i]
		advance(op.start)
		if heap.Push(r, op); op.kind <= collectiveOp {
			s.bins[(op.start-s.start)>>s.shift].launches++
		}
	}
	advance(last)
	return s
}

// rankKernels keeps the top kernels, and returns their ranks by name.
func (s *sweep) rankKernels(kernels []kernelTotal) map[int32]int {
	order := make([]int32, len(kernels))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortStableFunc(order, func(a, b int32) int { return cmp.Compare(kernels[b].Time, kernels[a].Time) })
	ranks := map[int32]int{}
	for rank, name := range order[:min(topKernels, len(order))] {
		k := kernels[name]
		if k.filled > 0 {
			k.Readings.Set(gpu.KernelFill, k.filled/float64(k.Time))
		}
		ranks[name], s.Kernels = rank, append(s.Kernels, k.Kernel)
	}
	return ranks
}

// account books a stretch in which the same operations run throughout.
func (s *sweep) account(from, to int64, r *running, ranks map[int32]int) {
	if from == to {
		return
	}
	took, d := time.Duration(to-from), &s.Division
	lead := slices.IndexFunc(r.byKind[:], func(count int) bool { return count > 0 })
	if lead < 0 {
		if d.Gaps += took; took < launchGap {
			s.Launch.ShortGaps += took
		} else if from >= s.start && to <= s.end {
			s.Waits += took
			s.waits = append(s.waits, wait{to, took, s.Waits})
		}
		return
	}
	*[...]*time.Duration{&d.Kernels, &d.Collectives, &d.WithinDevice, &d.HostToDevice, &d.DeviceToHost, &d.PeerToPeer}[lead] += took
	if to <= s.start || from >= s.end {
		if kind(lead) > withinDeviceOp {
			s.setUpCopies += took
		}
		return
	}
	overBins(max(from, s.start)-s.start, min(to, s.end)-s.start, s.shift, func(i, overlap int64) {
		bin := &s.bins[i]
		if bin.byKind[lead] += overlap; r.evicting > 0 {
			bin.paging += overlap
		}
		if kind(lead) == kernelOp && r.unfilled == 0 {
			bin.fill, bin.filled = bin.fill+min(100, float64(r.fill)/10)*float64(overlap), bin.filled+float64(overlap)
		}
	})
	if name, ok := r.soleKernel(); ok {
		if rank, top := ranks[name]; top {
			s.alone = append(s.alone, aloneRun{from, to, rank})
		}
	}
}

// aloneDuring returns the top kernel that had the GPU to itself for nearly all of a stretch.
func (s *sweep) aloneDuring(from, to int64) (int, bool) {
	var covered [topKernels]int64
	for i := sort.Search(len(s.alone), func(i int) bool { return s.alone[i].end > from }); i < len(s.alone) && s.alone[i].start < to; i++ {
		run := s.alone[i]
		if covered[run.kernel] += min(to, run.end) - max(from, run.start); float64(covered[run.kernel]) >= aloneShare*float64(to-from) {
			return run.kernel, true
		}
	}
	return 0, false
}

// store puts the readings of a bin, which lasts span ns, in a sample.
func (b *traceBin) store(s *gpu.Sample, span int64) {
	share := func(ns int64) float64 { return 100 * float64(ns) / float64(span) }
	s.Set(gpu.Busy, share(b.byKind[kernelOp]+b.byKind[collectiveOp]+b.byKind[withinDeviceOp]))
	s.Set(gpu.CopyWait, share(b.byKind[hostToDeviceOp]+b.byKind[deviceToHostOp]+b.byKind[peerToPeerOp]))
	s.Set(gpu.PagingWait, share(b.paging))
	s.Set(gpu.CollectiveWait, share(b.byKind[collectiveOp]))
	s.Set(gpu.KernelFill, b.fill/b.filled)
	s.Set(gpu.KernelRate, float64(b.launches)/time.Duration(span).Seconds())
}
