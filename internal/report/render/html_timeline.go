package render

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/report"
)

// timeAxis is shared by the GPUs of one source, so that their timelines line up.
type timeAxis struct {
	clock   report.Clock
	seconds float64
	columns int
}

func newTimeAxis(gpus []*report.Subject, columns int) timeAxis {
	var tracks [][]gpu.Sample
	for _, g := range gpus {
		if len(g.Timeline.Samples) > 0 {
			tracks = append(tracks, g.Timeline.Samples)
		}
	}
	axis := timeAxis{columns: columns}
	if len(tracks) > 0 {
		axis.clock = gpus[0].Timeline.Clock
		axis.seconds = axis.clock.Seconds
	}
	for _, samples := range tracks {
		if samples[0].Time.Before(axis.clock.Start) { // live GPUs each have their own
			axis.clock.Start = samples[0].Time
		}
	}
	for _, samples := range tracks {
		axis.seconds = max(axis.seconds, axis.place(samples)[len(samples)-1].to)
	}
	return axis
}

// extent is the time that a sample stands for, in seconds along the axis.
type extent struct{ from, to float64 }

func (a timeAxis) place(samples []gpu.Sample) []extent {
	extents := make([]extent, len(samples))
	for i, span := range diagnose.Spans(samples) {
		from := samples[i].Time.Sub(a.clock.Start).Seconds()
		if i > 0 {
			switch previous := &extents[i-1]; {
			case samples[i].Time.Equal(samples[i-1].Time):
				from = previous.to
			case from-previous.to < span/2: // jitter, not a hole
				previous.to = max(previous.from, from)
			}
		}
		extents[i] = extent{from, from + span}
	}
	return extents
}

// cover returns the columns that an extent falls in: one at least, so that the briefest burst shows.
func (a timeAxis) cover(e extent) (first, end int) {
	scale := float64(a.columns) / a.seconds
	first = max(0, min(a.columns-1, int(math.Round(e.from*scale))))
	return first, max(first+1, min(a.columns, int(math.Round(e.to*scale))))
}

// tick is a mark on the time axis, at X % of it.
type tick struct {
	X    float64
	Text string
}

// More would run into each other on a phone.
const mostTicks = 7

func (a timeAxis) ticks() (ticks []tick) {
	if a.seconds == 0 {
		return nil
	}
	if a.clock.Tells() {
		return a.clockTicks()
	}
	size, unit := 1e-6, "us"
	for _, larger := range []struct {
		size float64
		unit string
	}{{1e-3, "ms"}, {1, "s"}, {60, "min"}, {3600, "h"}, {86400, "days"}} {
		if a.seconds >= 3*larger.size {
			size, unit = larger.size, larger.unit
		}
	}
	length := a.seconds / size
	step := roundUp(length/mostTicks, 1, 2, 5)
	for i := 0.0; i*step <= 0.96*length; i++ { // the last label needs room
		ticks = append(ticks, tick{percentOf(i * step / length), fmt.Sprintf("%.6g %s", i*step, unit)})
	}
	return ticks
}

// clockTicks marks round times of the clock.
func (a timeAxis) clockTicks() (ticks []tick) {
	const day = 24 * 3600
	step := roundUp(a.seconds/day/mostTicks, 1, 2, 5) * day
	steps := []float64{2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 2 * 3600, 3 * 3600, 6 * 3600, 12 * 3600, day}
	if i := slices.IndexFunc(steps, func(s float64) bool { return s >= a.seconds/mostTicks }); i >= 0 {
		step = steps[i]
	}
	start := float64(a.wallStart()) / 1000
	for at := math.Ceil(start/step)*step - start; at <= 0.96*a.seconds; at += step { // the last label needs room
		layout, moment := "15:04", a.clock.Time(at).Round(time.Second)
		switch {
		case step < 60:
			layout = time.TimeOnly
		case a.clock.Dated && (step >= day || moment.Format(layout) == "00:00"):
			layout = "Jan 2"
		}
		ticks = append(ticks, tick{percentOf(at / a.seconds), moment.Format(layout)})
	}
	return ticks
}

// wallStart is in Unix milliseconds, as though the clock's zone were UTC.
func (a timeAxis) wallStart() int64 {
	_, offset := a.clock.Start.Zone()
	return a.clock.Start.UnixMilli() + 1000*int64(offset)
}

// roundUp returns the least number, not under x, that is one of the factors times a power of ten.
func roundUp(x float64, factors ...float64) float64 {
	power := math.Pow10(int(math.Floor(math.Log10(x))))
	for _, factor := range factors {
		if factor*power >= x {
			return factor * power
		}
	}
	return 10 * power
}

// timeline is one GPU's readings over time, on the verdicts of its phases.
type timeline struct {
	Columns int
	// These are for the script. Clock is "date", "time" or empty, and Verdicts has each column's.
	Seconds         float64
	Start           int64
	Clock, Verdicts string

	Ticks  []tick
	Bands  []band
	Charts []chart
	// Busy is the utilisation, for the summary of several GPUs.
	Busy *line
	Note string
}

// band is a span of one verdict.
type band struct {
	segment
	// Room says on which screens the verdict's name fits: "all", "wide", or none.
	Room string

	first, end int // columns
}

// Shades returns a path for each hue, to lie under a chart.
func (t timeline) Shades() map[string]string {
	shades := map[string]string{}
	for _, b := range t.Bands {
		shades[paints[b.Name].Hue] += fmt.Sprintf("M%d 0H%dV100H%[1]dZ", b.first, b.end)
	}
	return shades
}

func newTimeline(g *report.Subject, axis timeAxis) *timeline {
	t, samples := &timeline{Columns: axis.columns, Ticks: axis.ticks()}, g.Timeline.Samples
	if len(samples) == 0 || axis.seconds == 0 {
		return t
	}
	extents := axis.place(samples)
	verdicts := axis.verdicts(g, extents)
	t.Bands, t.Seconds, t.Start = axis.bands(verdicts), axis.seconds, axis.wallStart()
	t.Verdicts = packed(len(verdicts), func(i int) string { return diagnose.Verdict(verdicts[i]).Info().Words })
	if axis.clock.Tells() && axis.clock.Dated {
		t.Clock = "date"
	} else if axis.clock.Tells() {
		t.Clock = "time"
	}
	for _, spec := range chartSpecs {
		if c, ok := spec.draw(samples, extents, axis); ok {
			t.Charts = append(t.Charts, c)
		}
	}
	if len(t.Charts) > 0 && t.Charts[0].Lines[0].Name == busyName {
		t.Busy = new(t.Charts[0].Lines[0])
		t.Busy.Values = ""
	}
	if slices.ContainsFunc(t.Charts, func(c chart) bool { return c.Lines[0].Range != "" }) {
		t.Note = fmt.Sprintf("A line is the mean over %s; the shade around it goes from the lowest sample to the highest.", report.Brief(axis.seconds/float64(axis.columns)))
	}
	return t
}

// verdicts gives each column the verdict that holds longest in it, and none to a hole in the data.
// An incident gets one column at least: in a week, a column is a quarter of an hour.
func (a timeAxis) verdicts(g *report.Subject, extents []extent) []string {
	samples, phases := g.Timeline.Samples, g.Timeline.Phases
	if len(phases) == 0 {
		phases = []report.Phase{{Bottleneck: g.Verdict}}
	}
	held, phase := make([][]report.Phase, a.columns), 0
	for i, e := range extents {
		elapsed := samples[i].Time.Sub(g.Timeline.Clock.Start).Seconds() + 1e-6 // a phase's start is rounded to that
		for phase+1 < len(phases) && elapsed >= phases[phase+1].Start {
			phase++
		}
		for column, end := a.cover(e); column < end; column++ {
			verdict := phases[phase].Bottleneck
			at := slices.IndexFunc(held[column], func(p report.Phase) bool { return p.Bottleneck == verdict })
			if at < 0 {
				at, held[column] = len(held[column]), append(held[column], report.Phase{Bottleneck: verdict})
			}
			held[column][at].Seconds += e.to - e.from
		}
	}
	verdicts := make([]string, a.columns)
	for column, parts := range held {
		if len(parts) > 0 {
			verdicts[column] = slices.MaxFunc(parts, func(a, b report.Phase) int { return cmp.Compare(a.Seconds, b.Seconds) }).Bottleneck
		}
	}
	for _, incident := range g.Timeline.Incidents {
		from := g.Timeline.Clock.Start.Sub(a.clock.Start).Seconds() + incident.Start
		first, end := a.cover(extent{from, from + incident.Seconds})
		if !slices.Contains(verdicts[first:end], incident.Bottleneck) {
			verdicts[first] = incident.Bottleneck
		}
	}
	return verdicts
}

// bands joins the neighbouring columns that have one verdict.
func (a timeAxis) bands(verdicts []string) (bands []band) {
	for first, end := 0, 0; first < a.columns; first = end {
		for end < a.columns && verdicts[end] == verdicts[first] {
			end++
		}
		if verdicts[first] != "" {
			bands = append(bands, a.band(verdicts[first], first, end))
		}
	}
	return bands
}

// A letter takes about this % of a timeline's width.
const (
	letterOnPhone = 2.8
	letterOnWide  = 1.2
)

func (a timeAxis) band(verdict string, first, end int) band {
	from, width := float64(first)/float64(a.columns), float64(end-first)/float64(a.columns)
	text := "from " + a.clock.At(from*a.seconds) + " for " + report.Brief(width*a.seconds)
	b := band{segment: segment{verdict, text, percentOf(from), percentOf(width)}, first: first, end: end}
	if letters := float64(len(diagnose.Verdict(verdict).Info().Words) + 1); b.Width >= letterOnPhone*letters {
		b.Room = "all"
	} else if b.Width >= letterOnWide*letters {
		b.Room = "wide"
	}
	return b
}
