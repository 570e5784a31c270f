package smilog

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

const (
	maxLineBytes = 1 << 20
	// A longer line is neither a header nor a row, which are kept and cut into fields.
	// A header with all of nvidia-smi's fields has a few KiB.
	maxRowBytes = 64 << 10
	// A file whose first row of readings comes later than this is no log.
	maxPreambleLines = 1000
)

// lineReader turns the lines of a log into rows, following its headers and
// passing over whatever else a shell loop wrote between them.
type lineReader struct {
	source  *lineSource
	headers headerReader
	given   *layout // from the user's columns; it overrides any header
	layout  *layout
	clocks  clocks
	fields  []string
	row     row // the latest, which the next overwrites

	label      string // of the line
	stamp      string // before the line
	nextPart   int    // of the line, if it holds more rows
	header     string
	newBlock   bool
	lastNoise  string
	blockClock clock
	blockTime  time.Time // from a date line, for rows that have no stamp
	wrapping   wrapping
	errors     []errorLines // since the last row

	rows, incomplete int
	headless         int // rows before the first header
	outOfRange       int // values
	instances        int // rows of MIG instances
	firstLine        string
	firstFault       error
}

func newLineReader(input io.Reader, given *layout, pairs []pair) *lineReader {
	source := newLineSource(input)
	return &lineReader{
		source: source, given: given, clocks: clocks{byGPU: map[identity]*clock{}},
		headers: headerReader{source: source, pairs: pairs, layouts: map[string]*layout{}},
	}
}

// next returns the next valid row, or io.EOF after the last.
func (r *lineReader) next() (*row, error) {
	incompleteBefore := r.incomplete
	for r.nextPart > 0 {
		parsed, fault := r.parsePart(r.nextPart)
		r.nextPart = (r.nextPart + 1) % len(r.layout.parts)
		if fault == nil {
			r.rows++
			return parsed, nil
		}
		r.skipIncomplete(fault)
	}
	for r.rows > 0 || r.source.number < maxPreambleLines {
		label, line, ok := r.source.next()
		if !ok {
			break
		}
		if r.label = label; r.layout != nil && r.layout.prefixed {
			r.stamp, line = cutStamp(line)
		}
		if !startsWithDigit(line) && strings.Trim(line, " \t\r,;|\"") == "" {
			continue
		}
		if r.firstLine == "" {
			r.firstLine = line
		}
		if len(line) > maxRowBytes {
			r.skipIncomplete(fmt.Errorf("it is longer than %d KiB, the most that a row may be", maxRowBytes>>10))
			continue
		}
		if line == r.header {
			r.newBlock = true
			r.wrapping.saw(line, false)
			continue
		}
		parsed, fault := r.parse(line)
		if fault == nil {
			r.wrapping.saw(line, true)
			parsed.newBlock, r.newBlock = r.newBlock, false
			parsed.errors, r.errors = r.errors, nil
			parsed.afterIncomplete = r.incomplete - incompleteBefore
			r.rows, r.nextPart = r.rows+1, 1%len(r.layout.parts)
			return parsed, nil
		}
		if r.noteError(line) {
			continue
		}
		if err := r.checkUnaltered(line); err != nil {
			return nil, fmt.Errorf("line %d %w", r.source.number, err)
		}
		if err := r.passOver(line, fault); err != nil {
			return nil, err
		}
		r.wrapping.saw(line, false)
	}
	switch err := r.source.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d is longer than 1 MiB, so this is no nvidia-smi log; %s", r.source.number+len(r.source.peeked)+1, howToRecord)
	case err != nil:
		return nil, err
	case r.rows == 0:
		return nil, r.whyNoRows()
	}
	return nil, io.EOF
}

var errNoHeader = errors.New("no header")

func (r *lineReader) parse(line string) (*row, error) {
	if r.given != nil && r.rows == 0 {
		r.given.separator = likeliestSeparator(line, len(r.given.columns))
		r.layout = r.given
	}
	if r.layout == nil {
		return nil, errNoHeader
	}
	r.fields = r.layout.split(r.fields, line)
	if r.layout.grouping != nil {
		r.layout.grouping.remove(r.fields)
	}
	return r.parsePart(0)
}

func (r *lineReader) parsePart(part int) (*row, error) {
	parsed := &r.row
	if err := r.layout.parseRow(parsed, r.fields, part); err != nil {
		return nil, err
	}
	r.outOfRange += parsed.outOfRange
	if parsed.device.Host == "" {
		parsed.device.Host = r.label
	}
	if parsed.stamp == "" && r.layout.prefixed {
		parsed.stamp = r.stamp
	}
	if parsed.stamp == "" {
		parsed.sample.Time, parsed.timed = r.blockTime, !r.blockTime.IsZero()
		return parsed, nil
	}
	parsed.timed = r.clocks.read(parsed, r.layout.timeUnit)
	if !parsed.timed {
		return nil, fmt.Errorf("%.40q is not a time with seconds, such as 2026/11/09 14:52:28.889 "+
			"(a spreadsheet may have reformatted it)", parsed.stamp)
	}
	return parsed, nil
}

func likeliestSeparator(line string, columns int) string {
	for _, separator := range separators {
		if len(split(nil, line, separator)) == columns {
			return separator
		}
	}
	return ","
}

// passOver deals with a line that is no row: a header, a date, an incomplete row or noise.
func (r *lineReader) passOver(line string, fault error) error {
	text := strings.TrimSpace(line)
	if r.layout != nil && isUnitsRow(r.fields) && !slices.ContainsFunc(r.fields, startsWithDigit) {
		return nil
	}
	if r.layout != nil && r.layout.has(entity) && (strings.HasPrefix(text, "GPU-I") || strings.HasPrefix(text, "GPU-CI")) {
		r.instances++
		return nil
	}
	header, err := r.headers.parse(line)
	switch {
	case err != nil && r.given == nil:
		return err
	case header != nil || err != nil:
		r.header, r.newBlock = line, true
		if r.given == nil {
			r.layout = header
		}
	case r.readDateLine(text):
		r.newBlock = true
	case r.layout != nil && r.looksLikeRow(text):
		r.skipIncomplete(fault)
	case r.layout == nil && startsWithDigit(text):
		r.headless++
	}
	return nil
}

func (r *lineReader) skipIncomplete(fault error) {
	r.incomplete++
	if r.firstFault == nil {
		r.firstFault = fmt.Errorf("line %d: %w", r.source.number, fault)
	}
}

func (r *lineReader) looksLikeRow(text string) bool {
	if text == "" || text[0] == '#' || strings.Contains(text, "--query") {
		return false
	}
	return startsWithDigit(strings.TrimLeft(strings.TrimPrefix(text, "GPU "), `"`)) ||
		(r.layout.separator != aligned && strings.Contains(text, r.layout.separator) && strings.ContainsAny(text, "0123456789"))
}

// readDateLine takes the output of date, or of cmd.exe's date /T and time /T,
// as the time of the rows that follow, unless they have their own.
func (r *lineReader) readDateLine(text string) bool {
	if len(text) > 40 || strings.Contains(text, ">") || (r.layout != nil && r.layout.has(timestamp)) {
		return false
	}
	for _, stamp := range []string{text, r.lastNoise + " " + text} {
		if t, ok := r.blockClock.read(stamp); ok {
			r.blockTime = t
			return true
		}
	}
	r.lastNoise = text
	return false
}
