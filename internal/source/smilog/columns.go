package smilog

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

type role uint8

const (
	ignored role = iota
	number
	flag
	reasonMask
	perfCap // GPU-Z's mask of reasons
	recovery
	pState
	timestamp
	date // dmon keeps it apart from the time
	index
	uuid
	busID
	name
	driver
	host
	entity // dcgmi's word before the index
	applicationClock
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
	gpu.Seconds.Symbol:        elapsedUnits,
	gpu.Percent.Symbol:        {"": 1, "%": 1, "ratio": 100},
	gpu.Watts.Symbol:          {"": 1, "w": 1, "uw": 1e-6, "mw": 1e-3, "kw": 1e3},
	gpu.Joules.Symbol:         {"": 1, "j": 1, "mj": 1e-3, "kj": 1e3, "wh": 3600, "kwh": 3.6e6},
	gpu.Celsius.Symbol:        {"": 1, "c": 1},
	gpu.MHz.Symbol:            {"": 1, "mhz": 1, "hz": 1e-6, "khz": 1e-3, "ghz": 1e3},
	gpu.BytesPerSecond.Symbol: {"": 1e6, "b": 1, "kb": 1e3, "kib": 1 << 10, "mb": 1e6, "mib": gpu.MiB, "gb": 1e9, "gib": 1 << 30},
	// nvidia-smi and scripts that wrap it write MB for MiB.
	gpu.Bytes.Symbol: {"": gpu.MiB, "b": 1, "kib": 1 << 10, "kb": 1 << 10, "mib": gpu.MiB, "mb": gpu.MiB, "gib": 1 << 30, "gb": 1 << 30},
}

// unitOfSize returns a spelling of that size, or "".
func (q *quantity) unitOfSize(size float64) string {
	for _, unit := range slices.Backward(slices.Sorted(maps.Keys(q.units))) {
		if q.units[unit] == size {
			return unit
		}
	}
	return ""
}

func quantityOf(unit gpu.Unit) *quantity {
	return &quantity{Unit: unit, units: unitSpellings[unit.Symbol], commaIsDecimal: unit == gpu.Celsius}
}

type column struct {
	role     role
	reading  gpu.Reading
	quantity *quantity
	scale    float64 // of a value that has no unit of its own
	// lenient makes a number out of range a missing one: scripts write -1 for that.
	// It lets reasons come by name.
	lenient bool
	// timeUnit is set where the time is not the clock's, but that since some start.
	timeUnit string
	// gpu is one more than the number of the GPU, where a line holds several.
	gpu int
	// entity is dcgmi's word for the rows to read.
	entity string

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
		scale, ok := c.quantity.units[parseUnit(unit)]
		if !ok || parseUnit(unit) == "" {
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

// optionColumns has the names that the user may give a column.
var optionColumns = func() map[string]column {
	columns := maps.Clone(queryColumns)
	for reading, spec := range gpu.Specs() {
		if _, ok := columns[canonical(spec.Name)]; !ok {
			columns[canonical(spec.Name)] = column{role: number, reading: reading, quantity: quantityOf(spec.Unit), scale: 1}
		}
	}
	for role, name := range roleNames {
		columns[canonical(name)] = column{role: role}
	}
	for unit := range elapsedUnits {
		columns["elapsed."+unit] = column{role: timestamp, timeUnit: unit}
	}
	return columns
}()

var dmonColumns = withGPMUnits(columnsOf(func(s gpu.Spec) string { return s.Dmon }, map[string]role{
	"date": date,
	"time": timestamp,
	"gpu":  index,
}))

// withGPMUnits gives GPM's rates their MiB/s, where dmon's older ones have MB/s.
func withGPMUnits(columns map[string]column) map[string]column {
	for _, name := range []string{"pcitx", "pcirx", "nvltx", "nvlrx"} {
		c := columns[name]
		c.scale = gpu.MiB
		columns[name] = c
	}
	return columns
}

// notNumbers holds the readings that nvidia-smi writes as something else: P2, Reset, or dmon's 0 and 1.
var notNumbers = map[gpu.Reading]role{gpu.PState: pState, gpu.RecoveryAction: recovery, gpu.EventSoftThermal: flag}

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

func cutUnit(heading string) (label, unit string) {
	if match := nameWithUnit.FindStringSubmatch(heading); match != nil {
		return match[1], match[2]
	}
	return heading, ""
}

// lookUp finds a heading such as "power.draw [W]". An unknown one is ignored.
func lookUp(known map[string]column, heading string) (column, error) {
	label, unit := cutUnit(heading)
	c := known[canonical(label)]
	if c.role != number || unit == "" {
		return c, nil
	}
	scale, ok := c.scaleOf(strings.ReplaceAll(unit, " ", ""))
	if !ok {
		return c, fmt.Errorf("the column %q has a unit that nvidia-smi does not use for it; "+
			"convert it, or give the columns with - in its place to leave it out", heading)
	}
	c.scale = scale
	return c, nil
}
