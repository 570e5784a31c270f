package nvidiagpureceiver

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/receiver/receivertest"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver/internal/metadata"
)

func scraperFor(t *testing.T, yaml string) *metricsScraper {
	t.Helper()
	config, err := load(t, yaml)
	require.NoError(t, err)
	return newMetricsScraper(config, receivertest.NewNopSettings(metadata.Type))
}

func pointsNamed(metrics pmetric.Metrics, name string) (points []pmetric.NumberDataPoint) {
	for _, metric := range metrics.ResourceMetrics().At(0).ScopeMetrics().At(0).Metrics().All() {
		if metric.Name() == name {
			for point := range pointsOf(metric) {
				points = append(points, point.(pmetric.NumberDataPoint))
			}
		}
	}
	return points
}

func oneGPU(change func(*monitor.GPU)) []monitor.State {
	g := monitor.GPU{Observation: gpu.Observation{Device: gpu.Device{Index: 3, UUID: "GPU-a"}}}
	g.Sample.Set(gpu.Power, 100)
	change(&g)
	return []monitor.State{{SourceID: monitor.SourceID{Name: live.NameNVML}, GPUs: []monitor.GPU{g}, Detail: live.Means{{Series: "sms_active", Value: 7}}}}
}

func TestASeriesThatGoesAwayIsEndedOnce(t *testing.T) {
	s, down := scraperFor(t, "{names: [gpuwhy, nsys_exporter]}"), []monitor.State{{SourceID: monitor.SourceID{Name: live.NameNVML}, Err: errors.New("gone")}}
	s.convert(oneGPU(func(*monitor.GPU) {}))

	metrics := s.convert(down)
	for _, name := range []string{"hw.power", "sms_active"} {
		require.Len(t, pointsNamed(metrics, name), 1, name)
		assert.True(t, pointsNamed(metrics, name)[0].Flags().NoRecordedValue(), name)
	}
	assert.Equal(t, map[string]any{"gpu": "3", "hw.id": "GPU-a", "hw.name": "", "hw.type": "gpu", "source": "nvml"},
		pointsNamed(metrics, "hw.power")[0].Attributes().AsRaw())
	assert.False(t, pointsNamed(metrics, "gpuwhy.source.up")[0].Flags().NoRecordedValue())
	assert.Equal(t, 2, s.convert(down).DataPointCount(), "the source's state and its errors")
}

func TestTheSameIndexOnTwoHostsGivesTwoSeries(t *testing.T) {
	on := func(host string) monitor.GPU {
		return oneGPU(func(g *monitor.GPU) { g.Device = gpu.Device{Host: host} })[0].GPUs[0]
	}
	replay := monitor.State{SourceID: monitor.SourceID{Name: live.NameReplay}, GPUs: []monitor.GPU{on("a"), on("b")}}
	var ids []any
	for _, point := range pointsNamed(scraperFor(t, "{}").convert([]monitor.State{replay}), "hw.power") {
		ids = append(ids, point.Attributes().AsRaw()["hw.id"])
	}
	assert.ElementsMatch(t, []any{"a/gpu-0", "b/gpu-0"}, ids)
}

func TestASourceGivesItsErrorsAndItsPollTime(t *testing.T) {
	sources := oneGPU(func(*monitor.GPU) {})
	assert.Empty(t, pointsNamed(scraperFor(t, "{}").convert(sources), "gpuwhy.source.poll.duration"))
	sources[0].Failures, sources[0].PollTime = 3, 250*time.Millisecond
	metrics := scraperFor(t, "{}").convert(sources)
	assert.EqualValues(t, 3, pointsNamed(metrics, "gpuwhy.source.errors")[0].IntValue())
	assert.InDelta(t, 0.25, pointsNamed(metrics, "gpuwhy.source.poll.duration")[0].DoubleValue(), 0)
}

func TestTimestampsNeverGoBack(t *testing.T) {
	s, sources := scraperFor(t, "{}"), oneGPU(func(*monitor.GPU) {})
	before := pointsNamed(s.convert(sources), "hw.power")[0].Timestamp()
	s.clock = func() time.Time { return time.Now().Add(-time.Hour) }
	assert.Greater(t, pointsNamed(s.convert(sources), "hw.power")[0].Timestamp(), before)
}

func TestOnlyTheChosenNamesAreEmitted(t *testing.T) {
	sources := oneGPU(func(*monitor.GPU) {})
	assert.Empty(t, pointsNamed(scraperFor(t, "{}").convert(sources), "sms_active"))
	theirs := scraperFor(t, "{names: [nsys_exporter], host_name: node-7}").convert(sources)
	assert.Equal(t, 1, theirs.DataPointCount())
	assert.Equal(t, map[string]any{"host.name": "node-7", "service.name": "gpuwhy", "service.instance.id": "node-7"},
		theirs.ResourceMetrics().At(0).Resource().Attributes().AsRaw())
}

func TestOnlyTheLargestProcessesGetSeries(t *testing.T) {
	metrics := scraperFor(t, "{}").convert(oneGPU(func(g *monitor.GPU) {
		for pid := range 100 {
			g.Processes = append(g.Processes, gpu.Process{PID: pid, Memory: new(float64(pid))})
		}
	}))
	assert.EqualValues(t, 100, pointsNamed(metrics, "gpuwhy.processes")[0].IntValue())
	points := pointsNamed(metrics, "gpuwhy.process.memory")
	require.Len(t, points, maxProcesses)
	assert.EqualValues(t, 100-maxProcesses, points[maxProcesses-1].IntValue())
}

func TestAnAssessmentBecomesMetrics(t *testing.T) {
	metrics := scraperFor(t, "{}").convert(oneGPU(func(g *monitor.GPU) {
		g.Verdict, g.Confidence, g.Also, g.Cost.ClockToHeat = diagnose.ThermalThrottled, 0.95, []diagnose.Verdict{diagnose.ComputeBound}, new(0.3)
		g.Patterns = []diagnose.Finding{{Name: diagnose.MemoryCreep, Severity: diagnose.Warning, TimeLeft: time.Minute}}
		g.Outliers = []diagnose.Outlier{{Metric: "gpu_clock", Severity: diagnose.Critical}}
		g.Health = &diagnose.Health{Score: 75, Deductions: []diagnose.Deduction{{Finding: "thermal_slowdown", Points: 25}}}
	}))
	for name, want := range map[string]float64{
		"gpuwhy.bottleneck.confidence": 0.95, "gpuwhy.bottleneck.secondary": 1, "gpuwhy.loss": 0.3, "gpuwhy.finding": 1,
		"gpuwhy.finding.time_left": 60, "gpuwhy.straggler": 1, "gpuwhy.health.score": 75, "gpuwhy.health.deduction": 25,
	} {
		points := pointsNamed(metrics, name)
		require.Len(t, points, 1, name)
		assert.InDelta(t, want, points[0].DoubleValue()+float64(points[0].IntValue()), 1e-9, name)
	}
	assert.Empty(t, pointsNamed(metrics, "gpuwhy.finding.period"))
}
