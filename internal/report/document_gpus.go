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
	sources := groupsOf(gpus, func(g GPU) string { return g.Source.Path })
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
	if len(sources) > 1 && alone > 0 {
		first = slices.Insert(first, 0, overviewOf(sources, d.Sections))
	}
	if len(sources) >= manyFiles {
		d.Title = first[0].Heading
	}
	if len(first) > 0 {
		for i := range d.Sections {
			d.Sections[i].Answer = nil
		}
	}
	d.Sections = append(first, d.Sections...)
	return d
}

func gpuSection(gpus []GPU) Section {
	source, clock := gpus[0].Source, gpus[0].clock()
	length := Brief(max(clock.Seconds, source.Seconds)) + filled(" from %s", clock.startText())
	if clock.Seconds == 0 && gpus[0].Analysis.account.Total() == 0 {
		length = "one instant" + filled(", at %s", clock.startText())
	}
	s := Section{
		Heading: filled("%s: ", source.Path) + source.Kind + ", " + length,
		Notes:   slices.Concat(source.Notes, absenceNotes(gpus, clock)), Blocks: gpus[0].Steps.blocks(""), Subjects: each(gpus, GPU.Subject),
	}
	if t := gpus[0].trace(); t != nil && t.Rank != nil {
		s.Heading += fmt.Sprintf(", rank %d", *t.Rank)
	}
	states := statesOf(gpus)
	s.Told = each(states, func(places []int) *Subject {
		return joinAlike(each(places, func(i int) GPU { return gpus[i] }), each(places, func(i int) *Subject { return s.Subjects[i] }))
	})
	if len(gpus) > 1 {
		s.Answer, s.Summary = answerOf(gpus, states, labelOf), gpuSummary(gpus, s.Subjects, states)
	} else if reason := gpus[0].reasonToLead(); reason == hasAnEpisode || (reason > losesTime && !gpus[0].losesTime() && len(gpus[0].Phases) > 1) {
		s.Answer = answerOf(gpus, states, labelOf) // its verdict alone would hide that
	}
	return s
}

func (g GPU) clock() Clock { return *cmp.Or(g.Source.clock, &Clock{}) }

// joinAlike has the first of the GPUs in one state stand for them all.
func joinAlike(gpus []GPU, subjects []*Subject) *Subject {
	s := subjects[0]
	if len(gpus) == 1 {
		return s
	}
	s.Title, s.Alike, s.Others = labelOf(gpus), subjects[1:], ", and "+labelOf(gpus[1:])+" like it"
	var processes []string
	for i, g := range gpus[1:] {
		for _, line := range processesBlock(g.Processes).Lines {
			processes = append(processes, line+", on "+s.Alike[i].Label)
		}
	}
	if at := slices.IndexFunc(s.Evidence, func(b Block) bool { return b.Label == processesLabel }); at >= 0 {
		s.Evidence[at].Lines = append(s.Evidence[at].Lines, processes...)
	} else {
		s.Evidence = append(s.Evidence, present(Block{Label: processesLabel, Lines: processes})...)
	}
	return s
}

// mark is nil for a GPU that is not broken, and neither lags nor waits for one that does.
func (g GPU) mark() *Item {
	switch {
	case g.gravestFault() != nil:
		return &Item{Severity: string(diagnose.Critical), Text: g.gravestFault().Name}
	case g.Lags:
		return &Item{Severity: g.Outliers[0].Severity, Text: Straggler}
	case g.waitsForAnother():
		return &Item{Severity: string(diagnose.Info), Text: "waits for another"}
	}
	return nil
}

// gpuSummary has a row for each GPU, which shows its time, and for a terminal a line for each state.
func gpuSummary(gpus []GPU, subjects []*Subject, states [][]int) *Summary {
	summary := &Summary{Table: Table{Name: "gpus", Columns: []Column{
		{"GPU", SubjectColumn}, {"Verdict", KeyColumn}, {"Confidence", NumberColumn}, {"Health", WordColumn},
		{"Utilisation and phases", SparkColumn},
	}}}
	var phases []Phase
	health := func(g GPU) string { return cmp.Or(g.Health.grade(), "unknown") }
	for i, g := range gpus {
		row := rowOf(subjects[i].Label, subjects[i].Verdict, cell("%.2f", subjects[i].Confidence), health(g), "")
		row.Subject, row.Cells[1].Tag = subjects[i], g.mark()
		summary.Rows, phases = append(summary.Rows, row), append(phases, g.Phases...)
	}
	width := widest(8, each(states, func(places []int) string { return subjects[places[0]].Title + " " }))
	for _, places := range states {
		s, g := subjects[places[0]], gpus[places[0]]
		summary.Lines = append(summary.Lines, fmt.Sprintf("%-*s %-23s health %s  %s", width, s.Title, s.Verdict, health(g), cmp.Or(g.mark(), &Item{}).Text))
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
func (g GPU) Subject() *Subject {
	a, id, listed := g.Analysis, g.Identity, phasesToList(g.Phases)
	s := newSubject(g.Identity.label(), a, g.Recommendations)
	s.Name, s.Words, s.Mark = id.Name, g.Words(), g.mark()
	s.Identity = nonEmpty(id.UUID, filled("bus %s", id.BusID), filled("driver %s", id.Driver), filled("CUDA %s", id.CUDA))
	s.Sheet.Title += ": " + cmp.Or(id.Name, unread) + "  Health: " + cmp.Or(g.Health.grade(), unread)
	s.Sheet.Readings, s.Sheet.Processes = g.sheetReadings(), g.sheetProcesses()
	s.Timeline = &Timeline{Clock: g.clock(), Samples: g.samples, Phases: g.Phases, Incidents: incidentsOf(listed), Outlier: len(g.Outliers) > 0}

	s.Evidence = present(slices.Concat(
		[]Block{{Label: "Also", Verdicts: a.Also}, prose("Cost", a.costText()), prose("Peaks", g.Usage.text()), phasesBlock(g.Phases, listed)},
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

const processesLabel = "Processes"

func processesBlock(processes []Process) Block {
	return Block{
		Label: processesLabel,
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
