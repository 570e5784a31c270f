package report

import (
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

// Straggler is what holds of a GPU that lags its job.
const Straggler = "straggler"

// Outcome is what a script may act on, for one GPU or model.
type Outcome struct {
	Subject string
	// Holds has the verdict, the severities that its findings reach, and Straggler.
	Holds  []string
	Health *Health
}

// Outcomes sums up each GPU.
func Outcomes(gpus []GPU) []Outcome {
	return each(gpus, func(g GPU) Outcome {
		findings := slices.Concat(g.Faults, g.Patterns, each(g.Outliers, func(o Outlier) Finding { return Finding{Severity: o.Severity} }))
		o := Outcome{g.device.Label(), holds(g.Analysis, findings), g.Health}
		if g.Source.Path != "" {
			o.Subject = g.Source.Path + ": " + o.Subject
		}
		if g.endsInStall {
			o.Holds = append(o.Holds, string(diagnose.Stalled))
		}
		if g.Lags {
			o.Holds = append(o.Holds, Straggler)
		}
		return o
	})
}

// Outcomes sums up each model.
func (s *Serving) Outcomes() []Outcome {
	return each(s.Models, func(m Model) Outcome {
		return Outcome{Subject: m.Name + " version " + m.Version, Holds: holds(m.Analysis, m.Findings)}
	})
}

func holds(a Analysis, findings []Finding) []string {
	all := []string{a.Bottleneck}
	for _, f := range findings {
		if all = append(all, f.Severity); f.Severity == string(diagnose.Critical) {
			all = append(all, string(diagnose.Warning))
		}
	}
	return all
}
