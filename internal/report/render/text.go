package render

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/report"
)

const (
	textWidth  = 100
	labelWidth = 12
)

// Text writes the answer first, then the evidence, then what to do.
func Text(w io.Writer, d *report.Document) error {
	_, err := io.WriteString(w, TextAt(textWidth, d))
	return err
}

// TextAt is Text for a screen of a given width. Commands and tables are left unwrapped.
func TextAt(width int, d *report.Document) string {
	return textOf(width, func(t *terminal) {
		sections := slices.DeleteFunc(slices.Clone(d.Sections), func(s report.Section) bool { return s.Repeats })
		for i, section := range sections {
			if i > 0 && (hasBody(section) || hasBody(sections[i-1])) {
				t.line("")
			}
			t.section(section)
		}
	})
}

// TextParts is the text on one subject, for a screen that arranges the parts itself.
func TextParts(width int, s *report.Subject) (account, evidence, advice string) {
	return textOf(width, func(t *terminal) { t.blocks(s.Account...) }),
		textOf(width, func(t *terminal) { t.evidence(s) }),
		textOf(width, func(t *terminal) { t.advice(s.Advice) })
}

func textOf(width int, write func(*terminal)) string {
	t := &terminal{width: width}
	write(t)
	return t.String()
}

func hasBody(s report.Section) bool { return len(s.Answer)+len(s.Blocks)+len(s.Subjects) > 0 }

func (t *terminal) section(s report.Section) {
	t.line("%s", s.Heading)
	for _, note := range s.Notes {
		t.wrapped("Note: ", note)
	}
	if len(s.Answer) > 0 {
		t.line("")
		t.blocks(s.Answer...)
	}
	if len(s.Answer) > 0 && len(s.Blocks) > 0 {
		t.line("")
	}
	t.blocks(s.Blocks...)
	t.advice(s.Advice)
	if s.IfEmpty != "" {
		t.line("")
		t.line("%s", s.IfEmpty)
	}
	if s.Summary != nil {
		t.line("")
		for _, line := range s.Summary.Lines {
			t.line("%s", line)
		}
	}
	for _, subject := range s.Told {
		if subject.Brief {
			t.briefSubject(subject)
		} else {
			t.subject(subject)
		}
	}
}

func (t *terminal) subject(s *report.Subject) {
	t.line("")
	t.answer("", s)
	t.line("")
	t.blocks(s.Account...)
	t.evidence(s)
	t.advice(s.Advice)
}

func (t *terminal) briefSubject(s *report.Subject) {
	t.answer("  ", s)
	t.blocks(s.Account...)
	for _, r := range s.Advice {
		t.line("  [P%d] %s", r.Priority, r.Title)
	}
}

func (t *terminal) answer(indent string, s *report.Subject) {
	name, verdict := s.Label, s.Verdict
	if s.Name != "" {
		name += " (" + s.Name + ")"
	}
	if s.Confidence != nil {
		verdict += fmt.Sprintf(", confidence %.2f", *s.Confidence)
	}
	t.line("%s%s: %s", indent, name+s.Others, verdict)
	if strings.HasPrefix(s.Detail, "The GPU "+strings.ToLower(s.Words)) {
		t.wrapped("  ", s.Detail)
	} else {
		t.wrapped("  ", s.Words+". "+s.Detail)
	}
}

func (t *terminal) evidence(s *report.Subject) {
	var facts []string
	for _, f := range s.Facts {
		// No-break spaces would keep a fact on one line, but would also defeat grep.
		facts = append(facts, f.Name+" "+f.Quantity())
	}
	if len(facts) > 0 {
		t.wrapped(margin("Evidence"), strings.Join(facts, ", "))
	}
	t.blocks(s.Evidence...)
}

func margin(label string) string { return fmt.Sprintf("  %-*s", labelWidth, label) }

func (t *terminal) blocks(blocks ...report.Block) {
	for _, b := range blocks {
		lead := margin(b.Label)
		if len(b.Verdicts) > 0 {
			t.wrapped(lead, strings.Join(b.Verdicts, ", "))
		}
		for _, item := range b.Items {
			t.wrapped(lead, item.String())
			lead = margin("")
		}
		for _, line := range b.Lines {
			t.line("%s%s", lead, line)
			lead = margin("")
		}
	}
}

func (t *terminal) advice(recommendations []report.Recommendation) {
	if len(recommendations) > 0 {
		t.line("")
	}
	for _, r := range recommendations {
		t.wrapped(fmt.Sprintf("  [P%d] ", r.Priority), r.Title+". "+r.Explanation)
		for _, action := range r.Actions {
			t.line("       - %s", action) // unwrapped, so that a command can be copied
		}
	}
}
