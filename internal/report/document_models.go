package report

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

// Document has a table of the models, and tells each that is not idle, the most urgent first.
func (s *Serving) Document() *Document {
	section := Section{Heading: s.Source.heading(), Notes: s.Source.Notes, Subjects: each(s.Models, s.subject)}
	section.Told = slices.DeleteFunc(slices.Clone(section.Subjects), func(m *Subject) bool { return m.Verdict == string(diagnose.Idle) })
	slices.SortStableFunc(section.Told, func(a, b *Subject) int { return cmp.Compare(urgency(a.Advice), urgency(b.Advice)) })
	if len(s.Models) == 0 {
		section.IfEmpty = "No model is loaded, or the server reports none."
	} else {
		section.Summary = modelSummary(s.Models, section.Subjects)
	}
	return &Document{
		Title: strings.Join(each(s.Source.Names, filepath.Base), ", "), Sections: []Section{section},
		Data: s, Records: modelRecords(s.Models), Outcomes: each(s.Models, Model.outcome),
	}
}

func (s ServingSource) heading() string {
	span := "over the time between them"
	if s.Scope == "lifetime" {
		span = "lifetime means, warm-up included"
	} else if s.Seconds != nil {
		span = "over " + Brief(*s.Seconds)
	}
	return fmt.Sprintf("%s: %s, %s", strings.Join(s.Names, ", "), s.Kind, span)
}

func urgency(advice []Recommendation) int {
	if len(advice) == 0 {
		return math.MaxInt
	}
	return advice[0].Priority
}

func (s *Serving) subject(m Model) *Subject {
	label := filled("%s/", m.Namespace) + m.Name + " v" + m.Version
	if len(s.Source.Names) > 1 {
		label += filled(" on %s", m.Server)
	}
	var request Block
	if division := m.requestDivision(); len(division) > 0 {
		request.Figure = &Figure{Title: "Time of a request", Division: division}
	}
	subject := newSubject(label, m.Analysis, m.Recommendations)
	subject.Evidence = present(Block{Label: "Also", Verdicts: m.Analysis.Also}, findingsBlock(m.Findings), request)
	subject.Sheet.Title, subject.Sheet.Readings = "Model: "+label, m.sheetReadings()
	return subject
}

func modelSummary(models []Model, subjects []*Subject) *Summary {
	const line = "%-15s %9s %10s %9s %9s %9s %9s %6s  %s"
	summary := &Summary{
		Table: Table{Name: "models", Columns: slices.Concat(
			[]Column{{"Model", SubjectColumn}, {"Verdict", KeyColumn}},
			numberColumns("Requests", "Request ms", "Queue", "Input", "Infer", "Output", "Batch"),
			[]Column{{"Share of a request", SharesColumn}},
		)},
		Lines:  []string{fmt.Sprintf(line, "verdict", "requests", "request ms", "queue", "input", "infer", "output", "batch", "model")},
		Legend: requestParts,
	}
	for i, m := range models {
		s, requests, batch := subjects[i], cell("%d", m.Successes), cell("%.1f", m.BatchSize)
		request, queue := cell("%.2f", m.Request), cell("%.2f", m.Queue)
		input, infer, output := cell("%.2f", m.Input), cell("%.2f", m.Infer), cell("%.2f", m.Output)
		row := rowOf(s.Label, s.Verdict, requests, request, queue, input, infer, output, batch)
		row.Subject, row.Cells = s, append(row.Cells, Cell{Division: m.requestDivision()})
		summary.Rows = append(summary.Rows, row)
		summary.Lines = append(summary.Lines, fmt.Sprintf(line, s.Verdict, requests, request, queue, input, infer, output, batch, s.Label))
	}
	return summary
}

var requestParts = []string{"queue", "input", "infer", "output", "overhead"}

// requestDivision leaves empty what the server does not report. An ensemble's parallel steps add up to more than a request.
func (m Model) requestDivision() (division []Share) {
	if m.Request == nil {
		return nil
	}
	parts, total := []*float64{m.Queue, m.Input, m.Infer, m.Output, m.Overhead}, 0.0
	for _, ms := range parts {
		if ms != nil {
			total += *ms
		}
	}
	for i, ms := range parts {
		if ms != nil {
			division = withShare(division, requestParts[i], fmt.Sprintf("%.2f ms", *ms), *ms/max(total, *m.Request))
		}
	}
	return division
}
