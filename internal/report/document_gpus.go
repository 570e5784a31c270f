package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

// OfGPUs is the report on GPUs, with a section for each source. Its data is an object for one GPU, and an array for several.
func OfGPUs(gpus []GPU) *Document {
	jobs := joinRanks(gpus)
	d := &Document{Data: oneOrAll(gpus), Records: gpuRecords(gpus), Outcomes: each(gpus, GPU.outcome)}
	sources := bySource(gpus)
	d.Sections = each(sources, gpuSection)
	d.Title = strings.Join(each(sources, func(gpus []GPU) string { return filepath.Base(cmp.Or(gpus[0].Source.Path, gpus[0].Source.Kind)) }), ", ")
	first, alone := each(jobs, rankedJob.section), 0
	for i, source := range sources {
		if source[0].ranks() == nil {
			alone++
		} else {
			d.Sections[i].Repeats = !slices.ContainsFunc(source, func(g GPU) bool { return g.ranks() == nil || g.ranks().told })
		}
	}
	if len(sources) >= manyFiles {
		if alone > 0 {
			first = slices.Insert(first, 0, overviewOf(sources, d.Sections))
		}
		d.Title = first[0].Heading
	}
	d.Sections = append(first, d.Sections...)
	return d
}

func bySource(gpus []GPU) (groups [][]GPU) {
	places := map[string]int{}
	for _, g := range gpus {
		if _, known := places[g.Source.Path]; !known {
			places[g.Source.Path], groups = len(groups), append(groups, nil)
		}
		groups[places[g.Source.Path]] = append(groups[places[g.Source.Path]], g)
	}
	return groups
}

func gpuSection(gpus []GPU) Section {
	source := gpus[0].Source
	s := Section{Heading: filled("%s: ", source.Path) + source.Kind + ", " + Brief(source.Seconds), Notes: source.Notes, Blocks: gpus[0].Steps.blocks("")}
	if t := gpus[0].trace(); t != nil && t.Rank != nil {
		s.Heading += fmt.Sprintf(", rank %d", *t.Rank)
	}
	if source.Seconds == 0 && gpus[0].Analysis.account.Total() == 0 {
		s.Heading = filled("%s: ", source.Path) + source.Kind + ", one instant"
	}
	for i, g := range gpus {
		twin := slices.IndexFunc(gpus[:i], g.tellsSameStory)
		if twin < 0 {
			s.Subjects = append(s.Subjects, g.Subject())
		} else {
			s.Subjects = append(s.Subjects, g.subjectBeside(s.Subjects[twin]))
		}
	}
	s.Told = s.Subjects
	if len(gpus) > 1 {
		s.Summary = gpuSummary(gpus, s.Subjects)
	}
	return s
}

func (g GPU) tellsSameStory(other GPU) bool {
	sameTitle := func(a, b Recommendation) bool { return a.Title == b.Title }
	return g.Analysis.Bottleneck == other.Analysis.Bottleneck && g.Analysis.causeText() == other.Analysis.causeText() &&
		len(g.Recommendations) > 0 && slices.EqualFunc(g.Recommendations, other.Recommendations, sameTitle) &&
		len(g.Outliers)+len(g.Faults)+len(g.Patterns)+len(g.Processes) == 0 && g.Profile == nil
}

func gpuSummary(gpus []GPU, subjects []*Subject) *Summary {
	summary := &Summary{Table: Table{Name: "gpus", Columns: []Column{
		{"GPU", SubjectColumn}, {"Verdict", KeyColumn}, {"Confidence", NumberColumn}, {"Health", WordColumn},
		{"Utilisation and phases", SparkColumn},
	}}}
	var phases []Phase
	width := widest(8, each(subjects, func(s *Subject) string { return s.Label + " " }))
	for i, g := range gpus {
		s, health, mark := subjects[i], cmp.Or(g.Health.grade(), "unknown"), ""
		row := rowOf(s.Label, s.Verdict, cell("%.2f", s.Confidence), health, "")
		row.Subject = s
		if g.Lags {
			mark, row.Cells[1].Tag = Straggler, &Item{Severity: g.Outliers[0].Severity, Text: Straggler}
		} else if g.Analysis.causeText() == string(diagnose.SlowPeer) {
			mark, row.Cells[1].Tag = "waits for another", &Item{Severity: string(diagnose.Info), Text: "waits for another"}
		}
		summary.Rows = append(summary.Rows, row)
		summary.Lines = append(summary.Lines, fmt.Sprintf("%-*s %-23s health %s  %s", width, s.Label, s.Verdict, health, mark))
		phases = append(phases, g.Phases...)
	}
	summary.Legend, _ = timeByVerdict(phases)
	return summary
}

// widest is the width of a column of names. A very long one sticks out, and leaves the other lines short.
func widest(least int, names []string) int {
	const most = 48
	for _, name := range names {
		least = max(least, min(most, utf8.RuneCountInString(name)))
	}
	return least
}

// Subject is what a report says of the GPU on its own.
func (g GPU) Subject() *Subject { return g.subjectBeside(nil) }

func (g GPU) subjectBeside(twin *Subject) *Subject {
	a, id, listed := g.Analysis, g.Identity, phasesToList(g.Phases)
	s := newSubject(g.Identity.label(), a, g.Recommendations)
	s.Name, s.Twin = id.Name, twin
	if own := fmt.Sprintf("-i %d ", id.Index); strings.Contains(fmt.Sprint(g.Recommendations), own) {
		s.TwinChange = ", with " + own + "in its commands"
	}
	s.Identity = nonEmpty(id.UUID, filled("bus %s", id.BusID), filled("driver %s", id.Driver), filled("CUDA %s", id.CUDA))
	s.Sheet.Title += ": " + cmp.Or(id.Name, unread) + "  Health: " + cmp.Or(g.Health.grade(), unread)
	s.Sheet.Readings, s.Sheet.Processes = g.sheetReadings(), g.sheetProcesses()
	s.Timeline = &Timeline{Samples: g.samples, Phases: g.Phases, Incidents: incidentsOf(listed), Outlier: len(g.Outliers) > 0}

	phases := phasesBlock(g.Phases, listed)
	phases.Own = twin != nil && slices.ContainsFunc(listed, func(p Phase) bool { return !p.sharedBy(twin.Timeline.Phases) })
	s.Evidence = present(slices.Concat(
		[]Block{{Label: "Also", Verdicts: a.Also}, prose("Cost", a.costText()), prose("Peaks", g.Usage.text()), phases},
		profileBlocks(g.Profile),
		[]Block{
			{Label: "Straggler", Items: each(g.Outliers, func(o Outlier) Item { return Item{Severity: o.Severity, Text: o.Detail} })},
			findingsBlock(slices.Concat(g.Faults, g.Patterns)), prose("Health", g.Health.text()),
			processesBlock(g.Processes), missingBlock(a),
		},
	)...)
	return s
}

func (h *Health) grade() string {
	if h == nil {
		return ""
	}
	return fmt.Sprintf("%s (%d/100)", h.Grade, h.Score)
}

func (h *Health) text() string {
	if h == nil {
		return ""
	}
	text := h.grade()
	for _, d := range h.Deductions {
		text += fmt.Sprintf(", -%d %s", d.Points, d.Finding)
	}
	return text + filled("; not checked: %s", strings.Join(h.Unchecked, ", "))
}

func processesBlock(processes []Process) Block {
	return Block{
		Label: "Processes",
		Lines: each(processes, func(p Process) string {
			return fmt.Sprintf("%d %s", p.PID, p.Name) +
				filled(", %s MiB", numeral(p.MemoryMiB)) + filled(", %s%% CPU", numeral(p.CPU)) + filled(", uid %s", numeral(p.UID))
		}),
		Figure: tableFigure("Processes", "processes", append([]Column{{"Name", NameColumn}}, numberColumns("PID", "Memory", "Busy", "CPU", "User id")...),
			each(processes, func(p Process) Row {
				return rowOf(p.Name, strconv.Itoa(p.PID), cell("%d MiB", p.MemoryMiB), cell("%d%%", p.Utilization), cell("%d%%", p.CPU), cell("%d", p.UID))
			})),
	}
}

func missingBlock(a Analysis) Block {
	if a.Bottleneck == string(diagnose.Unknown) { // there they are the advice
		return Block{}
	}
	return Block{Label: "To confirm", Items: each(a.Missing, func(m Missing) Item { return Item{Name: m.Reading, Text: m.How} })}
}
