package smilog

import (
	"errors"
	"slices"
	"strings"
	"unicode"
)

var errWrapped = errors.New("continues the line before it, so long lines were wrapped, as a terminal or PowerShell's Out-File does; " +
	"save the log with nvidia-smi's own -f FILE, or with Set-Content")

// checkUnaltered looks at a line that is no row. Lines are cut off by chance, but these changes
// affect a column, a period or certain values, so skipping them would bias the verdict.
func (r *lineReader) checkUnaltered(line string) error {
	switch {
	case r.rows == 0 && r.given == nil && r.wrapping.continuesHeader(line):
		return errWrapped
	case r.layout == nil:
		return nil
	case r.wrapping.continuesRow(line, r.layout):
		return errWrapped
	case len(r.fields) == len(r.layout.columns) && strings.ContainsFunc(line, isForeignDigit):
		return errors.New("has digits other than 0 to 9, such as full-width ones; use the log as it was written, or replace them")
	}
	return nil
}

func isForeignDigit(r rune) bool { return r > unicode.MaxASCII && unicode.IsDigit(r) }

const (
	// A word can be carried over from a console of 80 columns.
	shortestWrapped = 40
	// Fewer rows that join up may be chance.
	wrappedRows = 3
)

// wrapping finds lines that were broken at a fixed width.
type wrapping struct {
	previous string
	wasRow   bool
	longest  int
	joined   int
}

func (w *wrapping) saw(line string, isRow bool) {
	w.previous, w.wasRow, w.longest = line, isRow, max(w.longest, len(line))
}

func (w *wrapping) continuesRow(line string, l *layout) bool {
	switch {
	case len(w.previous) < shortestWrapped || l.separator == aligned:
		return false
	case w.wasRow && (len(w.previous) < w.longest || !l.columns[len(l.columns)-1].isReading()):
		return false // text can be added to a name, and it is still one
	}
	if l.parseRow(new(row), l.split(nil, w.previous+line), 0) == nil {
		w.joined++
	}
	return w.joined >= wrappedRows
}

// continuesHeader tells the rest of a header from a second one, which repeats some heading.
func (w *wrapping) continuesHeader(line string) bool {
	if w.wasRow || len(w.previous) < shortestWrapped || strings.Contains(w.previous+line, "--query") {
		return false
	}
	first, joined := knownHeadings(w.previous), knownHeadings(w.previous+line)
	return len(first) > 0 && len(joined) > len(first) && len(slices.Compact(joined)) == len(joined)
}

// knownHeadings are sorted.
func knownHeadings(line string) (known []string) {
	for heading := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(",;\t\"", r) }) {
		heading = strings.TrimSpace(heading)
		if startsWithDigit(heading) {
			return nil
		}
		if c, err := lookUp(queryColumns, heading); err == nil && c.role != ignored {
			known = append(known, heading)
		}
	}
	slices.Sort(known)
	return known
}
