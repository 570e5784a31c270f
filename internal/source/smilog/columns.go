package smilog

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

type role uint8

const (
	ignored role = iota
	number
	flag
	reasonMask
	pState
	timestamp
	date // dmon keeps it apart from the time
	index
	uuid
	busID
	name
	driver
	detail // one of a recording's own columns that holds no reading
)

// quantity gives the units that a column may come in and its possible range,
// which is what exposes a torn row that has the right number of fields.
type quantity struct {
	units    map[string]float64 // "" is the unit that nvidia-smi uses
	min, max float64
}

var (
	percent = &quantity{map[string]float64{"": 1, "%": 1}, 0, 100}
	fan     = &quantity{percent.units, 0, 255}
	watts   = &quantity{map[string]float64{"": 1, "w": 1, "watts": 1, "mw": 1e-3, "kw": 1e3}, 0, 5000}
	celsius = &quantity{map[string]float64{"": 1, "c": 1, "°c": 1}, -60, 150}
	mhz     = &quantity{map[string]float64{"": 1, "mhz": 1, "ghz": 1e3}, 0, 50_000}
	count   = &quantity{map[string]float64{"": 1}, 0, 1e18}
	rate    = &quantity{map[string]float64{"": 1e6}, 0, 1e13}
	// nvidia-smi and scripts that wrap it write MB for MiB.
	size = &quantity{map[string]float64{"": gpu.MiB, "mib": gpu.MiB, "mb": gpu.MiB, "gib": 1 << 30, "gb": 1 << 30}, 0, 1e13}
)

type column struct {
	role     role
	reading  gpu.Reading
	quantity *quantity
	scale    float64 // of a value that has no unit of its own

	detail *recordedDetail

	// Every row repeats the unit, which is slow to look up.
	lastUnit  string
	lastScale float64
	// Limits, totals and clocks also repeat the value.
	lastText  string
	lastValue float64
}

func (c *column) scaleOf(unit string) (float64, bool) {
	if unit == "" {
		return c.scale, true
	}
	if unit != c.lastUnit {
		scale, ok := c.quantity.units[strings.ToLower(strings.TrimSpace(unit))]
		if !ok {
			return 0, false
		}
		c.lastUnit, c.lastScale = unit, scale
	}
	return c.lastScale, true
}

func measure(reading gpu.Reading, q *quantity) column {
	return column{role: number, reading: reading, quantity: q, scale: q.units[""]}
}

func (c *column) isReading() bool { return c.role >= number && c.role <= pState }

// queryColumns knows both the names that --query-gpu takes and those it prints.
var queryColumns = withRecorded(withReasons(spellings(map[string]column{
	"timestamp":             {role: timestamp},
	"index":                 {role: index},
	"uuid gpu_uuid":         {role: uuid},
	"pci.bus_id gpu_bus_id": {role: busID},
	"name gpu_name":         {role: name},
	"driver_version":        {role: driver},
	"pstate":                {role: pState},

	"utilization.gpu":     measure(gpu.Busy, percent),
	"utilization.memory":  measure(gpu.MemoryBusy, percent),
	"utilization.encoder": measure(gpu.EncoderBusy, percent),
	"utilization.decoder": measure(gpu.DecoderBusy, percent),
	"memory.used":         measure(gpu.MemoryUsed, size),
	"memory.free":         measure(gpu.MemoryFree, size),
	"memory.reserved":     measure(gpu.MemoryReserved, size),
	"memory.total":        measure(gpu.MemoryTotal, size),

	"power.draw power.draw.average power.draw.instant": measure(gpu.Power, watts),
	"power.limit enforced.power.limit":                 measure(gpu.PowerLimit, watts),
	"power.default_limit":                              measure(gpu.PowerLimitDefault, watts),
	"power.min_limit":                                  measure(gpu.PowerLimitMin, watts),
	"power.max_limit":                                  measure(gpu.PowerLimitMax, watts),

	"temperature.gpu":    measure(gpu.Temperature, celsius),
	"temperature.memory": measure(gpu.MemoryTemperature, celsius),
	"fan.speed":          measure(gpu.Fan, fan),

	"clocks.sm clocks.current.sm":       measure(gpu.SMClock, mhz),
	"clocks.gr clocks.current.graphics": measure(gpu.GraphicsClock, mhz),
	"clocks.mem clocks.current.memory":  measure(gpu.MemoryClock, mhz),
	"clocks.max.sm":                     measure(gpu.MaxSMClock, mhz),
	"clocks.max.gr clocks.max.graphics": measure(gpu.MaxGraphicsClock, mhz),
	"clocks.max.mem clocks.max.memory":  measure(gpu.MaxMemoryClock, mhz),

	"pcie.link.gen.current pcie.link.gen.gpucurrent": measure(gpu.PCIeGen, count),
	"pcie.link.gen.max":       measure(gpu.PCIeMaxGen, count),
	"pcie.link.gen.gpumax":    measure(gpu.PCIeCardGen, count),
	"pcie.link.width.current": measure(gpu.PCIeWidth, count),
	"pcie.link.width.max":     measure(gpu.PCIeMaxWidth, count),

	"ecc.errors.corrected.volatile.total":   measure(gpu.ECCCorrected, count),
	"ecc.errors.uncorrected.volatile.total": measure(gpu.ECCUncorrected, count),
})))

var dmonColumns = spellings(map[string]column{
	"date":       {role: date},
	"time":       {role: timestamp},
	"gpu":        {role: index},
	"sm":         measure(gpu.Busy, percent),
	"mem":        measure(gpu.MemoryBusy, percent),
	"enc":        measure(gpu.EncoderBusy, percent),
	"dec":        measure(gpu.DecoderBusy, percent),
	"fb":         measure(gpu.MemoryUsed, size),
	"pwr":        measure(gpu.Power, watts),
	"gtemp temp": measure(gpu.Temperature, celsius),
	"mtemp":      measure(gpu.MemoryTemperature, celsius),
	"pclk":       measure(gpu.SMClock, mhz),
	"mclk":       measure(gpu.MemoryClock, mhz),
	"pviol":      measure(gpu.EventPowerCap, percent),
	"tviol":      {role: flag, reading: gpu.EventSoftThermal},
	"sbecc":      measure(gpu.ECCCorrected, count),
	"dbecc":      measure(gpu.ECCUncorrected, count),
	"pci":        measure(gpu.PCIeReplays, count),
	"rxpci":      measure(gpu.PCIeReceive, rate),
	"txpci":      measure(gpu.PCIeTransmit, rate),
})

func spellings(groups map[string]column) map[string]column {
	columns := map[string]column{}
	for group, c := range groups {
		for spelling := range strings.FieldsSeq(group) {
			columns[canonical(spelling)] = c
		}
	}
	return columns
}

func withReasons(columns map[string]column) map[string]column {
	for _, family := range []string{"clocks_event_reasons.", "clocks_throttle_reasons."} {
		columns[canonical(family+"active")] = column{role: reasonMask}
		for _, reason := range gpu.Reasons {
			columns[canonical(family+reason.Name)] = column{role: flag, reading: reason.Share}
		}
	}
	return columns
}

var wordBreaks = strings.NewReplacer("_", ".", " ", ".", "-", ".")

// canonical lets "Utilization_GPU" stand for "utilization.gpu".
func canonical(name string) string {
	return wordBreaks.Replace(strings.ToLower(strings.TrimSpace(name)))
}

var nameWithUnit = regexp.MustCompile(`^([^\[(]*?)\s*[\[(]\s*([^\[(]*?)\s*[\])]$`)

// lookUp finds a heading such as "power.draw [W]". An unknown one is ignored.
func lookUp(known map[string]column, heading string) (column, error) {
	label, unit := heading, ""
	if match := nameWithUnit.FindStringSubmatch(heading); match != nil {
		label, unit = match[1], match[2]
	}
	c := known[canonical(label)]
	if c.role != number {
		return c, nil
	}
	scale, ok := c.quantity.units[strings.ToLower(strings.ReplaceAll(unit, " ", ""))]
	if !ok {
		return c, fmt.Errorf("the column %q has a unit that nvidia-smi does not use for it; "+
			"convert it, or give the columns with - in its place to leave it out", heading)
	}
	c.scale = scale
	return c, nil
}
