package report

import (
	"fmt"
	"slices"
	"strings"
)

func tableBlock(label, name string, columns []Column, rows []Row) Block {
	return tableBlockOf(label, name, columns, rows, listedRows)
}

// tableBlockOf gives a terminal the first rows.
func tableBlockOf(label, name string, columns []Column, rows []Row, listed int) Block {
	if len(rows) == 0 {
		return Block{}
	}
	all := withoutEmptyColumns(columns, rows)
	return Block{Label: label, Lines: linesOf(withoutEmptyColumns(columns, firstRows(rows, listed))), Figure: tableFigure(label, name, all.Columns, all.Rows)}
}

func withoutEmptyColumns(columns []Column, rows []Row) Table {
	table := Table{Rows: make([]Row, len(rows))}
	for i, column := range columns {
		if slices.ContainsFunc(rows, func(r Row) bool { return r.Cells[i].Text != absent }) {
			table.Columns = append(table.Columns, column)
			for r := range rows {
				table.Rows[r].Cells = append(table.Rows[r].Cells, rows[r].Cells[i])
			}
		}
	}
	return table
}

// linesOf puts a name last, since it may have any length.
func linesOf(t Table) []string {
	rows := append([]Row{rowOf(each(t.Columns, func(c Column) string { return c.Title })...)}, t.Rows...)
	lines, names := make([]string, len(rows)), make([]string, len(rows))
	for i, column := range t.Columns {
		width := widest(0, each(rows, func(r Row) string { return r.Cells[i].Text }))
		for r := range rows {
			switch text := rows[r].Cells[i].Text; column.Kind {
			case NameColumn, SubjectColumn:
				names[r] = fmt.Sprintf("%.64s", text)
			case NumberColumn:
				lines[r] += fmt.Sprintf("%*s  ", width, text)
			default:
				lines[r] += fmt.Sprintf("%-*s  ", width, text)
			}
		}
	}
	for r := range lines {
		lines[r] = strings.TrimRight(lines[r]+names[r], " ")
	}
	return lines
}
