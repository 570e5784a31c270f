package render

import (
	"fmt"
	"io"

	"github.com/gpuwhy/gpuwhy/internal/report"
)

// Plain writes NVSonar's layout, with one key and value a line and nothing wrapped.
func Plain(w io.Writer, d *report.Document) error {
	t := &terminal{}
	for _, section := range d.Sections {
		var notes []string
		for _, note := range section.Notes {
			notes = append(notes, "- "+note)
		}
		for _, subject := range section.Subjects {
			t.sheet(subject)
			t.list("Notes", notes)
		}
		if section.IfEmpty != "" {
			t.line("%s", section.IfEmpty)
			t.list("Notes", notes)
		}
	}
	return t.writeTo(w)
}

func (t *terminal) sheet(s *report.Subject) {
	t.line("%s", s.Sheet.Title)
	for _, pair := range s.Sheet.Readings {
		t.line("  %s: %s", pair.Key, pair.Value)
	}
	t.line("")
	t.line("  Bottleneck: %s", s.Sheet.Verdict)
	t.line("  %s", s.Detail)
	for _, block := range s.Account {
		for _, item := range block.Items {
			t.line("  %s: %s", block.Label, item)
		}
	}
	var advice []string
	for _, r := range s.Advice {
		advice = append(advice, fmt.Sprintf("[P%d] %s", r.Priority, r.Title))
		for _, action := range r.Actions {
			advice = append(advice, "  - "+action)
		}
	}
	t.list("Warnings", s.Sheet.Warnings)
	t.list("Recommendations", advice)
	t.list("Processes", s.Sheet.Processes)
}

func (t *terminal) list(title string, lines []string) {
	if len(lines) > 0 {
		t.line("")
		t.line("  %s:", title)
	}
	for _, line := range lines {
		t.line("    %s", line)
	}
}
