package promexporter

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/exporter/prometheusexporter"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/extension/extensionauth"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
)

type running struct {
	exporter.Metrics
	url string
}

type keyCheck struct {
	component.StartFunc
	component.ShutdownFunc
	extensionauth.ServerAuthenticateFunc
}

func start(t *testing.T, factory exporter.Factory, settings map[string]any) running {
	t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	conf := confmap.NewFromStringMap(map[string]any{
		"endpoint": free.Addr().String(), "translation_strategy": "UnderscoreEscapingWithSuffixes", "without_scope_info": true,
	})
	require.NoError(t, conf.Merge(confmap.NewFromStringMap(settings)))
	config := factory.CreateDefaultConfig()
	require.NoError(t, conf.Unmarshal(config))
	made, err := factory.CreateMetrics(t.Context(), exporter.Settings{ID: component.NewID(factory.Type()), TelemetrySettings: componenttest.NewNopTelemetrySettings()}, config)
	require.NoError(t, err)
	check := keyCheck{ServerAuthenticateFunc: func(ctx context.Context, headers map[string][]string) (context.Context, error) {
		if headers["X-Key"] == nil {
			return ctx, errors.New("no key")
		}
		return ctx, nil
	}}
	require.NoError(t, free.Close())
	require.NoError(t, made.Start(t.Context(), extendedHost{componenttest.NewNopHost(), map[component.ID]component.Component{component.MustNewID("key"): check}}))
	t.Cleanup(func() { assert.NoError(t, made.Shutdown(context.Background())) })
	return running{made, "http://" + free.Addr().String()}
}

// get takes headers' names and values in turn. Unless they name an encoding, it asks for gzip and unpacks it.
func (r running) get(t *testing.T, path string, headers ...string) (*http.Response, string) {
	t.Helper()
	request, err := http.NewRequest(http.MethodGet, r.url+path, nil)
	require.NoError(t, err)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response, string(body)
}

// page has the header that matters, and the families or lines in order.
func (r running) page(t *testing.T, headers ...string) []any {
	t.Helper()
	response, body := r.get(t, "/metrics", headers...)
	parts := strings.Split(body, "\n")
	if format := expfmt.ResponseFormat(response.Header); format.FormatType() == expfmt.TypeProtoDelim {
		parts = nil
		for decoder, family := expfmt.NewDecoder(strings.NewReader(body), format), new(dto.MetricFamily); decoder.Decode(family) == nil; {
			parts = append(parts, family.String())
		}
		require.NotEmpty(t, parts)
	}
	slices.Sort(parts)
	return []any{response.StatusCode, response.Header.Get("Content-Type"), response.Uncompressed, parts}
}

// batch has awkward series of every type. The model "gone" ends where ended is set.
func batch(node string, second int64, ended bool) pmetric.Metrics {
	metrics := pmetric.NewMetrics()
	resource := metrics.ResourceMetrics().AppendEmpty()
	resource.Resource().Attributes().PutStr("service.name", "gpuwhy")
	resource.Resource().Attributes().PutStr("service.namespace", "lab")
	resource.Resource().Attributes().PutStr("service.instance.id", node)
	list := resource.ScopeMetrics().AppendEmpty().Metrics()
	add := func(name, unit string) pmetric.Metric {
		metric := list.AppendEmpty()
		metric.SetName(name)
		metric.SetUnit(unit)
		metric.SetDescription("A \\ and\na \"quote\".")
		return metric
	}
	fill := func(points pmetric.NumberDataPointSlice) {
		for i, model := range []string{"z", "", "a\\\"\n,é}", "gone", "nan", "twice", "reserved", "\xff"} {
			point := points.AppendEmpty()
			point.SetStartTimestamp(pcommon.Timestamp(int64(i) * 1e9))
			point.SetTimestamp(pcommon.Timestamp(second * 1e9))
			point.SetDoubleValue(1234567.5 * float64(second*int64(i)))
			point.Attributes().PutStr("model", model)
			point.Attributes().PutInt("hw.id", 3)
			point.Attributes().PutStr("_tag", "")
			switch model {
			case "":
				point.SetIntValue(second)
			case "gone":
				point.SetFlags(pmetric.DefaultDataPointFlags.WithNoRecordedValue(ended))
			case "nan":
				point.SetDoubleValue([]float64{math.NaN(), math.Inf(1)}[second%2])
			case "twice":
				point.Attributes().PutStr("job", "x")
			case "reserved":
				point.Attributes().PutStr("__tag", "x")
			}
		}
	}
	sum := func(metric pmetric.Metric, monotonic bool, temporality pmetric.AggregationTemporality) {
		metric.SetEmptySum().SetIsMonotonic(monotonic)
		metric.Sum().SetAggregationTemporality(temporality)
		fill(metric.Sum().DataPoints())
	}
	fill(add("gpuwhy.source.up", "").SetEmptyGauge().DataPoints())
	fill(add("gpuwhy.model.failures", "1").SetEmptyGauge().DataPoints())
	fill(add("gpuwhy.model.requests", "{request}/s").SetEmptyGauge().DataPoints())
	sum(add("gpuwhy.triton.queue.time", "s"), true, pmetric.AggregationTemporalityCumulative)
	sum(add("gpuwhy.triton.gpu.memory.usage", "By"), false, pmetric.AggregationTemporalityCumulative)
	sum(add("nv_inference_count", ""), false, pmetric.AggregationTemporalityCumulative)
	sum(add("gpuwhy.triton.executions", ""), true, pmetric.AggregationTemporalityDelta)
	add("gpuwhy.triton.queue.duration", "s").SetEmptySummary().DataPoints().AppendEmpty().SetCount(2)
	return metrics
}

func TestThePageIsTheOriginals(t *testing.T) {
	for name, settings := range map[string]map[string]any{
		"as shipped": {}, "namespace": {"namespace": "n"}, "scope": {"without_scope_info": false}, "timestamps": {"send_timestamps": true},
		"labels": {"const_labels": map[string]any{"a": "b"}}, "no suffixes": {"translation_strategy": "UnderscoreEscapingWithoutSuffixes"},
	} {
		t.Run(name, func(t *testing.T) {
			ours, original := start(t, NewFactory(), settings), start(t, prometheusexporter.NewFactory(), settings)
			_, split := ours.Metrics.(*splitExporter)
			assert.Equal(t, name == "as shipped", split)
			for _, step := range []struct {
				node   string
				second int64
				ended  bool
			}{{"b", 10, false}, {"a", 11, false}, {"b", 5, false}, {"b", 20, true}, {"b", 31, false}} {
				require.NoError(t, ours.ConsumeMetrics(t.Context(), batch(step.node, step.second, step.ended)))
				require.NoError(t, original.ConsumeMetrics(t.Context(), batch(step.node, step.second, step.ended)))
				for _, headers := range [][]string{
					nil, {"Accept-Encoding", "identity"}, {"Accept-Encoding", "gzip;q=0"},
					{"Accept", "application/openmetrics-text;version=1.0.0,text/plain;version=0.0.4;q=0.5"},
					{"Accept", string(expfmt.NewFormat(expfmt.TypeProtoDelim))},
				} {
					require.Equal(t, original.page(t, headers...), ours.page(t, headers...), "%v %v", step, headers)
				}
			}
		})
	}
}

func TestModelsAreOnlyOnThePageAndBehindItsAuthentication(t *testing.T) {
	ours := start(t, NewFactory(), map[string]any{"auth": map[string]any{"authenticator": "key"}})
	require.NoError(t, ours.ConsumeMetrics(t.Context(), batch("a", 1, false)))
	for status, request := range map[int][]string{
		http.StatusOK: {"/metrics", "X-Key", "1"}, http.StatusNotFound: {"/", "X-Key", "1"}, http.StatusUnauthorized: {"/metrics"},
	} {
		response, body := ours.get(t, request[0], request[1:]...)
		assert.Equal(t, status, response.StatusCode)
		assert.Equal(t, status == http.StatusOK, strings.Contains(body, "gpuwhy_model_"))
	}
}

func TestSeriesExpire(t *testing.T) {
	s := newStore(time.Hour, componenttest.NewNopTelemetrySettings().Logger)
	s.take(batch("a", 1, false))
	assert.Len(t, s.snapshot(), 5)
	s.sweep(time.Now().Add(2 * time.Hour))
	assert.Empty(t, s.snapshot())
}
