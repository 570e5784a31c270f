package report

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Metrics holds means over the time that the verdict is about.
type Metrics struct {
	GPUUtilization    *int     `json:"gpu_utilization"`
	MemoryUtilization *int     `json:"memory_utilization"`
	MemoryUsedMiB     *int     `json:"memory_used_mb"`
	MemoryTotalMiB    *int     `json:"memory_total_mb"`
	MemoryUsedGiB     *float64 `json:"memory_used_gb"`
	MemoryTotalGiB    *float64 `json:"memory_total_gb"`
	MemoryUsedPercent *float64 `json:"memory_used_pct"`
	Clock             *int     `json:"gpu_clock_mhz"`
	MaxClock          *int     `json:"max_gpu_clock_mhz"`
	ClockReduction    *float64 `json:"clock_reduction_pct"`
	Temperature       *int     `json:"temperature_c"`
	Power             *float64 `json:"power_usage_w"`
	PowerLimit        *float64 `json:"power_limit_w"`
	PowerPercent      *float64 `json:"power_used_pct"`
	Fan               *int     `json:"fan_speed_pct"`
}

// Throttle lists the driver's reasons for lowering the clocks.
type Throttle struct {
	IsThrottled   bool     `json:"is_throttled"`
	WorstSeverity string   `json:"worst_severity"`
	Reasons       []Reason `json:"reasons"`

	read bool
}

// Reason is one of those reasons.
type Reason struct {
	Name        string `json:"name"`
	Severity    string `json:"severity"`
	Explanation string `json:"explanation"`
}

// PCIe is the link to the host.
type PCIe struct {
	Generation    *int `json:"current_gen"`
	MaxGeneration *int `json:"max_gen"`
	Width         *int `json:"current_width"`
	MaxWidth      *int `json:"max_width"`
	IsDegraded    bool `json:"is_degraded"`
}

// ECC counts memory errors since the driver loaded.
type ECC struct {
	Enabled       *bool `json:"enabled"`
	Correctable   *int  `json:"correctable"`
	Uncorrectable *int  `json:"uncorrectable"`
}

type readings []gpu.Sample

// samplesOfVerdict returns the longest phase with the overall verdict.
func samplesOfVerdict(samples []gpu.Sample, a diagnose.Assessment) readings {
	at := func(t time.Time) int {
		return sort.Search(len(samples), func(i int) bool { return !samples[i].Time.Before(t) })
	}
	kept, longest := samples, time.Duration(0)
	for i, p := range a.Phases {
		if p.Verdict != a.Verdict || p.Duration <= longest {
			continue
		}
		end := len(samples)
		if i+1 < len(a.Phases) {
			end = at(a.Phases[i+1].Start)
		}
		if start := at(p.Start); start < end {
			kept, longest = samples[start:end], p.Duration
		}
	}
	return kept
}

func (r readings) mean(of ...gpu.Reading) float64 {
	sum, count := 0.0, 0.0
	for i := range r {
		if value := r[i].Value(of...); !math.IsNaN(value) {
			sum, count = sum+value, count+1
		}
	}
	return sum / count
}

func (r readings) latest(of gpu.Reading) float64 {
	for i := range slices.Backward(r) {
		if value, ok := r[i].Get(of); ok {
			return value
		}
	}
	return math.NaN()
}

func newMetrics(r, samples readings) Metrics {
	const gib = 1024 * gpu.MiB
	used, total := r.mean(gpu.MemoryUsed), samples.latest(gpu.MemoryTotal)
	clock, maxClock := r.mean(gpu.GraphicsClock, gpu.SMClock), r.mean(gpu.MaxGraphicsClock, gpu.MaxSMClock)
	power, limit := r.mean(gpu.Power), samples.latest(gpu.PowerLimit)
	return Metrics{
		GPUUtilization: whole(r.mean(gpu.Busy)), MemoryUtilization: whole(r.mean(gpu.MemoryBusy)),
		MemoryUsedMiB: mebibytes(used), MemoryTotalMiB: mebibytes(total),
		MemoryUsedGiB: rounded(used/gib, 1), MemoryTotalGiB: rounded(total/gib, 1), MemoryUsedPercent: rounded(100*used/total, 1),
		Clock: whole(clock), MaxClock: whole(maxClock), ClockReduction: rounded(max(0, 100*(1-clock/maxClock)), 1),
		Temperature: whole(r.mean(gpu.Temperature)), Fan: whole(r.mean(gpu.Fan)),
		Power: rounded(power, 3), PowerLimit: rounded(limit, 3), PowerPercent: rounded(100*power/limit, 1),
	}
}

// reasons has NVSonar's names and severities.
var reasons = []struct {
	share gpu.Reading
	Reason
}{
	{gpu.EventIdle, Reason{"GPU Idle", "info", "Nothing runs, so the clocks rest."}},
	{gpu.EventClockSetting, Reason{"Applications Clocks Setting", "info", "A setting bounds the clocks."}},
	{gpu.EventPowerCap, Reason{"Software Power Cap", "warning", "The driver lowers the clocks to stay under the power limit."}},
	{gpu.EventHardSlowdown, Reason{"Hardware Slowdown", "critical", "The hardware halves the clocks, for heat or power."}},
	{gpu.EventSyncBoost, Reason{"Sync Boost", "info", "The clocks follow a slower GPU of the group."}},
	{gpu.EventSoftThermal, Reason{"Software Thermal Slowdown", "warning", "The driver lowers the clocks for heat."}},
	{gpu.EventHardThermal, Reason{"Hardware Thermal Slowdown", "critical", "The hardware halves the clocks for heat."}},
	{gpu.EventPowerBrake, Reason{"Hardware Power Brake", "critical", "The chassis or the supply asserts the power brake."}},
}

// A reason given for less than this % of the time is a blip.
const listedReason = 10

func newThrottle(r readings) Throttle {
	severities := []string{"ok", "info", "warning", "critical"}
	throttle, worst := Throttle{Reasons: []Reason{}}, 0
	for _, reason := range reasons {
		share := r.mean(reason.share)
		if throttle.read = throttle.read || !math.IsNaN(share); share >= listedReason {
			throttle.Reasons, worst = append(throttle.Reasons, reason.Reason), max(worst, slices.Index(severities, reason.Severity))
		}
	}
	throttle.WorstSeverity, throttle.IsThrottled = severities[worst], worst > 1
	return throttle
}

func newPCIe(r readings, a diagnose.Assessment) PCIe {
	return PCIe{
		whole(r.latest(gpu.PCIeGen)), whole(r.latest(gpu.PCIeMaxGen)), whole(r.latest(gpu.PCIeWidth)), whole(r.latest(gpu.PCIeMaxWidth)),
		slices.ContainsFunc(a.Faults, func(f diagnose.Finding) bool { return f.Name == diagnose.PCIeDegraded }),
	}
}

func newECC(r readings) ECC {
	ecc := ECC{Correctable: whole(r.latest(gpu.ECCCorrected)), Uncorrectable: whole(r.latest(gpu.ECCUncorrected))}
	if enabled := r.latest(gpu.ECCEnabled); !math.IsNaN(enabled) {
		ecc.Enabled = new(enabled > 0)
	}
	return ecc
}
