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

// Document has a table of the models, the worst first, and tells each that is not idle.
func (s *Serving) Document() *Document {
	models := slices.SortedStableFunc(slices.Values(s.Models), func(a, b Model) int {
		return cmp.Or(cmp.Compare(a.urgency(), b.urgency()), cmp.Compare(b.requestTime(), a.requestTime()))
	})
	section := Section{Heading: s.Source.heading(), Notes: s.Source.Notes, Subjects: each(models, s.subject)}
	section.Told = slices.DeleteFunc(slices.Clone(section.Subjects), func(m *Subject) bool { return m.Verdict == string(diagnose.Idle) })
	switch {
	case len(models) == 0:
		section.IfEmpty = "No model is loaded, or the server reports none."
	case slices.ContainsFunc(models, func(m Model) bool { return m.Version != "" }):
		section.Summary = modelSummary(models, section.Subjects)
	default:
		section.Summary = engineSummary(models, section.Subjects)
	}
	if len(models) > 1 && len(section.Told) > 0 {
		lead := section.Told[0]
		section.Answer = present(prose("Answer", fmt.Sprintf("Look first at %s: %s (%s).", lead.Label, lead.Words, lead.Verdict)),
			prose("Why", lead.Detail), firstStep(lead.Advice))
	}
	d := &Document{
		Title: strings.Join(each(s.Source.Names, filepath.Base), ", "), Sections: []Section{section},
		Data: s, Records: modelRecords(s.Models), Outcomes: each(s.Models, Model.outcome),
	}
	if len(s.GPUs) > 0 {
		gpus := OfGPUs(s.GPUs)
		d.Sections, d.Outcomes = append(d.Sections, gpus.Sections...), append(d.Outcomes, gpus.Outcomes...)
	}
	return d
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

func (m Model) urgency() int {
	switch {
	case m.Analysis.Bottleneck == string(diagnose.Failing):
		return 0
	case len(m.Recommendations) == 0:
		return math.MaxInt
	}
	return m.Recommendations[0].Priority
}

// requestTime is that of all its requests.
func (m Model) requestTime() float64 {
	return *cmp.Or(m.Request, new(0.0)) * float64(*cmp.Or(m.Successes, new(0)))
}

func (s *Serving) label(m Model) string {
	label := filled("%s/", m.Namespace) + m.Name + filled(" v%s", m.Version)
	if m.Replica != "" && slices.ContainsFunc(s.Models, func(other Model) bool {
		return other.Name == m.Name && other.Server == m.Server && other.Replica != m.Replica
	}) {
		if m.Version == "" {
			label += filled(", engine %s", m.Replica)
		} else {
			label += filled(", replica %s", m.Replica)
		}
	}
	if len(s.Source.Names) > 1 {
		label += filled(" on %s", m.Server)
	}
	return label
}

func (s *Serving) subject(m Model) *Subject {
	var request Block
	if division := m.requestDivision(); len(division) > 0 && m.Version != "" {
		request.Figure = &Figure{Title: "Time of a request", Division: division}
	}
	label := s.label(m)
	subject := newSubject(label, m.Analysis, m.Recommendations)
	subject.Account = present(slices.Concat(subject.Account, m.Engine.blocks())...)
	subject.Evidence = present(Block{Label: "Also", Verdicts: m.Analysis.Also}, findingsBlock(m.Findings), request)
	if m.Engine != nil {
		subject.Evidence = append(subject.Evidence, present(missingBlock(m.Analysis))...)
	}
	subject.Sheet.Title, subject.Sheet.Readings = "Model: "+label, m.sheetReadings()
	return subject
}

func engineSummary(models []Model, subjects []*Subject) *Summary {
	columns := slices.Concat([]Column{{"Model", SubjectColumn}, {"Verdict", KeyColumn}}, numberColumns("Requests", "Tokens/s", "Request", "First token", "Token gap"))
	rows := make([]Row, len(models))
	for i, m := range models {
		e := cmp.Or(m.Engine, &Engine{})
		rows[i] = rowOf(subjects[i].Label, subjects[i].Verdict, m.requestsCell(), cmp.Or(figure(e.GenerationRate), absent),
			timeCell(m.Request), timeCell(e.FirstToken.Mean), timeCell(e.TokenGap.Mean))
	}
	summary := &Summary{Table: withoutEmptyColumns(columns, rows), Legend: engineParts}
	summary.Name, summary.Lines = "models", linesOf(summary.Table)
	summary.Columns = append(summary.Columns, Column{"Share of a request", SharesColumn})
	for i, m := range models {
		row := &summary.Rows[i]
		row.Subject, row.Cells = subjects[i], append(row.Cells, Cell{Division: cmp.Or(m.Engine, &Engine{}).division()})
	}
	return summary
}

func modelSummary(models []Model, subjects []*Subject) *Summary {
	const line = "%-15s %9s %10s %9s %9s %9s %9s %9s %6s  %s"
	summary := &Summary{
		Table: Table{Name: "models", Columns: slices.Concat(
			[]Column{{"Model", SubjectColumn}, {"Verdict", KeyColumn}},
			numberColumns("Requests", "Request ms", "Queue", "Input", "Infer", "Output", "Overhead", "Batch"),
			[]Column{{"Share of a request", SharesColumn}},
		)},
		Lines:  []string{fmt.Sprintf(line, "verdict", "requests", "request ms", "queue", "input", "infer", "output", "overhead", "batch", "model")},
		Legend: requestParts,
	}
	for i, m := range models {
		s, requests, batch := subjects[i], m.requestsCell(), cell("%.1f", m.BatchSize)
		request, queue := millisecondsCell(m.Request), millisecondsCell(m.Queue)
		input, infer, output, overhead := millisecondsCell(m.Input), millisecondsCell(m.Infer), millisecondsCell(m.Output), millisecondsCell(m.Overhead)
		row := rowOf(s.Label, s.Verdict, requests, request, queue, input, infer, output, overhead, batch)
		row.Subject, row.Cells = s, append(row.Cells, Cell{Division: m.requestDivision()})
		summary.Rows = append(summary.Rows, row)
		summary.Lines = append(summary.Lines, fmt.Sprintf(line, s.Verdict, requests, request, queue, input, infer, output, overhead, batch, s.Label))
	}
	return summary
}

// requestsCell is as the evidence has it.
func (m Model) requestsCell() string {
	if m.Successes == nil {
		return absent
	}
	return Fact{Value: float64(*m.Successes)}.Quantity()
}

func millisecondsCell(ms *float64) string {
	if ms != nil && *ms >= 1000 {
		return figure(ms)
	}
	return cell("%.2f", ms)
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
