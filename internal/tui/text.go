package tui

import (
	"regexp"
	"strings"
	"unicode"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/mitchellh/go-wordwrap"

	"github.com/gpuwhy/gpuwhy/internal/inert"
)

// The terminal's own colours suit a light theme and a dark one. Nothing is told by colour alone.
var (
	plain   = lipgloss.NewStyle()
	bold    = plain.Bold(true)
	faint   = plain.Faint(true)
	reverse = plain.Reverse(true)
	red     = plain.Foreground(lipgloss.Red)
	green   = plain.Foreground(lipgloss.Green)
	yellow  = plain.Foreground(lipgloss.Yellow)
	blue    = plain.Foreground(lipgloss.Blue)
	magenta = plain.Foreground(lipgloss.Magenta)
	cyan    = plain.Foreground(lipgloss.Cyan)

	absent = faint.Render("-")
)

// clean makes one line of outside text safe. Terminals disagree on the width
// of a character with a variation selector, so those go too.
func clean(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Variation_Selector, r) {
			return -1
		}
		return r
	}, inert.Line(text))
}

// fit cuts or pads a styled line to a width.
func fit(line string, width int) string {
	line = ansi.Truncate(line, width, "…")
	return line + spaces(width-ansi.StringWidth(line))
}

func spaces(n int) string { return strings.Repeat(" ", max(0, n)) }

// spread puts two parts at the ends of a line. The left one gives way.
func spread(left, right string, width int) string {
	return fit(left, max(0, width-ansi.StringWidth(right))) + right
}

var indentation = regexp.MustCompile(`^ *(- )?`)

// flow turns outside text into safe lines of at most a width.
func flow(text string, width int) []string {
	var lines []string
	for line := range strings.Lines(strings.Trim(text, "\n")) {
		line = clean(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
		if ansi.StringWidth(line) <= width {
			lines = append(lines, line)
			continue
		}
		lead := indentation.FindString(line)
		line, lead = line[len(lead):], lead[:min(len(lead), width/2)]
		// The second wrap is for wide characters and long words. It alone would break a flag at its hyphens.
		room := max(1, width-len(lead))
		for part := range strings.SplitSeq(ansi.Hardwrap(wordwrap.WrapString(line, uint(room)), room, false), "\n") {
			lines, lead = append(lines, lead+part), spaces(len(lead))
		}
	}
	return lines
}

func styled(style lipgloss.Style, lines []string) []string {
	for i, line := range lines {
		lines[i] = style.Render(line)
	}
	return lines
}

var (
	priority   = regexp.MustCompile(`^  \[P\d\]`)
	entryLabel = regexp.MustCompile(`^  [A-Z][A-Za-z]*( [a-z]+)*  +`)
	headline   = regexp.MustCompile(`^GPU \d.*: .*`)
)

// flowReport is flow with the report's landmarks picked out.
func flowReport(text string, width int) []string {
	lines := flow(text, width)
	for i, line := range lines {
		line = priority.ReplaceAllStringFunc(line, func(s string) string { return priorityStyles[s[len(s)-2]].Bold(true).Render(s) })
		line = entryLabel.ReplaceAllStringFunc(line, func(s string) string { return faint.Render(s) })
		lines[i] = headline.ReplaceAllStringFunc(line, func(s string) string { return bold.Render(s) })
	}
	return lines
}

var priorityStyles = map[byte]lipgloss.Style{'1': red, '2': yellow, '3': cyan}
