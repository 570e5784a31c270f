package nvidiagpureceiver

import (
	"math"
	"slices"
	"strconv"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/report"
)

var nvsonarGauges = []struct {
	name, help string
	value      func(*monitor.GPU) float64 // NaN is unread
}{
	{"nvsonar_gpu_temp_celsius", "The temperature of the chip.", readingOver(gpu.Temperature, 1)},
	{"nvsonar_gpu_power_watts", "The power drawn.", readingOver(gpu.Power, 1)},
	{"nvsonar_gpu_power_limit_watts", "The power limit in force.", readingOver(gpu.PowerLimit, 1)},
	{"nvsonar_gpu_memory_used_bytes", "Memory in use, with what the driver reserves.", usedOrReserved},
	{"nvsonar_gpu_memory_total_bytes", "The size of the memory.", readingOver(gpu.MemoryTotal, 1)},
	{"nvsonar_gpu_utilization_ratio", "The share of time with a kernel running.", readingOver(gpu.Busy, percent)},
	{"nvsonar_gpu_memory_controller_ratio", "The share of time with memory being read or written.", readingOver(gpu.MemoryBusy, percent)},
	{"nvsonar_gpu_fan_speed_ratio", "The fan's share of its rated speed.", readingOver(gpu.Fan, percent)},
	{"nvsonar_gpu_clock_reduction_ratio", "How far the graphics clock is under its maximum.", clockReduction},
	{"nvsonar_gpu_sm_clock_mhz", "The graphics clock.", readingOver(gpu.GraphicsClock, 1)},
	{"nvsonar_gpu_memory_clock_mhz", "The memory clock.", readingOver(gpu.MemoryClock, 1)},
	{"nvsonar_gpu_pcie_link_gen", "The generation at which the PCIe link runs now.", readingOver(gpu.PCIeGen, 1)},
	{"nvsonar_gpu_pcie_link_width", "The lanes that the PCIe link uses now.", readingOver(gpu.PCIeWidth, 1)},
	{"nvsonar_gpu_health_score", "gpuwhy's score of the hardware, 0 to 100.", healthScore},
	{"nvsonar_gpu_process_count", "The number of processes that hold the GPU.", processCount},
}

var nvsonarECC = map[string]gpu.Reading{"correctable": gpu.ECCCorrected, "uncorrectable": gpu.ECCUncorrected}

// recordNVSonar serves whole live GPUs only: NVSonar's labels could not tell a
// replay or a MIG instance from the GPU with the same index.
func recordNVSonar(out *dynamicMetrics, sources []monitor.State) {
	for _, source := range sources {
		if source.Name != live.NameNVML {
			continue
		}
		start := pcommon.NewTimestampFromTime(source.Since)
		out.counter("nvsonar_exporter_scrape_errors_total", "The times that the driver or a GPU could not be read.", start, float64(source.Failures))
		if source.Err == nil && source.Released == nil {
			out.gauge("nvsonar_exporter_scrape_duration_seconds", "The time that the last poll of the GPUs took.", source.PollTime.Seconds())
		}
		for i := range source.GPUs {
			if g := &source.GPUs[i]; g.Device.Instance == "" {
				recordNVSonarGPU(out, g, start)
			}
		}
	}
}

func recordNVSonarGPU(out *dynamicMetrics, g *monitor.GPU, start pcommon.Timestamp) {
	labels := func(more ...string) []string {
		return slices.Concat([]string{"gpu", strconv.Itoa(g.Device.Index), "name", g.Device.Name}, more)
	}
	for _, family := range nvsonarGauges {
		if value := family.value(g); !math.IsNaN(value) {
			out.gauge(family.name, family.help, value, labels()...)
		}
	}
	for _, kind := range diagnose.Verdicts {
		if kind.Info().NVSonar != kind { // not one of NVSonar's types
			continue
		}
		out.gauge("nvsonar_gpu_bottleneck", "1 for the type nearest to gpuwhy's verdict, 0 for the others.",
			oneIf(kind == g.Verdict.Info().NVSonar), labels("type", string(kind))...)
	}
	for _, reason := range report.ReasonsIn(g.Sample) {
		out.gauge("nvsonar_gpu_throttle_active", "1 for each reason that the driver gives for lowering the clocks.",
			1, labels("reason", reason.Name, "severity", reason.Severity)...)
	}
	for severity, reading := range nvsonarECC {
		if count, ok := g.Sample.Get(reading); ok {
			out.counter("nvsonar_gpu_ecc_errors_total", "Memory errors since the driver loaded.", start, count, labels("severity", severity)...)
		}
	}
}

func readingOver(reading gpu.Reading, divisor float64) func(*monitor.GPU) float64 {
	return func(g *monitor.GPU) float64 { return g.Sample.Value(reading) / divisor }
}

// usedOrReserved is "used" as NVML's first memory call, which NVSonar makes, means it.
func usedOrReserved(g *monitor.GPU) float64 {
	reserved, _ := g.Sample.Get(gpu.MemoryReserved)
	return g.Sample.Value(gpu.MemoryUsed) + reserved
}

func clockReduction(g *monitor.GPU) float64 {
	return max(0, 1-g.Sample.Value(gpu.GraphicsClock)/g.Sample.Value(gpu.MaxGraphicsClock))
}

func healthScore(g *monitor.GPU) float64 {
	if g.Health == nil {
		return math.NaN()
	}
	return float64(g.Health.Score)
}

func processCount(g *monitor.GPU) float64 {
	if g.Processes == nil {
		return math.NaN()
	}
	return float64(len(g.Processes))
}
