package smilog

import (
	"math"
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// dcgmColumns has DCGM's fields by dcgmi's short names and by their own.
var dcgmColumns = columnsOf(func(s gpu.Spec) string { return s.Dcgmi + " " + s.DCGM }, map[string]role{
	"DVCCTR DEV_CLOCK_THROTTLE_REASONS DEV_CLOCKS_EVENT_REASONS": reasonMask,
	"SACLK DEV_APP_SM_CLOCK":                                     applicationClock,
})

// dcgmUnits is keyed by the symbol of a gpu.Unit.
var dcgmUnits = map[string]string{"%": "%", "B": "mib", "B/s": "b", "W": "w", "J": "mj", "°C": "c", "MHz": "mhz"}

func (h *heading) nameAsDCGM(label string) bool {
	c := dcgmColumns[strings.TrimPrefix(canonical(label), "dcgm.fi.")]
	if c.role == ignored || strings.EqualFold(label, "power") { // anyone's word, in any unit
		return false
	}
	h.column, h.terms = column{role: c.role, reading: c.reading}, append(h.terms, "gpu", "controller")
	if c.role == number {
		h.usualUnit = dcgmUnits[c.quantity.Symbol]
	}
	if c.reading >= gpu.SMActive {
		h.usualUnit = "ratio"
	}
	if h.unit == "ratio" { // some versions have the name and not the unit
		h.unit = ""
	}
	return true
}

// isBlank knows the numbers that DCGM writes for "no value".
func isBlank(value float64) bool {
	return value >= 0x7ffffff0 && (value <= 0x7ffffff3 || (value >= 1<<47 && value <= 1<<47+3) || value > 9e18)
}

// smCounters are read from the SMs in one pass.
var smCounters = []gpu.Reading{gpu.SMActive, gpu.Occupancy, gpu.TensorActive, gpu.FP64Active, gpu.FP32Active, gpu.FP16Active, gpu.IntegerActive}

// Even one SM of 150 shows in three decimals when kernels run for this share of the time.
const visibleWork = 25

// dropMultiplexed removes the zeros of counters that had no turn in this sample.
// No kernel runs, and no pipe works, without an active SM.
func dropMultiplexed(s *gpu.Sample) {
	if s.Value(gpu.SMActive) != 0 {
		return
	}
	if s.Value(gpu.GraphicsActive) >= visibleWork || slices.ContainsFunc(smCounters, func(r gpu.Reading) bool { return s.Value(r) >= 1 }) {
		var kept []gpu.Reading
		for reading, value := range s.All() {
			if value != 0 || !slices.Contains(smCounters, reading) {
				kept = append(kept, reading)
			}
		}
		*s = s.Only(kept...)
	}
}

const (
	// No card since 2016 has a lower top clock, in MHz.
	lowestTopClock = 1000
	clockStep      = 15
)

// setClockSetting gives a sample the driver's reason for a clock that is held at an application clock below the card's top.
func setClockSetting(s *gpu.Sample, application float64) {
	top, ok := s.Get(gpu.MaxSMClock)
	if !ok {
		top = lowestTopClock
	}
	clock, ok := s.Get(gpu.SMClock)
	if !ok || application >= top || s.Has(gpu.EventClockSetting) {
		return
	}
	s.Set(gpu.EventClockSetting, 0)
	if math.Abs(clock-application) < clockStep {
		s.Set(gpu.EventClockSetting, 100)
	}
}
