package smilog

import (
	"cmp"
	"encoding/csv"
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// aligned stands for dmon's separator: any run of spaces.
const aligned = " "

// separators are nvidia-smi's two and those that spreadsheets save.
var separators = []string{",", ";", "\t", "|", aligned}

// layout says how to cut a line into fields and what each field holds.
type layout struct {
	separator string
	columns   []column
	// parts has one entry for each row that a line holds.
	parts       []part
	grouping    *grouping
	timeUnit    string
	interval    float64 // seconds, where the values show it
	multiplexed bool    // its counters may be DCGM's
	origin      gpu.Origin
	kind        string
}

// part is the columns of one GPU, with those that all share.
type part struct {
	gpu     int // as in column
	columns []int
}

func (l *layout) arrange() *layout {
	var gpus []int
	for _, c := range l.columns {
		if c.gpu > 0 && c.isReading() {
			gpus = append(gpus, c.gpu)
		}
		l.timeUnit = cmp.Or(l.timeUnit, c.timeUnit)
	}
	if slices.Sort(gpus); gpus == nil {
		gpus = []int{0}
	}
	for _, number := range slices.Compact(gpus) {
		p := part{gpu: number}
		for i, c := range l.columns {
			if c.role != ignored && (c.gpu == 0 || c.gpu == number) {
				p.columns = append(p.columns, i)
			}
		}
		l.parts = append(l.parts, p)
	}
	return l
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
		return joinBrackets(slices.AppendSeq(fields, strings.FieldsSeq(line)))
	case strings.Contains(line, `"`):
		// One reader a line, so that an unclosed quote cannot swallow the lines after it.
		reader := csv.NewReader(strings.NewReader(line))
		reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = rune(separator[0]), true, separator != "\t"
		quoted, _ := reader.Read()
		fields = append(fields, quoted...)
	default:
		for {
			end := strings.IndexByte(line, separator[0])
			if end < 0 {
				return append(fields, trim(line))
			}
			fields, line = append(fields, trim(line[:end])), line[end+1:]
		}
	}
	for i, field := range fields {
		fields[i] = strings.TrimSpace(field)
	}
	return fields
}

// trim spares the usual field, with one space before it, the call of TrimSpace.
func trim(field string) string {
	if len(field) > 1 && field[0] == ' ' {
		field = field[1:]
	}
	if field != "" && isPrintable(field[0]) && isPrintable(field[len(field)-1]) {
		return field
	}
	return strings.TrimSpace(field)
}

func isPrintable(b byte) bool { return b > ' ' && b <= '~' }

// newLayout is the layout of a list of positions.
func newLayout(headings []string) (*layout, error) {
	l, smiNames := &layout{separator: ","}, true
	for _, heading := range withoutEmptyEnd(headings, 0) {
		c, err := lookUp(optionColumns, heading)
		if err != nil {
			return nil, err
		}
		l.columns = append(l.columns, c)
		label, _ := cutUnit(heading)
		smiNames = smiNames && (c.role == ignored || queryColumns[canonical(label)].role != ignored)
	}
	return l.arrange().setOrigin(smiNames, false), nil
}

func startsWithDigit(text string) bool { return text != "" && text[0] >= '0' && text[0] <= '9' }
