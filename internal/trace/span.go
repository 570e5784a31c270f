package trace

import (
	"fmt"
	"math"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// Where a kernel runs this often, the program is a loop, and what comes
	// before and after it is set-up that a longer run would not repeat.
	loopLaunches = 5
	// Set-up under this share of the rest changes nothing, and stays in.
	leastSetUp = 0.05
	// Steps are judged alone if kernels fill this much more of their time than of the whole, or this many times as much.
	slowStart, slowStartTimes = 0.15, 1.5
)

// measure chooses the span that is judged, and makes its bins.
func (t *Timeline) measure(ops operations, steps *stepList, names int) {
	t.whole, t.KernelSpan = Interval{ops[0].Start, ops[0].Start}, Interval{math.MaxInt64, math.MinInt64}
	launches, isLoop := make([]int, names), false
	for i := range ops {
		op := &ops[i]
		t.whole.End = max(t.whole.End, op.End)
		if op.isKernel() {
			t.KernelSpan = Interval{min(t.KernelSpan.Start, op.Start), max(t.KernelSpan.End, op.End)}
			launches[op.name]++
			isLoop = isLoop || launches[op.name] >= loopLaunches
		}
	}
	t.Judged, t.Extent = t.whole, gpu.AllOperations
	if t.KernelSpan.Start > t.KernelSpan.End {
		t.KernelSpan = Interval{}
	}
	t.marked, t.hasMarks = steps.marked()
	if isLoop {
		t.leaveOutSetUp(ops, steps)
	}
	t.Judged.End = max(t.Judged.End, t.Judged.Start+1) // a sample needs a length
	t.Span = t.Judged.Duration()
	t.Shift = shiftFor(int64(t.Span))
	t.bins = make([]bin, int64(t.Span)>>t.Shift+1)
}

func (t *Timeline) leaveOutSetUp(ops operations, steps *stepList) {
	// What happens within marked steps is never set-up.
	kept := func(i Interval) Interval {
		if t.hasMarks {
			i = Interval{max(t.whole.Start, min(i.Start, t.marked.Start)), min(t.whole.End, max(i.End, t.marked.End))}
		}
		return i
	}
	narrow := func(to Interval, extent gpu.Extent) {
		if float64(t.Judged.Duration()) > (1+leastSetUp)*float64(to.Duration()) {
			t.Judged, t.Extent = to, extent
		}
	}
	narrow(kept(t.KernelSpan), gpu.AllKernels)
	narrow(kept(mainWork(ops, t.Judged)), gpu.MainWork)

	steady, count := steps.steady()
	steady = Interval{max(steady.Start, t.Judged.Start), min(steady.End, t.Judged.End)}
	if count < fewestRepeats-1 || steady.End <= steady.Start {
		return
	}
	inSteps, all := float64(ops.kernelTime(steady)), float64(ops.kernelTime(t.Judged))
	filled := all / float64(t.Judged.Duration())
	// A trace that is nearly all start-up is about that.
	fairPart := steady.Duration() >= min(time.Second, t.Judged.Duration()/4)
	if fairPart && 2*inSteps >= all && inSteps/float64(steady.Duration()) >= min(filled+slowStart, slowStartTimes*filled) {
		narrow(steady, gpu.SteadySteps)
	}
}

// mainWork leaves out, at each end, a little work that a pause like no other parts from the rest.
func mainWork(ops operations, within Interval) Interval {
	const littleWork, likeGap = 0.05, 0.1
	all, before, reached := float64(ops.kernelTime(within)), 0.0, within.Start
	var first, last Interval // the longest gaps near the two ends
	var inner time.Duration
	for i := range ops {
		op := &ops[i]
		if !op.isKernel() || op.End <= reached || op.Start >= within.End {
			continue
		}
		switch gap := (Interval{reached, max(reached, op.Start)}); {
		case before > littleWork*all && before < (1-littleWork)*all:
			inner = max(inner, gap.Duration())
		case before <= littleWork*all && gap.Duration() > first.Duration():
			first = gap
		case before >= (1-littleWork)*all && gap.Duration() > last.Duration():
			last = gap
		}
		before, reached = before+float64(op.End-max(reached, op.Start)), op.End
	}
	isPause := func(gap Interval) bool {
		return gap.Duration() >= gpu.LongGap && likeGap*float64(gap.Duration()) > float64(inner) && 4*gap.Duration() >= within.Duration()
	}
	main := within
	if isPause(first) {
		main.Start = first.End
	}
	if isPause(last) {
		main.End = last.Start
	}
	return main
}

var setUpPhrases = map[gpu.Activity]string{
	gpu.Loading: ", much of it loading data", gpu.Compiling: ", much of it compiling", gpu.Checkpointing: ", much of it for a checkpoint",
}

var skipStartUp = map[gpu.Profiler]string{
	gpu.NsightSystems:   "nsys profile --delay",
	gpu.PyTorchProfiler: "the wait and warmup of torch.profiler.schedule",
}

// Notes says what the span leaves out, and warns of start-up in it.
func (t *Timeline) Notes(device gpu.Device) (notes []string) {
	note := func(format string, args ...any) {
		notes = append(notes, device.Label()+": "+fmt.Sprintf(format, args...))
	}
	span, outside := t.Span.Seconds(), (t.whole.Duration() - t.Span).Seconds()
	setUp := setUpPhrases[t.setUpActivity]
	switch {
	case t.Extent == gpu.SteadySteps:
		note("the report is about the %.3g s of the steps after the warm-up. Another %.3g s before and after count as set-up%s.", span, outside, setUp)
	case t.Extent == gpu.MainWork:
		note("the report is about the %.3g s of the main work. Another %.3g s, a long pause and a little work beyond it, count as set-up%s.", span, outside, setUp)
	case t.Extent == gpu.AllKernels && t.setUpCopies >= t.Span/10:
		note("the report is about the %.3g s from the first kernel to the last. Copies before and after take another %.3g s, and count as set-up.",
			span, t.setUpCopies.Seconds())
	}
	if t.Edges.Time >= t.Span/4 {
		note("the marked steps have another %.3g s before the GPU's first work or after its last%s, which the shares leave out. "+
			"If every step has that, the GPU waits more than they say: profile several steps in a row.", t.Edges.Time.Seconds(), setUpPhrases[t.Edges.Activity])
	}
	if t.startsSlowly() {
		note("the GPU waits early on, and hardly at all in the second half of its work. If that was start-up, leave it out with %s.", skipStartUp[t.Profiler])
	}
	return notes
}

// startsSlowly sees a loop that keeps the GPU busy once it runs, after loading, compiling or tuning that did not.
func (t *Timeline) startsSlowly() bool {
	if len(t.Kernels) == 0 || t.Kernels[0].Launches < loopLaunches {
		return false
	}
	all, late, from := int64(t.Division.Kernels), int64(0), len(t.bins)
	for from > 0 && late < all/2 {
		from--
		late += t.bins[from].byKind[kernelOp]
	}
	span := float64(t.Span)
	return all > 0 && float64(all) < 0.7*span && float64(late) >= 0.9*(span-float64(int64(from)<<t.Shift))
}
