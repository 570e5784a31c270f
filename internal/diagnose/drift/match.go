package drift

import (
	"slices"
	"time"
)

// Evidence is counted in days. The entries of one day share a job and the
// weather, so a thousand of them prove little more than one.
const (
	fewestDays = 3 // on each side
	recentDays = 5
	// The past is the first days with a like load. One that moved along would follow a slow drift.
	pastDays = 14
	// More loads than this in a day only cost time.
	loadsInDay = 24
)

type day struct {
	start time.Time
	loads []Load
}

func daysOf(points []Point, usable func(Load) bool) (days []day) {
	for _, p := range points {
		if !usable(p.Load) {
			continue
		}
		if len(days) == 0 || date(days[len(days)-1].start) != date(p.Time) {
			days = append(days, day{start: p.Time})
		}
		days[len(days)-1].loads = append(days[len(days)-1].loads, p.Load)
	}
	for i, d := range days {
		if len(d.loads) > loadsInDay {
			days[i].loads = make([]Load, loadsInDay)
			for j := range loadsInDay {
				days[i].loads[j] = d.loads[j*len(d.loads)/loadsInDay]
			}
		}
	}
	return days
}

// comparison sets a value on recent days against the same under like loads in the past.
type comparison struct {
	usable func(Load) bool
	alike  func(past, recent Load) bool
	value  func(Load) float64
}

type outcome struct {
	changes    []float64 // one for each recent day that has a like past, sorted
	past       float64
	from, till time.Time // the first day of the past, and the last recent one
}

func (o outcome) change() float64 { return median(o.changes) }

func (c comparison) run(points []Point) (o outcome, enough bool) {
	days := daysOf(points, c.usable)
	split := len(days) - min(recentDays, len(days)/2)
	var pasts []float64
	for _, d := range days[split:] {
		var changes []float64
		for _, load := range d.loads {
			if past, from, ok := c.pastOf(load, days[:split]); ok {
				changes, pasts = append(changes, c.value(load)-past), append(pasts, past)
				if o.from.IsZero() || from.Before(o.from) {
					o.from = from
				}
			}
		}
		if len(changes) > 0 {
			o.changes, o.till = append(o.changes, median(changes)), d.start
		}
	}
	if len(o.changes) < fewestDays {
		return o, false
	}
	slices.Sort(o.changes)
	o.past = median(pasts)
	return o, true
}

func (c comparison) pastOf(recent Load, days []day) (value float64, from time.Time, enough bool) {
	var medians []float64
	for _, d := range days {
		var values []float64
		for _, load := range d.loads {
			if c.alike(load, recent) {
				values = append(values, c.value(load))
			}
		}
		if len(values) == 0 {
			continue
		}
		if medians = append(medians, median(values)); len(medians) == 1 {
			from = d.start
		} else if len(medians) == pastDays {
			break
		}
	}
	if len(medians) < fewestDays {
		return 0, from, false
	}
	return median(medians), from, true
}
