package report

import (
	"fmt"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Clock words the times of one source: by the clock where the source has one, and else from its start.
type Clock struct {
	Start   time.Time
	Seconds float64
	// Timed says that the times are the clock's, and Dated that they have dates too.
	Timed, Dated bool
}

func clockOf(tracks []gpu.Track, dated bool) (c Clock) {
	var end time.Time
	started := false
	cover := func(first, last time.Time) {
		if !started || first.Before(c.Start) {
			c.Start = first
		}
		if !started || last.After(end) {
			end = last
		}
		started = true
	}
	for _, t := range tracks {
		if n := len(t.Samples); n > 0 {
			cover(t.Samples[0].Time, t.Samples[n-1].Time.Add(t.Samples[n-1].Span))
		}
		if n := len(t.Outages); n > 0 {
			cover(t.Outages[0].First, t.Outages[n-1].Last)
		}
	}
	// A time of day with no date is read as one of the year 0.
	const earliestYear = 2000
	c.Seconds, c.Dated = end.Sub(c.Start).Seconds(), dated && c.Start.Year() >= earliestYear
	c.Timed = c.Dated || (started && c.Start.Year() == 0)
	return c
}

// Time is so many seconds after the start.
func (c Clock) Time(seconds float64) time.Time {
	return c.Start.Add(time.Duration(seconds * float64(time.Second)))
}

// Tells reports whether the clock can tell the source's moments apart, as it cannot those of a brief trace.
func (c Clock) Tells() bool { return c.Timed && c.Seconds >= 10 }

// At words a moment, so many seconds after the start. It keeps the minutes, to find the place in a log of days.
func (c Clock) At(seconds float64) string {
	switch minutes := int64(seconds / 60); {
	case c.Tells() && c.Dated && c.Time(c.Seconds).Format(time.DateOnly) != c.Start.Format(time.DateOnly):
		return c.Time(seconds).Format("Jan 2 15:04:05")
	case c.Tells() && c.Seconds < (24*time.Hour).Seconds():
		return c.Time(seconds).Format(time.TimeOnly)
	case minutes >= 120:
		return fmt.Sprintf("%d h %d min", minutes/60, minutes%60)
	}
	return Brief(seconds)
}

// hasZone is false for stamps that name none, which are read as UTC and shown as they were written.
func (c Clock) hasZone() bool { return c.Start.Location() != time.UTC }

// startText is empty without a clock.
func (c Clock) startText() string {
	switch {
	case c.Dated && c.hasZone():
		return c.Start.Format(time.DateTime + " MST")
	case c.Dated:
		return c.Start.Format(time.DateTime)
	case c.Timed:
		return c.Start.Format(time.TimeOnly)
	}
	return ""
}

// stamp is for JSON, and is empty without a date.
func (c Clock) stamp(at time.Time) string {
	const layout = "2006-01-02T15:04:05.999"
	switch {
	case !c.Dated:
		return ""
	case c.hasZone():
		return at.Format(layout + "Z07:00")
	}
	return at.Format(layout)
}
