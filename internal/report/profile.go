package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Profile is what a profiler's file holds besides the verdict. What it does not show is null.
type Profile struct {
	Counters []Counter   `json:"counters"`
	Trace    *Trace      `json:"trace"`
	Steps    *TraceSteps `json:"steps"`
	Ranks    *Ranks      `json:"ranks"`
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

// Trace has shares of one span. Extent says what that covers.
type Trace struct {
	Seconds       float64        `json:"duration_seconds"`
	Extent        gpu.Extent     `json:"extent"`
	Rank          *int           `json:"rank"`
	Division      []Part         `json:"time_division"`
	Kernels       []Kernel       `json:"kernels"`
	Classes       []Class        `json:"kernel_classes"`
	Gaps          []Gaps         `json:"gaps"`
	Communication *Communication `json:"communication"`
	Copies        []Copies       `json:"copies"`
	Ranges        []Range        `json:"nvtx_ranges"`
	Launch        Launch         `json:"launch"`
}

// Part is one part of the trace's time.
type Part struct {
	Name    string  `json:"name"`
	Seconds float64 `json:"seconds"`
	Share   float64 `json:"share"`
}

// Kernel is one of the kernels that took the most time. Its share is less than its seconds where others ran beside it.
type Kernel struct {
	Name      string             `json:"name"`
	Class     gpu.KernelClass    `json:"class"`
	Precision *gpu.Precision     `json:"precision"`
	Launches  int                `json:"launches"`
	Seconds   float64            `json:"seconds"`
	Share     float64            `json:"share"`
	Samples   int                `json:"counter_samples"`
	Counters  map[string]float64 `json:"counters"`
	// Bottleneck is null where the kernel has too few samples.
	Bottleneck *string  `json:"bottleneck"`
	Confidence *float64 `json:"confidence"`
	Detail     string   `json:"detail"`
}

// Class sums up the kernels of one class. Precisions has the parts whose names tell one, the largest first.
type Class struct {
	Part
	Launches   int    `json:"launches"`
	Precisions []Part `json:"precisions"`
}

// Gaps sums up the GPU's idle time under one activity of the host, in one of its ranges.
type Gaps struct {
	Activity       gpu.Activity `json:"activity"`
	Range          *string      `json:"range"`
	Count          int          `json:"count"`
	Seconds        float64      `json:"seconds"`
	Share          float64      `json:"share"`
	LongestSeconds float64      `json:"longest_seconds"`
}

// Communication is the time in collectives: exposed where no other kernel runs beside them.
type Communication struct {
	Seconds    float64 `json:"seconds"`
	Exposed    float64 `json:"exposed_share"`
	Overlapped float64 `json:"overlapped_share"`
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

// Range sums up the host's ranges whose names differ at most in their numbers.
type Range struct {
	Name          string   `json:"name"`
	Count         int      `json:"count"`
	Seconds       float64  `json:"seconds"`
	KernelSeconds *float64 `json:"kernel_seconds"`
}

// Launch is what it costs to start the kernels.
type Launch struct {
	Kernels         int      `json:"kernels"`
	InGraphs        int      `json:"kernels_in_graphs"`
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
		p.Trace, p.Steps = newTrace(track.Trace, kernels), newTraceSteps(track.Trace.Steps)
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

func orNil[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

func shareOf(t *gpu.Trace, d time.Duration) float64 { return round(t.Share(d), 4) }

func newKernel(t *gpu.Trace, k diagnose.KernelDiagnosis) Kernel {
	kernel := Kernel{
		Name: k.Name, Class: k.Class, Precision: orNil(k.Precision), Launches: k.Launches, Seconds: k.Time.Seconds(), Share: shareOf(t, k.Own),
		Samples: k.Samples, Counters: map[string]float64{}, Detail: k.Detail,
	}
	for name, reading := range kernelCounters {
		if value, ok := k.Readings.Get(reading); ok {
			kernel.Counters[name] = round(value, 1)
		}
	}
	if k.Verdict != "" {
		kernel.Bottleneck, kernel.Confidence = new(string(k.Verdict)), &k.Confidence
	}
	return kernel
}

func newClasses(t *gpu.Trace) []Class {
	part := func(name string, match func(gpu.KernelKind) bool) Part {
		took := t.WorkOf(match).Time
		return Part{name, took.Seconds(), shareOf(t, took)}
	}
	longestFirst := func(a, b Part) int { return cmp.Compare(b.Seconds, a.Seconds) }
	classes := []Class{}
	for _, w := range t.Work {
		inClass := func(k gpu.KernelKind) bool { return k.Class == w.Class }
		i := slices.IndexFunc(classes, func(c Class) bool { return c.Name == string(w.Class) })
		if i < 0 {
			i, classes = len(classes), append(classes, Class{part(string(w.Class), inClass), t.WorkOf(inClass).Launches, []Part{}})
		}
		if c := &classes[i]; w.Precision != "" && !slices.ContainsFunc(c.Precisions, func(p Part) bool { return p.Name == string(w.Precision) }) {
			c.Precisions = append(c.Precisions, part(string(w.Precision), func(k gpu.KernelKind) bool { return inClass(k) && k.Precision == w.Precision }))
			slices.SortStableFunc(c.Precisions, longestFirst)
		}
	}
	slices.SortStableFunc(classes, func(a, b Class) int { return longestFirst(a.Part, b.Part) })
	return classes
}

func newCommunication(t *gpu.Trace) *Communication {
	if t.Communication == 0 {
		return nil
	}
	return &Communication{t.Communication.Seconds(), shareOf(t, t.Division.Collectives), shareOf(t, t.Communication-t.Division.Collectives)}
}

func newTrace(t *gpu.Trace, diagnoses []diagnose.KernelDiagnosis) *Trace {
	kernels := each(diagnoses, func(k diagnose.KernelDiagnosis) Kernel { return newKernel(t, k) })
	slices.SortStableFunc(kernels, func(a, b Kernel) int { return cmp.Compare(b.Share, a.Share) })
	return &Trace{
		Seconds: t.Span.Seconds(), Extent: t.Extent, Rank: t.Rank, Kernels: kernels, Classes: newClasses(t), Communication: newCommunication(t),
		Division: each(t.Division.Parts(), func(p gpu.Part) Part { return Part{p.Name, p.Time.Seconds(), shareOf(t, p.Time)} }),
		Gaps: each(t.Gaps, func(g gpu.Gaps) Gaps {
			return Gaps{g.Activity, orNil(g.Range), g.Count, g.Time.Seconds(), shareOf(t, g.Time), g.Longest.Seconds()}
		}),
		Copies: each(t.Copies, func(c gpu.Copies) Copies {
			return Copies{string(c.Direction), c.Count, c.Bytes, c.Time.Seconds(), c.PageableBytes, c.PageableTime.Seconds()}
		}),
		Ranges: each(t.Ranges, func(r gpu.Range) Range { return Range{r.Name, r.Count, r.Time.Seconds(), secondsOrNil(r.KernelTime)} }),
		Launch: Launch{t.Launch.Kernels, t.Launch.InGraphs, t.Launch.ShortGaps.Seconds(), secondsOrNil(t.Launch.CallTime)},
	}
}
