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
	start   time.Time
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
	for i, samples := range tracks {
		if i == 0 || samples[0].Time.Before(axis.start) {
			axis.start = samples[0].Time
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
		from := samples[i].Time.Sub(a.start).Seconds()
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
	Ticks   []tick
	Bands   []band
	Charts  []chart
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
	t.Bands = axis.bands(axis.verdicts(g, extents))
	for _, spec := range chartSpecs {
		if c, ok := spec.draw(samples, extents, axis); ok {
			t.Charts = append(t.Charts, c)
		}
	}
	if len(t.Charts) > 0 && t.Charts[0].Lines[0].Name == busyName {
		t.Busy = &t.Charts[0].Lines[0]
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
		elapsed := samples[i].Time.Sub(samples[0].Time).Seconds() + 1e-6 // a phase's start is rounded to that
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
		from := extents[0].from + incident.Start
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
	text := "from " + report.Brief(from*a.seconds) + " for " + report.Brief(width*a.seconds)
	b := band{segment: segment{verdict, text, percentOf(from), percentOf(width)}, first: first, end: end}
	if letters := float64(len(verdict) + 1); b.Width >= letterOnPhone*letters {
		b.Room = "all"
	} else if b.Width >= letterOnWide*letters {
		b.Room = "wide"
	}
	return b
}
