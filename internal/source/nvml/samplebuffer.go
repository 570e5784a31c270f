package nvml

import (
	"slices"
	"time"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// The driver adds a step to its buffer every 1/6 s to 1 s, by product.
	shortestStep, longestStep = time.Second / 6, time.Second
	// stampError allows for a step that is stamped a little before it can be read.
	stampError = 30 * time.Millisecond
)

// step is the busy % of a short time that ends at end.
type step struct {
	end  time.Time
	busy float64
}

// readSampleBuffer returns the driver's utilisation steps of about the last 12 s, oldest first, by the wall clock.
// It asks for all, which costs the same, because new steps have older stamps once that clock has gone back.
func readSampleBuffer(h ml.Device) (steps []step, ret ml.Return) {
	ret = invoke("nvmlDeviceGetSamples", func() ml.Return {
		kind, buffer, ret := h.GetSamples(ml.GPU_UTILIZATION_SAMPLES, 0)
		steps = slices.Grow(steps, len(buffer))
		for _, sample := range buffer {
			if ret == ml.SUCCESS && sample.TimeStamp != 0 {
				steps = append(steps, step{time.UnixMicro(int64(sample.TimeStamp)), decode(kind, sample.SampleValue)})
			}
		}
		return ret
	})
	if ret == ml.ERROR_NOT_FOUND { // it is empty
		ret = ml.SUCCESS
	}
	slices.SortFunc(steps, func(a, b step) int { return a.end.Compare(b.end) })
	return steps, ret
}

// busySteps gives each step of one GPU to the sample in whose span it ended.
type busySteps struct {
	lastStamp time.Time
	waiting   []step // by the polls' clock
	// previous is the last sample as it was polled, and empty after a failure.
	previous gpu.Sample
	// covered says that the buffer was read for it.
	covered bool
}

// add takes the buffer, as a call that began at now and took the given time returned it.
func (b *busySteps) add(steps []step, now time.Time, took time.Duration) {
	wall := now.Round(0)
	// Steps from before the clock went back seem to lie ahead.
	if ahead := slices.IndexFunc(steps, func(s step) bool { return s.end.Sub(wall) > took+longestStep }); ahead > 0 {
		steps = steps[:ahead]
	}
	if len(steps) == 0 {
		return
	}
	newest, length := steps[len(steps)-1].end, shortestStep
	if len(steps) > 1 {
		length = min(longestStep, newest.Sub(steps[len(steps)-2].end))
	}
	if age := wall.Sub(newest); age < -took-stampError || age > length+stampError {
		wall = newest // the stamps are not of our clock, so the newest step is taken to have just ended
	}
	if newest.Before(b.lastStamp) {
		b.lastStamp, b.covered = time.Time{}, false
	}
	for _, s := range steps {
		if s.end.After(b.lastStamp) {
			b.waiting = append(b.waiting, step{now.Add(s.end.Sub(wall)), s.busy})
		}
	}
	b.lastStamp = newest
}

// refine replaces the sample's Busy by the mean of its steps. With none, it stays as it was polled.
func (b *busySteps) refine(o *gpu.Observation, drained bool) {
	polled, previous := o.Sample, b.previous
	// A step that came late still counts, unless the previous sample has stood for its time in another way.
	from := previous.Time
	if b.covered {
		from = from.Add(-shortestStep)
	}
	var trace []float32
	sum := 0.0
	for ; len(b.waiting) > 0 && !b.waiting[0].end.After(polled.Time); b.waiting = b.waiting[1:] {
		if s := b.waiting[0]; s.end.After(from) {
			trace, sum = append(trace, float32(s.busy)), sum+s.busy
		}
	}
	usable := !previous.Empty() && !polled.Empty()
	b.previous, b.covered = polled, drained && usable
	if !usable || len(trace) == 0 || !gpu.Percent.Plausible(float64(slices.Min(trace))) || slices.Max(trace) > 100 {
		return
	}
	o.Sample = polled.Clone()
	o.Sample.BusyTrace = trace
	o.Sample.Set(gpu.Busy, sum/float64(len(trace)))
	matchSpan(&o.Sample, &previous, &polled)
	for r := range o.Sample.DropImpossible().All() {
		o.Impossible.Add(r)
	}
}
