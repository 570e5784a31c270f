package smilog

import (
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// meaning is what a name stands for if it has all the needed terms, and no others but the allowed ones.
type meaning struct {
	needs, allows string
	role          role
	reading       gpu.Reading
	doubt         int // of two columns for one thing, the one with less doubt is read
}

const (
	shareTerms  = "util load usage busy active"
	amountTerms = "used usage util"
)

// meanings is tried in order. "a|b" needs either term.
var meanings = []meaning{
	{"time|elapsed", "time elapsed date clock system total", timestamp, 0, 0},
	{"date", "", timestamp, 0, 0},
	{"host", "name id rank", host, 0, 0},
	{"worker", "host name id", host, 0, 2},
	{"uuid", "", uuid, 0, 0},
	{"bus", "pcie id", busID, 0, 0},
	{"driver", "", driver, 0, 0},
	{"name", "", name, 0, 0},
	{"gpu id", "", index, 0, 0},
	{"id", "", index, 0, 2},
	{"rank", "id", index, 0, 2},

	{"perf limit reasons", "", perfCap, 0, 0},
	{"perf limit power", "", flag, gpu.EventPowerCap, 0},
	{"perf limit thermal", "", flag, gpu.EventSoftThermal, 0},
	{"hw power brake", "throttle reasons clock active", flag, gpu.EventPowerBrake, 0},
	{"hw thermal", "throttle reasons clock active", flag, gpu.EventHardThermal, 0},
	{"hw throttle", "reasons clock active", flag, gpu.EventHardSlowdown, 0},
	{"thermal sw|throttle", "sw throttle reasons clock active", flag, gpu.EventSoftThermal, 0},
	{"power sw|throttle", "sw throttle limit reasons clock active", flag, gpu.EventPowerCap, 0},
	{"throttle|reasons", "throttle reasons clock active", reasonMask, 0, 0},
	{"pstate", "", pState, gpu.PState, 0},
	{"perf|power state", "", pState, gpu.PState, 0},

	{"pcie tx", "controller", number, gpu.PCIeTransmit, 0},
	{"pcie rx", "controller", number, gpu.PCIeReceive, 0},
	{"nvlink tx", "controller", number, gpu.NVLinkTransmit, 0},
	{"nvlink rx", "controller", number, gpu.NVLinkReceive, 0},
	{"pcie gen max", "", number, gpu.PCIeMaxGen, 0},
	{"pcie width max", "", number, gpu.PCIeMaxWidth, 0},
	{"pcie gen", "", number, gpu.PCIeGen, 0},
	{"pcie width", "", number, gpu.PCIeWidth, 0},

	{"power limit max", "", number, gpu.PowerLimitMax, 0},
	{"power limit min", "", number, gpu.PowerLimitMin, 0},
	{"power limit default", "", number, gpu.PowerLimitDefault, 0},
	{"power limit", "", number, gpu.PowerLimit, 0},
	{"power max", "", number, gpu.PowerLimit, 2}, // or a peak: the values tell
	{"power", "used usage", number, gpu.Power, 0},
	{"power total", "used usage", number, gpu.Power, 2},
	{"energy", "total used usage", number, gpu.Energy, 0},
	{"temp mem", "", number, gpu.MemoryTemperature, 0},
	{"temp", "gr", number, gpu.Temperature, 0},
	{"fan", "speed util", number, gpu.Fan, 0},

	{"clock max mem", "speed", number, gpu.MaxMemoryClock, 0},
	{"clock max gr", "speed", number, gpu.MaxGraphicsClock, 0},
	{"clock max", "sm speed", number, gpu.MaxSMClock, 0},
	{"clock mem", "speed", number, gpu.MemoryClock, 0},
	{"clock sm", "speed", number, gpu.SMClock, 0},
	{"clock gr|gpu", "gr speed", number, gpu.GraphicsClock, 0},
	{"clock", "speed", number, gpu.SMClock, 1},

	{"tensor", "gr " + shareTerms, number, gpu.TensorActive, 0},
	{"dram", shareTerms, number, gpu.DRAMActive, 0},
	{"fp16", shareTerms, number, gpu.FP16Active, 0},
	{"fp32", shareTerms, number, gpu.FP32Active, 0},
	{"fp64", shareTerms, number, gpu.FP64Active, 0},
	{"occupancy", "sm", number, gpu.Occupancy, 0},
	{"sm active", "", number, gpu.SMActive, 0},
	{"gr active", "", number, gpu.GraphicsActive, 0},
	{"enc", shareTerms, number, gpu.EncoderBusy, 0},
	{"dec", shareTerms, number, gpu.DecoderBusy, 0},

	{"mem controller|busy|active", "controller " + shareTerms, number, gpu.MemoryBusy, 0},
	{"mem total", "", number, gpu.MemoryTotal, 0},
	{"mem max|limit", "", number, gpu.MemoryTotal, 2},
	{"mem free", "", number, gpu.MemoryFree, 0},
	{"mem used", amountTerms, number, gpu.MemoryUsed, 0},
	{"mem allocated", amountTerms, number, gpu.MemoryUsed, 3},
	{"mem", "load " + amountTerms, number, gpu.MemoryUsed, 1}, // or MemoryBusy: the values tell

	{"util|busy", "gr compute " + shareTerms, number, gpu.Busy, 0},
	{"gpu load|usage", "gr compute " + shareTerms, number, gpu.Busy, 0},
	{"sm", shareTerms, number, gpu.Busy, 2}, // dmon's word for it
	{"load|usage", "gr compute", number, gpu.Busy, 3},
	{"gpu", "", index, 0, 1}, // or its name, or its utilisation: the values tell
}

// impliedTerms lets a unit stand for its subject, as in gpu_watts or sm_mhz.
var impliedTerms = byWord(map[string]string{
	"power": "w mw", "temp": "c", "clock": "mhz ghz", "energy": "j mj", "mem": "mb mib gb gib", "elapsed": "s ms", "util": "%",
})

func (m *meaning) fits(p *phrase) bool {
	for need := range strings.FieldsSeq(m.needs) {
		if !p.has(strings.Split(need, "|")...) {
			return false
		}
	}
	known := strings.Fields(strings.ReplaceAll(m.needs, "|", " ") + " " + m.allows)
	if m.role != timestamp && m.role != host {
		known = append(known, "gpu", "mean")
	}
	return !slices.ContainsFunc(p.terms, func(term string) bool { return !slices.Contains(known, term) })
}

// meaningOf returns the zero meaning for a name that is not of the GPU's readings.
func meaningOf(p phrase) meaning {
	if p.has("gpu") { // gpu_ram, system.gpu.power
		p.terms = slices.DeleteFunc(slices.Clone(p.terms), func(term string) bool { return term == "system" })
	}
	tries := []phrase{p}
	if term := impliedTerms[p.unit]; term != "" && p.unknown == 0 && (p.unit != "%" || p.has("gpu")) {
		implied := p
		implied.terms = append(slices.Clone(p.terms), term)
		tries = []phrase{implied, p}
	}
	for _, try := range tries {
		at := slices.IndexFunc(meanings, func(m meaning) bool { return m.fits(&try) })
		if at < 0 {
			continue
		}
		m := meanings[at]
		// A strange word may change the sense, so something else must speak for the column.
		isTelling := p.has("gpu") || (p.unit != "" && m.reading != gpu.Busy && m.reading != gpu.MemoryUsed)
		if p.unknown > 0 && m.role != timestamp && (m.role != number || !isTelling || p.qualified) {
			break
		}
		m.doubt += 4 * p.unknown
		if p.has("mean") {
			m.doubt++
		}
		if m.role == number && !p.has("gpu") {
			m.doubt++
		}
		return m
	}
	return meaning{}
}
