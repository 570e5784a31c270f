package report

import (
	"fmt"
	"slices"
	"strings"
)

func tableBlock(label, name string, columns []Column, rows []Row) Block {
	return tableBlockOf(label, name, columns, rows, listedRows)
}

// tableBlockOf leaves out the columns that have nothing in any row. A terminal gets the first rows, with the name last.
func tableBlockOf(label, name string, columns []Column, rows []Row, listed int) Block {
	for i := len(columns) - 1; i >= 0; i-- {
		if !slices.ContainsFunc(rows, func(r Row) bool { return r.Cells[i].Text != absent }) {
			columns = slices.Delete(columns, i, i+1)
			for r := range rows {
				rows[r].Cells = slices.Delete(rows[r].Cells, i, i+1)
			}
		}
	}
	if len(rows) == 0 {
		return Block{}
	}
	shown := append([]Row{rowOf(each(columns, func(c Column) string { return c.Title })...)}, firstRows(rows, listed)...)
	lines := make([]string, len(shown))
	for _, last := range []bool{false, true} {
		for i, column := range columns {
			width := widest(0, each(shown, func(r Row) string { return r.Cells[i].Text }))
			for r := range shown {
				switch text := shown[r].Cells[i].Text; {
				case last != (column.Kind == NameColumn):
				case last:
					lines[r] += fmt.Sprintf("%.64s", text)
				case column.Kind == NumberColumn:
					lines[r] += fmt.Sprintf("%*s  ", width, text)
				default:
					lines[r] += fmt.Sprintf("%-*s  ", width, text)
				}
			}
		}
	}
	return Block{Label: label, Lines: each(lines, func(line string) string { return strings.TrimRight(line, " ") }), Figure: tableFigure(label, name, columns, rows)}
}
