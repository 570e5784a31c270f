package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// A terminal gets this many kernels and ranges; a figure and the JSON have more.
const listedRows = 5

func firstRows[T any](items []T, count int) []T { return items[:min(count, len(items))] }

func profileBlocks(p *Profile) (blocks []Block) {
	if p == nil {
		return nil
	}
	if t := p.Trace; t != nil {
		blocks = []Block{traceBlock(t), p.Steps.block(), gapsBlock(t.Gaps), communicationBlock(t.Communication)}
		if len(t.Kernels) > 0 {
			blocks = append(blocks, classesBlock(t.Classes), kernelsBlock(t.Kernels), launchesBlock(t.Launch))
		}
		blocks = append(blocks, copiesBlock(t.Copies), rangesBlock(t.Ranges))
	}
	return append(blocks, countersBlock(p.Counters))
}

var extents = map[gpu.Extent]string{
	gpu.AllOperations: "from the first operation to the last", gpu.AllKernels: "from the first kernel to the last",
	gpu.MainWork: "of the main work", gpu.SteadySteps: "of the steps after the warm-up",
}

// A smaller share would read as 0%.
const leastShare = 0.005

func traceBlock(t *Trace) Block {
	var notable []string
	span := Brief(t.Seconds) + " " + extents[t.Extent]
	figure := &Figure{Title: "Time in the trace", Aside: "All shares are of the " + span}
	for _, part := range t.Division {
		figure.Division = withShare(figure.Division, part.Name, Brief(part.Seconds), part.Share)
		if part.Share >= leastShare {
			notable = append(notable, part.Name+" "+percent(part.Share))
		}
	}
	block := prose("Trace", "All shares are of the "+span+": "+strings.Join(notable, ", ")+".")
	block.Figure = figure
	return block
}

func gapsBlock(all []Gaps) Block {
	var rows []Row
	for _, g := range all {
		if g.Share >= leastShare {
			rows = append(rows, rowOf(percent(g.Share), string(g.Activity), strconv.Itoa(g.Count), Brief(g.LongestSeconds), cell("%s", g.Range)))
		}
	}
	return tableBlock("Gaps", "gaps", slices.Concat(
		numberColumns("Share"), []Column{{"The host", WordColumn}}, numberColumns("Count", "Longest"), []Column{{"Range", NameColumn}}), rows)
}

func communicationBlock(c *Communication) Block {
	if c == nil {
		return Block{}
	}
	return prose("Collectives", "exposed "+percent(c.Exposed)+", overlapped by other kernels "+percent(c.Overlapped))
}

func classesBlock(classes []Class) Block {
	var parts []string
	for i, c := range classes {
		if i > 0 && c.Share < leastShare {
			break
		}
		precisions := slices.DeleteFunc(slices.Clone(c.Precisions), func(p Part) bool { return p.Seconds < c.Seconds/10 })
		parts = append(parts, c.Name+" "+percent(c.Share)+filled(" (%s)", strings.Join(each(precisions, func(p Part) string { return p.Name }), ", ")))
	}
	return prose("Classes", strings.Join(parts, ", "))
}

func kernelsBlock(kernels []Kernel) Block {
	columns := slices.Concat([]Column{{"Name", NameColumn}}, numberColumns("Share", "Time", "Launches", "SMs", "Tensor", "DRAM"), []Column{{"Verdict", KeyColumn}})
	return tableBlock("Kernels", "kernels", columns, each(kernels, func(k Kernel) Row {
		row := rowOf(k.Name, percent(k.Share), Brief(k.Seconds), strconv.Itoa(k.Launches),
			k.counter("sm_active"), k.counter("tensor_active"), k.counter("dram_active"))
		row.Cells = append(row.Cells, Cell{Text: cell("%s", k.Bottleneck), Hint: k.Detail})
		return row
	}))
}

func (k Kernel) counter(name string) string {
	if value, ok := k.Counters[name]; ok {
		return fmt.Sprintf("%.0f%%", value)
	}
	return absent
}

func launchesBlock(l Launch) Block {
	text := fmt.Sprintf("%s, with %s in gaps under 100 us", humanize.Comma(int64(l.Kernels)), Brief(l.ShortGapSeconds))
	if l.InGraphs > 0 {
		text += "; " + humanize.Comma(int64(l.InGraphs)) + " in CUDA graphs"
	}
	if l.CallSeconds != nil {
		text += "; the calls take the host " + Brief(*l.CallSeconds)
	}
	block := prose("Launches", text)
	block.Figure = &Figure{Note: "Launches: " + text + "."}
	return block
}

func copiesBlock(copies []Copies) Block {
	columns := append([]Column{{"Direction", KeyColumn}}, numberColumns("Count", "Size", "Pageable", "Time")...)
	return tableBlock("Copies", "copies", columns, each(copies, func(c Copies) Row {
		pageable := absent
		if c.PageableBytes > 0 {
			pageable = humanize.Bytes(uint64(c.PageableBytes))
		}
		return rowOf(c.Direction, strconv.Itoa(c.Count), humanize.Bytes(uint64(c.Bytes)), pageable, Brief(c.Seconds))
	}))
}

func rangesBlock(ranges []Range) Block {
	columns := append([]Column{{"Name", NameColumn}}, numberColumns("Count", "On the host", "Kernels launched")...)
	return tableBlock("Ranges", "ranges", columns, each(ranges, func(r Range) Row {
		launched := absent
		if r.KernelSeconds != nil {
			launched = Brief(*r.KernelSeconds)
		}
		return rowOf(r.Name, strconv.Itoa(r.Count), Brief(r.Seconds), launched)
	}))
}

// countersBlock has too many rows for a terminal.
func countersBlock(counters []Counter) Block {
	columns := append([]Column{{"Counter", NameColumn}, {"Unit", WordColumn}}, numberColumns("Mean", "Median", "p90", "Peak")...)
	figure := tableFigure("Hardware counters, while the GPU works", "counters", columns, each(counters, func(c Counter) Row {
		if s := c.Working; s != nil {
			return rowOf(c.Name, c.Unit, cell("%.1f", &s.Mean), cell("%.1f", &s.P50), cell("%.1f", &s.P90), cell("%.1f", &s.Max))
		}
		return rowOf(c.Name, c.Unit, absent, absent, absent, absent)
	}))
	if figure != nil {
		figure.Folded = true
	}
	return Block{Figure: figure}
}
