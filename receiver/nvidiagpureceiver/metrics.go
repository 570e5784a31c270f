package nvidiagpureceiver

import (
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/receiver"

	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver/internal/metadata"
)

type metricsScraper struct {
	watch
	builder  *metadata.MetricsBuilder
	settings map[string]metricSettings
	counters *mergedCounters
	clock    func() time.Time
	last     pcommon.Timestamp
	stale    staleMarker
	gpus     scrapedGPUs
	passed   passThrough
}

func newMetricsScraper(config *Config, settings receiver.Settings) *metricsScraper {
	start := pcommon.NewTimestampFromTime(time.Now())
	return &metricsScraper{
		watch:    watch{config: config, TelemetrySettings: settings.TelemetrySettings},
		builder:  metadata.NewMetricsBuilder(withAllAttributes(config.MetricsBuilderConfig), settings, metadata.WithStartTime(start)),
		settings: settingsByName(config.Metrics),
		counters: newMergedCounters(start),
		clock:    time.Now,
		passed:   passThrough{PassThroughConfig: config.PassThrough, logger: settings.Logger},
	}
}

// scrape never fails: a source's failure is a reading, gpuwhy.source.up.
func (s *metricsScraper) scrape(context.Context) (pmetric.Metrics, error) {
	return s.convert(s.monitor.Snapshot()), nil
}

func (s *metricsScraper) convert(sources []monitor.State) pmetric.Metrics {
	// The Prometheus exporter drops a point that is older than its last.
	s.last = max(pcommon.NewTimestampFromTime(s.clock()), s.last+pcommon.Timestamp(time.Millisecond))
	sources = s.gpus.advance(sources)
	passed, verdictsOnly := s.passed.choose(sources)
	if slices.Contains(s.config.Names, ownNames) {
		for _, source := range sources {
			s.recordSource(source, verdictsOnly)
		}
		if s.monitor != nil && s.monitor.historian != nil {
			s.builder.RecordGpuwhyHistoryUpDataPoint(s.last, int64(oneIf(!s.monitor.historian.failing.Load())))
		}
	}
	metrics := s.builder.Emit(metadata.WithResource(s.resource()))
	if metrics.ResourceMetrics().Len() == 0 {
		resource := metrics.ResourceMetrics().AppendEmpty()
		s.resource().MoveTo(resource.Resource())
		resource.ScopeMetrics().AppendEmpty().Scope().SetName(metadata.ScopeName)
	}
	out := newDynamicMetrics(metrics.ResourceMetrics().At(0).ScopeMetrics().At(0).Metrics(), s.last)
	labelOwners(out.list, sources)
	for name, record := range otherNames {
		if slices.Contains(s.config.Names, name) {
			record(out, sources)
		}
	}
	recordDCGM(out, sources, s.config.Names, s.hostName())
	recordTriton(out, passed, s.config.Names, s.settings)
	makeMetricsValid(out.list)
	aggregate(out, s.settings, s.counters)
	s.stale.mark(out)
	return metrics
}

func (s *metricsScraper) recordSource(source monitor.State, verdictsOnly bool) {
	var server []metadata.MetricAttributeOption
	if source.Server != "" {
		server = append(server, metadata.WithTritonServerMetricAttribute(source.Server))
	}
	if source.Released != nil {
		s.builder.RecordGpuwhySourceReleasedDataPoint(s.last, int64(oneIf(*source.Released)), string(source.Name))
	}
	if source.Released == nil || source.Err != nil { // a source that is not asked is neither up nor down
		s.builder.RecordGpuwhySourceUpDataPoint(s.last, int64(oneIf(source.Err == nil)), string(source.Name), server...)
	}
	s.builder.RecordGpuwhySourceErrorsDataPoint(s.last, source.Failures, string(source.Name), server...)
	if source.PollTime > 0 {
		s.builder.RecordGpuwhySourcePollDurationDataPoint(s.last, source.PollTime.Seconds(), string(source.Name))
	}
	var means live.Means
	switch detail := source.Detail.(type) {
	case *live.ServerState:
		recordModels(s.builder, s.last, source, detail.Models, verdictsOnly)
	case live.KernelLog:
		s.builder.RecordGpuwhyKernelLogUpDataPoint(s.last, int64(oneIf(detail.Readable)))
	case live.Position:
		s.builder.RecordGpuwhyReplaySkippedLinesDataPoint(s.last, int64(detail.Skipped))
	case live.Means:
		means = detail
	}
	for i := range source.GPUs {
		g := &source.GPUs[i]
		r := newGPURecorder(s.builder, s.last, source.Name, g.Device)
		r.recordReadings(g, &s.gpus[gpuKey{source.SourceID, g.Device.ID()}].means)
		r.recordAssessment(g)
		r.recordTime(g, s.config.CollectionInterval)
		r.recordProfile(g, means, s.config.Nsys.AllCounters)
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
