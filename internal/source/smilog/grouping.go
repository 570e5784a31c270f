package smilog

import (
	"regexp"
	"slices"
	"strings"
)

// grouping is a spreadsheet's way to set thousands apart.
type grouping struct {
	number *regexp.Regexp
	marks  *strings.Replacer
}

var (
	byCommas = &grouping{thousands, strings.NewReplacer(",", "")}
	byPoints = &grouping{regexp.MustCompile(`^[1-9]\d{0,2}(\.\d{3})+(,\d+)?$`), strings.NewReplacer(".", "")}
	bySpaces = &grouping{
		regexp.MustCompile(`^[1-9]\d{0,2}([\pZ']\d{3})+([.,]\d+)?$`),
		strings.NewReplacer(" ", "", "\u00a0", "", "\u202f", "", "'", ""),
	}
)

func (g *grouping) remove(fields []string) {
	for i, field := range fields {
		if g.number.MatchString(field) {
			fields[i] = g.marks.Replace(field)
		}
	}
}

// ungroup finds how the table sets thousands apart, if it does, and removes that from its cells.
func (t *table) ungroup() {
	has := func(marks string, test func(string) bool) bool {
		return t.find(func(h *heading) bool {
			return (h.role == number || h.role == timestamp) &&
				slices.ContainsFunc(h.cells, func(cell string) bool { return strings.ContainsAny(cell, marks) && test(cell) })
		}) != nil
	}
	decimalCommas := has(",", func(cell string) bool { return isNumber(cell) && hasDecimalComma(cell) })
	switch {
	case has(" \u00a0\u202f'", func(cell string) bool {
		return startsWithDigit(cell[len(cell)-1:]) && bySpaces.number.MatchString(cell)
	}):
		t.grouping = bySpaces
	case decimalCommas && has(".", byPoints.number.MatchString):
		t.grouping = byPoints
	case !decimalCommas && has(",", func(cell string) bool { return len(cell) > len("123,456") && thousands.MatchString(cell) }):
		t.grouping = byCommas
	default:
		return
	}
	for _, h := range t.headings {
		t.grouping.remove(h.cells)
	}
}
