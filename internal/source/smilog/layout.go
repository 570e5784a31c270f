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

// cutting says how to cut a row into fields.
type cutting struct {
	separator string
	prefixed  bool // with a time that the header does not name
	// timeEnd, if not 0, is the field that holds the rest of a time with the separator in it.
	timeEnd int
}

func (c *cutting) split(fields []string, line string) []string {
	fields = split(fields, line, c.separator)
	if at := c.timeEnd; at > 0 && at < len(fields) {
		fields[at-1] += c.separator + fields[at]
		return slices.Delete(fields, at, at+1)
	}
	return fields
}

// layout says what each field of a row holds.
type layout struct {
	cutting
	columns []column
	// parts has one entry for each row that a line holds.
	parts       []part
	grouping    *grouping
	timeUnit    string
	interval    float64 // seconds, where the values show it
	multiplexed bool    // its counters may be DCGM's
	origin      gpu.Origin
	kind        string
	hostWord    string // what a host that is only a number is a number of
	instances   bool   // dcgmi watched MIG instances, and no whole GPU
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
		if fields[i] = strings.TrimSpace(field); startsWithDigit(fields[i]) {
			fields[i], _, _ = strings.Cut(fields[i], "\n")
		}
		fields[i] = strings.TrimSpace(strings.ReplaceAll(fields[i], "\n", " "))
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
	l, smiNames := &layout{cutting: cutting{separator: ","}}, true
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
