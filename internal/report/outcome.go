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

func (g GPU) outcome() Outcome {
	findings := slices.Concat(g.Faults, g.Patterns, each(g.Outliers, func(o Outlier) Finding { return Finding{Severity: o.Severity} }))
	o := Outcome{filled("%s: ", g.Source.Path) + g.Identity.label(), holds(g.Analysis, findings), g.Health}
	if g.endsInStall {
		o.Holds = append(o.Holds, string(diagnose.Stalled))
	}
	if g.Lags {
		o.Holds = append(o.Holds, Straggler)
	}
	return o
}

func (m Model) outcome() Outcome {
	return Outcome{Subject: m.Name + filled(" version %s", m.Version), Holds: holds(m.Analysis, m.Findings)}
}

func holds(a Analysis, findings []Finding) []string {
	all := []string{a.Bottleneck}
	for _, f := range findings {
		all = append(all, f.Severity)
		if f.Severity == string(diagnose.Critical) {
			all = append(all, string(diagnose.Warning))
		}
	}
	return all
}
