package report

import (
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Serving is the report on the models of one or more inference servers.
type Serving struct {
	Source ServingSource `json:"source"`
	Models []Model       `json:"models"`
	// GPUs has those of a log beside the captures.
	GPUs []GPU `json:"gpus,omitempty"`
}

// ServingSource says where the figures came from.
type ServingSource struct {
	Kind  string   `json:"kind"`
	Names []string `json:"names"`
	// Scope is "lifetime" or "interval".
	Scope   string   `json:"scope"`
	Seconds *float64 `json:"duration_seconds"`
	Notes   []string `json:"notes"`
}

// Model is one version of a model. What cannot be computed is null.
type Model struct {
	Server    string `json:"server,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"model"`
	Version   string `json:"version"`
	Replica   string `json:"replica,omitempty"`

	Successes     *int     `json:"successful_requests"`
	Request       *float64 `json:"mean_request_ms"`
	Queue         *float64 `json:"mean_queue_ms"`
	Input         *float64 `json:"mean_input_ms"`
	Infer         *float64 `json:"mean_infer_ms"`
	Output        *float64 `json:"mean_output_ms"`
	BatchSize     *float64 `json:"mean_batch_size"`
	Overhead      *float64 `json:"mean_overhead_ms"`
	Failures      *int     `json:"failed_requests"`
	FailureShare  *float64 `json:"failure_share"`
	Rate          *float64 `json:"requests_per_second"`
	CacheHitShare *float64 `json:"cache_hit_share"`
	GPUs          []string `json:"gpu_uuids"`
	// Engine is there for an LLM.
	Engine *Engine `json:"engine,omitempty"`

	Analysis        Analysis         `json:"analysis"`
	Findings        []Finding        `json:"findings"`
	Recommendations []Recommendation `json:"recommendations"`

	replicas int
}

// NewServing starts a report on the named files or servers.
func NewServing(kind string, names ...string) *Serving {
	return &Serving{Source: ServingSource{Kind: kind, Names: list(names), Scope: "interval", Notes: []string{}}, Models: []Model{}}
}

// Add takes the models of one server, whose name is empty for a file.
func (s *Serving) Add(server string, load *gpu.ServerLoad, models []serving.Model) {
	s.Source.Seconds = rounded(load.Seconds, 3)
	if load.Lifetime {
		s.Source.Scope = "lifetime"
	}
	notes := nonEmpty(load.GPUsFrom)
	if slices.ContainsFunc(models, func(m serving.Model) bool { return m.Successes > 0 && m.Failures == 0 }) &&
		!slices.ContainsFunc(models, func(m serving.Model) bool { return m.Failures > 0 }) {
		notes = append(notes, nonEmpty(load.Terms.UncountedFailures)...)
	}
	for _, note := range slices.Concat(load.Notes, notes) {
		if !slices.Contains(s.Source.Notes, note) {
			s.Source.Notes = append(s.Source.Notes, note)
		}
	}
	ms := milliseconds
	for _, m := range models {
		analysis := newAnalysis(diagnose.Assessment{Diagnosis: m.Diagnosis, Patterns: m.Findings})
		analysis.Time, analysis.Cost = nil, nil
		s.Models = append(s.Models, Model{
			server, m.Namespace, m.Name, m.Version, m.Replica,
			whole(m.Successes), ms(m.Request), ms(m.Queue), ms(m.Input), ms(m.Infer), ms(m.Output), rounded(m.BatchSize, 3), ms(m.Overhead),
			whole(m.Failures), rounded(m.FailureShare, 4), rounded(m.Rate, 3), rounded(m.CacheHitShare, 4), list(m.GPUs), newEngine(m.Engine),
			analysis, each(m.Findings, newFinding), each(m.Advice, newRecommendation), m.Replicas,
		})
	}
}
