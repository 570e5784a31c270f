package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/nsystest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/tritontest"
)

type prometheus struct{ address string }

func startPrometheus(t *testing.T, targets ...string) prometheus {
	t.Helper()
	p := prometheus{"localhost:" + freePort(t)}
	config := testtools.WriteFile(t, "prometheus.yml", fmt.Sprintf(
		`{global: {scrape_interval: 1s}, scrape_configs: [{job_name: gpuwhy, honor_labels: true, static_configs: [{targets: ["%s"]}]}]}`,
		strings.Join(targets, `", "`)))
	start(t, nil, testtools.Program(t, "prometheus"), "--config.file", config, "--web.listen-address", p.address, "--storage.tsdb.path", t.TempDir())
	return p
}

// query returns the labels of each series of the answer.
func (p prometheus) query(t require.TestingT, promQL string) []map[string]string {
	text, err := get("http://" + p.address + "/api/v1/query?query=" + url.QueryEscape(promQL))
	require.NoError(t, err)
	var answer struct {
		Data struct {
			Result []struct{ Metric map[string]string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(text), &answer), text)
	var series []map[string]string
	for _, result := range answer.Data.Result {
		series = append(series, result.Metric)
	}
	return series
}

func allSources(t *testing.T) []string {
	t.Helper()
	return append(standin.New(t, standin.Scenario(t, "h100")).Env(),
		"REPLAY="+inRepo(t, "testdata/synthetic.csv"), "SQLITE="+nsystest.Steady(t, 98, 10, 85))
}

func TestPrometheusAnswersWithTheVerdictOfEachSource(t *testing.T) {
	t.Parallel()
	testtools.Program(t, "prometheus")
	live := startCollector(t, standin.New(t, standin.Scenario(t, "h100")).Env(), unstamped)
	replay := startCollector(t, []string{"REPLAY=" + inRepo(t, "testdata/synthetic.csv")}, `{receivers: {nvidia_gpu: {window: 30s}}}`, unstamped)
	saved := startCollector(t, []string{"SQLITE=" + nsystest.Steady(t, 98, 10, 85)}, unstamped)
	server := startPrometheus(t, live.address, replay.address, saved.address)

	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.ElementsMatch(t, []map[string]string{
			{"source": "nvml", "gpu": "0", "verdict": "compute_bound"},
			{"source": "replay", "gpu": "0", "verdict": "data_starved"},
			{"source": "replay", "gpu": "1", "verdict": "memory_bandwidth_bound"},
			{"source": "replay", "gpu": "2", "verdict": "thermal_throttled"},
			{"source": "nsys", "gpu": "0", "verdict": "memory_bandwidth_bound"},
		}, server.query(t, "sum by (source, gpu, verdict) (gpuwhy_bottleneck == 1)"))
		assert.Len(t, server.query(t, `rate(gpuwhy_bottleneck_time_seconds_total{source="nvml", verdict="compute_bound"}[5s]) > 0.5`), 1)
		assert.Len(t, server.query(t, `gpuwhy_health_score`), 5)
	}, patience, poll)
}

func TestPromtoolAcceptsOurNames(t *testing.T) {
	t.Parallel()
	promtool := testtools.Program(t, "promtool")
	triton := serve(t, func(scrape int) string {
		return tritontest.Model{Name: "m", Queue: 40, Infer: 10}.After(100*scrape) + tritontest.GPU("GPU-a", 0.5)
	})
	c := startCollector(t, append(allSources(t), "TRITON="+triton))
	c.await(1, "gpuwhy_model_bottleneck", "verdict=queue_bound")
	c.await(1, "gpuwhy_source_up", "source=replay")
	c.await(1, "gpuwhy_source_up", "source=nsys")
	var text bytes.Buffer
	s := c.await(1, "gpuwhy_bottleneck", "source=nvml", "verdict=compute_bound")
	for _, family := range s {
		_, err := expfmt.MetricFamilyToText(&text, family)
		require.NoError(t, err)
	}
	assert.Greater(t, len(s), 35)
	check := exec.Command(promtool, "check", "metrics")
	check.Stdin = &text
	output, _ := check.CombinedOutput()
	// The nsys exporter's labels are its own spelling.
	for line := range strings.Lines(string(output)) {
		assert.Regexp(t, `^(sms|gr)_active label names should be written in 'snake_case'`, line)
	}
}

func TestAGatewayGetsTheSameMetricsOverOTLP(t *testing.T) {
	t.Parallel()
	for exporter, protocol := range map[string]string{"otlp_grpc": "grpc", "otlp_http": "http"} {
		t.Run(exporter, func(t *testing.T) {
			t.Parallel()
			endpoint := "localhost:" + freePort(t)
			gateway := startCollector(t, nil, fmt.Sprintf(
				`{receivers: {otlp: {protocols: {%s: {endpoint: "%s"}}}}, processors: {batch: {}, memory_limiter: {check_interval: 1s, limit_mib: 500}},
				service: {pipelines: {metrics: {receivers: [otlp], processors: [memory_limiter, batch]}}}}`, protocol, endpoint))
			gateway.awaitLog("Everything is ready")
			node := startCollector(t, allSources(t), fmt.Sprintf(
				`{receivers: {nvidia_gpu: {host_name: node-7}}, exporters: {%s: {endpoint: "http://%s", tls: {insecure: true}}},
				service: {pipelines: {metrics: {exporters: [prometheus, %[1]s]}}}}`, exporter, endpoint))

			gateway.await(1, "gpuwhy_bottleneck", "source=nvml", "verdict=compute_bound", "instance=node-7", "job=gpuwhy")
			gateway.until(func(t *assert.CollectT, relayed scrape) {
				direct := node.scrape(t)
				require.Len(t, direct.values("gpuwhy_source_up"), 3)
				for name, family := range direct {
					assert.Len(t, relayed[name].GetMetric(), len(family.GetMetric()), name)
				}
				assert.Equal(t, direct.values("sms_active"), relayed.values("sms_active"))
			})
		})
	}
}

func TestTheHealthCheckAnswers(t *testing.T) {
	t.Parallel()
	address := "localhost:" + freePort(t)
	startCollector(t, nil, fmt.Sprintf(`{extensions: {health_check: {endpoint: "%s"}}, service: {extensions: [health_check]}}`, address))
	require.Eventually(t, func() bool {
		text, _ := get("http://" + address)
		return strings.Contains(text, "Server available")
	}, patience, poll)
}
