package smilog

import (
	"encoding/csv"
	"errors"
	"slices"
	"strings"
)

// aligned stands for dmon's separator: any run of spaces.
const aligned = " "

// separators are nvidia-smi's two and those that spreadsheets save.
var separators = []string{",", ";", "\t", "|", aligned}

// layout says how to cut a line into fields and what each field holds.
type layout struct {
	separator string
	columns   []column
}

func (l *layout) has(roles ...role) bool {
	return slices.ContainsFunc(l.columns, func(c column) bool { return slices.Contains(roles, c.role) })
}

func (l *layout) readings() int {
	n := 0
	for _, c := range l.columns {
		if c.isReading() {
			n++
		}
	}
	return n
}

// split cuts a line into trimmed fields, reusing the given slice.
func split(fields []string, line, separator string) []string {
	fields = fields[:0]
	switch {
	case separator == aligned:
		return slices.AppendSeq(fields, strings.FieldsSeq(line))
	case strings.Contains(line, `"`):
		// One reader a line, so that an unclosed quote cannot swallow the lines after it.
		reader := csv.NewReader(strings.NewReader(line))
		reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = rune(separator[0]), true, separator != "\t"
		quoted, _ := reader.Read()
		fields = append(fields, quoted...)
	default:
		start := 0
		for i := range len(line) { // fields are too short for strings.Split's search to pay
			if line[i] == separator[0] {
				fields, start = append(fields, line[start:i]), i+1
			}
		}
		fields = append(fields, line[start:])
	}
	for i, field := range fields {
		fields[i] = strings.TrimSpace(field)
	}
	return fields
}

var errProcessLog = errors.New("it lists processes (nvidia-smi pmon or --query-compute-apps), not GPUs; " + howToRecord)

// parseHeader returns the layout that a line announces, or nil if it is no header.
func parseHeader(line string) (*layout, error) {
	// A shell prompt or a comment that quotes the query names columns too.
	if strings.Contains(line, "--query") {
		return nil, nil
	}
	names, isComment := strings.CutPrefix(strings.TrimSpace(line), "#")
	var best *layout
	for _, separator := range separators {
		headings := split(nil, names, separator)
		known := queryColumns
		if isComment && slices.ContainsFunc(headings, func(h string) bool { return strings.EqualFold(h, "gpu") }) {
			known = dmonColumns
		} else if separator == aligned {
			continue
		}
		if slices.Contains(headings, "pid") {
			return nil, errProcessLog
		}
		if slices.ContainsFunc(headings, startsWithDigit) {
			continue
		}
		candidate, err := newLayout(known, headings, separator)
		if err != nil {
			return nil, err
		}
		if n := candidate.readings(); n > 0 && (best == nil || n > best.readings()) {
			best = candidate
		}
	}
	return best, nil
}

func newLayout(known map[string]column, headings []string, separator string) (*layout, error) {
	for len(headings) > 0 && headings[len(headings)-1] == "" {
		headings = headings[:len(headings)-1]
	}
	l := &layout{separator: separator}
	for _, heading := range headings {
		c, err := lookUp(known, heading)
		if err != nil {
			return nil, err
		}
		l.columns = append(l.columns, c)
	}
	return l, nil
}

func startsWithDigit(text string) bool { return text != "" && text[0] >= '0' && text[0] <= '9' }
