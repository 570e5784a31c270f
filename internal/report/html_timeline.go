package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// timeAxis is shared by the GPUs of one source, so that their timelines line up.
type timeAxis struct {
	start   time.Time
	seconds float64
	columns int
}

func newTimeAxis(gpus []GPU, columns int) timeAxis {
	axis := timeAxis{columns: columns}
	gpus = slices.DeleteFunc(slices.Clone(gpus), func(g GPU) bool { return len(g.samples) == 0 })
	for i, g := range gpus {
		if first := g.samples[0].Time; i == 0 || first.Before(axis.start) {
			axis.start = first
		}
	}
	for _, g := range gpus {
		axis.seconds = max(axis.seconds, axis.place(g.samples)[len(g.samples)-1].to)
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
		ticks = append(ticks, tick{round(100*i*step/length, 2), fmt.Sprintf("%.6g %s", i*step, unit)})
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

// band is a stretch of one verdict.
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
		if i := slices.IndexFunc(paints, func(p paint) bool { return string(p.Name) == b.Name }); i >= 0 {
			shades[paints[i].Hue] += fmt.Sprintf("M%d 0H%dV100H%[1]dZ", b.first, b.end)
		}
	}
	return shades
}

func newTimeline(g GPU, axis timeAxis) timeline {
	t := timeline{Columns: axis.columns, Ticks: axis.ticks()}
	if len(g.samples) == 0 || axis.seconds == 0 {
		return t
	}
	extents := axis.place(g.samples)
	t.Bands = axis.bands(g, extents)
	for _, spec := range chartSpecs {
		if c, ok := spec.draw(g.samples, extents, axis); ok {
			t.Charts = append(t.Charts, c)
		}
	}
	if len(t.Charts) > 0 && t.Charts[0].Lines[0].Name == busyName {
		t.Busy = &t.Charts[0].Lines[0]
	}
	if slices.ContainsFunc(t.Charts, func(c chart) bool { return c.Lines[0].Range != "" }) {
		t.Note = fmt.Sprintf("A line is the mean over %s; the shade around it goes from the lowest sample to the highest.", brief(axis.seconds/float64(axis.columns)))
	}
	return t
}

// bands gives each column the verdict that holds longest in it, and none to a hole in the data.
func (a timeAxis) bands(g GPU, extents []extent) (bands []band) {
	phases := g.Phases
	if len(phases) == 0 {
		phases = []Phase{{Bottleneck: g.Analysis.Bottleneck}}
	}
	held, phase := make([][]Phase, a.columns), 0
	for i, e := range extents {
		for phase+1 < len(phases) && round(g.samples[i].Time.Sub(g.samples[0].Time).Seconds(), 6) >= phases[phase+1].Start {
			phase++
		}
		for column, end := a.cover(e); column < end; column++ {
			verdict := phases[phase].Bottleneck
			at := slices.IndexFunc(held[column], func(p Phase) bool { return p.Bottleneck == verdict })
			if at < 0 {
				at, held[column] = len(held[column]), append(held[column], Phase{Bottleneck: verdict})
			}
			held[column][at].Seconds += e.to - e.from
		}
	}
	verdicts := each(held, func(parts []Phase) string {
		if len(parts) == 0 {
			return ""
		}
		return slices.MaxFunc(parts, func(a, b Phase) int { return cmp.Compare(a.Seconds, b.Seconds) }).Bottleneck
	})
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
	text := "from " + brief(from*a.seconds) + " for " + brief(width*a.seconds)
	b := band{segment: segment{verdict, text, round(100*from, 2), round(100*width, 2)}, first: first, end: end}
	if letters := float64(len(verdict) + 1); b.Width >= letterOnPhone*letters {
		b.Room = "all"
	} else if b.Width >= letterOnWide*letters {
		b.Room = "wide"
	}
	return b
}
