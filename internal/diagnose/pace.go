package diagnose

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// A step longer than this many usual steps is a hole in the data,
	holeSteps = 5
	// unless it is within the time that the driver averages over.
	driverSeconds = 1
	// Samples this far apart miss a job's steps, whose rhythm then shows as a far slower one.
	sparseSeconds = 15
)

// pace gives each sample the time that it stands for: that since the previous one.
type pace struct {
	started bool
	last    time.Time
	span    float64 // of the last sample, where it states one
	usual   float64 // seconds between samples
	steps   []float64
}

// isSparse is true of samples that give shares of time, and never periods.
func (p *pace) isSparse() bool { return p.usual >= sparseSeconds }

// stepTo is absent for the first sample, and after the clock was set back.
func (p *pace) stepTo(now time.Time) float64 {
	step := now.Sub(p.last).Seconds()
	if !p.started || step < 0 {
		step = absent
	}
	p.started, p.last = true, now
	return step
}

func (p *pace) weigh(moments []moment) {
	p.steps = p.steps[:0]
	if p.usual > 0 {
		p.steps = append(p.steps, p.usual, p.usual)
	}
	for i := range moments {
		if step := moments[i].step; step > 0 {
			p.steps = append(p.steps, step)
		}
	}
	if len(p.steps) > 0 {
		slices.Sort(p.steps)
		p.usual = p.steps[(len(p.steps)-1)/2]
	}
	usual := cmp.Or(p.usual, driverSeconds)
	for len(moments) > 0 {
		// Samples with one stamp, from a clock of whole seconds, share its step.
		count := 1
		for count < len(moments) && moments[count].step == 0 {
			count++
		}
		first := &moments[0]
		step, span := firstKnown(first.step, usual), first.Span.Seconds()
		if p.span > 0 && first.step > 2*p.span {
			first.hole = first.step - p.span
		} else if span == 0 && step > max(holeSteps*usual, driverSeconds) {
			first.hole, step = step-usual, usual
		}
		for i := range moments[:count] {
			moments[i].seconds = cmp.Or(moments[i].Span.Seconds(), step/float64(count))
		}
		moments, p.span = moments[count:], span
	}
}

// Spans returns the seconds for which to draw each sample. What they leave uncovered is a hole in the data.
func Spans(samples []gpu.Sample) []float64 {
	var p pace
	moments := make([]moment, len(samples))
	for i := range samples {
		moments[i].Span, moments[i].step = samples[i].Span, p.stepTo(samples[i].Time)
	}
	p.weigh(moments)
	spans := make([]float64, len(samples))
	for i := range spans {
		spans[i] = cmp.Or(samples[i].Span.Seconds(), moments[min(i+1, len(moments)-1)].seconds)
	}
	return spans
}
