package gpu

import (
	"math"
	"strings"
)

// laneGigabits is a PCIe lane's rate each way, less its line code, by generation.
var laneGigabits = map[float64]float64{
	1: 2.5 * 8 / 10, 2: 5.0 * 8 / 10, 3: 8.0 * 128 / 130, 4: 16.0 * 128 / 130, 5: 32.0 * 128 / 130, 6: 64.0 * 242 / 256,
}

// PCIeRate is a link's bytes/s each way, and NaN for an unknown generation.
func PCIeRate(generation, width float64) float64 {
	gigabits, ok := laneGigabits[generation]
	if !ok {
		return math.NaN()
	}
	return gigabits * 1e9 / 8 * width
}

// KernelBusID is a bus id as sysfs has it: with a domain of four digits or more, where NVML writes eight.
func KernelBusID(busID string) string {
	if strings.IndexByte(busID, ':') == 8 {
		busID = strings.TrimPrefix(busID, "0000")
	}
	return strings.ToLower(busID)
}
