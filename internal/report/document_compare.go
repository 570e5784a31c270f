package report

import (
	"cmp"
	"fmt"
	"slices"
)

// OfComparisons says what changed: the speed of two runs, and then each verdict. Its data is an object for one GPU, and an array for several.
func OfComparisons(comparisons []Comparison) *Document {
	before, after, speed := comparisons[0].Before, comparisons[0].After, comparisons[0].Speed
	sections := []Section{before.section("Before: "), after.section("After:  ")}
	if before.run.recorded || after.run.recorded {
		sections = slices.Insert(sections, 0, Section{Heading: "Speed:  " + speed.Detail, Notes: speed.Notes})
	}
	return &Document{
		Title: before.Source.Path + ", " + after.Source.Path, Data: oneOrAll(comparisons),
		Sections: append(sections, each(comparisons, Comparison.section)...),
	}
}

func (s Side) section(label string) Section {
	return Section{
		Heading: label + s.Source.Path + ", " + Brief(cmp.Or(s.run.duration.Seconds(), s.Source.Seconds)), Notes: s.Source.Notes,
		Blocks: s.Steps.blocks(""),
	}
}

func (c Comparison) section() Section {
	was, is := c.Before.Identity, c.After.Identity
	label, labelBefore := c.After.Identity.label(), c.Before.Identity.label()
	heading := fmt.Sprintf("%s: still %s", label, c.After.Analysis.Bottleneck)
	if c.VerdictChanged {
		heading = fmt.Sprintf("%s: %s -> %s", label, c.Before.Analysis.Bottleneck, c.After.Analysis.Bottleneck)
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
		Block{Label: "Time", Lines: changeLines(c.Division)}, Block{Label: "Evidence", Lines: changeLines(c.Evidence)},
		Block{Label: "Kernels", Lines: each(firstRows(c.Kernels, 2*listedRows), KernelChange.line)},
	)}
}

func changeLines(all []Change) (lines []string) {
	text := func(value *float64) string {
		if value == nil {
			return absent
		}
		return fmt.Sprint(round(*value, 1))
	}
	for _, c := range all {
		if text(c.Before) != "0" || text(c.After) != "0" {
			lines = append(lines, fmt.Sprintf("%-24s %8s -> %-8s %s", c.Name, text(c.Before), text(c.After), c.Unit))
		}
	}
	return lines
}

func (c KernelChange) line() string {
	text := func(k *Kernel) string {
		if k == nil {
			return "not in the top"
		}
		return fmt.Sprintf("%d x %s", k.Launches, Brief(k.Seconds/float64(k.Launches)))
	}
	change := ""
	if c.Before != nil && c.After != nil && c.Before.Seconds > 0 {
		change = fmt.Sprintf("%+.0f%%", 100*(c.After.Seconds/c.Before.Seconds-1))
	}
	return fmt.Sprintf("%16s -> %-16s %6s  %.60s", text(c.Before), text(c.After), change, c.Name)
}
