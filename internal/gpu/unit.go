package gpu

// Unit is what a reading is measured in, with the range that real hardware stays within.
type Unit struct {
	Symbol   string
	Min, Max float64
}

// The units.
var (
	Percent        = Unit{"%", 0, 100}
	FanPercent     = Unit{"%", 0, 255} // a fan can exceed its rated speed
	Bytes          = Unit{"B", 0, 1e13}
	BytesPerSecond = Unit{"B/s", 0, 1e13}
	Watts          = Unit{"W", 0, 5000}
	Joules         = Unit{"J", 0, 1e18}
	Celsius        = Unit{"°C", -60, 150}
	MHz            = Unit{"MHz", 0, 50_000}
	Seconds        = Unit{"s", 0, 1e18}
	PerSecond      = Unit{"/s", 0, 1e18}
	Count          = Unit{"", 0, 1e18} // also a level or a code
	Flag           = Unit{"", 0, 1}
)

// Plausible reports whether the value is in the unit's range. NaN is not.
func (u Unit) Plausible(value float64) bool { return value >= u.Min && value <= u.Max }

// MiB is the unit in which nvidia-smi and users speak of memory.
const MiB = 1 << 20
