package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

// OfComparisons says what changed: the speed of two runs, and then each verdict. Its data is an object for one GPU, and an array for several.
func OfComparisons(comparisons []Comparison) *Document {
	before, after, speed := comparisons[0].Before, comparisons[0].After, comparisons[0].Speed
	sections := []Section{before.section("Before: "), after.section("After:  ")}
	if before.run.recorded || after.run.recorded || slices.ContainsFunc(comparisons, func(c Comparison) bool { return len(c.Uses) > 0 }) {
		sections = slices.Insert(sections, 0, Section{Heading: "Speed:  " + speed.Detail, Notes: speed.Notes})
	}
	later := each(comparisons, func(c Comparison) GPU { return c.later })
	states := statesOf(later)
	gpusAt := func(places []int) []GPU { return each(places, func(i int) GPU { return later[i] }) }
	if lead := later[states[0][0]]; len(later) > 1 && lead.reasonToLead() > hasWork {
		sections = append(sections, Section{Heading: "In the later one", Answer: answerOf(later, states, labelOf)})
	}
	for _, state := range states {
		for _, places := range statesOf(each(state, func(i int) GPU { return comparisons[i].earlier })) {
			alike := each(places, func(place int) int { return state[place] })
			sections = append(sections, comparisons[alike[0]].section(gpusAt(alike[1:])))
		}
	}
	return &Document{Title: before.Source.Path + ", " + after.Source.Path, Data: oneOrAll(comparisons), Sections: sections}
}

func (s Side) section(label string) Section {
	return Section{
		Heading: label + s.Source.Path + ", " + Brief(cmp.Or(s.run.duration.Seconds(), s.Source.Seconds)), Notes: s.Source.Notes,
		Blocks: s.Steps.blocks(""),
	}
}

// section also stands for the GPUs that are like this one.
func (c Comparison) section(alike []GPU) Section {
	was, is := c.Before.Identity, c.After.Identity
	label, labelBefore := c.After.Identity.label(), c.Before.Identity.label()
	change := "still " + c.After.Analysis.Bottleneck
	if c.VerdictChanged {
		change = c.Before.Analysis.Bottleneck + " -> " + c.After.Analysis.Bottleneck
	}
	if fault := c.later.gravestFault(); fault != nil {
		change += ", with a critical fault (" + fault.Name + ")"
	} else if c.later.endsInStall && c.After.Analysis.Bottleneck != string(diagnose.Stalled) {
		change += ", but it ends in a stall"
	}
	heading := label + ": " + change
	if len(alike) > 0 {
		heading = label + ", and " + labelOf(alike) + " like it: " + change
	}
	var moved, otherCard string
	if labelBefore != label {
		moved = "Before, this was " + labelBefore + "."
	}
	if was.Name != is.Name {
		otherCard = fmt.Sprintf("The cards differ: %q and %q.", was.Name, is.Name)
	}
	return Section{Heading: heading, Blocks: present(
		prose("Before", c.Before.Analysis.Detail), prose("After", c.After.Analysis.Detail), prose("Note", moved), prose("Note", otherCard),
		changesBlock("Uses", c.Uses), changesBlock("Classes", c.Classes), changesBlock("Time", c.Division), changesBlock("Evidence", c.Evidence),
		kernelChangesBlock(c.Kernels),
	)}
}

func changesBlock(label string, all []Change) Block {
	text := func(value *float64) string {
		switch {
		case value == nil:
			return absent
		case *value < 1:
			return fmt.Sprint(round(*value, 2) + 0)
		case *value >= 1000:
			return figure(value)
		}
		return strconv.FormatFloat(round(*value, 1), 'f', -1, 64)
	}
	var lines []string
	var rows []Row
	for _, c := range all {
		if c.Unit == "ms" && c.Before != nil && c.After != nil && min(*c.Before, *c.After) >= 1000 {
			c.Before, c.After, c.Unit = new(*c.Before/1000), new(*c.After/1000), "s"
		}
		if before, after := text(c.Before), text(c.After); before != "0" || after != "0" {
			lines = append(lines, fmt.Sprintf("%-24s %8s -> %-8s %s", c.Name, before, after, c.Unit))
			rows = append(rows, rowOf(c.Name, before, after, c.Unit))
		}
	}
	columns := slices.Concat([]Column{{"", KeyColumn}}, numberColumns("Before", "After"), []Column{{"", WordColumn}})
	return Block{Label: label, Lines: lines, Figure: tableFigure(label, "changes", columns, rows)}
}

func kernelChangesBlock(all []KernelChange) Block {
	text := func(k *Kernel) string {
		if k == nil {
			return "not in the top"
		}
		return fmt.Sprintf("%d x %s", k.Launches, Brief(k.Seconds/float64(k.Launches)))
	}
	var lines []string
	var rows []Row
	for _, c := range firstRows(all, 2*listedRows) {
		change := ""
		if c.Before != nil && c.After != nil && c.Before.Seconds > 0 {
			// Of one launch, since the traces may hold different numbers of steps. Adding 0 keeps -0 out.
			ratio := c.After.Seconds / float64(c.After.Launches) / (c.Before.Seconds / float64(c.Before.Launches))
			change = fmt.Sprintf("%+.0f%%", round(100*(ratio-1), 0)+0)
		}
		lines = append(lines, fmt.Sprintf("%16s -> %-16s %6s  %.60s", text(c.Before), text(c.After), change, c.Name))
		rows = append(rows, rowOf(c.Name, text(c.Before), text(c.After), change))
	}
	columns := append([]Column{{"Name", NameColumn}}, numberColumns("Before", "After", "One launch")...)
	return Block{Label: "Kernels", Lines: lines, Figure: tableFigure("Kernels", "kernels", columns, rows)}
}
