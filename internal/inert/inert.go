// Package inert keeps other people's text from acting where it is shown.
package inert

import (
	"strings"
	"unicode"
)

// Line replaces what could move the cursor, or reorder text, in a terminal.
func Line(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Cell also keeps a spreadsheet from taking the text for a formula.
func Cell(text string) string {
	text = Line(text)
	if strings.IndexAny(strings.TrimSpace(text), "=+-@") == 0 {
		return "'" + text
	}
	return text
}
