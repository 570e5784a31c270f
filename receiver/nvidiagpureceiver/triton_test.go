package nvidiagpureceiver

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/inference"
)

const syntheticTriton = `# TYPE nv_inference_queue_duration_us counter
nv_inference_queue_duration_us{model="m",version="1",namespace="a"} 2500000
nv_inference_queue_duration_us{model="m",version="1",namespace="b"} 0
# TYPE nv_inference_first_response_histogram_ms histogram
nv_inference_first_response_histogram_ms_count{model="m",version="1",namespace="a"} 10
nv_inference_first_response_histogram_ms_sum{model="m",version="1",namespace="a"} 4000
nv_inference_first_response_histogram_ms_bucket{model="m",version="1",namespace="a",le="100"} 3
nv_inference_first_response_histogram_ms_bucket{model="m",version="1",namespace="a",le="500"} 9
nv_inference_first_response_histogram_ms_bucket{model="m",version="1",namespace="a",le="+Inf"} 10
# TYPE nv_inference_queue_summary_us summary
nv_inference_queue_summary_us_count{model="m",version="1",namespace="a"} 10
nv_inference_queue_summary_us_sum{model="m",version="1",namespace="a"} 2500000
nv_inference_queue_summary_us{model="m",version="1",namespace="a",quantile="0.5"} 2000
nv_inference_queue_summary_us{model="m",version="1",namespace="a",quantile="0.9"} Nan
nv_gpu_power_limit{gpu_uuid="GPU-a"} 0
nv_gpu_utilization{gpu_uuid="GPU-a"} 0
nv_gpu_utilization{gpu_uuid="GPU-b"} 0.5
# TYPE tokens_total counter
tokens_total{server="x",job="y"} 7
gpuwhy_source_up 5
`

func tritonSource(t *testing.T, server, text string) monitor.State {
	t.Helper()
	capture, err := inference.Parse(strings.NewReader(text), inference.DefaultMaxBytes)
	require.NoError(t, err)
	capture.Time = time.Unix(100, 0)
	load := capture.Lifetime()
	return monitor.State{
		SourceID: monitor.SourceID{Name: live.NameTriton, Server: server},
		Detail:   &live.ServerState{Capture: capture, Starts: new(inference.Starts).Of(capture), Models: serving.Judge(&load, nil)},
	}
}

func byName(metrics pmetric.Metrics) map[string]pmetric.Metric {
	return newDynamicMetrics(metrics.ResourceMetrics().At(0).ScopeMetrics().At(0).Metrics(), 0).byName
}

func TestTritonsFamiliesGetTypesAndUnits(t *testing.T) {
	all := byName(scraperFor(t, "{}").convert([]monitor.State{tritonSource(t, "s:8002", syntheticTriton)}))
	queue := all["gpuwhy.triton.queue.time"]
	assert.Equal(t, []any{"s", true, 2.5, int64(100)},
		[]any{queue.Unit(), queue.Sum().IsMonotonic(), queue.Sum().DataPoints().At(0).DoubleValue(), queue.Sum().DataPoints().At(0).StartTimestamp().AsTime().Unix()})

	histogram := all["gpuwhy.triton.first_response.duration"].Histogram().DataPoints().At(0)
	assert.Equal(t, []any{[]float64{0.1, 0.5}, []uint64{3, 6, 1}, 4.0}, []any{histogram.ExplicitBounds().AsRaw(), histogram.BucketCounts().AsRaw(), histogram.Sum()})
	quantiles := all["gpuwhy.triton.queue.duration"].Summary().DataPoints().At(0).QuantileValues()
	assert.Equal(t, []any{1, 0.002}, []any{quantiles.Len(), quantiles.At(0).Value()})

	assert.Equal(t, map[string]any{"server": "s:8002", "exported_server": "x", "exported_job": "y"}, all["tokens_total"].Sum().DataPoints().At(0).Attributes().AsRaw())
	for _, absent := range []string{"gpuwhy.triton.gpu.power.limit", "gpuwhy_source_up", "nv_inference_queue_duration_us"} {
		assert.NotContains(t, all, absent)
	}
	assert.Equal(t, 1, all["gpuwhy.triton.gpu.utilization"].Gauge().DataPoints().Len(), "a 0 beside a reading that failed is no reading")
}

func TestTritonsOwnNameHasOneTypeWhicheverServerAnswers(t *testing.T) {
	const untyped = `nv_inference_count{model="m",version="1"} 7` + "\n"
	for _, text := range []string{untyped, "# TYPE nv_inference_count counter\n" + untyped} {
		all := byName(scraperFor(t, "{names: [triton]}").convert([]monitor.State{tritonSource(t, "s", text)}))
		assert.Equal(t, pmetric.MetricTypeSum, all["nv_inference_count"].Type(), text)
	}
}

func TestTrap10TritonsNamespaceIsNotKubernetes(t *testing.T) {
	metrics := scraperFor(t, "{names: [gpuwhy, triton]}").convert([]monitor.State{tritonSource(t, "s", syntheticTriton)})
	for _, name := range []string{"gpuwhy.triton.queue.time", "gpuwhy.model.bottleneck.confidence"} {
		points := pointsNamed(metrics, name)
		require.Len(t, points, 2, "two namespaces, two models")
		assert.Equal(t, "b", points[1].Attributes().AsRaw()["model_namespace"])
		assert.NotContains(t, points[1].Attributes().AsRaw(), "namespace")
	}
	assert.Equal(t, "b", pointsNamed(metrics, "nv_inference_queue_duration_us")[1].Attributes().AsRaw()["namespace"])
}

func TestSeriesOfEveryTypeEndWhenTheirModelIsUnloaded(t *testing.T) {
	s := scraperFor(t, "{}")
	s.convert([]monitor.State{tritonSource(t, "s", syntheticTriton)})
	all := byName(s.convert([]monitor.State{tritonSource(t, "s", "nv_cpu_utilization 0.5\ntokens_total 1\n")}))
	assert.True(t, all["gpuwhy.triton.first_response.duration"].Histogram().DataPoints().At(0).Flags().NoRecordedValue())
	assert.True(t, all["gpuwhy.triton.queue.duration"].Summary().DataPoints().At(0).Flags().NoRecordedValue())
	assert.True(t, all["gpuwhy.model.bottleneck"].Gauge().DataPoints().At(0).Flags().NoRecordedValue())
}
