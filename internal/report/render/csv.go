package render

import (
	"encoding/csv"
	"io"

	"github.com/gpuwhy/gpuwhy/internal/inert"
	"github.com/gpuwhy/gpuwhy/internal/report"
)

// CSV writes the document's records, with no text that a spreadsheet would take for a formula.
func CSV(w io.Writer, d *report.Document) error {
	lines := [][]string{d.Records.Columns}
	for _, row := range d.Records.Rows {
		line := make([]string, len(row))
		for i, field := range row {
			line[i] = field.Value
			if !field.Numeric {
				line[i] = inert.Cell(field.Value)
			}
		}
		lines = append(lines, line)
	}
	out := csv.NewWriter(w)
	out.UseCRLF = true
	if err := out.WriteAll(lines); err != nil || !d.Records.EndsBlank {
		return err
	}
	_, err := io.WriteString(w, "\n")
	return err
}
