// Package dcgm reads the series of dcgm-exporter: from its endpoint, from a saved capture, or from Prometheus.
package dcgm

import (
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Prefix starts the name of each field.
const Prefix = "DCGM_FI_"

type fieldKind uint8

const (
	plainReading fieldKind = iota
	reasonMask
	latchedXID
)

// field is told by its name alone, as TYPE and HELP come from the operator's own file.
type field struct {
	kind    fieldKind
	reading gpu.Reading
	// scale converts to the reading's unit.
	scale float64
}

var fields = func() map[string]field {
	all := map[string]field{
		Prefix + "DEV_CLOCK_THROTTLE_REASONS": {kind: reasonMask}, Prefix + "DEV_CLOCKS_EVENT_REASONS": {kind: reasonMask},
		Prefix + "DEV_XID_ERRORS": {kind: latchedXID}, Prefix + "DEV_XID_ERROR": {kind: latchedXID},
	}
	for reading, spec := range gpu.Specs() {
		for name := range strings.FieldsSeq(spec.DCGM) {
			all[Prefix+name] = field{plainReading, reading, scaleOf(name, spec.Unit)}
		}
	}
	return all
}()

// From 4.9 on a name ends in its unit, which is a base one.
func scaleOf(name string, unit gpu.Unit) float64 {
	switch {
	case unit == gpu.Percent && (strings.HasPrefix(name, "PROF_") || strings.HasSuffix(name, "_RATIO")):
		return 100
	case unit == gpu.Bytes && !strings.HasSuffix(name, "_BYTES"):
		return gpu.MiB
	case strings.HasSuffix(name, "_HERTZ"):
		return 1e-6
	case unit == gpu.Joules && !strings.Contains(name, "_JOULES"):
		return 1e-3
	case strings.HasSuffix(name, "_VIOLATION"):
		return 1e-9
	}
	return 1
}

// isBlank knows the values that old versions print for no reading. Only the first of each kind of number is listed.
func (f field) isBlank(value float64) bool {
	const blank32, blankDouble, blank64, kinds = 2147483632, 140737488355328, 9223372036854775792, 16
	return value >= blank64 || (value >= blank32 && value < blank32+kinds) || (value >= blankDouble && value < blankDouble+kinds)
}

// Reads reports whether a metric is one that gpuwhy reads.
func Reads(name string) bool {
	_, known := fields[name]
	return known
}

// ShowsAnInstancesWork is true of the one metric that does, as a MIG instance has no utilisation.
func ShowsAnInstancesWork(name string) bool {
	return IsOnEveryGPU(name) && fields[name].reading == gpu.GraphicsActive
}

// IsEnergy reports whether a metric is the counter of energy, which grows at each true reading.
func IsEnergy(name string) bool {
	f, known := fields[name]
	return known && f.kind == plainReading && f.reading == gpu.Energy
}

// ShowsUse reports whether a metric bears on what a GPU's time went to, and not only on its health.
func ShowsUse(name string) bool {
	f, known := fields[name]
	if !known || f.kind != plainReading {
		return known
	}
	switch f.reading {
	case gpu.MemoryFree, gpu.MemoryReserved, gpu.MemoryClock, gpu.MemoryTemperature:
		return false
	}
	unit := f.reading.Spec().Unit
	return unit != gpu.Count && unit != gpu.Flag && unit != gpu.Joules
}

// IsOnEveryGPU reports whether a metric is one of the few by which GPUs are listed.
func IsOnEveryGPU(name string) bool {
	f, known := fields[name]
	return known && f.kind == plainReading && (f.reading == gpu.MemoryUsed || f.reading == gpu.Busy || f.reading == gpu.GraphicsActive)
}
