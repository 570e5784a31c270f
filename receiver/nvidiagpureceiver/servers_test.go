package nvidiagpureceiver

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/tritontest"
)

// currentValues returns a metric's values by one attribute, without the series that have ended.
func currentValues(t *testing.T, metrics pmetric.Metrics, name, attribute string) map[any]float64 {
	t.Helper()
	values := map[any]float64{}
	for _, point := range pointsNamed(metrics, name) {
		if key := point.Attributes().AsRaw()[attribute]; !point.Flags().NoRecordedValue() {
			require.NotContains(t, values, key)
			values[key] = point.DoubleValue() + float64(point.IntValue())
		}
	}
	return values
}

func TestEachListOfServersHasItsOwnLabelAndSettings(t *testing.T) {
	config, err := load(t, `{nvml: {enabled: false}, triton: {endpoints: [b:8002]},
		servers: {endpoints: ["http://10.0.0.1:8000/metrics"], max_response_mib: 1, gpus: {"10.0.0.1:8000": [2, 3]}}}`)
	require.NoError(t, err)
	var got [][]any
	for _, source := range config.sources(serverClients{}) {
		server := source.(*live.Server)
		got = append(got, []any{server.Name, server.GPUs, server.MaxBytes >> 20})
	}
	assert.Equal(t, [][]any{{live.NameServer, []int{2, 3}, int64(1)}, {live.NameTriton, []int(nil), int64(32)}}, got)
}

func TestABadSettingOfServersIsNamedWithoutItsSecret(t *testing.T) {
	for yaml, message := range map[string]string{
		`{servers: {endpoints: ["http://u:secret@a:1/metrics"]}, triton: {endpoint: "a:1"}}`: "a:1 is in both servers and triton",
		`{servers: {endpoints: [a:1], gpus: {"http://u:secret@a:1": [0]}}}`:                  "whose names are [a:1]",
		`{servers: {endpoints: [a:1], gpus: {"a:1": [-1]}}}`:                                 "indexes from 0 on",
		`{servers: {scrape_interval: 5}}`:                                                    "scrape_interval must be",
		`{pass_through: {max_models: -1}}`:                                                   "max_models must be",
	} {
		_, err := load(t, yaml)
		require.ErrorContains(t, err, message)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestPastTheLimitOnlyTheVerdictsAreSent(t *testing.T) {
	s := scraperFor(t, "{pass_through: {max_models: 2}}")
	core, logs := observer.New(zap.WarnLevel)
	s.passed.logger = zap.New(core)
	var servers []monitor.State
	for _, name := range []string{"a", "b", "c"} {
		servers = append(servers, tritonSource(t, name, tritontest.Server(1, 10)))
	}
	for _, step := range []struct{ servers, passed, warnings int }{{2, 2, 0}, {3, 0, 1}, {3, 0, 1}, {1, 1, 1}} {
		metrics := s.convert(servers[:step.servers])
		assert.Len(t, currentValues(t, metrics, "gpuwhy.model.bottleneck.confidence", "server"), step.servers)
		assert.Len(t, currentValues(t, metrics, "gpuwhy.triton.queue.time", "server"), step.passed)
		assert.Equal(t, step.warnings, logs.FilterMessageSnippet("pass_through.max_models").Len())
	}
}

func TestTooManyModelsForTheMemoryKeepTheirVerdictsAlone(t *testing.T) {
	servers := []monitor.State{tritonSource(t, "s", tritontest.Server(defaultMaxPassedModels+1, 10))}
	metrics := scraperFor(t, "{}").convert(servers)
	assert.Len(t, currentValues(t, metrics, "gpuwhy.model.bottleneck", "model"), defaultMaxPassedModels+1)
	assert.Empty(t, currentValues(t, metrics, "gpuwhy.model.latency", "phase"))
	raised := scraperFor(t, "{pass_through: {max_models: 2000}}").convert(servers)
	assert.NotEmpty(t, currentValues(t, raised, "gpuwhy.triton.queue.time", "model"))
}

func TestARequestIsDividedOnce(t *testing.T) {
	nan := math.NaN()
	whole := serving.EngineFigures{Queue: 1, Prefill: 2, BeforeFirstToken: 3, Decode: 4, Rest: 5}
	coarse := serving.EngineFigures{Queue: nan, Prefill: nan, BeforeFirstToken: 3, Decode: 4, Rest: nan}
	alone := serving.Figures{Queue: 1, Input: nan, Infer: nan, Output: nan, Overhead: nan}
	inTriton := serving.Figures{Queue: 6, Input: 7, Infer: 8, Output: 9, Overhead: 10}
	for _, c := range []struct {
		model serving.Model
		want  map[any]float64
	}{
		{serving.Model{Figures: alone, Engine: &whole}, map[any]float64{"queue": 1, "prefill": 2, "decode": 4, "rest": 5}},
		{serving.Model{Figures: alone, Engine: &coarse}, map[any]float64{"before_first_token": 3, "decode": 4}},
		{serving.Model{Figures: inTriton, Engine: &whole}, map[any]float64{"queue": 6, "input": 7, "infer": 8, "output": 9, "overhead": 10}},
	} {
		source := tritonSource(t, "s", "nv_cpu_utilization 0.5\n")
		source.Detail.(*live.ServerState).Models = []serving.Model{c.model}
		metrics := scraperFor(t, "{}").convert([]monitor.State{source})
		assert.Equal(t, c.want, currentValues(t, metrics, "gpuwhy.model.latency", "phase"))
		assert.Contains(t, currentValues(t, metrics, "gpuwhy.model.bottleneck", "verdict"), "decode_bound")
	}
}

func TestAModelWithNoEngineHasNoSeriesOfOne(t *testing.T) {
	metrics := scraperFor(t, "{}").convert([]monitor.State{tritonSource(t, "s", tritontest.Server(1, 10))})
	assert.Len(t, currentValues(t, metrics, "gpuwhy.model.bottleneck", "verdict"), 9)
	assert.NotContains(t, pointsNamed(metrics, "gpuwhy.model.bottleneck")[0].Attributes().AsRaw(), "replica")
	assert.Empty(t, pointsNamed(metrics, "gpuwhy.model.tokens"))
}
