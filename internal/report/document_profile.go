package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// A terminal gets this many kernels and ranges; a figure and the JSON have more.
const listedRows = 5

func firstRows[T any](items []T, count int) []T { return items[:min(count, len(items))] }

func profileBlocks(p *Profile) (blocks []Block) {
	if p == nil {
		return nil
	}
	if t := p.Trace; t != nil {
		blocks = []Block{traceBlock(t)}
		if len(t.Kernels) > 0 {
			blocks = append(blocks, kernelsBlock(t.Kernels), launchesBlock(t.Launch))
		}
		blocks = append(blocks, copiesBlock(t.Copies), rangesBlock(t.Ranges))
	}
	return append(blocks, countersBlock(p.Counters))
}

func traceBlock(t *Trace) Block {
	var notable []string
	figure := &Figure{Title: "Time in the trace", Aside: Brief(t.Seconds)}
	for _, part := range t.Division {
		figure.Division = withShare(figure.Division, part.Name, Brief(part.Seconds), part.Share)
		if part.Share >= 0.005 {
			notable = append(notable, part.Name+" "+percent(part.Share))
		}
	}
	block := prose("Trace", "of "+Brief(t.Seconds)+": "+strings.Join(notable, ", "))
	block.Figure = figure
	return block
}

func kernelsBlock(kernels []Kernel) Block {
	const line = "%4s %9s %4s %6s %4s  %-22s %.60s"
	lines := []string{fmt.Sprintf(line, "time", "launches", "SMs", "tensor", "DRAM", "verdict", "name")}
	var rows []Row
	for _, k := range kernels {
		share, launches, verdict := percent(k.Share), strconv.Itoa(k.Launches), cell("%s", k.Bottleneck)
		sms, tensor, dram := k.counter("sm_active"), k.counter("tensor_active"), k.counter("dram_active")
		row := rowOf(k.Name, share, Brief(k.Seconds), launches, sms, tensor, dram)
		row.Cells = append(row.Cells, Cell{Text: verdict, Hint: k.Detail})
		rows, lines = append(rows, row), append(lines, fmt.Sprintf(line, share, launches, sms, tensor, dram, verdict, k.Name))
	}
	columns := slices.Concat(
		[]Column{{"Name", NameColumn}}, numberColumns("Share", "Time", "Launches", "SMs", "Tensor", "DRAM"), []Column{{"Verdict", KeyColumn}})
	return Block{Label: "Kernels", Lines: firstRows(lines, 1+listedRows), Figure: tableFigure("Kernels", "kernels", columns, rows)}
}

func (k Kernel) counter(name string) string {
	if value, ok := k.Counters[name]; ok {
		return fmt.Sprintf("%.0f%%", value)
	}
	return absent
}

func launchesBlock(l Launch) Block {
	text := fmt.Sprintf("%d, with %s in gaps under 100 us", l.Kernels, Brief(l.ShortGapSeconds))
	if l.CallSeconds != nil {
		text += "; the calls take the host " + Brief(*l.CallSeconds)
	}
	block := prose("Launches", text)
	block.Figure = &Figure{Note: "Launches: " + text + "."}
	return block
}

func copiesBlock(copies []Copies) Block {
	var lines []string
	var rows []Row
	for _, c := range copies {
		size, pageable := humanize.Bytes(uint64(c.Bytes)), humanize.Bytes(uint64(c.PageableBytes))
		line := fmt.Sprintf("%s: %d, %s in %s", c.Direction, c.Count, size, Brief(c.Seconds))
		if c.PageableBytes > 0 {
			line += ", of which " + pageable + " pageable"
		}
		lines, rows = append(lines, line), append(rows, rowOf(c.Direction, strconv.Itoa(c.Count), size, pageable, Brief(c.Seconds)))
	}
	columns := append([]Column{{"Direction", KeyColumn}}, numberColumns("Count", "Size", "Pageable", "Time")...)
	return Block{Label: "Copies", Lines: lines, Figure: tableFigure("Copies", "copies", columns, rows)}
}

func rangesBlock(ranges []Range) Block {
	var lines []string
	var rows []Row
	for _, r := range ranges {
		line, launched := fmt.Sprintf("%.60s: %d, %s", r.Name, r.Count, Brief(r.Seconds)), absent
		if r.KernelSeconds != nil {
			launched = Brief(*r.KernelSeconds)
			line += ", launching " + launched + " of kernels"
		}
		lines, rows = append(lines, line), append(rows, rowOf(r.Name, strconv.Itoa(r.Count), Brief(r.Seconds), launched))
	}
	columns := append([]Column{{"Name", NameColumn}}, numberColumns("Count", "On the host", "Kernels launched")...)
	return Block{Label: "NVTX ranges", Lines: firstRows(lines, listedRows), Figure: tableFigure("NVTX ranges", "ranges", columns, rows)}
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
