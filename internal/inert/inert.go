// Package inert keeps other people's text from acting where it is shown.
package inert

import (
	"regexp"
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

// These are ECMA-48's control sequences, control strings and other escapes. The libraries
// that know them are parts of terminal UIs, which the receiver's users should not inherit.
var escapes = regexp.MustCompile(`\x1b(?:\[[0-?]*[ -/]*[@-~]?|[\]PX^_][^\a\x1b]*\a?|[ -/]*[0-~]?)`)

// WithoutEscapes drops the colours, titles and cursor moves from what a terminal was sent.
func WithoutEscapes(text string) string { return escapes.ReplaceAllLiteralString(text, "") }
