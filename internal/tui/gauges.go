package tui

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// gauge is a reading with the way to show it.
type gauge struct {
	title, short string
	of           []gpu.Reading // the first that was read
	limit        []gpu.Reading
	// top is the height of a chart with no limit; 0 to go by the peak.
	top   float64
	unit  string
	scale float64
	style lipgloss.Style
}

func share(title, short string, of gpu.Reading, style lipgloss.Style) gauge {
	return gauge{title: title, short: short, of: []gpu.Reading{of}, top: 100, unit: "%", scale: 1, style: style}
}

var (
	busy        = share("Busy", "Busy", gpu.Busy, green)
	memoryBusy  = share("Memory busy", "MemBusy", gpu.MemoryBusy, blue)
	sms         = share("SMs active", "SMs", gpu.SMActive, green)
	tensor      = share("Tensor cores", "Tensor", gpu.TensorActive, green)
	dram        = share("DRAM bandwidth", "DRAM", gpu.DRAMActive, blue)
	memory      = gauge{"Memory", "GiB", []gpu.Reading{gpu.MemoryUsed}, []gpu.Reading{gpu.MemoryTotal}, 0, " GiB", 1024 * gpu.MiB, blue}
	power       = gauge{"Power", "Watts", []gpu.Reading{gpu.Power}, []gpu.Reading{gpu.PowerLimit}, 0, " W", 1, yellow}
	temperature = gauge{"Temperature", "°C", []gpu.Reading{gpu.Temperature}, nil, 100, " °C", 1, magenta}
	clock       = gauge{"SM clock", "MHz", []gpu.Reading{gpu.SMClock, gpu.GraphicsClock}, []gpu.Reading{gpu.MaxSMClock, gpu.MaxGraphicsClock}, 0, " MHz", 1, cyan}

	gauges = []gauge{busy, memoryBusy, memory, power, temperature, clock, sms, tensor, dram}
)

func (g gauge) readIn(s *gpu.Sample) bool { return !math.IsNaN(s.Value(g.of...)) }

// figure is the reading, with its limit where that is known; "" if it was not read.
func (g gauge) figure(s *gpu.Sample) string {
	if !g.readIn(s) {
		return ""
	}
	text := g.number(s.Value(g.of...))
	if limit := s.Value(g.limit...); limit > 0 {
		text += "/" + g.number(limit)
	}
	return text
}

// cell is the figure for a column, whose title has any unit but %.
func (g gauge) cell(s *gpu.Sample) string {
	if g.unit == "%" && g.readIn(s) {
		return g.figure(s) + g.unit
	}
	return g.figure(s)
}

func (g gauge) number(value float64) string {
	if value /= g.scale; g.scale > 1 && value < 9.95 {
		return fmt.Sprintf("%.1f", value)
	}
	return fmt.Sprintf("%.0f", value)
}

var blocks = []rune(" ▁▂▃▄▅▆▇█")

const (
	lineEighths = 8
	// A sparkline stops short of the line above, or those of busy GPUs would merge.
	sparkEighths = 6
	// With no known limit a chart is never full, which would read as being at one.
	headroom = 1.25
)

// chart draws bars from zero, up to a height in eighths of a line. A missing
// reading is a gap, and a zero the lowest bar.
func (g gauge) chart(r *row, width, eighths int) []string {
	top := cmp.Or(g.top, headroom*r.peaks.Value(g.of...))
	if limit := r.peaks.Value(g.limit...); limit > 0 {
		top = limit
	}
	height := (eighths-1)/lineEighths + 1
	values, lines := r.series(width, g.of...), make([]string, height)
	for y := range lines {
		var line strings.Builder
		for _, value := range values {
			level := 0
			if !math.IsNaN(value) {
				level = 1
			}
			if value > 0 {
				level = max(1, int(math.Round(min(1, value/top)*float64(eighths))))
			}
			line.WriteRune(blocks[min(lineEighths, max(0, level-lineEighths*(height-1-y)))])
		}
		lines[y] = line.String()
	}
	return lines
}

const (
	narrowestChart = 24
	tallestChart   = 5
	chartGap       = 2
)

// charts lays out all that the GPU has reported, in about so many lines.
func charts(r *row, width, lines int) []string {
	var read []gauge
	for _, g := range gauges {
		if g.readIn(&r.peaks) {
			read = append(read, g)
		}
	}
	if len(read) == 0 {
		return nil
	}
	bands := (len(read)-1)/max(1, width/(narrowestChart+chartGap)) + 1
	across := (len(read)-1)/bands + 1
	each, height := max(1, width/across-chartGap), min(tallestChart, max(1, lines/bands-1))
	grid := make([]string, bands*(height+1))
	for i, g := range read {
		title := faint.Render(g.title) + " " + absent
		if g.readIn(&r.now) {
			title = faint.Render(g.title) + " " + bold.Render(g.figure(&r.now)+g.unit)
		}
		if span := r.span(each); i == 0 && span > 0 {
			title = spread(title, faint.Render(" "+diagnose.Brief(span)), each)
		}
		for y, line := range append([]string{title}, styled(g.style, g.chart(r, each, height*lineEighths))...) {
			grid[i/across*(height+1)+y] += strings.Repeat(" ", chartGap) + fit(line, each)
		}
	}
	return grid
}
