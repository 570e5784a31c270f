// Package render lays out a report.Document. It chooses and words nothing, and keeps users' text inert.
package render

import (
	"io"

	"github.com/gpuwhy/gpuwhy/internal/report"
)

// Renderer writes a document in one format.
type Renderer func(io.Writer, *report.Document) error

// Format is a renderer that a flag of gpuwhy report chooses in place of Text.
type Format struct {
	Flag, Help string
	Write      Renderer
}

// Formats lists them all.
var Formats = []Format{
	{"json", "print JSON: an object for one GPU or for Triton, an array for several GPUs", JSON},
	{"csv", "print CSV: a row for each GPU or model", CSV},
	{"plain", "print one key and value a line", Plain},
}
