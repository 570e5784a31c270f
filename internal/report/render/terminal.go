package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/mitchellh/go-wordwrap"

	"github.com/gpuwhy/gpuwhy/internal/inert"
)

// terminal collects lines of text. All that goes into it is made printable first.
type terminal struct {
	strings.Builder
	width int
}

func (t *terminal) line(format string, args ...any) {
	t.WriteString(strings.TrimRight(inert.Line(fmt.Sprintf(format, args...)), " ") + "\n")
}

// wrapped writes prose after a lead, and indents the lines that follow as far.
func (t *terminal) wrapped(lead, text string) {
	room := max(20, t.width-len(lead))
	for line := range strings.SplitSeq(wordwrap.WrapString(inert.Line(text), uint(room)), "\n") {
		t.line("%s%s", lead, line)
		lead = strings.Repeat(" ", len(lead))
	}
}

func (t *terminal) writeTo(w io.Writer) error {
	_, err := io.WriteString(w, t.String())
	return err
}
