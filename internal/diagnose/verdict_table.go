package diagnose

// Verdict names what limits a GPU over a stretch of time.
type Verdict string

// The verdicts. docs/verdicts.md explains each.
const (
	Idle                 Verdict = "idle"
	LightLoad            Verdict = "light_load"
	DataStarved          Verdict = "data_starved"
	Underutilized        Verdict = "underutilized"
	Stalled              Verdict = "stalled"
	TransferBound        Verdict = "transfer_bound"
	ComputeBound         Verdict = "compute_bound"
	MemoryBandwidthBound Verdict = "memory_bandwidth_bound"
	MemoryCapacityBound  Verdict = "memory_capacity_bound"
	Balanced             Verdict = "balanced"
	PowerLimited         Verdict = "power_limited"
	ThermalThrottled     Verdict = "thermal_throttled"
	ClockLimited         Verdict = "clock_limited"
	Unknown              Verdict = "unknown"
)

// Verdicts lists every verdict.
var Verdicts = []Verdict{
	Idle, LightLoad, DataStarved, Underutilized, Stalled, TransferBound, ComputeBound, MemoryBandwidthBound,
	MemoryCapacityBound, Balanced, PowerLimited, ThermalThrottled, ClockLimited, Unknown,
}
