package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Serving is the report on the models of one or more inference servers.
type Serving struct {
	Source ServingSource `json:"source"`
	Models []Model       `json:"models"`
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

	Analysis        Analysis         `json:"analysis"`
	Findings        []Finding        `json:"findings"`
	Recommendations []Recommendation `json:"recommendations"`
}

// NewServing starts a report on the named files or servers.
func NewServing(kind string, names ...string) *Serving {
	return &Serving{Source: ServingSource{Kind: kind, Names: list(names), Scope: "interval", Notes: []string{}}, Models: []Model{}}
}

// Add takes the models of one server, whose name is empty for a file.
func (s *Serving) Add(server string, load *gpu.ServerLoad, models []serving.Model) {
	s.Source.Seconds, s.Source.Notes = rounded(load.Seconds, 3), append(s.Source.Notes, load.Notes...)
	if load.Lifetime {
		s.Source.Scope = "lifetime"
	}
	ms := func(seconds float64) *float64 { return rounded(1e3*seconds, 3) }
	for _, m := range models {
		analysis := newAnalysis(diagnose.Assessment{Diagnosis: m.Diagnosis, Patterns: m.Findings})
		analysis.Time, analysis.Cost = nil, nil
		s.Models = append(s.Models, Model{
			server, m.Namespace, m.Name, m.Version,
			whole(m.Successes), ms(m.Request), ms(m.Queue), ms(m.Input), ms(m.Infer), ms(m.Output), rounded(m.BatchSize, 3), ms(m.Overhead),
			whole(m.Failures), rounded(m.FailureShare, 4), rounded(m.Rate, 3), rounded(m.CacheHitShare, 4), list(m.GPUs),
			analysis, each(m.Findings, newFinding), each(m.Advice, newRecommendation),
		})
	}
}

// WriteJSON writes one object.
func (s *Serving) WriteJSON(w io.Writer) error { return encode(w, s) }

// WriteText writes a table of the models, then each that is not idle, the most urgent first.
func (s *Serving) WriteText(w io.Writer) error {
	p := &page{}
	p.line("%s", s.Source.text())
	for _, note := range s.Source.Notes {
		p.wrapped("Note: ", note)
	}
	if p.line(""); len(s.Models) == 0 {
		p.line(noModels)
		return p.writeTo(w)
	}
	const row = "%-15s %9s %10s %9s %9s %9s %9s %6s  %s"
	p.line(row, "verdict", "requests", "request ms", "queue", "input", "infer", "output", "batch", "model")
	for _, m := range s.Models {
		p.line(row, m.Analysis.Bottleneck, cell("%d", m.Successes), cell("%.2f", m.Request), cell("%.2f", m.Queue), cell("%.2f", m.Input),
			cell("%.2f", m.Infer), cell("%.2f", m.Output), cell("%.1f", m.BatchSize), s.label(m))
	}
	for _, m := range s.active() {
		p.line("")
		p.verdict(s.label(m), m.Analysis)
		p.line("")
		p.entry("Evidence", facts(m.Analysis.Evidence))
		p.entry("Also", strings.Join(m.Analysis.Also, ", "))
		p.findings(m.Findings)
		p.advice(m.Recommendations)
	}
	return p.writeTo(w)
}

const noModels = "No model is loaded, or the server reports none."

func (s ServingSource) text() string {
	span := "over the time between them"
	if s.Scope == "lifetime" {
		span = "lifetime means, warm-up included"
	} else if s.Seconds != nil {
		span = "over " + brief(*s.Seconds)
	}
	return fmt.Sprintf("%s: %s, %s", strings.Join(s.Names, ", "), s.Kind, span)
}

// active returns the models that are not idle, the most urgent first.
func (s *Serving) active() []Model {
	active := slices.DeleteFunc(slices.Clone(s.Models), func(m Model) bool { return m.Analysis.Bottleneck == string(diagnose.Idle) })
	slices.SortStableFunc(active, func(a, b Model) int { return cmp.Compare(a.urgency(), b.urgency()) })
	return active
}

func (m Model) urgency() int {
	if len(m.Recommendations) == 0 {
		return 4
	}
	return m.Recommendations[0].Priority
}

func (s *Serving) label(m Model) string {
	label := m.Name + " v" + m.Version
	if m.Namespace != "" {
		label = m.Namespace + "/" + label
	}
	if m.Server != "" && len(s.Source.Names) > 1 {
		label += " on " + m.Server
	}
	return label
}

func cell[T any](format string, value *T) string {
	if value == nil {
		return "-"
	}
	return fmt.Sprintf(format, *value)
}
