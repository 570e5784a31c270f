package nvidiagpureceiver

import (
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	m "github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver/internal/metadata"
)

func recordModels(b *m.MetricsBuilder, now pcommon.Timestamp, source monitor.State, models []serving.Model) {
	server, kind := source.Server, string(source.Name)
	for i := range models {
		model := &models[i]
		space, name, version := model.Namespace, model.Name, model.Version
		for _, verdict := range diagnose.ModelVerdicts {
			b.RecordGpuwhyModelBottleneckDataPoint(now, int64(oneIf(verdict == model.Verdict)), server, space, name, version, kind, string(verdict))
		}
		for _, f := range model.Findings {
			b.RecordGpuwhyModelFindingDataPoint(now, 1, server, space, name, version, kind, f.Name, string(f.Severity))
		}
		for _, uuid := range model.GPUs {
			b.RecordGpuwhyModelGpuDataPoint(now, 1, server, space, name, version, kind, uuid)
		}
		for phase, seconds := range map[m.AttributePhase]float64{
			m.AttributePhaseQueue: model.Queue, m.AttributePhaseInput: model.Input, m.AttributePhaseInfer: model.Infer,
			m.AttributePhaseOutput: model.Output, m.AttributePhaseOverhead: model.Overhead,
		} {
			if seconds >= 0 { // and so not NaN
				b.RecordGpuwhyModelLatencyDataPoint(now, seconds, server, space, name, version, kind, phase)
			}
		}
		gauge := func(record func(pcommon.Timestamp, float64, string, string, string, string, string), value float64) {
			if value >= 0 {
				record(now, value, server, space, name, version, kind)
			}
		}
		gauge(b.RecordGpuwhyModelBottleneckConfidenceDataPoint, model.Confidence)
		gauge(b.RecordGpuwhyModelRequestsDataPoint, model.Rate)
		gauge(b.RecordGpuwhyModelFailuresDataPoint, model.FailureShare)
		gauge(b.RecordGpuwhyModelBatchSizeDataPoint, model.BatchSize)
		gauge(b.RecordGpuwhyModelCacheHitsDataPoint, model.CacheHitShare)
	}
}
