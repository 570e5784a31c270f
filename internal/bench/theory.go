package bench

import (
	"fmt"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// attributes holds what CUDA says of a device. One that it does not give is 0.
type attributes map[attribute]int32

func (s *session) attributes() attributes {
	a := attributes{}
	for _, which := range []attribute{smClockKHz, smCount, integrated, memoryClockKHz, memoryBusBits, l2Bytes, capabilityMajor, capabilityMinor} {
		if value := int32(0); s.cuda.Attribute(&value, which, s.device) == success && value > 0 {
			a[which] = value
		}
	}
	return a
}

// hardware is what a theoretical figure is worked out from.
type hardware struct {
	attributes attributes
	device     gpu.Device
	card       gpu.Sample // NVML's readings of the whole card
	measured   float64
}

// A theory returns the figure and its arithmetic, or nil and what is missing.
type theory func(hardware) (figure *float64, basis string)

func memoryTheory(h hardware) (*float64, string) {
	clock, bits := float64(h.attributes[memoryClockKHz]), h.attributes[memoryBusBits]
	switch {
	case h.attributes[integrated] != 0:
		return nil, "the clock of memory shared with the host does not give its data rate"
	case h.device.Instance != "":
		return nil, "a MIG instance has only a part of the memory bus"
	case clock == 0 || bits == 0:
		return nil, "CUDA does not give the memory's clock and bus width"
	}
	return new(2 * clock * 1000 * float64(bits) / 8 / giga), fmt.Sprintf("%d bits x 2 x %.0f MHz", bits, clock/1000)
}

// lanesPerSM is the FP32 FMAs that an SM completes in a cycle, by compute capability. No attribute gives it.
var lanesPerSM = map[string]int32{
	"5.0": 128, "5.2": 128, "5.3": 128, "6.0": 64, "6.1": 128, "6.2": 128, "7.0": 64, "7.2": 64, "7.5": 64,
	"8.0": 64, "8.6": 128, "8.7": 128, "8.9": 128, "9.0": 128,
	"10.0": 128, "10.1": 128, "10.3": 128, "11.0": 128, "12.0": 128, "12.1": 128,
}

func fp32Theory(h hardware) (*float64, string) {
	a := h.attributes
	capability := fmt.Sprint(a[capabilityMajor], ".", a[capabilityMinor])
	lanes, clock := lanesPerSM[capability], float64(a[smClockKHz])
	switch {
	case lanes == 0:
		return nil, "the lanes per SM of compute capability " + capability + " are not known"
	case clock == 0:
		return nil, "CUDA does not give the SM clock"
	}
	return new(float64(a[smCount]*lanes) * 2 * clock * 1000 / tera), fmt.Sprintf("%d SMs x %d lanes x 2 x %.0f MHz", a[smCount], lanes, clock/1000)
}

// pcieTheory takes the best link that card and slot allow, so that a degraded one scores low.
func pcieTheory(h hardware) (*float64, string) {
	generation, width := h.card.Value(gpu.PCIeMaxGen), h.card.Value(gpu.PCIeMaxWidth)
	figure, link := gpu.PCIeRate(generation, width)/giga, fmt.Sprintf("PCIe Gen %.0f x%.0f", generation, width)
	switch {
	case !(figure > 0):
		return nil, "NVML gives no PCIe link of a known generation and width"
	case h.measured > figure:
		return nil, "the copies outrun " + link + ", so they take another path, such as NVLink-C2C"
	}
	return &figure, link
}
