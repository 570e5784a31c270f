package tui

import (
	"math"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/report"
)

// This many samples fill the charts of any screen.
const keptSamples = 400

// row is one GPU or MIG instance as the view knows it.
type row struct {
	device     gpu.Device
	assessment diagnose.Assessment
	processes  []gpu.Process
	failed     bool

	samples []gpu.Sample // an empty one is a round that failed
	now     gpu.Sample
	peaks   gpu.Sample
	spent   map[diagnose.Verdict]time.Duration

	// whole is the report on a profile. Then the samples are all of it, and now holds their means.
	whole *report.GPU
}

// newRow only appends to the earlier samples, so the rows that hold them stay as they were.
func newRow(g monitor.GPU, earlier []gpu.Sample, peaks gpu.Sample) row {
	sample := g.Sample
	if g.Err != nil {
		sample = gpu.Sample{Time: g.Sample.Time}
	}
	next := row{
		device: g.Device, assessment: g.Assessment, processes: g.Processes, failed: g.Err != nil, spent: g.Time,
		samples: append(earlier[max(0, len(earlier)+1-keptSamples):], sample), now: sample, peaks: peaks.Clone(),
	}
	raise(&next.peaks, &sample)
	return next
}

func wholeRow(track gpu.Track, whole report.GPU) row {
	r := row{device: track.Device, samples: track.Samples, whole: &whole, spent: map[diagnose.Verdict]time.Duration{}}
	for i := range r.samples {
		raise(&r.peaks, &r.samples[i])
	}
	for reading := range r.peaks.All() {
		r.now.Set(reading, mean(r.samples, reading))
	}
	for _, phase := range whole.Phases {
		r.spent[diagnose.Verdict(phase.Bottleneck)] += time.Duration(phase.Seconds * float64(time.Second))
	}
	return r
}

func raise(peaks, sample *gpu.Sample) {
	for reading, value := range sample.All() {
		if peak, ok := peaks.Get(reading); !ok || value > peak {
			peaks.Set(reading, value)
		}
	}
}

// mean is NaN where no sample has one of the readings.
func mean(samples []gpu.Sample, of ...gpu.Reading) float64 {
	sum, count := 0.0, 0.0
	for i := range samples {
		if value := samples[i].Value(of...); !math.IsNaN(value) {
			sum, count = sum+value, count+1
		}
	}
	return sum / count
}

// series has a value for each of so many cells: the latest samples, or all of a profile.
func (r *row) series(cells int, of ...gpu.Reading) []float64 {
	values := make([]float64, cells)
	for i := range values {
		from := len(r.samples) - cells + i
		to := from + 1
		if r.whole != nil {
			from = i * len(r.samples) / cells
			to = min(len(r.samples), max(from+1, (i+1)*len(r.samples)/cells))
		}
		values[i] = mean(r.samples[max(0, from):max(0, to)], of...)
	}
	return values
}

// span is the time that the samples of such a series cover.
func (r *row) span(cells int) time.Duration {
	if r.whole != nil {
		cells = len(r.samples)
	}
	covered := slices.DeleteFunc(slices.Clone(r.samples[max(0, len(r.samples)-cells):]), func(s gpu.Sample) bool { return s.Empty() })
	if len(covered) == 0 {
		return 0
	}
	return covered[len(covered)-1].Time.Sub(covered[0].Time)
}

// report is about the samples that the verdict is about.
func (r *row) report(source report.Source, window time.Duration) report.GPU {
	if r.whole != nil {
		return *r.whole
	}
	recent := slices.DeleteFunc(slices.Clone(r.samples), func(s gpu.Sample) bool { return s.Empty() })
	for len(recent) > 0 && recent[len(recent)-1].Time.Sub(recent[0].Time) > window {
		recent = recent[1:]
	}
	return report.New(source, gpu.Track{Device: r.device, Samples: recent}, r.assessment, r.processes)
}

// shown is a row with its report, made only for the rows on the screen.
type shown struct {
	*row
	report.GPU
}
