package smilog

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// HWiNFO does not pad its minutes and seconds.
const timeOfDay = "15:4:5"

// timeLayouts has nvidia-smi's own first. Go reads a fraction after the
// seconds without being told.
var timeLayouts = append([]string{
	"2006/1/2 15:04:05", "20060102 15:04:05", timeOfDay,
	"2006-1-2 15:04:05", time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700",
	"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05 -0700", "2006-01-02 15:04:05 MST", "2006-01-02_15:04:05",
	"2006-01-02_15-04-05", "2006-01-02-15:04:05", "2006-01-02-15-04-05", "20060102_150405", "20060102-150405", "20060102T150405",
	"2.1.2006 15:4:5", "2-Jan-2006 15:04:05", "2 Jan 2006 15:04:05", "Jan 2, 2006 15:04:05",
	time.UnixDate, time.ANSIC, time.Stamp, "Mon _2 Jan 15:04:05 MST 2006", "Mon 02 Jan 2006 03:04:05 PM MST",
	"Mon Jan _2 03:04:05 PM MST 2006", "Mon 01/02/2006 03:04 PM",
}, eitherOrder("/2006 15:04:05", "-2006 15:04:05", "/06 15:04:05", "/2006 3:04:05 PM")...)

func eitherOrder(tails ...string) []string {
	var layouts []string
	for _, tail := range tails {
		layouts = append(layouts, "1"+tail[:1]+"2"+tail, "2"+tail[:1]+"1"+tail)
	}
	return layouts
}

var stampPrefix = regexp.MustCompile(`^\[?((?:[\d/.-]{8,10}[ T]|[A-Z][a-z]{2} +\d\d? )?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-][\d:]{4,5})?|\d{10}(?:\.\d+)?)` +
	`\]?:?[ \t]+([^,;|\s].*)$`)

// cutStamp takes off the time that ts or awk puts before a tool's line.
func cutStamp(line string) (stamp, rest string) {
	if match := stampPrefix.FindStringSubmatch(line); match != nil {
		return match[1], match[2]
	}
	return "", line
}

// A step back of more than this is the clock being set, as at the end of
// summer time. A shorter one is two loggers sharing a file, and sorts out.
const clockReset = 30 * time.Minute

// clock turns a log's stamps into times. Only the distances matter to a
// verdict, so it need not guess whether 03/11 is in March: while both readings
// are possible, it takes the one that makes the shorter step.
type clock struct {
	layouts    []string    // those that have fitted every stamp so far
	last       []time.Time // the last stamp under each
	now        time.Time
	stamp      string
	unit       string // of elapsed time, if the stamps are that
	shifted    bool
	wasSetBack bool

	first     time.Time
	anonymous bool // its rows have neither host nor UUID
	restarts  int  // of elapsed time
	// repeated counts the stamps since it was set back into time that it had shown.
	repeated int
}

// dated reports whether the times that read returned are real dates.
func (c *clock) dated() bool {
	isAmbiguous := slices.ContainsFunc(c.last, func(t time.Time) bool { return !t.Equal(c.last[0]) })
	return len(c.last) > 0 && !isAmbiguous && c.first.Year() > 0 && c.unit == "" && !c.shifted
}

func (c *clock) read(stamp string) (time.Time, bool) {
	if c.layouts == nil {
		return c.start(stamp)
	}
	if stamp == c.stamp && stamp != "" { // the next GPU of the round
		return c.now, true
	}
	step, kept := time.Duration(math.MaxInt64), 0
	for i, layout := range c.layouts {
		t, ok := parseTime(layout, stamp)
		if !ok {
			continue
		}
		candidate := t.Sub(c.last[i])
		if layout == timeOfDay && candidate < -12*time.Hour {
			candidate += 24 * time.Hour
		}
		if candidate.Abs() < step.Abs() {
			step = candidate
		}
		c.layouts[kept], c.last[kept] = layout, t
		kept++
	}
	if kept == 0 {
		return time.Time{}, false
	}
	c.layouts, c.last = c.layouts[:kept], c.last[:kept]
	switch back := c.last[0].Sub(c.now); {
	case c.unit != "" && step < -2*time.Second && c.last[0].Sub(time.Unix(0, 0)) < -step:
		step, c.restarts = time.Second, c.restarts+1
	case step < -clockReset:
		sinceFirst := c.last[0].Sub(c.first)
		isSummerTime := step > -time.Hour-sameClock && sinceFirst.Abs() > 2*sameClock
		if sinceFirst > -clockReset/2 && !isSummerTime {
			c.repeated++
		}
		step, c.wasSetBack = time.Second, true
	case step > clockReset && c.shifted && back.Abs() < clockReset:
		step, c.repeated, c.wasSetBack = back, 0, false // the reset was one incomplete stamp
	case c.repeated > 0:
		c.repeated++
	}
	c.now, c.stamp = c.now.Add(step), stamp
	c.shifted = !c.now.Equal(c.last[0])
	return c.now, true
}

func (c *clock) start(stamp string) (time.Time, bool) {
	layouts := []string{c.unit}
	if c.unit == "" {
		layouts = append([]string{epoch}, timeLayouts...)
	}
	for _, layout := range layouts {
		if t, ok := parseTime(layout, stamp); ok {
			c.layouts, c.last = append(c.layouts, layout), append(c.last, t)
		}
	}
	if c.layouts == nil {
		return time.Time{}, false
	}
	c.now, c.first = c.last[0], c.last[0]
	return c.now, true
}

// epoch stands for a plain number: Unix time, in seconds down to nanoseconds.
const epoch = "epoch"

// elapsedUnits, in seconds, also stand for plain numbers.
var elapsedUnits = map[string]float64{"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "minutes": 60}

func parseTime(layout, stamp string) (time.Time, bool) {
	size, isElapsed := elapsedUnits[layout]
	if layout != epoch && !isElapsed {
		t, err := time.Parse(layout, stamp)
		if t.Location() == time.UTC && (strings.Contains(layout, "07") || strings.Contains(layout, "MST")) {
			t = t.In(gpu.StatedUTC)
		}
		return t, err == nil
	}
	seconds, err := strconv.ParseFloat(strings.Replace(stamp, ",", ".", 1), 64)
	if isElapsed {
		seconds *= size
		return time.UnixMicro(int64(math.Round(seconds * 1e6))).UTC(), err == nil && math.Abs(seconds) < 1e9
	}
	for range 3 {
		if seconds > 1e12 {
			seconds /= 1000
		}
	}
	// From 2001 on: a smaller number is an incomplete stamp or a spreadsheet's day count.
	return time.UnixMicro(int64(math.Round(seconds * 1e6))).In(gpu.StatedUTC), err == nil && seconds >= 1e9 && seconds < 1e10
}
