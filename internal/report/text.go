package report

import (
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
)

// WriteText writes the answer first, then the evidence, then what to do.
func WriteText(w io.Writer, gpus []GPU) error {
	p := &page{}
	for i, group := range bySource(gpus) {
		if i > 0 {
			p.line("")
		}
		p.source(group)
	}
	return p.writeTo(w)
}

func bySource(gpus []GPU) (groups [][]GPU) {
	for len(gpus) > 0 {
		count := 1
		for count < len(gpus) && gpus[count].Source.Path == gpus[0].Source.Path {
			count++
		}
		groups, gpus = append(groups, gpus[:count]), gpus[count:]
	}
	return groups
}

func (s Source) text() string {
	if s.Path != "" {
		s.Kind = s.Path + ": " + s.Kind
	}
	return s.Kind + ", " + brief(s.Seconds)
}

func (p *page) source(gpus []GPU) {
	source := gpus[0].Source
	p.line("%s", source.text())
	for _, note := range source.Notes {
		p.wrapped("Note: ", note)
	}
	if len(gpus) > 1 {
		p.line("")
		for _, g := range gpus {
			mark := ""
			if g.Lags {
				mark = Straggler
			}
			p.line("%-8s %-23s %s  %s", g.device.Label(), g.Analysis.Bottleneck, g.healthBrief(), mark)
		}
	}
	for i, g := range gpus {
		p.line("")
		p.headline(g)
		// The ranks of one job mostly tell the same story.
		if twin := slices.IndexFunc(gpus[:i], g.tellsSameStory); twin >= 0 {
			p.account(g.Analysis)
			p.entry("Evidence", facts(g.Analysis.Evidence))
			if slices.ContainsFunc(phasesToList(g.Phases), func(phase Phase) bool { return !phase.sharedBy(gpus[twin].Phases) }) {
				p.phases(g.Phases)
			}
			p.entry("What to do", "As for "+gpus[twin].device.Label()+".")
			continue
		}
		p.line("")
		p.account(g.Analysis)
		p.evidence(g)
		p.advice(g.Recommendations)
	}
}

func (g GPU) tellsSameStory(other GPU) bool {
	titles := func(g GPU) []string { return each(g.Recommendations, func(r Recommendation) string { return r.Title }) }
	return g.Analysis.Bottleneck == other.Analysis.Bottleneck && len(g.Recommendations) > 0 && reflect.DeepEqual(titles(g), titles(other)) &&
		len(g.Outliers)+len(g.Faults)+len(g.Patterns)+len(g.Processes) == 0 && g.Profile == nil
}

func (g GPU) healthBrief() string {
	if g.Health == nil {
		return "health unknown"
	}
	return fmt.Sprintf("health %s (%d/100)", g.Health.Grade, g.Health.Score)
}

func (p *page) headline(g GPU) {
	name := g.device.Label()
	if g.Identity.Name != "" {
		name += " (" + g.Identity.Name + ")"
	}
	p.verdict(name, g.Analysis)
}

func (p *page) verdict(subject string, a Analysis) {
	if a.Bottleneck == "unknown" {
		p.line("%s: unknown", subject)
	} else {
		p.line("%s: %s, confidence %.2f", subject, a.Bottleneck, a.Confidence)
	}
	p.wrapped("  ", a.Detail)
}

func (p *page) evidence(g GPU) {
	p.entry("Evidence", facts(g.Analysis.Evidence))
	p.entry("Also", strings.Join(g.Analysis.Also, ", "))
	p.entry("Cost", g.Analysis.costText())
	p.entry("Peaks", g.Usage.text())
	p.phases(g.Phases)
	p.profile(g.Profile)
	p.entry("Straggler", each(g.Outliers, func(o Outlier) string { return o.Severity + ": " + o.Detail })...)
	p.findings(slices.Concat(g.Faults, g.Patterns))
	p.entry("Health", g.Health.text())
	p.table("Processes", each(g.Processes, func(process Process) string {
		text := fmt.Sprintf("%d %s", process.PID, process.Name)
		if process.MemoryMiB != nil {
			text += fmt.Sprintf(", %d MiB", *process.MemoryMiB)
		}
		return text
	})...)
	if g.Analysis.Bottleneck != "unknown" { // there they are the advice
		p.entry("To be surer", each(g.Analysis.Missing, func(m Missing) string { return m.Reading + ": " + m.How })...)
	}
}

func (h *Health) text() string {
	if h == nil {
		return ""
	}
	text := fmt.Sprintf("%s (%d/100)", h.Grade, h.Score)
	for _, d := range h.Deductions {
		text += fmt.Sprintf(", -%d %s", d.Points, d.Finding)
	}
	if len(h.Unchecked) > 0 {
		text += "; not checked: " + strings.Join(h.Unchecked, ", ")
	}
	return text
}

func (p *page) findings(findings []Finding) {
	p.entry("Findings", each(findings, func(f Finding) string { return f.Name + " (" + f.Severity + "): " + f.Detail })...)
}

func facts(evidence []Fact) string {
	// No-break spaces would keep a fact on one line, but would also defeat grep.
	return strings.Join(each(evidence, func(f Fact) string { return f.Name + " " + f.quantity() }), ", ")
}

func (f Fact) quantity() string {
	if strings.HasPrefix(f.Unit, "%") {
		return fmt.Sprintf("%g%s", f.Value, f.Unit)
	}
	return strings.TrimSpace(fmt.Sprintf("%g %s", f.Value, f.Unit))
}

func (p *page) account(a Analysis) {
	p.entry("Time", a.timeText())
	p.entry("Cause", a.causeText())
}

func (p *page) phases(phases []Phase) {
	label, listed, width := "Phases", phasesToList(phases), 8
	if len(listed) > 0 && len(listed) < len(phases) {
		verdicts, seconds := timeByVerdict(phases)
		p.entry(label, fmt.Sprintf("%d in all: %s. The longest and the costliest:", len(phases),
			strings.Join(each(verdicts, func(v string) string { return v + " " + brief(seconds[v]) }), ", ")))
		label = ""
	}
	for _, phase := range listed {
		width = max(width, len(phase.From()))
	}
	p.table(label, each(listed, func(phase Phase) string {
		return fmt.Sprintf("from %-*s for %-8s %s", width, phase.From(), brief(phase.Seconds), phase.Bottleneck)
	})...)
}

func (p *page) advice(recommendations []Recommendation) {
	if len(recommendations) > 0 {
		p.line("")
	}
	for _, r := range recommendations {
		p.wrapped(fmt.Sprintf("  [P%d] ", r.Priority), r.Title+". "+r.Explanation)
		for _, action := range r.Actions {
			p.line("       - %s", action) // unwrapped, so that a command can be copied
		}
	}
}
