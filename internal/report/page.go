package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/mitchellh/go-wordwrap"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/inert"
)

const (
	pageWidth  = 100
	labelWidth = 12
)

// page is text for a terminal. All that goes on it is made printable first.
type page struct {
	strings.Builder
	width int // 0 for pageWidth
}

func (p *page) line(format string, args ...any) {
	p.WriteString(strings.TrimRight(inert.Line(fmt.Sprintf(format, args...)), " ") + "\n")
}

// wrapped writes prose after a lead, and indents the lines that follow as far.
func (p *page) wrapped(lead, text string) {
	for line := range strings.SplitSeq(wordwrap.WrapString(inert.Line(text), uint(max(20, cmp.Or(p.width, pageWidth)-len(lead)))), "\n") {
		p.line("%s%s", lead, line)
		lead = strings.Repeat(" ", len(lead))
	}
}

// entry writes items of prose under one label.
func (p *page) entry(label string, items ...string) {
	for _, item := range items {
		if item != "" {
			p.wrapped(fmt.Sprintf("  %-*s", labelWidth, label), item)
			label = ""
		}
	}
}

// table writes rows as they are under one label.
func (p *page) table(label string, rows ...string) {
	for _, row := range rows {
		p.line("  %-*s%s", labelWidth, label, row)
		label = ""
	}
}

func (p *page) writeTo(w io.Writer) error {
	_, err := io.WriteString(w, p.String())
	return err
}

func brief(seconds float64) string {
	if seconds == 0 {
		return "0 s"
	}
	return diagnose.Brief(time.Duration(min(seconds, 1e9) * float64(time.Second)))
}
