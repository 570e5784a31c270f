package smitext

import (
	"math"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
)

// A value of -q is named "heading/key" in lower case, or by its key alone where that is unique.
const (
	nameKey, uuidKey, migKey = "product name", "gpu uuid", "mig mode/current"
	marginKey                = "gpu t.limit temp"
	recoveryKey              = "gpu recovery action"
	resetKey, drainKey       = "reset required", "drain and reset recommended"
)

var newerHeadings = map[string]string{
	"clocks throttle reasons": "clocks event reasons",
	"power readings":          "gpu power readings",
	"memory usage":            "fb memory usage",
}

// keys has the names of each reading. The first that has a value counts.
var keys = map[gpu.Reading][]string{
	gpu.Busy: {"utilization/gpu"}, gpu.MemoryBusy: {"utilization/memory"},
	gpu.EncoderBusy: {"utilization/encoder"}, gpu.DecoderBusy: {"utilization/decoder"},

	gpu.MemoryUsed: {"fb memory usage/used"}, gpu.MemoryFree: {"fb memory usage/free"},
	gpu.MemoryReserved: {"fb memory usage/reserved"}, gpu.MemoryTotal: {"fb memory usage/total"},

	gpu.Power:             under("gpu power readings", "average power draw", "power draw", "instantaneous power draw"),
	gpu.PowerLimit:        under("gpu power readings", "enforced power limit", "current power limit"),
	gpu.PowerLimitSet:     under("gpu power readings", "requested power limit", "power limit"),
	gpu.PowerLimitDefault: {"gpu power readings/default power limit"},
	gpu.PowerLimitMin:     {"gpu power readings/min power limit"},
	gpu.PowerLimitMax:     {"gpu power readings/max power limit"},

	gpu.Temperature: {"gpu current temp", "temperature/gpu"}, gpu.MemoryTemperature: {"memory current temp"},

	gpu.SMClock: {"clocks/sm"}, gpu.GraphicsClock: {"clocks/graphics"}, gpu.MemoryClock: {"clocks/memory"},
	gpu.MaxSMClock: {"max clocks/sm"}, gpu.MaxGraphicsClock: {"max clocks/graphics"}, gpu.MaxMemoryClock: {"max clocks/memory"},
	gpu.PState: {"performance state"}, gpu.Fan: {"fan speed"},

	gpu.EventIdle:         {"clocks event reasons/idle"},
	gpu.EventClockSetting: under("clocks event reasons", "applications clocks setting", "user defined clocks"),
	gpu.EventPowerCap:     {"clocks event reasons/sw power cap"},
	gpu.EventHardSlowdown: {"clocks event reasons/hw slowdown"},
	gpu.EventSyncBoost:    {"clocks event reasons/sync boost"},
	gpu.EventSoftThermal:  {"clocks event reasons/sw thermal slowdown"},
	gpu.EventHardThermal:  {"clocks event reasons/hw thermal slowdown"},
	gpu.EventPowerBrake:   {"clocks event reasons/hw power brake slowdown"},
	gpu.EventDisplayClock: {"clocks event reasons/display clock setting"},

	gpu.PowerCapTime:    {"clocks event reasons counters/sw power capping"},
	gpu.SyncBoostTime:   {"clocks event reasons counters/sync boost"},
	gpu.SoftThermalTime: {"clocks event reasons counters/sw thermal slowdown"},
	gpu.HardThermalTime: {"clocks event reasons counters/hw thermal slowdown"},
	gpu.PowerBrakeTime:  {"clocks event reasons counters/hw power braking"},

	gpu.PCIeGen: {"pcie generation/current"}, gpu.PCIeMaxGen: {"pcie generation/max"}, gpu.PCIeCardGen: {"pcie generation/device max"},
	gpu.PCIeWidth: {"link width/current"}, gpu.PCIeMaxWidth: {"link width/max"},
	gpu.PCIeReplays: {"replays since reset"}, gpu.PCIeReceive: {"rx throughput"}, gpu.PCIeTransmit: {"tx throughput"},

	gpu.ECCEnabled:          {"ecc mode/current"},
	gpu.RemappedCorrectable: {"remapped rows/correctable error"}, gpu.RemappedUncorrectable: {"remapped rows/uncorrectable error"},
	gpu.RemapPending: {"remapped rows/pending"}, gpu.RemapFailed: {"remapping failure occurred"},
	gpu.RetiredCorrectable: {"retired pages/single bit ecc"}, gpu.RetiredUncorrectable: {"retired pages/double bit ecc"},
	gpu.RetirementPending: under("retired pages", "pending page blacklist", "pending"),
	gpu.VGPULicensed:      {"license status"},
}

// sums has the counts that newer drivers give in parts.
var sums = map[gpu.Reading][]string{
	gpu.ECCCorrected: {"volatile single bit/total", "volatile/sram correctable", "volatile/dram correctable"},
	gpu.ECCUncorrected: append(under("volatile", "sram uncorrectable", "sram uncorrectable parity", "sram uncorrectable sec-ded",
		"dram uncorrectable"), "volatile double bit/total"),
}

// thresholds are in degrees or, from Ada on, the margin that is left when they are reached.
var thresholds = []struct {
	reading         gpu.Reading
	degrees, margin string
}{
	{gpu.TemperatureShutdown, "gpu shutdown temp", "gpu shutdown t.limit temp"},
	{gpu.TemperatureSlowdown, "gpu slowdown temp", "gpu slowdown t.limit temp"},
	{gpu.TemperatureTarget, "gpu max operating temp", "gpu max operating t.limit temp"},
	{gpu.TemperatureTarget, "gpu target temperature", ""}, // a GeForce's, below its maximum
}

var knownKeys = func() map[string]bool {
	all := []string{nameKey, uuidKey, migKey, marginKey, recoveryKey, resetKey, drainKey}
	for r := range gpu.Specs() {
		all = slices.Concat(all, keys[r], sums[r])
	}
	for _, t := range thresholds {
		all = append(all, t.degrees, t.margin)
	}
	known := map[string]bool{}
	for _, key := range all {
		known[key] = key != ""
	}
	return known
}()

func under(heading string, names ...string) []string {
	for i := range names {
		names[i] = heading + "/" + names[i]
	}
	return names
}

func setReadings(s *gpu.Sample, values map[string]string) {
	for r := range gpu.Specs() {
		for _, key := range slices.Backward(keys[r]) {
			set(s, r, values[key])
		}
		for _, key := range sums[r] {
			sum, _ := s.Get(r)
			s.Set(r, sum+number(values[key], gpu.Count))
		}
	}
	s.Set(gpu.PowerLimit, s.Value(gpu.PowerLimit, gpu.PowerLimitSet))
	s.Set(gpu.VGPUUnlicensed, 1-s.Value(gpu.VGPULicensed))
	noMargin := s.Value(gpu.Temperature) + number(values[marginKey], gpu.Celsius)
	for _, t := range thresholds {
		limit := number(values[t.degrees], gpu.Celsius)
		if math.IsNaN(limit) {
			limit = noMargin - number(values[t.margin], gpu.Celsius)
		}
		// A lower value is a margin or a placeholder.
		if lowest, has := s.Get(t.reading); limit >= 40 && limit <= gpu.Celsius.Max && (!has || limit < lowest) {
			s.Set(t.reading, limit)
		}
	}
	action := values[recoveryKey]
	switch {
	case !math.IsNaN(smilog.RecoveryCode(action)):
	case values[resetKey] == "Yes":
		action = "Reset"
	case values[drainKey] == "Yes":
		action = "Drain and Reset"
	case values[resetKey] == "No":
		action = "None"
	}
	s.Set(gpu.RecoveryAction, smilog.RecoveryCode(action))
}

// shownReadings has those that -q has a line for, with or without a value.
func shownReadings(values map[string]string) (shown gpu.ReadingSet) {
	isShown := func(key string) bool { return values[key] != "" }
	for r := range gpu.Specs() {
		if slices.ContainsFunc(keys[r], isShown) || slices.ContainsFunc(sums[r], isShown) || (r == gpu.RecoveryAction && isShown(recoveryKey)) {
			shown.Add(r)
		}
	}
	return shown
}
