package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

// Brief gives seconds to two digits, in the unit that suits them.
func Brief(seconds float64) string {
	if seconds == 0 {
		return "0 s"
	}
	return diagnose.Brief(time.Duration(min(seconds, 1e9) * float64(time.Second)))
}

func percent(share float64) string {
	if share > 0 && share <= 0.005 {
		return "<1%"
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

func cell[T any](format string, value *T) string {
	if value == nil {
		return absent
	}
	return fmt.Sprintf(format, *value)
}

// numeral, integer, decimal, truth and outOf are empty for what was not read.
func numeral[T int | float64](x *T) string {
	if x == nil {
		return ""
	}
	return strconv.FormatFloat(float64(*x), 'f', -1, 64)
}

func integer(x *float64) string {
	if x == nil {
		return ""
	}
	return numeral(whole(*x))
}

// decimal keeps the point, by which a data frame knows a column's type.
func decimal(x *float64) string {
	text := numeral(x)
	if strings.Contains(text, ".") {
		return text
	}
	return after(text, ".0")
}

func truth(x *bool) string {
	switch {
	case x == nil:
		return ""
	case *x:
		return "True"
	}
	return "False"
}

func outOf(prefix string, current, most *int) string {
	return filled(prefix+"%s/"+prefix+"%s", numeral(current), numeral(most))
}

// filled is empty unless all its values were read.
func filled(format string, values ...string) string {
	if slices.Contains(values, "") {
		return ""
	}
	return fmt.Sprintf(format, each(values, func(v string) any { return v })...)
}

// after adds to a value that was read.
func after(value, more string) string {
	if value == "" {
		return ""
	}
	return value + more
}

func nonEmpty(texts ...string) []string {
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}
