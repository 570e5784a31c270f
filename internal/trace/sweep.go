package trace

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/trace/signature"
)

const (
	topKernels = 10
	// A shorter gap is the launch itself.
	launchGap = 100 * time.Microsecond
)

// sweeper fills a timeline in one pass over the operations, in order of time.
type sweeper struct {
	*Timeline
	sms            int
	keepsAloneRuns bool

	now     int64
	running running
	kernels []kernelTotal // by name
	blamer  *blamer

	steps *stepList
	// steady covers the steps after the warm-up, and the next two are about that.
	steady        Interval
	steadyTime    [kindCount]time.Duration
	steadyKernels int
	// communication is by step.
	communication []time.Duration
}

type kernelTotal struct {
	gpu.Kernel
	own    float64 // ns
	filled float64 // % fill times ns
	rank   int     // from 1 among the top kernels
}

func newSweeper(t *Timeline, kernels []signature.Kernel, blamer *blamer, steps *stepList) *sweeper {
	s := &sweeper{Timeline: t, now: t.whole.Start, kernels: make([]kernelTotal, len(kernels)), blamer: blamer, steps: steps}
	s.steady, _ = steps.steady()
	for i, k := range kernels {
		s.kernels[i].Kernel = gpu.Kernel{Name: k.Name, Function: k.Function, KernelKind: k.KernelKind}
	}
	return s
}

func (s *sweeper) sweep(ops operations) {
	top := s.rankKernels(ops)
	for i := range ops {
		op := &ops[i]
		s.advance(op.Start, op)
		s.running.push(s.runnerOf(op))
	}
	s.advance(s.whole.End, nil)

	tellApart(top)
	for _, k := range top {
		if k.Own = time.Duration(k.own); k.filled > 0 {
			k.Readings.Set(gpu.KernelFill, k.filled/float64(k.Time))
		}
		s.Kernels = append(s.Kernels, k.Kernel)
	}
	s.Work, s.Gaps, s.Steps = s.workByKind(), s.blamer.finish(), s.typicalStep()
}

// tellApart gives kernels that share a name their precision, and then a number, since a name is also a metric's label.
func tellApart(kernels []*kernelTotal) {
	uses := map[string]int{}
	for _, k := range kernels {
		uses[k.Name]++
	}
	taken := map[string]int{}
	for _, k := range kernels {
		if uses[k.Name] > 1 && k.Precision != "" {
			k.Name += " (" + string(k.Precision) + ")"
		}
		if taken[k.Name]++; taken[k.Name] > 1 {
			k.Name += " #" + strconv.Itoa(taken[k.Name])
		}
	}
}

func (s *sweeper) isJudged(op *operation) bool {
	return op.overlap(s.Judged) > 0 || (op.Start == op.End && s.Judged.holds(op.Start))
}

func (s *sweeper) fillOf(op *operation) int {
	if op.blocks == 0 || s.sms <= 0 {
		return 0
	}
	return max(1, 1000*min(int(op.blocks), s.sms)/s.sms)
}

// rankKernels comes before the sweep, which notes when each of the top ones ran alone.
func (s *sweeper) rankKernels(ops operations) (top []*kernelTotal) {
	for i := range ops {
		op := &ops[i]
		if !op.isKernel() {
			continue
		}
		if op.End > s.steady.Start && op.End <= s.steady.End {
			s.steadyKernels++
		}
		if k, took := &s.kernels[op.name], op.overlap(s.Judged); s.isJudged(op) {
			k.Launches, k.Time, k.filled = k.Launches+1, k.Time+took, k.filled+float64(s.fillOf(op))/10*float64(took)
			s.Launch.Kernels++
			s.bins[max(0, op.Start-s.Judged.Start)>>s.Shift].launches++
		}
	}
	for i := range s.kernels {
		if s.kernels[i].Launches > 0 {
			top = append(top, &s.kernels[i])
		}
	}
	slices.SortFunc(top, func(a, b *kernelTotal) int { return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Name, b.Name)) })
	top = top[:min(topKernels, len(top))]
	for i, k := range top {
		k.rank = i + 1
	}
	return top
}

func (s *sweeper) runnerOf(op *operation) runner {
	switch {
	case op.name == evictionName:
		return runner{operation: op, kind: deviceToHostOp}
	case !op.isKernel():
		return runner{operation: op, kind: kind(-op.name)}
	case s.kernels[op.name].Class == gpu.Collective:
		return runner{operation: op, kind: collectiveOp, since: s.running.each[collectiveOp]}
	}
	return runner{op, kernelOp, s.fillOf(op), s.running.each[kernelOp]}
}

// advance counts the time up to the start of the next operation, and drops those that end by then.
func (s *sweeper) advance(to int64, next *operation) {
	for len(s.running.ops) > 0 && s.running.ops[0].End <= to {
		s.countUntil(s.running.ops[0].End, nil)
		if op := s.running.pop(); op.kind.isKernel() {
			s.kernels[op.name].own += s.running.each[op.kind] - op.since
		}
	}
	s.countUntil(to, next)
}

// countUntil counts an interval in which no operation starts or ends.
func (s *sweeper) countUntil(to int64, next *operation) {
	during := Interval{s.now, to}
	s.now = to
	judged := Interval{max(during.Start, s.Judged.Start), min(during.End, s.Judged.End)}
	lead, busy := s.running.leadingKind()
	if busy {
		s.steadyTime[lead] += during.overlap(s.steady)
	}
	if s.running.byKind[collectiveOp] > 0 && s.steps != nil {
		s.countCommunication(during)
	}
	switch {
	case judged.Start < judged.End && busy:
		s.countWork(judged, lead)
	case judged.Start < judged.End:
		s.countGap(judged, next)
	case busy && lead > withinDeviceOp:
		s.setUpCopies += during.Duration()
	}
}

// countCommunication can take the step of the interval's end, since a step ends with a kernel.
func (s *sweeper) countCommunication(during Interval) {
	const mostSteps = 1024
	ends := s.steps.ends[1:min(len(s.steps.ends), mostSteps+1)]
	if s.communication == nil {
		s.communication = make([]time.Duration, len(ends))
	}
	if step, _ := slices.BinarySearch(ends, during.End); step < len(ends) && during.End > s.steps.ends[0] {
		s.communication[step] += during.Duration()
	}
}

func (s *sweeper) countGap(gap Interval, next *operation) {
	s.Division.Gaps += gap.Duration()
	if gap.Duration() < launchGap {
		s.Launch.ShortGaps += gap.Duration()
	}
	launch, known := next.launch()
	s.blamer.add(gap, known && launch < gap.Start)
}

func partsOf(d *gpu.Division) [kindCount]*time.Duration {
	return [...]*time.Duration{&d.Kernels, &d.Collectives, &d.WithinDevice, &d.HostToDevice, &d.DeviceToHost, &d.PeerToPeer}
}

func (s *sweeper) countWork(during Interval, lead kind) {
	r := &s.running
	*partsOf(&s.Division)[lead] += during.Duration()
	if lead.isKernel() {
		r.each[lead] += float64(during.Duration()) / float64(r.byKind[lead])
	}
	if r.byKind[collectiveOp] > 0 {
		s.Communication += during.Duration()
	}
	OverBins(during.Start-s.Judged.Start, during.End-s.Judged.Start, s.Shift, func(i, overlap int64) {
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
	if name, ok := r.soleKernel(); ok && s.keepsAloneRuns && s.kernels[name].rank > 0 {
		s.alone = append(s.alone, aloneRun{during, s.kernels[name].rank - 1})
	}
}

func (s *sweeper) workByKind() (work []gpu.Work) {
	places := map[gpu.KernelKind]int{}
	for _, k := range s.kernels {
		if k.Launches == 0 {
			continue
		}
		if _, known := places[k.KernelKind]; !known {
			places[k.KernelKind], work = len(work), append(work, gpu.Work{KernelKind: k.KernelKind})
		}
		w := &work[places[k.KernelKind]]
		w.Launches, w.Time = w.Launches+k.Launches, w.Time+time.Duration(k.own)
	}
	slices.SortStableFunc(work, func(a, b gpu.Work) int { return cmp.Compare(b.Time, a.Time) })
	return work
}

func (s *sweeper) typicalStep() *gpu.TraceSteps {
	_, count := s.steps.steady()
	if count == 0 {
		return nil
	}
	steps := &gpu.TraceSteps{Steps: s.steps.steps, Kernels: (s.steadyKernels + count/2) / count, Communication: s.communication}
	if s.steps.marker != nil {
		steps.Marker = s.steps.marker.name
	}
	steps.Typical.Gaps = s.steady.Duration() / time.Duration(count)
	for kind, part := range partsOf(&steps.Typical) {
		*part = s.steadyTime[kind] / time.Duration(count)
		steps.Typical.Gaps -= *part
	}
	return steps
}
