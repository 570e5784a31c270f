package render

import (
	"encoding/json"
	"io"

	"github.com/gpuwhy/gpuwhy/internal/report"
)

// JSON writes the document's data.
func JSON(w io.Writer, d *report.Document) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(d.Data)
}
