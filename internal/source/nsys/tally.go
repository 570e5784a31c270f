package nsys

import (
	"math"

	"github.com/gpuwhy/gpuwhy/internal/trace"
)

// tally gathers the counter samples of one GPU from one run of rows.
type tally struct {
	metrics  []metric
	series   []series
	judged   bool
	timeline *trace.Timeline // nil where the GPU has none

	// The sample whose rows are coming in.
	time    int64
	pending []pendingValue

	previous, period int64 // ns; the period is 0 before the second sample
	seen             bool
	last             levels
	unplaced         *levels // last, until it is in the bins

	whole, traced counterBins // the second counts from the trace's start
	tracedSamples int
	kernels       []kernelCounters
}

type pendingValue struct {
	metric int
	value  uint64
}

type series struct {
	all, working histogram
	// The earliest sample is kept apart where it is invalid.
	held     bool
	heldTime int64
	heldOut  uint64
}

type kernelCounters struct {
	weightedMean
	samples int
}

func newTally(metrics []metric, judged bool, timeline *trace.Timeline) *tally {
	t := &tally{metrics: metrics, series: make([]series, len(metrics)), judged: judged, timeline: timeline}
	if timeline != nil {
		t.traced.shift, t.kernels = timeline.Shift, make([]kernelCounters, len(timeline.Kernels))
	}
	return t
}

func (t *tally) add(time int64, metric int, stored int64) {
	// Values are unsigned, but are stored as signed 32-bit numbers.
	if stored < 0 {
		stored = int64(uint32(stored))
	}
	if time != t.time || len(t.pending) > len(t.metrics) {
		t.flush()
		t.time = time
	}
	t.pending = append(t.pending, pendingValue{metric, uint64(stored)})
}

// flush takes in the pending sample.
func (t *tally) flush() {
	if len(t.pending) == 0 {
		return
	}
	l := unread
	for _, p := range t.pending {
		m := &t.metrics[p.metric]
		if m.invalidFirst {
			t.series[p.metric].addUnlessEarliest(t.time, p.value)
		} else {
			t.series[p.metric].all.add(p.value)
		}
		if m.role != noRole && (t.seen || !m.invalidFirst) {
			l[m.role] = float64(p.value) * m.scale()
		}
	}
	if t.judged {
		if t.working(&l) {
			for _, p := range t.pending {
				if t.seen || !t.metrics[p.metric].invalidFirst {
					t.series[p.metric].working.add(p.value)
				}
			}
		}
		t.advance(&l)
	}
	t.previous, t.seen, t.pending = t.time, true, t.pending[:0]
}

func (t *tally) working(l *levels) bool {
	if t.timeline != nil && t.timeline.Launch.Kernels > 0 {
		return t.time >= t.timeline.KernelSpan.Start && t.time <= t.timeline.KernelSpan.End
	}
	return l[smActive] > 0
}

// A step this many times the last is an overflow's gap: missing data, not one long sample.
const gapPeriods = 5

// advance places the sample before, now that its end is known: a timestamp is a sample's start.
func (t *tally) advance(l *levels) {
	step := t.time - t.previous
	if t.unplaced != nil && step > 0 && (t.period == 0 || step <= gapPeriods*t.period) {
		t.period = step
	} else if t.unplaced != nil && step > 0 {
		defer func() { t.period = min(step, 2*t.period) }() // in case the last step was the odd one
	}
	t.place()
	// Sampling itself keeps the engine a little active, up to 7% at the highest rate.
	if l[smActive] == 0 && !math.IsNaN(l[engineActive]) {
		l[engineActive] = 0
	}
	t.last, t.unplaced = *l, &t.last
}

// place puts the waiting sample in the bins.
func (t *tally) place() {
	l, from, to := t.unplaced, t.previous, t.previous+max(1, t.period)
	t.unplaced = nil
	if l == nil {
		return
	}
	t.whole.add(from, to, l)
	if t.timeline == nil {
		return
	}
	judged := t.timeline.Judged
	if to <= judged.Start || from >= judged.End {
		return
	}
	t.tracedSamples++
	t.traced.add(max(from, judged.Start)-judged.Start, min(to, judged.End)-judged.Start, l)
	if kernel, ok := t.timeline.SoleKernel(trace.Interval{Start: from, End: to}); ok && t.period > 0 {
		t.kernels[kernel].add(l, 1)
		t.kernels[kernel].samples++
	}
}

func (s *series) addUnlessEarliest(time int64, value uint64) {
	switch {
	case !s.held:
		s.held, s.heldTime, s.heldOut = true, time, value
	case time < s.heldTime:
		s.all.add(s.heldOut)
		s.heldTime, s.heldOut = time, value
	default:
		s.all.add(value)
	}
}

// plainMean is the mean of every sample as it is stored, invalid ones included.
func (s *series) plainMean() (float64, bool) {
	sum, count := s.all.sum, s.all.count
	if s.held {
		sum, count = sum+float64(s.heldOut), count+1
	}
	return sum / float64(count), count > 0
}

func (t *tally) merge(other *tally) {
	for i := range t.series {
		s, o := &t.series[i], &other.series[i]
		s.all.merge(&o.all)
		s.working.merge(&o.working)
		if o.held {
			s.addUnlessEarliest(o.heldTime, o.heldOut)
		}
	}
	t.whole.merge(&other.whole)
	t.traced.merge(&other.traced)
	t.tracedSamples += other.tracedSamples
	for i := range t.kernels {
		t.kernels[i].merge(&other.kernels[i].weightedMean)
		t.kernels[i].samples += other.kernels[i].samples
	}
}
