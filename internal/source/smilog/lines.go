package smilog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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
	scanner *bufio.Scanner
	given   *layout // from the user's columns; it overrides any header
	layout  *layout
	clock   clock
	fields  []string
	row     row // the latest, which the next overwrites

	line       int
	header     string
	newBlock   bool
	lastNoise  string
	blockClock clock
	blockTime  time.Time // from a date line, for rows that have no stamp
	wrapping   wrapping

	rows, incomplete int
	headless         int // rows before the first header
	firstLine        string
	firstFault       error
}

func newLineReader(input io.Reader, given *layout) *lineReader {
	scanner := bufio.NewScanner(transform.NewReader(input, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(make([]byte, 64<<10), maxLineBytes)
	scanner.Split(anyLineEnd)
	return &lineReader{scanner: scanner, given: given}
}

// anyLineEnd also ends a line at a lone CR, which spreadsheets on a Mac write.
func anyLineEnd(data []byte, atEOF bool) (int, []byte, error) {
	advance, line, err := bufio.ScanLines(data, atEOF)
	if advance == 0 {
		line = bytes.TrimSuffix(data, []byte("\r")) // its LF may be still to come
	}
	if cr := bytes.IndexByte(line, '\r'); cr >= 0 {
		return cr + 1, data[:cr], nil
	} else if advance == 0 {
		return 0, nil, nil
	}
	return advance, line, err
}

// next returns the next valid row, or io.EOF after the last.
func (r *lineReader) next() (*row, error) {
	incompleteBefore := r.incomplete
	for (r.rows > 0 || r.line < maxPreambleLines) && r.scanner.Scan() {
		r.line++
		line := strings.TrimPrefix(r.scanner.Text(), "\ufeff") // where two files were joined
		if !startsWithDigit(line) && strings.Trim(line, " \t\r,;|\"\x00") == "" {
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
			parsed.afterIncomplete = r.incomplete - incompleteBefore
			r.rows++
			return parsed, nil
		}
		if err := r.checkUnaltered(line); err != nil {
			return nil, fmt.Errorf("line %d %w", r.line, err)
		}
		if err := r.passOver(line, fault); err != nil {
			return nil, err
		}
		r.wrapping.saw(line, false)
	}
	switch err := r.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d is longer than 1 MiB, so this is no nvidia-smi log; %s", r.line+1, howToRecord)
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
	r.fields = split(r.fields, line, r.layout.separator)
	parsed := &r.row
	if err := r.layout.parseRow(parsed, r.fields); err != nil {
		return nil, err
	}
	if parsed.stamp == "" {
		parsed.sample.Time, parsed.timed = r.blockTime, !r.blockTime.IsZero()
		return parsed, nil
	}
	parsed.sample.Time, parsed.timed = r.clock.read(parsed.stamp)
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
	header, err := parseHeader(line)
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
		r.firstFault = fmt.Errorf("line %d: %w", r.line, fault)
	}
}

func (r *lineReader) looksLikeRow(text string) bool {
	if text == "" || text[0] == '#' || strings.Contains(text, "--query") {
		return false
	}
	return startsWithDigit(strings.TrimLeft(text, `"`)) ||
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
