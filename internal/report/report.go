// Package report turns what the engine found into a Document, which package render
// lays out. The JSON is NVSonar's report with more keys:
// "mb" and "gb" mean MiB and GiB.
package report

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// GPU is the report on one GPU. What was not read is null.
type GPU struct {
	Source          Source           `json:"source"`
	Identity        Identity         `json:"gpu"`
	Analysis        Analysis         `json:"analysis"`
	Health          *Health          `json:"health"`
	Metrics         Metrics          `json:"metrics"`
	Throttle        Throttle         `json:"throttle"`
	PCIe            PCIe             `json:"pcie"`
	ECC             ECC              `json:"ecc"`
	Phases          []Phase          `json:"phases"`
	Patterns        []Finding        `json:"patterns"`
	Faults          []Finding        `json:"faults"`
	Outliers        []Outlier        `json:"outliers"`
	Recommendations []Recommendation `json:"recommendations"`
	Processes       []Process        `json:"processes"`
	Profile         *Profile         `json:"profile,omitempty"`
	// Lags marks a straggler.
	Lags  bool   `json:"-"`
	Usage *Usage `json:"usage,omitempty"`
	// Steps is that of a recorded run.
	Steps *Steps `json:"steps,omitempty"`

	samples     []gpu.Sample
	sampleCount int
	// span is the GPU's own time, within the source's.
	span        Clock
	holes       []diagnose.Hole
	partitioned bool
	// processCount is nil where the list was not read.
	processCount *int
	endsInStall  bool
	run          run
	// traced is nil without a trace.
	traced *traced
}

// Source says where the readings came from.
type Source struct {
	Kind    string   `json:"kind"`
	Path    string   `json:"path,omitempty"`
	Seconds float64  `json:"duration_seconds"`
	Notes   []string `json:"notes"`
	// Start is given where the source has dates. It has a zone only if they do.
	Start string `json:"start_time,omitempty"`

	// clock is shared by the GPUs of a file. Without it, each has its own.
	clock *Clock
}

// Identity names a GPU.
type Identity struct {
	Index    int    `json:"index"`
	Name     string `json:"name"`
	UUID     string `json:"uuid"`
	Driver   string `json:"driver"`
	CUDA     string `json:"cuda"`
	BusID    string `json:"pci_bus_id"`
	Host     string `json:"host,omitempty"`
	Instance string `json:"mig_instance,omitempty"`
	Parent   string `json:"parent_uuid,omitempty"`
}

// IdentityOf names a device as a report does.
func IdentityOf(d gpu.Device) Identity {
	return Identity{d.Index, d.Name, d.UUID, d.Driver, d.CUDA, d.BusID, d.Host, d.Instance, d.Parent}
}

func (id Identity) label() string {
	return gpu.Device{Host: id.Host, Index: id.Index, Instance: id.Instance}.Label()
}

// Process is a process that holds the GPU.
type Process struct {
	PID         int    `json:"pid"`
	Name        string `json:"name"`
	MemoryMiB   *int   `json:"used_memory_mb"`
	Utilization *int   `json:"gpu_utilization"`
	// CPU is in % of one core.
	CPU *int `json:"cpu_utilization"`
	UID *int `json:"uid"`
}

// New reports on the track of one GPU.
func New(source Source, track gpu.Track, a diagnose.Assessment, processes []gpu.Process) GPU {
	d, samples := track.Device, samplesOfVerdict(track.Samples, a)
	means := samples
	if len(a.Phases) > 0 && !a.Readings.Empty() {
		means = readings{a.Readings} // the judge saw every sample, and the track may be thinned
	}
	source.Notes, source.Seconds = list(source.Notes), round(secondsOf(track.Samples), 6)
	if a.Time[diagnose.Broken] > 0 { // the samples end where the GPU went
		source.Seconds = round(a.Time.Total(), 6)
	}
	span := clockOf([]gpu.Track{track}, true)
	if len(track.Samples) == 0 && len(a.Phases) > 0 {
		span.Start = a.Phases[0].Start
	}
	source.clock = cmp.Or(source.clock, &span)
	source.Start = source.clock.stamp(source.clock.Start)
	holes := holesToTell(a.Holes)
	g := GPU{
		Source: source, span: span, sampleCount: len(track.Samples), holes: holes, partitioned: d.Partitioned,
		Identity: IdentityOf(d),
		Health:   newHealth(a.Health),
		Metrics:  newMetrics(means, samples), Throttle: newThrottle(means), PCIe: newPCIe(samples, a), ECC: newECC(track.Samples),
		Phases: newPhases(a.Phases, holes, *source.clock), Patterns: each(a.Patterns, newFinding), Faults: each(a.Faults, newFinding),
		Profile: newProfile(track, a.Kernels), samples: track.Samples, endsInStall: a.EndsInStall,
	}
	g.conclude(a)
	if track.Trace != nil && len(track.Samples) > 0 {
		trace := *track.Trace // a pointer into the reader's timeline would keep all of that
		g.traced = &traced{trace: &trace, start: track.Samples[0].Time, assessment: a}
	}
	if processes != nil {
		g.processCount = new(len(processes))
	}
	g.Processes = each(processes, func(p gpu.Process) Process {
		process := Process{PID: p.PID, Name: p.Name, UID: p.UID}
		if p.Name == "" {
			process.Name = "unknown"
		}
		if p.Memory != nil {
			process.MemoryMiB = mebibytes(*p.Memory)
		}
		if p.Busy != nil {
			process.Utilization = whole(*p.Busy)
		}
		if p.CPU != nil {
			process.CPU = whole(*p.CPU)
		}
		return process
	})
	return g
}

// conclude takes what other GPUs may still change.
func (g *GPU) conclude(a diagnose.Assessment) {
	g.Analysis, g.Recommendations = newAnalysis(a), each(a.Recommendations, newRecommendation)
	g.Outliers, g.Lags = each(a.Outliers, newOutlier), slices.ContainsFunc(a.Outliers, diagnose.Outlier.Lags)
}

// OfRecording reports on each GPU of a recording. The assessments are in the order of its tracks.
func OfRecording(kind, path string, recording *gpu.Recording, assessments []diagnose.Assessment) []GPU {
	gpus, clock := make([]GPU, len(recording.Tracks)), clockOf(recording.Tracks, recording.Dated)
	for i, a := range assessments {
		gpus[i] = New(Source{Kind: kind, Path: path, Notes: recording.Notes, clock: &clock}, recording.Tracks[i], a, nil)
	}
	return gpus
}

// Revised returns another judgement of the same GPU, in this one's place in its source.
func (g GPU) Revised(track gpu.Track, a diagnose.Assessment) GPU {
	revised := New(g.Source, track, a, nil)
	revised.Steps = g.Steps
	return revised
}

// KeepSamples bounds the samples that the GPU's timelines are drawn from. Its figures stay as they are.
func (g *GPU) KeepSamples(limit int) { g.samples = gpu.Thinned(g.samples, limit) }

func oneOrAll[T any](items []T) any {
	if len(items) == 1 {
		return items[0]
	}
	return items
}

func secondsOf(samples []gpu.Sample) float64 {
	if len(samples) == 0 {
		return 0
	}
	last := samples[len(samples)-1]
	return (last.Time.Sub(samples[0].Time) + last.Span).Seconds()
}

// each and list never return nil, which JSON would show as null.
func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// groupsOf keeps the items' order, within a group and among the groups' first items.
func groupsOf[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	places := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, known := places[k]; !known {
			places[k], groups = len(groups), append(groups, nil)
		}
		groups[places[k]] = append(groups[places[k]], item)
	}
	return groups
}

func list[T any](items []T) []T { return append([]T{}, items...) }

func round(x float64, decimals int) float64 {
	scale := math.Pow10(decimals)
	return math.Round(x*scale) / scale
}

// rounded, whole and mebibytes turn NaN, an unread value, into nil.
func rounded(x float64, decimals int) *float64 {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return nil
	}
	return new(round(x, decimals))
}

func whole(x float64) *int {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return nil
	}
	return new(int(math.Round(x)))
}

func mebibytes(bytes float64) *int { return whole(math.Floor(bytes / gpu.MiB)) }
