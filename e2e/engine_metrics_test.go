package e2e

import (
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/tritontest"
)

const quickServers = `{receivers: {nvidia_gpu: {servers: {scrape_interval: 500ms}, triton: {scrape_interval: 500ms}}}}`

func engineCapture(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(testtools.Corpus(t, "llm", file))
	require.NoError(t, err)
	return string(text)
}

func requestTimes(t *testing.T, text string) *dto.Histogram {
	t.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	require.NoError(t, err)
	return families["vllm:e2e_request_latency_seconds"].GetMetric()[0].GetHistogram()
}

// familiesOfOthers lists those on the page that are not gpuwhy's.
func (s scrape) familiesOfOthers() []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(s)), func(name string) bool {
		return strings.HasPrefix(name, "gpuwhy_") || strings.HasPrefix(name, "hw_") || name == "target_info"
	})
}

func TestALoadTestOfVLLMComesOutAsMetrics(t *testing.T) {
	t.Parallel()
	before, after := engineCapture(t, "kv-wall-c192.before.prom"), engineCapture(t, "kv-wall-c192.after.prom")
	address := serve(t, func(scrape int) string {
		if scrape == 1 {
			return before
		}
		return after
	})
	// The load test must stay in the window, however slow the machine is.
	c := startCollector(t, []string{"SERVERS=" + address}, quickServers, `{receivers: {nvidia_gpu: {window: 1m}}}`)
	s := c.await(1, "gpuwhy_model_bottleneck", "source=server", "server="+address, "verdict=kv_cache_bound")

	for _, series := range [][]string{
		{"gpuwhy_model_tokens_per_second", "kind=prompt"}, {"gpuwhy_model_tokens_per_second", "kind=generated"},
		{"gpuwhy_model_time_to_first_token_seconds", "statistic=mean"}, {"gpuwhy_model_token_gap_seconds", "statistic=mean"},
		{"gpuwhy_model_latency_seconds", "phase=prefill"}, {"gpuwhy_model_latency_seconds", "phase=decode"},
	} {
		assert.Positive(t, s.sum(series[0], series[1]), series)
	}
	assert.Len(t, s.series("gpuwhy_model_active_requests"), 2)
	assert.Len(t, s.series("gpuwhy_model_kv_cache_utilization_ratio"), 1)
	from, to := requestTimes(t, before), requestTimes(t, after)
	seconds, requests := to.GetSampleSum()-from.GetSampleSum(), float64(to.GetSampleCount()-from.GetSampleCount())
	assert.InEpsilon(t, seconds/requests, s.sum("gpuwhy_model_latency_seconds"), 0.001, "the phases add up to a request")
	assert.Empty(t, s.familiesOfOthers())
}

func TestEnginesOwnFamiliesAreSentOnOnlyWhenAskedFor(t *testing.T) {
	t.Parallel()
	var addresses []string
	for _, file := range []string{"v1-bench.prom", "v0-fresh.prom", "sglang-overload.prom", "llamacpp-load.prom"} {
		text := engineCapture(t, file)
		addresses = append(addresses, serve(t, func(int) string { return text }))
	}
	variables := []string{"SERVERS=" + strings.Join(addresses[1:], ","), "TRITON=" + addresses[0]}
	pageWith := func(settings string) scrape {
		c := startCollector(t, variables, quickServers, settings)
		for _, address := range addresses[1:] {
			c.await(1, "gpuwhy_source_up", "source=server", "server="+address)
		}
		s := c.await(1, "gpuwhy_source_up", "source=triton", "server="+addresses[0])
		assert.Len(t, s.series("gpuwhy_model_bottleneck", "verdict=decode_bound"), len(addresses))
		assert.NotRegexp(t, `\terror\t`, c.log())
		return s
	}
	assert.Empty(t, pageWith("{}").familiesOfOthers())
	assert.Subset(t, pageWith(`{receivers: {nvidia_gpu: {pass_through: {engines: true}}}}`).familiesOfOthers(),
		[]string{"vllm:e2e_request_latency_seconds", "sglang:num_queue_reqs", "llamacpp:prompt_tokens_total", "python_info"})
}

func TestTheFamiliesEndPastTheLimitOnModelsAndComeBackUnderIt(t *testing.T) {
	t.Parallel()
	var models atomic.Int64
	address := serve(t, func(scrape int) string { return tritontest.Server(int(models.Load()), 100*scrape) })
	models.Store(2)
	c := startCollector(t, []string{"TRITON=" + address}, quickTriton, `{receivers: {nvidia_gpu: {pass_through: {max_models: 2}}}}`)
	for _, step := range []struct{ models, passed int }{{2, 2}, {3, 0}, {1, 1}, {4, 0}} {
		models.Store(int64(step.models))
		c.until(func(t *assert.CollectT, s scrape) {
			assert.InDelta(t, step.models, s.sum("gpuwhy_model_bottleneck", "verdict=infer_bound"), 0)
			assert.Len(t, s.series("gpuwhy_triton_queue_time_seconds_total"), step.passed)
		})
	}
	assert.Equal(t, 1, strings.Count(c.log(), "pass_through.max_models"))
}
