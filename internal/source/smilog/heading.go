package smilog

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// heading is a column of a header while its meaning is being settled.
type heading struct {
	text string
	column
	phrase
	doubt int
	// exact says that the name is one of nvidia-smi's or ours, and chosen that the user named the column.
	exact, chosen bool
	// usualUnit is that of the tool whose name this is, for where the values do not tell.
	usualUnit string
	leftOut   string // why, if there is more to say than that the name is unknown

	cells  []string  // of the first rows
	values []float64 // of the cells; NaN where there is no number
	peak   float64   // nearly the highest, so that one bad value does not decide
}

func (h *heading) leaveOut(why string) { h.column, h.leftOut = column{}, why }

func (h *heading) is(reading gpu.Reading) bool { return h.role == number && h.reading == reading }

// nameHeading takes a column for what its name says. tool has the names of the program that wrote the header.
func nameHeading(text string, tool map[string]column, pairs []pair) (*heading, error) {
	h := &heading{text: text, phrase: parsePhrase(text)}
	label, unit := cutUnit(text)
	if at := slices.IndexFunc(pairs, func(p pair) bool { return p.names(text) }); at >= 0 {
		return h, h.choose(pairs[at].ours)
	}
	c, err := lookUp(tool, text)
	// Scripts write memory_used in any unit, and memory.used as nvidia-smi does.
	inAnyUnit := c.role == number && unit == "" && h.isLookalike()
	switch {
	case err != nil && strings.Contains(label, "."):
		return nil, err
	case err == nil && c.role != ignored && !inAnyUnit:
		h.column, h.exact, h.phrase = c, true, phrase{number: -1, terms: []string{"gpu"}}
	case h.nameAsDCGM(label):
	case !h.isQueryField(label):
		h.nameByWords()
	}
	return h, nil
}

func (h *heading) nameByWords() {
	words := parsePhrase(h.text)
	if m := meaningOf(words); m.role != ignored {
		h.column, h.phrase, h.doubt, h.exact = column{role: m.role, reading: m.reading}, words, m.doubt, false
		if h.is(gpu.PowerLimit) && !strings.Contains(strings.ToLower(h.text), "enforced") {
			h.reading = gpu.PowerLimitSet // as scripts ask for power.limit
		}
	}
}

// isQueryField knows --query-gpu's other fields, whose words would mislead: temperature.gpu.tlimit is no temperature.
func (h *heading) isQueryField(label string) bool {
	family, rest, dotted := strings.Cut(strings.ToLower(label), ".")
	return dotted && (h.unknown > 0 || rest == "management") &&
		slices.Contains([]string{"temperature", "clocks", "power", "utilization", "pcie", "pci", "encoder"}, family)
}

// isRescaled reports whether a script gave nvidia-smi's name to values in another unit.
func (h *heading) isRescaled() bool {
	if _, unit := cutUnit(h.text); unit != "" || h.unit != "" || h.quantity == asRecorded {
		return false
	}
	if unit := h.quantity.Unit; !h.whole(1) && ((unit == gpu.Percent && h.peak <= 1) || (unit == gpu.Bytes && h.peak < 300)) {
		return true
	}
	hasOtherUnits := h.quantity.Unit != gpu.Percent && h.quantity.Unit != gpu.Celsius
	return hasOtherUnits && h.peak > 0 && !slices.ContainsFunc(h.values, func(v float64) bool { return v > 0 && h.quantity.Plausible(v*h.scale) })
}

// choose takes the column for the one that the user named. Its unit is theirs, unless the user gave one.
func (h *heading) choose(ours string) (err error) {
	h.column, err = lookUp(optionColumns, ours)
	_, unit := cutUnit(ours)
	h.chosen, h.exact = true, h.role == number && unit != ""
	if h.role == number {
		h.usualUnit = h.quantity.unitOfSize(h.scale)
	}
	return err
}

// parseCells reads the numbers, and the unit if the cells repeat one.
func (h *heading) parseCells() {
	if !h.exact || h.quantity == nil {
		h.quantity = quantityOf(h.reading.Spec().Unit)
		h.quantity.commaIsDecimal = h.quantity.commaIsDecimal || h.quantity.Symbol == "%" || slices.ContainsFunc(h.cells, hasDecimalComma)
	}
	h.values = make([]float64, len(h.cells))
	var numbers []float64
	suffix := ""
	for i, cell := range h.cells {
		digits, unit := cutDigits(cell)
		value, err := parseDigits(digits, h.quantity)
		if h.values[i] = math.NaN(); err == nil && value >= 0 && !isBlank(value) {
			h.values[i], numbers, suffix = value, append(numbers, value), unit
		}
	}
	if suffix != "" && h.role == number {
		h.unit = parsePhrase(suffix).unit
	}
	slices.Sort(numbers)
	if h.peak = math.NaN(); len(numbers) > 0 {
		h.peak = numbers[len(numbers)-1-len(numbers)/2000]
	}
}

func hasDecimalComma(cell string) bool {
	digits, _ := cutDigits(cell)
	return strings.Contains(digits, ",") && !thousands.MatchString(digits)
}

// isLookalike reports whether the name is nvidia-smi's with other signs between its words, such as memory_used.
func (h *heading) isLookalike() bool {
	label, _ := cutUnit(h.text)
	return !strings.Contains(label, ".") && strings.ContainsAny(label, "_- ")
}

// mostly reports whether the column has values, and nine in ten of them pass the test.
func (h *heading) mostly(test func(cell string) bool) bool {
	read, passed := 0, 0
	for _, cell := range h.cells {
		if unread(cell) {
			continue
		}
		if read++; test(cell) {
			passed++
		}
	}
	return read > 0 && 10*passed >= 9*read
}

func isNumber(cell string) bool {
	digits, unit := cutDigits(cell)
	_, err := parseDigits(digits, asRecorded)
	return err == nil && (unit == "" || parseUnit(unit) != "")
}

// parseUnit is parsePhrase's unit, fast enough for every cell.
func parseUnit(text string) string {
	word, _, _ := strings.Cut(strings.ToLower(strings.Trim(text, " °\ufffd\u00a0")), "/")
	if word == "%" {
		return word
	}
	return unitOf[word]
}

// whole reports whether the values, once scaled, are whole numbers, as NVML's percentages are.
func (h *heading) whole(scale float64) bool {
	return !slices.ContainsFunc(h.values, func(v float64) bool { return math.Abs(v*scale-math.Round(v*scale)) > 1e-4 })
}

// pair is a THEIRS=OURS of the user's.
type pair struct{ theirs, ours string }

func (p pair) names(heading string) bool {
	label, _ := cutUnit(heading)
	return canonical(p.theirs) == canonical(heading) || canonical(p.theirs) == canonical(label)
}

// parsePairs returns nothing for a list of positions.
func parsePairs(columns []string) (pairs []pair, err error) {
	if !slices.ContainsFunc(columns, func(c string) bool { return strings.Contains(c, "=") }) {
		return nil, nil
	}
	for _, text := range columns {
		at := strings.LastIndex(text, "=")
		if at < 0 {
			return nil, fmt.Errorf("the columns mix THEIRS=OURS pairs with the position %q; give only one kind", text)
		}
		p := pair{strings.TrimSpace(text[:at]), strings.TrimSpace(text[at+1:])}
		c, err := lookUp(optionColumns, p.ours)
		if err != nil {
			return nil, err
		}
		if c.role == ignored && p.ours != "-" {
			return nil, fmt.Errorf("in the columns, %q names no reading; use --query-gpu's names, such as utilization.gpu, or - to leave one out", text)
		}
		pairs = append(pairs, p)
	}
	return pairs, nil
}
