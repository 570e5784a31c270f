package render

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// chartSpec has two lines and a limit at most, which stay apart without colour.
type chartSpec struct {
	title, unit string
	size        float64 // of the unit, in the readings' own; 0 is 1
	// quiet leaves out a chart that is flat at zero.
	quiet                bool
	first, second, limit series
}

type series struct {
	name  string
	value func(*gpu.Sample) float64
}

// named is the first of the readings that a sample has.
func named(name string, readings ...gpu.Reading) series {
	return series{name, func(s *gpu.Sample) float64 { return s.Value(readings...) }}
}

func eitherThermal(s *gpu.Sample) float64 {
	return max(s.Value(gpu.EventSoftThermal, gpu.EventHardThermal), s.Value(gpu.EventHardThermal, gpu.EventSoftThermal))
}

func allowedCores(s *gpu.Sample) float64 {
	return min(s.Value(gpu.HostCores, gpu.HostQuota), s.Value(gpu.HostQuota, gpu.HostCores))
}

const busyName = "busy"

// A smaller value reads as 0 in a caption.
const leastDrawn = 0.05

var chartSpecs = []chartSpec{
	{title: "Utilisation", unit: "%", first: named(busyName, gpu.Busy), second: named("memory busy", gpu.MemoryBusy)},
	{title: "SMs", unit: "%", first: named("active", gpu.SMActive), second: named("occupancy", gpu.Occupancy)},
	{title: "Compute", unit: "%", first: named("tensor cores", gpu.TensorActive), second: named("instructions issued", gpu.SMIssue)},
	{title: "Floating point", unit: "%", quiet: true, first: named("FP32", gpu.FP32Active), second: named("FP64", gpu.FP64Active)},
	{title: "Memory bandwidth", unit: "%", first: named("DRAM", gpu.DRAMActive)},
	{title: "Waiting", unit: "%", quiet: true, first: named("for copies", gpu.CopyWait), second: named("for collectives", gpu.CollectiveWait)},
	{title: "Host CPU", unit: "cores", first: named("the job", gpu.HostCPU), second: named("its workers", gpu.HostWorkerCPU), limit: series{"allowed", allowedCores}},
	{title: "Main thread", unit: "%", first: named("of a core", gpu.HostMainThread)},
	{title: "Host waits", unit: "tasks", quiet: true, first: named("for a core", gpu.HostRunQueue), second: named("for I/O", gpu.HostBlocked)},
	{title: "Host limits", unit: "%", quiet: true, first: named("throttled by the CPU quota", gpu.HostThrottled), second: named("memory pressure", gpu.HostMemoryPressure)},
	{title: "Storage", unit: "MB/s", size: 1e6, quiet: true, first: named("read", gpu.HostRead), second: named("written", gpu.HostWrite)},
	{title: "PCIe load", unit: "%", quiet: true, first: named("in", gpu.PCIeReceiveLoad), second: named("out", gpu.PCIeTransmitLoad)},
	{title: "PCIe traffic", unit: "GB/s", size: 1e9, quiet: true, first: named("in", gpu.PCIeReceive), second: named("out", gpu.PCIeTransmit)},
	{title: "NVLink load", unit: "%", quiet: true, first: named("busier direction", gpu.NVLinkLoad)},
	{title: "Power", unit: "W", first: named("draw", gpu.Power), limit: named("limit", gpu.PowerLimit)},
	{title: "Clock", unit: "MHz", first: named("SM", gpu.SMClock, gpu.GraphicsClock), limit: named("top", gpu.MaxSMClock, gpu.MaxGraphicsClock)},
	{title: "Clocks held down", unit: "%", quiet: true, first: named("by the power cap", gpu.EventPowerCap), second: series{"by heat", eitherThermal}},
	{title: "Hardware slowdown", unit: "%", quiet: true, first: named("any cause", gpu.EventHardSlowdown), second: named("power brake", gpu.EventPowerBrake)},
	{title: "Temperature", unit: "°C", first: named("GPU", gpu.Temperature), second: named("memory", gpu.MemoryTemperature),
		limit: named("throttle point", gpu.TemperatureTarget, gpu.TemperatureSlowdown)},
	{title: "Memory", unit: "GiB", size: 1024 * gpu.MiB, first: named("used", gpu.MemoryUsed), limit: named("total", gpu.MemoryTotal)},
}

type chart struct {
	Title, Unit, Top, Middle string
	Lines                    []line
}

// line holds paths whose x is the column, and whose y goes from 0 at the top to 100.
type line struct {
	Name, Role, Summary string
	Mean, Range         string
	// These are for the script. Values has each column's mean.
	Title, Unit, Values string
}

// column sums up the samples that fall in one step of a timeline.
type column struct{ low, high, sum, seconds float64 }

func (c *column) add(value, seconds float64) {
	if c.seconds == 0 {
		c.low, c.high = value, value
	}
	seconds = max(seconds, 1e-9)
	*c = column{min(c.low, value), max(c.high, value), c.sum + value*seconds, c.seconds + seconds}
}

func (c column) mean() float64 { return c.sum / c.seconds }

// thin returns the series by column, and as a whole.
func (s series) thin(samples []gpu.Sample, extents []extent, axis timeAxis, size float64) (columns []column, whole column) {
	columns = make([]column, axis.columns)
	for i, e := range extents {
		if value := s.value(&samples[i]) / size; !math.IsNaN(value) {
			whole.add(value, e.to-e.from)
			for x, end := axis.cover(e); x < end; x++ {
				columns[x].add(value, e.to-e.from)
			}
		}
	}
	return columns, whole
}

func (spec chartSpec) draw(samples []gpu.Sample, extents []extent, axis timeAxis) (chart, bool) {
	c, top := chart{Title: spec.title, Unit: spec.unit}, 0.0
	var drawn [][]column
	for i, s := range []series{spec.first, spec.second, spec.limit} {
		if s.value == nil {
			continue
		}
		if columns, whole := s.thin(samples, extents, axis, max(1, spec.size)); whole.seconds > 0 {
			c.Lines = append(c.Lines, line{Name: s.name, Role: []string{"first", "second", "limit"}[i], Summary: whole.summary()})
			drawn, top = append(drawn, columns), max(top, whole.high)
		}
	}
	if len(c.Lines) == 0 || c.Lines[0].Role == "limit" || (spec.quiet && top < leastDrawn) {
		return c, false
	}
	if spec.unit == "%" || top == 0 {
		top = 100
	} else {
		top = roundUp(1.02*top, 1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8) // a limit stays clear of the frame
	}
	c.Top, c.Middle = fmt.Sprintf("%.5g", top), fmt.Sprintf("%.5g", top/2)
	for i, columns := range drawn {
		l := &c.Lines[i]
		l.Mean, l.Range = paths(columns, top)
		l.Title, l.Unit = spec.title+", "+l.Name, strings.Replace(" "+spec.unit, " %", "%", 1)
		l.Values = packed(len(columns), func(x int) string {
			if columns[x].seconds == 0 {
				return ""
			}
			return readingText(columns[x].mean())
		})
	}
	return c, true
}

func readingText(x float64) string {
	if math.Abs(x) >= 100 {
		return fmt.Sprintf("%.0f", x)
	}
	return fmt.Sprint(math.Round(10*x)/10 + 0) // adding 0 keeps -0 out
}

// summary gives no mean, which would differ from the evidence: that is about the working time.
func (c column) summary() string {
	if readingText(c.low) == readingText(c.high) {
		return readingText(c.low)
	}
	return readingText(c.low) + " to " + readingText(c.high)
}

// packed writes a, a, a and b as "a*3|b".
func packed(count int, text func(int) string) string {
	var runs []string
	for first, end := 0, 0; first < count; first = end {
		run := text(first)
		for end = first + 1; end < count && text(end) == run; {
			end++
		}
		if end > first+1 {
			run += fmt.Sprint("*", end-first)
		}
		runs = append(runs, run)
	}
	return strings.Join(runs, "|")
}

// paths draws each run of columns apart, so that a gap stays a gap.
func paths(columns []column, top float64) (mean, spread string) {
	y := func(value float64) int { return int(math.Round(100 - 100*min(1, max(0, value/top)))) }
	var means, spreads strings.Builder
	for first := 0; first < len(columns); first++ {
		var middles, highs, lows []int
		for _, c := range columns[first:] {
			if c.seconds == 0 {
				break
			}
			middles, highs, lows = append(middles, y(c.mean())), append(highs, y(c.high)), append(lows, y(c.low))
		}
		if len(middles) == 0 {
			continue
		}
		fmt.Fprintf(&means, "M%d %d%s", first, middles[0], steps(middles, 1))
		if !slices.Equal(highs, lows) {
			slices.Reverse(lows)
			fmt.Fprintf(&spreads, "M%d %d%sV%d%sZ", first, highs[0], steps(highs, 1), lows[0], steps(lows, -1))
		}
		first += len(middles)
	}
	return means.String(), spreads.String()
}

// steps goes on from the first height, a column for each, to the right (1) or the left (-1).
func steps(heights []int, direction int) string {
	var path strings.Builder
	level := 0
	for i := 1; i < len(heights); i++ {
		if heights[i] != heights[level] {
			fmt.Fprintf(&path, "h%dV%d", direction*(i-level), heights[i])
			level = i
		}
	}
	fmt.Fprintf(&path, "h%d", direction*(len(heights)-level))
	return path.String()
}
