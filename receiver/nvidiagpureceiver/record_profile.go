package nvidiagpureceiver

import (
	"cmp"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
	m "github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver/internal/metadata"
)

// recordProfile gives statistics to all counters, or to those that have a mean.
func (r *gpuRecorder) recordProfile(g *monitor.GPU, means []nsys.Mean, all bool) {
	for _, c := range g.Counters {
		if all || slices.ContainsFunc(means, func(mean nsys.Mean) bool { return mean.Name == c.Name }) {
			r.recordCounter(c, m.AttributeSpanRecording, c.Recording)
			r.recordCounter(c, m.AttributeSpanWorking, c.Working)
		}
	}
	if g.Trace != nil {
		r.recordTrace(g.Trace, g.Kernels)
	}
}

func (r *gpuRecorder) recordCounter(c gpu.CounterStats, span m.AttributeSpan, stats gpu.Stats) {
	if stats.Count == 0 {
		return
	}
	record, scale := r.RecordGpuwhyNsysLevelDataPoint, 1.0
	switch c.Unit {
	case "%":
		record, scale = r.RecordGpuwhyNsysUtilizationDataPoint, 1.0/percent
	case "MHz":
		record, scale = r.RecordGpuwhyNsysFrequencyDataPoint, mhz
	}
	for statistic, value := range map[m.AttributeStatistic]float64{
		m.AttributeStatisticMean: stats.Mean, m.AttributeStatisticP50: stats.P50, m.AttributeStatisticP90: stats.P90,
		m.AttributeStatisticP99: stats.P99, m.AttributeStatisticMax: stats.Max,
	} {
		record(r.now, value*scale, r.index, r.id, r.name, r.source, c.Name, span, statistic)
	}
}

func (r *gpuRecorder) recordTrace(t *gpu.Trace, kernels []diagnose.KernelDiagnosis) {
	for _, part := range t.Division.Parts() {
		put1(r, r.RecordGpuwhyNsysTimeDataPoint, part.Time.Seconds(), part.Name)
	}
	for _, k := range kernels {
		put2(r, r.RecordGpuwhyNsysKernelTimeDataPoint, k.Time.Seconds(), k.Name, string(cmp.Or(k.Verdict, diagnose.Unknown)))
	}
	for _, c := range t.Copies {
		put1(r, r.RecordGpuwhyNsysCopySizeDataPoint, float64(c.Bytes), string(c.Direction))
		if c.Direction == gpu.HostToDevice || c.Direction == gpu.DeviceToHost {
			put1(r, r.RecordGpuwhyNsysCopyPageableDataPoint, float64(c.PageableBytes), string(c.Direction))
		}
	}
	for _, nvtx := range t.Ranges {
		put1(r, r.RecordGpuwhyNsysRangeTimeDataPoint, nvtx.Time.Seconds(), nvtx.Name)
	}
	put(r, r.RecordGpuwhyNsysLaunchGapsDataPoint, t.Launch.ShortGaps.Seconds())
}
