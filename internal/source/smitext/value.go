package smitext

import (
	"math"
	"strconv"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// scales has the units that nvidia-smi prints after a reading. A value without one was cut off.
var scales = map[gpu.Unit]map[string]float64{
	gpu.Percent: {"%": 1}, gpu.FanPercent: {"%": 1}, gpu.Watts: {"W": 1}, gpu.Celsius: {"C": 1}, gpu.MHz: {"MHz": 1},
	gpu.Bytes:          {"MiB": gpu.MiB, "MB": gpu.MiB},
	gpu.BytesPerSecond: {"KB/s": 1000},
	gpu.Seconds:        {"us": 1e-6},
	gpu.Count:          {"": 1, "x": 1},
}

var words = map[gpu.Unit]map[string]float64{
	gpu.Percent: {"Active": 100, "Not Active": 0},
	gpu.Flag:    {"Yes": 1, "No": 0, "Enabled": 1, "Disabled": 0, "Licensed": 1, "Unlicensed": 0},
}

// number is NaN for N/A, an error, and whatever else is no plausible value in the unit.
func number(text string, unit gpu.Unit) float64 {
	if value := anyNumber(text, unit); unit.Plausible(value) {
		return value
	}
	return math.NaN()
}

func anyNumber(text string, unit gpu.Unit) float64 {
	symbol := strings.TrimLeft(text, "-.0123456789")
	if len(symbol) == len(text) {
		word, _, _ := strings.Cut(text, " (") // a licence's expiry
		if value, ok := words[unit][word]; ok {
			return value
		}
		return math.NaN()
	}
	value, err := strconv.ParseFloat(text[:len(text)-len(symbol)], 64)
	scale, known := scales[unit][strings.TrimSpace(symbol)]
	if err != nil || !known {
		return math.NaN()
	}
	return value * scale
}

func set(s *gpu.Sample, r gpu.Reading, text string) {
	if r == gpu.PState {
		text = strings.TrimPrefix(text, "P")
	}
	value := anyNumber(text, r.Spec().Unit)
	// Zero stands for no sensor or no limit.
	if value != 0 || (r.Spec().Unit != gpu.Celsius && r.Spec().Unit != gpu.Watts) {
		s.Set(r, value)
	}
}

func addProcess(o *gpu.Observation, pid int, name, memory string) {
	if len(o.Processes) == maxProcesses {
		return
	}
	p := gpu.Process{PID: pid, Name: baseName(name)}
	if bytes := number(memory, gpu.Bytes); !math.IsNaN(bytes) {
		p.Memory = &bytes
	}
	o.Processes = append(o.Processes, p)
}

// baseName keeps no argument, since one may hold a secret. The table shows only the end of a long command line.
func baseName(command string) string {
	program, arguments, _ := strings.Cut(command, " ")
	if path, _, isWindows := strings.Cut(command, ".exe"); isWindows && !strings.Contains(path, " -") {
		program, arguments = path+".exe", ""
	}
	start := strings.LastIndexAny(program, `/\`) + 1
	isCut := strings.HasPrefix(program, "...")
	if (isCut && (start == 0 || arguments != "")) || strings.Contains(program, "=") ||
		program == "N/A" || program == "-" || strings.HasPrefix(program, "Insufficient") || strings.HasPrefix(program, "[") {
		return ""
	}
	return short(program[start:])
}

// version is the number after a colon.
func version(text string) string {
	_, value, _ := strings.Cut(text, ":")
	value = strings.TrimSpace(value)
	return short(strings.TrimSuffix(value, strings.TrimLeft(value, ".0123456789")))
}
