package diagnose

import (
	"fmt"
	"math"
	"time"
)

// Brief writes a duration with two or three digits.
func Brief(d time.Duration) string {
	for _, unit := range []struct {
		from, size time.Duration
		name       string
	}{
		{48 * time.Hour, 24 * time.Hour, "days"}, {2 * time.Hour, time.Hour, "h"}, {2 * time.Minute, time.Minute, "min"},
		{time.Second, time.Second, "s"}, {time.Millisecond, time.Millisecond, "ms"},
	} {
		if d >= unit.from {
			return twoDigits(float64(d)/float64(unit.size)) + " " + unit.name
		}
	}
	return twoDigits(float64(d)/float64(time.Microsecond)) + " us"
}

func twoDigits(x float64) string {
	if x >= 9.95 {
		return fmt.Sprintf("%.0f", x)
	}
	return fmt.Sprintf("%g", math.Round(10*x)/10)
}

// twoDigitsUp is for a ceiling, which rounding must not lower.
func twoDigitsUp(x float64) string {
	if x >= 10 {
		return twoDigits(math.Ceil(x))
	}
	return twoDigits(math.Ceil(10*x) / 10)
}
