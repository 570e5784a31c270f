package diagnose

import "slices"

// Verdict names what limits a GPU or a served model over a span of time.
type Verdict string

// The verdicts on a GPU. docs/verdicts.md explains each.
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

// The verdicts on a model, besides Idle and Unknown. docs/servers.md explains each.
const (
	QueueBound    Verdict = "queue_bound"
	InputBound    Verdict = "input_bound"
	InferBound    Verdict = "infer_bound"
	OutputBound   Verdict = "output_bound"
	OverheadBound Verdict = "overhead_bound"
	KVCacheBound  Verdict = "kv_cache_bound"
	PrefillBound  Verdict = "prefill_bound"
	DecodeBound   Verdict = "decode_bound"
	Failing       Verdict = "failing"
)

// VerdictInfo is how a verdict is worded and coloured, and what other tools call it.
type VerdictInfo struct {
	Verdict Verdict
	Words   string
	Tone    Tone
	// Hue and Texture paint it on a page. The hues are Okabe and Ito's, chosen for colour-blind
	// readers, and the textures part those that still look alike, or are printed in grey.
	Hue, Texture string
	// GrafanaColor differs for each verdict, since Grafana has no textures.
	GrafanaColor string
	// NVSonar is the nearest of NVSonar's types. It is empty for a model's verdict.
	NVSonar Verdict

	traits trait
}

// Tone says how good a verdict is, for a terminal's few colours.
type Tone uint8

// The tones.
const (
	Neutral Tone = iota
	Quiet        // nothing runs
	Good         // well used
	Fair         // could do more
	Bad          // held back
)

type trait uint8

const (
	onGPU trait = 1 << iota
	onModel
	incident
)

var verdictTable = []VerdictInfo{
	{Idle, "Idle", Quiet, "grey", "", "#8e8e9c", Idle, onGPU | onModel},
	{LightLoad, "Light load", Neutral, "sky", "dotted", "super-light-blue", Balanced, onGPU},
	{DataStarved, "Waiting for data", Fair, "orange", "", "orange", DataStarved, onGPU},
	{Underutilized, "Kernels too small", Fair, "yellow", "rising", "yellow", DataStarved, onGPU},
	{Stalled, "Stalled", Bad, "red", "falling", "dark-purple", DataStarved, onGPU | incident},
	{TransferBound, "Transfer-bound", Fair, "sky", "upright", "dark-orange", DataStarved, onGPU},
	{ComputeBound, "Compute-bound", Good, "green", "", "dark-green", ComputeBound, onGPU},
	{MemoryBandwidthBound, "Bandwidth-bound", Good, "blue", "", "green", MemoryBandwidthBound, onGPU},
	{MemoryCapacityBound, "Short of memory", Bad, "blue", "falling", "light-purple", MemoryCapacityBound, onGPU},
	{Balanced, "Well balanced", Good, "green", "dotted", "super-light-green", Balanced, onGPU},
	// A busy GPU at its power cap is normal, so that time is not lost.
	{PowerLimited, "Held by power cap", Fair, "purple", "rising", "blue", PowerLimited, onGPU | incident},
	{ThermalThrottled, "Slowed by heat", Bad, "red", "crossed", "dark-red", ThermalThrottled, onGPU | incident},
	// Either of NVSonar's throttled types would name a wrong cause.
	{ClockLimited, "Clocks held down", Bad, "purple", "upright", "light-red", Unknown, onGPU | incident},

	{QueueBound, "Waiting in the queue", Fair, "orange", "", "orange", "", onModel},
	{InputBound, "Preparing inputs", Fair, "sky", "upright", "yellow", "", onModel},
	{InferBound, "Running the model", Good, "green", "", "green", "", onModel},
	{OutputBound, "Returning outputs", Fair, "purple", "rising", "blue", "", onModel},
	{OverheadBound, "Server overhead", Fair, "yellow", "dotted", "light-purple", "", onModel},
	{KVCacheBound, "Short of KV cache", Bad, "blue", "falling", "dark-purple", "", onModel},
	{PrefillBound, "Reading prompts", Fair, "sky", "dotted", "light-blue", "", onModel},
	{DecodeBound, "Generating tokens", Good, "green", "dotted", "dark-green", "", onModel},
	{Failing, "Requests fail", Bad, "red", "crossed", "dark-red", "", onModel},

	{Unknown, "Cannot tell", Neutral, "brown", "falling", "#55555f", Unknown, onGPU | onModel},
}

// Verdicts lists those on a GPU, ModelVerdicts those on a model, and AllVerdicts both.
var (
	Verdicts      = verdictsWith(onGPU)
	ModelVerdicts = verdictsWith(onModel)
	AllVerdicts   = verdictsWith(onGPU | onModel)
)

func verdictsWith(anyOf trait) (verdicts []Verdict) {
	for _, info := range verdictTable {
		if info.traits&anyOf != 0 {
			verdicts = append(verdicts, info.Verdict)
		}
	}
	return slices.Clip(verdicts)
}

// Info returns the verdict's row of the table, which is empty for a name that is no verdict.
func (v Verdict) Info() VerdictInfo {
	for _, info := range verdictTable {
		if info.Verdict == v {
			return info
		}
	}
	return VerdictInfo{}
}

// IsIncident reports whether the verdict is a stall or throttling, which a report shows however brief it was.
func (v Verdict) IsIncident() bool { return v.Info().traits&incident != 0 }
