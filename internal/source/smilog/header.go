package smilog

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// A header with more columns is not read by its words.
	maxColumns = 2048
	// A header's columns are checked against the rows in so many lines, or cells. A log often starts idle.
	checkedLines, checkedCells = 1 << 15, 1 << 19
	// So many are enough for nvidia-smi's own names. They must also do once a log has had many headers.
	fewLines, manyHeaders = 64, 8
)

var errProcessLog = errors.New("it lists processes (nvidia-smi pmon or --query-compute-apps), not GPUs; " + howToRecord)

// headerReader makes layouts of headers.
type headerReader struct {
	source *lineSource
	pairs  []pair
	// layouts has the first few headers, as a shell loop may write them in turn.
	layouts map[string]*layout
	checked int
	notes   []string
	// unfit says why the first line that named readings was no header.
	unfit error
}

// parse returns the layout that a line announces, or nil if it is no header.
func (r *headerReader) parse(line string) (*layout, error) {
	stamp, line := cutStamp(line)
	if known := r.layouts[line]; known != nil {
		return known, nil
	}
	// A shell prompt or a comment that quotes the query names columns too.
	if strings.Contains(line, "--query") {
		return nil, nil
	}
	var best *layout
	var notes []string
	for _, separator := range separators {
		t, err := r.table(line, cutting{separator: separator, prefixed: stamp != ""})
		if err != nil {
			return nil, err
		}
		if t == nil {
			continue
		}
		if l := t.layout(); best == nil || l.readings() > best.readings() {
			best, notes = l, t.notes()
		}
	}
	if best != nil && len(r.layouts) < manyHeaders {
		r.layouts[line], r.notes = best, append(r.notes, notes...)
	}
	return best, nil
}

// table returns nil unless the line, cut at the separator, heads readings of a GPU.
func (r *headerReader) table(line string, c cutting) (*table, error) {
	separator := c.separator
	text, isComment := strings.CutPrefix(strings.TrimSpace(line), "#")
	if separator == "\t" && !isComment {
		text = line // the first name may be empty
	}
	names := withoutEmptyEnd(split(nil, text, separator), 0)
	if len(names) > maxColumns || slices.ContainsFunc(names, isValue) {
		return nil, nil
	}
	tool, isDmon := queryColumns, isDmonHeader(names, isComment)
	if isDmon {
		tool = dmonColumns
	}
	t := &table{cutting: c, isDmon: isDmon}
	for _, name := range names {
		h, err := nameHeading(name, tool, r.pairs)
		if err != nil {
			return nil, err
		}
		if h.exact && separator == aligned && !isDmon {
			h.exact = h.role != number // prose has such words too, so the values must agree
			h.scale = 0
		}
		t.headings = append(t.headings, h)
	}
	if slices.Contains(names, "pid") && (isDmon || t.find(func(h *heading) bool { return h.isReading() && !h.is(gpu.MemoryUsed) }) == nil) {
		return nil, errProcessLog
	}
	if t.find(func(h *heading) bool { return h.isReading() || h.has("gpu") }) == nil {
		return nil, nil
	}
	isExact := (isDmon || separator != aligned) && t.find(func(h *heading) bool { return h.exact && h.isReading() }) != nil
	r.fill(t)
	if t.rows == 0 && !isExact {
		if _, more := r.source.peek(0); !more && !t.prefixed && r.unfit == nil && len(names) > 1 && t.isOfGPU() {
			r.unfit = errNoRows
		}
		return nil, nil
	}
	t.settle()
	if h := t.sensorColumn(); h != nil {
		return nil, fmt.Errorf("its rows are of different sensors, as %.40q shows; keep only the GPU's rows, "+
			"or if each is a node's GPU, name that column with --columns NAME=host", h.text)
	}
	if !t.isOfGPU() {
		if r.unfit == nil && t.find(func(h *heading) bool { return h.leftOut != "" || h.isReading() }) != nil {
			r.unfit = fmt.Errorf("no column is clearly a GPU's reading (%s); if it is a GPU log, "+
				"name one with --columns THEIRS=OURS, such as load=utilization.gpu", t.describe(func(*heading) bool { return true }))
		}
		return nil, nil
	}
	for _, p := range r.pairs {
		if len(r.layouts) == 0 && t.find(func(h *heading) bool { return p.names(h.text) }) == nil {
			return nil, fmt.Errorf("it has no column %q for --columns to rename; its header is %.200q", p.theirs, line)
		}
	}
	return t, nil
}

// isValue tells a number or a time from a name such as "8-Pin #1 Power" or "3VCC [V]".
func isValue(text string) bool {
	return startsWithDigit(text) && !nameWithUnit.MatchString(text) && !slices.ContainsFunc(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) }),
		func(word string) bool { return len(word) > 3 })
}

// isDmonHeader also knows one that a script wrote again with commas.
func isDmonHeader(names []string, isComment bool) bool {
	has := func(name string) bool {
		return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
	}
	isDcgmi := slices.ContainsFunc(names, func(n string) bool {
		return dcgmColumns[canonical(n)].role != ignored && dmonColumns[canonical(n)].role == ignored && !strings.EqualFold(n, "power")
	})
	hasWords := slices.ContainsFunc(names, func(n string) bool { return strings.Contains(n, "_") })
	return !isDcgmi && ((isComment && has("gpu") && !hasWords) || has("gtemp") || has("pclk") || (has("sm") && has("mem") && has("enc")))
}

// isOfGPU is false for a table of temperatures or amounts that may be anything's.
func (t *table) isOfGPU() bool {
	readings := 0
	for _, h := range t.headings {
		if h.isReading() {
			if readings++; readings > 1 || h.chosen || h.has("gpu") || h.is(gpu.Busy) || h.is(gpu.Power) || isCounter(h) {
				return true
			}
		}
	}
	return readings > 0 && (t.has(index) || t.has(uuid) || t.has(name))
}

// fill gives the headings the cells of the rows that follow, and the units of a row of units.
func (r *headerReader) fill(t *table) {
	const firstRowWithin = 8
	var fields []string
	limit := fewLines
	for i := 0; i < limit; i++ {
		line, ok := r.source.peek(i)
		if !ok || (t.rows == 0 && i > firstRowWithin) {
			return
		}
		if t.rows == 0 {
			t.fitFirstRow(line)
		}
		if t.prefixed {
			_, line = cutStamp(line)
		}
		fields = withoutEmptyEnd(t.split(fields, line), len(t.headings))
		isRow := slices.ContainsFunc(fields, startsWithDigit)
		switch {
		case len(fields) != len(t.headings):
		case isRow && t.rows > 0 && startsWithDigit(t.headings[0].cells[0]) && !startsWithDigit(fields[0]): // a row of totals
		case isRow:
			for c, h := range t.headings {
				if h.role != ignored || c == 0 || t.rows < fewLines {
					h.cells = append(h.cells, fields[c])
				}
			}
			if t.rows++; t.rows == 1 && r.checked < manyHeaders && t.find(func(h *heading) bool { return h.role != ignored && !h.exact }) != nil {
				limit = min(checkedLines, checkedCells/len(fields))
				r.checked++
			}
		case t.rows == 0 && isUnitsRow(fields):
			for c, h := range t.headings {
				if h.unit == "" {
					h.unit = parsePhrase(fields[c]).unit
				}
			}
		}
	}
}

// Python's logging and date --iso-8601=ns put a comma before the fraction of a second.
var commaInTime = regexp.MustCompile(`\d:\d\d:\d\d,(\d{3}){1,3}(Z|[+-][\d:]+)?$`)

// fitFirstRow finds what a row has more than its header: a time before it, dcgmi's "GPU" before
// the index, or a separator within its time.
func (t *table) fitFirstRow(line string) {
	stamp, rest := cutStamp(line)
	isNamed := t.headings[0].role == timestamp || t.headings[0].role == date
	if stamp != "" && !isNamed && len(withoutEmptyEnd(split(nil, rest, t.separator), 0)) >= len(t.headings) {
		t.prefixed = t.prefixed || startsWithDigit(rest) || strings.HasPrefix(rest, "GPU")
	}
	if t.prefixed {
		line = rest
	}
	fields := withoutEmptyEnd(t.split(nil, line), len(t.headings))
	if len(fields) != len(t.headings)+1 || !slices.ContainsFunc(fields, startsWithDigit) {
		return
	}
	for i, h := range t.headings {
		switch {
		case t.separator == aligned && strings.EqualFold(h.text, "entity"):
			h.role, h.exact = index, true
			t.headings = slices.Insert(t.headings, i, &heading{column: column{role: entity, entity: "GPU"}, phrase: phrase{number: -1}, exact: true})
			return
		case t.separator == aligned && h.role == timestamp && strings.Contains(fields[i+1], ":"),
			commaInTime.MatchString(fields[i] + t.separator + fields[i+1]):
			t.timeEnd = i + 1
			return
		}
	}
}

// isUnitsRow reports whether at least half of the fields are a unit and nothing else.
func isUnitsRow(fields []string) bool {
	units, filled := 0, 0
	for _, field := range fields {
		if field = strings.Trim(strings.TrimPrefix(field, "GPM:"), "#[]()-"); field != "" {
			if filled++; parseUnit(field) != "" {
				units++
			}
		}
	}
	return units > 0 && 2*units >= filled
}

func withoutEmptyEnd(fields []string, least int) []string {
	for len(fields) > least && fields[len(fields)-1] == "" {
		fields = fields[:len(fields)-1]
	}
	return fields
}

func (t *table) layout() *layout {
	l := &layout{cutting: t.cutting, interval: t.interval, grouping: t.grouping}
	for _, h := range t.headings {
		if h.role == entity && slices.Contains(h.cells, "GPU-I") && !slices.Contains(h.cells, "GPU") {
			h.entity, l.instances = "GPU-I", true
		}
		if h.role == host && !h.has("host") {
			l.hostWord = strings.ToLower(nameParts.FindString(h.text))
		}
		l.columns = append(l.columns, h.column)
		l.multiplexed = l.multiplexed || (h.is(gpu.SMActive) && !h.exact)
	}
	isForeign := func(h *heading) bool { return h.isReading() && (!h.exact || h.chosen) }
	return l.arrange().setOrigin(t.find(isForeign) == nil, t.isDmon)
}
