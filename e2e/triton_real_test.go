package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

// realTriton is the real server, on the CPU and on loopback.
type realTriton struct {
	*process
	t                             *testing.T
	repository, httpPort, metrics string
}

const tensors = `max_batch_size: 8
input [{ name: "IN" data_type: TYPE_FP32 dims: [1] }]
output [{ name: "OUT" data_type: TYPE_FP32 dims: [1] }]
`

// writeModel makes one that takes the given seconds, or raises if they are negative.
func (s *realTriton) writeModel(name string, seconds float64, settings string) {
	s.writeConfig(name, fmt.Sprintf(`backend: "python" parameters { key: "seconds" value { string_value: "%g" } } %s`, seconds, settings))
	code, err := os.ReadFile(inRepo(s.t, "testdata/triton/model.py"))
	require.NoError(s.t, err)
	require.NoError(s.t, os.WriteFile(filepath.Join(s.repository, name, "1", "model.py"), code, 0o600))
}

func (s *realTriton) writeConfig(name, config string) {
	require.NoError(s.t, os.MkdirAll(filepath.Join(s.repository, name, "1"), 0o700))
	require.NoError(s.t, os.WriteFile(filepath.Join(s.repository, name, "config.pbtxt"), []byte(tensors+config), 0o600))
}

func (s *realTriton) start() {
	_, metricsPort, _ := strings.Cut(s.metrics, ":")
	s.process = start(s.t, nil, testtools.Program(s.t, "tritonserver"), "--model-repository", s.repository, "--allow-grpc=false",
		"--http-address=127.0.0.1", "--http-port", s.httpPort, "--metrics-address=127.0.0.1", "--metrics-port", metricsPort,
		"--model-control-mode=explicit", "--load-model=*", "--cache-config=local,size=1048576", "--exit-timeout-secs=2",
		"--metrics-config=summary_latencies=true", "--backend-config=python,shm-default-byte-size=1048576")
	s.awaitLog("Started Metrics Service")
}

func (s *realTriton) post(path, body string) int {
	response, err := http.Post("http://127.0.0.1:"+s.httpPort+"/v2/"+path, "application/json", strings.NewReader(body))
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body) // so that the connection is used again
	return response.StatusCode
}

// load runs clients that each send a request after every answer and pause, until stopped.
func (s *realTriton) load(model string, clients int) (stop func()) {
	const pause = 20 * time.Millisecond
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for range clients {
		running.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(pause) {
				s.post("models/"+model+"/infer", `{"inputs": [{"name": "IN", "shape": [1, 1], "datatype": "FP32", "data": [1]}]}`)
			}
		})
	}
	stop = func() { cancel(); running.Wait() }
	s.t.Cleanup(stop)
	return stop
}

func (s *realTriton) judge(model string) report.Model {
	return modelNamed(s.t, servingOf(s.t, nil, "--triton", s.metrics, "--duration=3s", "--kernel-log="), model)
}

func TestARealTriton(t *testing.T) {
	t.Parallel()
	testtools.Program(t, "tritonserver")
	s := &realTriton{t: t, repository: t.TempDir(), httpPort: freePort(t), metrics: "127.0.0.1:" + freePort(t)}
	s.writeModel("crowded", 0.05, "")
	s.writeModel("slow", 0.15, `metric_tags { key: "team" value: "vision" }`)
	s.writeModel("raising", -1, "")
	s.writeModel("delayed", 0.001, "dynamic_batching { max_queue_delay_microseconds: 100000 }")
	s.writeModel("cached", 0.05, "response_cache { enable: true }")
	s.writeConfig("pipeline", `platform: "ensemble" ensemble_scheduling { step [{ model_name: "crowded" model_version: -1
		input_map { key: "IN" value: "IN" } output_map { key: "OUT" value: "OUT" } }] }`)
	s.start()
	c := startCollector(t, []string{"TRITON=http://" + s.metrics + "/metrics"}, quickTriton)
	c.await(1, "gpuwhy_model_bottleneck", "model=slow", "version=1", "verdict=idle")

	stops := []func(){s.load("pipeline", 8), s.load("slow", 1), s.load("raising", 1), s.load("delayed", 1), s.load("cached", 1)}
	for model, verdict := range map[string]string{"crowded": "queue_bound", "pipeline": "queue_bound", "slow": "infer_bound", "raising": "failing"} {
		c.await(1, "gpuwhy_model_bottleneck", "model="+model, "verdict="+verdict, "server="+s.metrics)
	}
	assert.Len(t, c.scrape(t).series("gpuwhy_triton_requests_succeeded_total", "model=slow", "_team=vision"), 1, "a tag keeps its underscore")
	c.await(1, "gpuwhy_model_cache_hits_ratio", "model=cached")
	c.await(1, "gpuwhy_model_finding", "model=crowded", "finding=unbatched")
	all := servingOf(t, nil, "--triton", s.metrics, "--duration=3s", "--kernel-log=")
	assert.Equal(t, "Tune the steps, not the ensemble", modelNamed(t, all, "pipeline").Recommendations[0].Title, modelNamed(t, all, "pipeline").Analysis)
	assert.Equal(t, "Shorten the batcher's delay", modelNamed(t, all, "delayed").Recommendations[0].Title)
	assert.NotEqual(t, "infer_bound", modelNamed(t, all, "cached").Analysis.Bottleneck)

	t.Log("The advice for the crowded model goes into its config word for word.")
	before := modelNamed(t, all, "crowded")
	setting := regexp.MustCompile(`instance_group \[.*\]`).FindString(before.Recommendations[0].Actions[0])
	require.NotEmpty(t, setting, before.Recommendations[0])
	s.writeModel("crowded", 0.05, setting)
	require.Equal(t, http.StatusOK, s.post("repository/models/crowded/load", ""))
	after := s.judge("crowded")
	t.Logf("Its queue went from %g to %g ms.", *before.Queue, *after.Queue)
	assert.Less(t, *after.Queue, 0.7**before.Queue)

	t.Log("An unloaded model's series go, though Triton keeps its failure counters.")
	require.Equal(t, http.StatusOK, s.post("repository/models/raising/unload", ""))
	c.until(func(t *assert.CollectT, latest scrape) {
		for name := range latest {
			assert.Empty(t, latest.series(name, "model=raising"), name)
		}
	})

	t.Log("A restart makes no spike: one client cannot get more than 6 answers a second from the slow model.")
	for _, stop := range stops {
		stop()
	}
	s.stop()
	c.await(0, "gpuwhy_source_up", "source=triton")
	s.start()
	s.load("slow", 1)
	c.until(func(collect *assert.CollectT, latest scrape) {
		for _, rate := range latest.values("gpuwhy_model_requests_per_second") {
			assert.Less(t, rate, 12.0)
		}
		assert.Less(t, latest.sum("gpuwhy_model_latency_seconds", "model=slow"), 5.0)
		assert.Greater(collect, latest.sum("gpuwhy_triton_requests_succeeded_total", "model=slow"), 20.0)
	})
}
