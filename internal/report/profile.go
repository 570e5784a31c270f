package report

import (
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Profile is what an nsys report holds besides the verdict. Trace is null without a CUDA trace.
type Profile struct {
	Counters []Counter `json:"counters"`
	Trace    *Trace    `json:"trace"`
}

// Counter is one hardware counter.
type Counter struct {
	Name      string `json:"name"`
	Unit      string `json:"unit"`
	Recording *Stats `json:"recording"`
	Working   *Stats `json:"working"`
}

// Stats describes a counter's samples.
type Stats struct {
	Samples int64   `json:"samples"`
	Mean    float64 `json:"mean"`
	P50     float64 `json:"p50"`
	P90     float64 `json:"p90"`
	P99     float64 `json:"p99"`
	Max     float64 `json:"max"`
}

// Trace covers the GPU's first operation to its last.
type Trace struct {
	Seconds  float64  `json:"duration_seconds"`
	Division []Part   `json:"time_division"`
	Kernels  []Kernel `json:"kernels"`
	Copies   []Copies `json:"copies"`
	Ranges   []Range  `json:"nvtx_ranges"`
	Launch   Launch   `json:"launch"`
}

// Part is one part of the trace's time.
type Part struct {
	Name    string  `json:"name"`
	Seconds float64 `json:"seconds"`
	Share   float64 `json:"share"`
}

// Kernel is one of the kernels that took the most time.
type Kernel struct {
	Name     string             `json:"name"`
	Launches int                `json:"launches"`
	Seconds  float64            `json:"seconds"`
	Share    float64            `json:"share"`
	Samples  int                `json:"counter_samples"`
	Counters map[string]float64 `json:"counters"`
	// Bottleneck is null where the kernel has too few samples.
	Bottleneck *string  `json:"bottleneck"`
	Confidence *float64 `json:"confidence"`
	Detail     string   `json:"detail"`
}

// Copies sums up the copies in one direction.
type Copies struct {
	Direction       string  `json:"direction"`
	Count           int     `json:"count"`
	Bytes           int64   `json:"bytes"`
	Seconds         float64 `json:"seconds"`
	PageableBytes   int64   `json:"pageable_bytes"`
	PageableSeconds float64 `json:"pageable_seconds"`
}

// Range sums up the NVTX ranges of one name.
type Range struct {
	Name          string   `json:"name"`
	Count         int      `json:"count"`
	Seconds       float64  `json:"seconds"`
	KernelSeconds *float64 `json:"kernel_seconds"`
}

// Launch is what it costs to start the kernels.
type Launch struct {
	Kernels         int      `json:"kernels"`
	ShortGapSeconds float64  `json:"short_gap_seconds"`
	CallSeconds     *float64 `json:"call_seconds"`
}

func newProfile(track gpu.Track, kernels []diagnose.KernelDiagnosis) *Profile {
	if track.Trace == nil && len(track.Counters) == 0 {
		return nil
	}
	p := &Profile{Counters: each(track.Counters, func(c gpu.CounterStats) Counter {
		return Counter{c.Name, c.Unit, newStats(c.Recording), newStats(c.Working)}
	})}
	if track.Trace != nil {
		p.Trace = newTrace(track.Trace, kernels)
	}
	return p
}

func newStats(s gpu.Stats) *Stats {
	if s.Count == 0 {
		return nil
	}
	return &Stats{s.Count, round(s.Mean, 4), round(s.P50, 4), round(s.P90, 4), round(s.P99, 4), round(s.Max, 4)}
}

func secondsOrNil(d *time.Duration) *float64 {
	if d == nil {
		return nil
	}
	return new(d.Seconds())
}

var kernelCounters = map[string]gpu.Reading{
	"sm_active": gpu.SMActive, "sm_issue": gpu.SMIssue, "occupancy": gpu.Occupancy, "tensor_active": gpu.TensorActive,
	"dram_active": gpu.DRAMActive, "kernel_fill": gpu.KernelFill,
}

func newTrace(t *gpu.Trace, kernels []diagnose.KernelDiagnosis) *Trace {
	share := func(d time.Duration) float64 { return round(float64(d)/float64(max(1, t.Span)), 4) }
	return &Trace{
		Seconds:  t.Span.Seconds(),
		Division: each(t.Division.Parts(), func(p gpu.Part) Part { return Part{p.Name, p.Time.Seconds(), share(p.Time)} }),
		Kernels: each(kernels, func(k diagnose.KernelDiagnosis) Kernel {
			kernel := Kernel{k.Name, k.Launches, k.Time.Seconds(), share(k.Time), k.Samples, map[string]float64{}, nil, nil, k.Detail}
			for name, reading := range kernelCounters {
				if value, ok := k.Readings.Get(reading); ok {
					kernel.Counters[name] = round(value, 1)
				}
			}
			if k.Verdict != "" {
				kernel.Bottleneck, kernel.Confidence = new(string(k.Verdict)), &k.Confidence
			}
			return kernel
		}),
		Copies: each(t.Copies, func(c gpu.Copies) Copies {
			return Copies{string(c.Direction), c.Count, c.Bytes, c.Time.Seconds(), c.PageableBytes, c.PageableTime.Seconds()}
		}),
		Ranges: each(t.Ranges, func(r gpu.Range) Range { return Range{r.Name, r.Count, r.Time.Seconds(), secondsOrNil(r.KernelTime)} }),
		Launch: Launch{t.Launch.Kernels, t.Launch.ShortGaps.Seconds(), secondsOrNil(t.Launch.CallTime)},
	}
}
