// Package simulate makes synthetic recordings of GPUs, for the verdicts and
// patterns that no real recording shows. It models the hardware (a power
// budget, a heat sink and a clock governor) and knows none of the rules'
// thresholds. The same seed gives the same recording.
package simulate

// Card is a model of GPU. The figures are approximate.
type Card struct {
	Name      string
	MemoryMiB float64

	Limit, MinLimit, MaxLimit float64 // W
	RestWatts                 float64 // with a context and no kernel

	StatedClock float64 // MHz, as the driver gives its top
	BoostClock  float64 // MHz, as reached
	ThrottleAt  float64 // °C
	PCIeGen     float64

	// Counters says that the driver reports hardware counters.
	Counters bool
}

// The cards that the cases run on.
var (
	T4      = Card{"Tesla T4 (synthetic)", 15360, 70, 60, 70, 27, 1590, 1590, 84, 3, false}
	V100    = Card{"Tesla V100 (synthetic)", 32768, 300, 150, 300, 58, 1530, 1530, 83, 3, false}
	A100    = Card{"A100 (synthetic)", 81920, 400, 100, 400, 75, 1410, 1410, 85, 4, false}
	H100    = Card{"H100 (synthetic)", 81559, 700, 200, 700, 120, 1980, 1980, 87, 5, true}
	RTX4090 = Card{"GeForce RTX 4090 (synthetic)", 24564, 450, 150, 600, 60, 3120, 2730, 84, 4, false}

	Cards = []Card{T4, V100, A100, H100, RTX4090}
)

// linkRate is the nominal rate of 16 lanes, in bytes/s each way.
func (c Card) linkRate() float64 { return 15.75e9 * float64(int(1)<<int(c.PCIeGen-3)) }
