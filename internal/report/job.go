package report

import (
	"math"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/job"
)

// Job is the report on a job that was watched from its start to its end.
type Job struct {
	Seconds float64  `json:"duration_seconds"`
	Joules  *float64 `json:"energy_joules"`
	// GPUSeconds adds up the GPUs. One that has MIG instances is counted in them.
	GPUSeconds map[string]float64 `json:"gpu_seconds_by_verdict"`
	Phases     []NamedPhase       `json:"named_phases"`
	GPUs       []GPU              `json:"gpus"`
	Steps      *JobSteps          `json:"steps"`
	Notes      []string           `json:"notes"`
}

// JobSteps has the steps and the throughput of one process, however many counted them side by side.
type JobSteps struct {
	*Steps
	Processes int `json:"processes"`
}

// Usage is about all of a job's time on one GPU.
type Usage struct {
	Samples           int                `json:"samples"`
	Seconds           map[string]float64 `json:"seconds_by_verdict"`
	Joules            *float64           `json:"energy_joules"`
	MeanUtilization   *float64           `json:"mean_gpu_utilization"`
	MeanMemoryBusy    *float64           `json:"mean_memory_utilization"`
	MeanTemperature   *float64           `json:"mean_temperature_c"`
	PeakUtilization   *float64           `json:"peak_gpu_utilization"`
	PeakMemoryPercent *float64           `json:"peak_memory_used_pct"`
	PeakTemperature   *float64           `json:"peak_temperature_c"`
	PeakPower         *float64           `json:"peak_power_w"`
}

// NamedPhase is all the time that the job spent under one name.
type NamedPhase struct {
	Name    string  `json:"name"`
	Entries int     `json:"entries"`
	Seconds float64 `json:"duration_seconds"`
	// GPUs is in the order of the job's.
	GPUs []PhaseGPU `json:"gpus"`
}

// PhaseGPU is one GPU in a named phase.
type PhaseGPU struct {
	Index           int              `json:"index"`
	UUID            string           `json:"uuid"`
	Analysis        Analysis         `json:"analysis"`
	Recommendations []Recommendation `json:"recommendations"`
}

// NewJob reports on a job.
func NewJob(result job.Result) *Job {
	j := &Job{Seconds: round(result.Duration.Seconds(), 3), GPUSeconds: map[string]float64{}, Notes: list(result.Notes)}
	if s := newSteps(result.Steps); s != nil {
		j.Steps = &JobSteps{s, result.Processes}
	}
	joules := math.NaN()
	j.GPUs = each(result.GPUs, func(g job.GPU) GPU {
		report := New(Source{Kind: "live GPUs", Notes: result.Notes}, g.Track, g.Assessment, g.Processes)
		report.Usage = newUsage(&g.Usage, g.Phases, result.Duration)
		if !slices.ContainsFunc(result.GPUs, func(other job.GPU) bool { return other.Device.Parent == g.Device.ID() }) {
			for verdict, seconds := range report.Usage.Seconds {
				j.GPUSeconds[verdict] = round(j.GPUSeconds[verdict]+seconds, 3)
			}
		}
		if used := g.Usage.Joules(); math.IsNaN(joules) {
			joules = used
		} else if used > 0 {
			joules += used
		}
		return report
	})
	j.Joules = rounded(joules, 1)
	j.Phases = each(result.Phases, func(p job.Phase) NamedPhase {
		named := NamedPhase{p.Name, p.Entries, round(p.Duration.Seconds(), 3), []PhaseGPU{}}
		for i, a := range p.Assessments {
			d := result.GPUs[i].Device
			// Patterns over time mean nothing where visits were joined end to end.
			named.GPUs = append(named.GPUs, PhaseGPU{d.Index, d.UUID, newAnalysis(diagnose.Assessment{Diagnosis: a.Diagnosis}), each(a.Advice, newRecommendation)})
		}
		return named
	})
	return j
}

func newUsage(u *job.Usage, phases []diagnose.Phase, ran time.Duration) *Usage {
	// Each sample stands for an interval, and the last one's reaches past the job's end.
	var judged time.Duration
	for _, p := range phases {
		judged += p.Duration
	}
	seconds, scale := map[string]float64{}, 1.0
	if judged > ran {
		scale = ran.Seconds() / judged.Seconds()
	}
	for _, p := range phases {
		seconds[string(p.Verdict)] = round(seconds[string(p.Verdict)]+scale*p.Duration.Seconds(), 3)
	}
	return &Usage{
		Samples: u.Samples, Seconds: seconds, Joules: rounded(u.Joules(), 1),
		MeanUtilization: rounded(u.Mean(gpu.Busy), 1), MeanMemoryBusy: rounded(u.Mean(gpu.MemoryBusy), 1), MeanTemperature: rounded(u.Mean(gpu.Temperature), 1),
		PeakUtilization: rounded(u.Peak(gpu.Busy), 1), PeakMemoryPercent: rounded(100*u.Peak(gpu.MemoryUsed)/u.Peak(gpu.MemoryTotal), 1),
		PeakTemperature: rounded(u.Peak(gpu.Temperature), 1), PeakPower: rounded(u.Peak(gpu.Power), 1),
	}
}
