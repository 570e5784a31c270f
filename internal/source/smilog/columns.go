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

// quantity is a reading's unit with the spellings that a column may use for it.
// The unit's range exposes an incomplete row that has the right number of fields.
type quantity struct {
	gpu.Unit
	units map[string]float64 // to their size in Unit; "" is the one that nvidia-smi uses
	// commaIsDecimal says that 1,234 is never a thousand.
	commaIsDecimal bool
}

// unitSpellings is keyed by the symbol of a gpu.Unit.
var unitSpellings = map[string]map[string]float64{
	gpu.Count.Symbol:          {"": 1},
	gpu.Percent.Symbol:        {"": 1, "%": 1},
	gpu.Watts.Symbol:          {"": 1, "w": 1, "watts": 1, "mw": 1e-3, "kw": 1e3},
	gpu.Celsius.Symbol:        {"": 1, "c": 1, "°c": 1},
	gpu.MHz.Symbol:            {"": 1, "mhz": 1, "ghz": 1e3},
	gpu.BytesPerSecond.Symbol: {"": 1e6},
	// nvidia-smi and scripts that wrap it write MB for MiB.
	gpu.Bytes.Symbol: {"": gpu.MiB, "mib": gpu.MiB, "mb": gpu.MiB, "gib": 1 << 30, "gb": 1 << 30},
}

func quantityOf(unit gpu.Unit) *quantity {
	return &quantity{Unit: unit, units: unitSpellings[unit.Symbol], commaIsDecimal: unit == gpu.Celsius}
}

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
var queryColumns = withRecorded(withReasons(columnsOf(func(s gpu.Spec) string { return s.Query }, map[string]role{
	"timestamp":             timestamp,
	"index":                 index,
	"uuid gpu_uuid":         uuid,
	"pci.bus_id gpu_bus_id": busID,
	"name gpu_name":         name,
	"driver_version":        driver,
})))

var dmonColumns = columnsOf(func(s gpu.Spec) string { return s.Dmon }, map[string]role{
	"date": date,
	"time": timestamp,
	"gpu":  index,
})

// notNumbers holds the readings that nvidia-smi writes as something else: P2, or dmon's 0 and 1.
var notNumbers = map[gpu.Reading]role{gpu.PState: pState, gpu.EventSoftThermal: flag}

// columnsOf joins one format's names in the table of readings with its columns that hold no reading.
func columnsOf(namesOf func(gpu.Spec) string, others map[string]role) map[string]column {
	columns := map[string]column{}
	add := func(names string, c column) {
		for spelling := range strings.FieldsSeq(names) {
			columns[canonical(spelling)] = c
		}
	}
	for names, role := range others {
		add(names, column{role: role})
	}
	for reading, spec := range gpu.Specs() {
		if role, ok := notNumbers[reading]; ok {
			add(namesOf(spec), column{role: role, reading: reading})
		} else {
			add(namesOf(spec), measure(reading, quantityOf(spec.Unit)))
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
