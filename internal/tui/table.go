package tui

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

type column struct {
	title string
	cell  func(shown) string // "" for a missing value
	// A narrow screen drops the columns of the highest rank first.
	rank        int
	least, most int // of the width; 0 for no bound
	right       bool
	// blank leaves an empty cell so, where a dash would say that a reading is missing.
	blank bool
	// stretch draws a cell, in place of cell, in the width that the others leave.
	stretch func(s shown, width int) string

	cells []string
	width int
}

const columnGap = 2

func gaugeColumn(g gauge, rank, least int, of func(*row) *gpu.Sample) column {
	return column{title: g.short, rank: rank, least: least, right: true, cell: func(s shown) string { return g.cell(of(s.row)) }}
}

var labelColumn = column{title: "GPU", cell: func(s shown) string {
	label := strconv.Itoa(s.device.Index)
	if s.device.Instance != "" {
		label += ":" + s.device.Instance
	}
	if s.device.Host != "" {
		label += " on " + s.device.Host
	}
	return clean(label)
}}

func nameColumn(rank int) column {
	return column{title: "Name", rank: rank, most: 28, cell: func(s shown) string { return clean(strings.TrimPrefix(s.device.Name, "NVIDIA ")) }}
}

// table returns the titles and a line for each row. A column that no row has is left out.
func table(columns []column, rows []shown, cursor, width int) []string {
	columns = arrange(columns, rows, width)
	lines := make([]string, len(rows)+1)
	for y := range lines {
		parts := make([]string, len(columns))
		for x, c := range columns {
			text := faint.Render(c.title)
			switch {
			case y > 0 && c.stretch != nil:
				text = c.stretch(rows[y-1], c.width)
			case y > 0 && c.blank:
				text = c.cells[y-1]
			case y > 0:
				text = cmp.Or(c.cells[y-1], absent)
			}
			if c.right {
				text = spaces(c.width-ansi.StringWidth(text)) + text
			}
			parts[x] = fit(text, c.width)
		}
		mark := "  "
		if y > 0 && y-1 == cursor {
			mark, parts[0] = "> ", reverse.Render(parts[0])
		}
		lines[y] = mark + strings.Join(parts, spaces(columnGap))
	}
	return lines
}

func arrange(all []column, rows []shown, width int) (columns []column) {
	for _, c := range all {
		for _, s := range rows {
			c.cells = append(c.cells, c.cell(s))
			c.width = max(c.width, ansi.StringWidth(c.cells[len(c.cells)-1]))
		}
		if c.width == 0 && !c.blank {
			continue
		}
		if c.width = max(c.width, c.least, ansi.StringWidth(c.title)); c.most > 0 {
			c.width = min(c.width, c.most)
		}
		columns = append(columns, c)
		width -= c.width + columnGap
	}
	for width < 0 && len(columns) > 2 {
		last := slices.MaxFunc(columns, func(a, b column) int { return a.rank - b.rank })
		columns = slices.DeleteFunc(columns, func(c column) bool { return c.title == last.title })
		width += last.width + columnGap
	}
	if i := slices.IndexFunc(columns, func(c column) bool { return c.stretch != nil }); i >= 0 {
		columns[i].width += max(0, width-1)
	}
	return columns
}
