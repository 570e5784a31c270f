package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/tritontest"
)

func TestFaultNsysHangsOrIsKilled(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ timeout, cause string }{"hangs": {"3s", "did not end within 3s"}, "killed": {"10m", "signal: killed"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tool := newMoodyNsys(t)
			n := healthyNode(t, tool.overlay("duration: 100ms, timeout: "+c.timeout))
			n.await(98, "sms_active")

			tool.hang()
			first := tool.awaitHung(1)
			kill := func(pid int) {
				if name == "killed" {
					require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
				}
			}
			kill(first)
			assert.NotContains(t, n.await(0, "gpuwhy_source_up", "source=nsys"), "sms_active")
			assertEnded(t, first)
			second := tool.awaitHung(2)
			tool.work()
			kill(second)
			n.othersGoOn()

			n.await(98, "sms_active")
			n.complainedOf(sourceDown + ".*" + c.cause)
		})
	}
}

func TestFaultTheDiskIsFull(t *testing.T) {
	t.Parallel()
	disk, tool, n := t.TempDir(), newMoodyNsys(t), newNode(t, standin.Scenario(t, "h100"), "")
	n.control = filepath.Join(disk, "control")
	n.variables = append(n.variables, "TMPDIR="+disk, "GPUWHY_CONTROL_DIR="+n.control)
	n.startWithMounts(t, `mount -t tmpfs -o size=4m none "$TMPDIR"`, tool.overlay("duration: 100ms"), withHistory(filepath.Join(disk, "history.sqlite"), "1s"))
	n.await(98, "sms_active")
	disk = fmt.Sprintf("/proc/%d/root%s", n.Process.Pid, disk)
	n.goesOn(1, "nvml", 0)
	n.await(1, "gpuwhy_history_up")

	// Again and again, as the collector's temporary files give some room back.
	filler, err := os.Create(filepath.Join(disk, "filler"))
	require.NoError(t, err)
	defer filler.Close()
	n.until(func(t *assert.CollectT, s scrape) {
		_, err := filler.Write(make([]byte, 4<<20))
		assert.ErrorIs(t, err, syscall.ENOSPC)
		assert.Equal(t, []float64{0}, s.values("gpuwhy_history_up"))
		assert.Equal(t, []float64{0}, s.values("gpuwhy_source_up", "source=nsys"))
	})
	n.othersGoOn()
	n.saidOnce("The history cannot be written")
	n.saidOnce(sourceDown)
	assert.Regexp(t, sourceDown+".*the disk is full", n.log())

	n.control = filepath.Join(disk, "control")
	require.Zero(t, n.command("release").exit, "the control needs no room")
	require.Zero(t, n.command("resume").exit)

	require.NoError(t, filler.Truncate(0))
	n.await(1, "gpuwhy_history_up")
	n.await(98, "sms_active")
}

func TestFaultTritonRestarts(t *testing.T) {
	t.Parallel()
	address := "127.0.0.1:" + freePort(t)
	var dying atomic.Bool
	startTriton := func(requests int) *http.Server {
		listener := listenOn(t, address)
		var scrapes atomic.Int64
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if dying.Load() {
				panic(http.ErrAbortHandler)
			}
			_, _ = io.WriteString(w, tritontest.Model{Name: "m", Queue: 40, Infer: 10}.After(requests+100*int(scrapes.Add(1))))
		})}
		go func() { _ = server.Serve(listener) }() // until it is closed
		t.Cleanup(func() { _ = server.Close() })
		return server
	}
	server := startTriton(1_000_000)
	n := healthyNode(t, quickTriton, `{receivers: {nvidia_gpu: {names: [gpuwhy, triton], triton: {endpoints: ["http://`+address+`/metrics"]}}}}`)
	n.await(1, "gpuwhy_model_bottleneck", "verdict=queue_bound")

	dying.Store(true)
	assert.NotContains(t, n.await(0, "gpuwhy_source_up", "source=triton"), "gpuwhy_model_bottleneck")
	require.NoError(t, server.Close())
	n.othersGoOn()

	dying.Store(false)
	startTriton(0)
	requests := n.await(1, "gpuwhy_model_bottleneck", "verdict=queue_bound").sum("nv_inference_request_success")
	assert.True(t, requests > 0 && requests < 1_000_000, "%g requests", requests)
	n.complainedOf(sourceDown + ".*cannot be reached")
}

// The receiver cannot see this fault. The metric and the log lines are the OTLP exporter's.
func TestFaultTheOTLPBackendIsAway(t *testing.T) {
	t.Parallel()
	cluster, ownMetrics := newCluster(t), freePort(t)
	gateway := cluster.values("gateway-values.yaml").run(nil)
	gateway.awaitProbe(http.StatusOK)
	n := newNode(t, standin.Scenario(t, "h100"), "")
	agent := cluster.values("values.yaml", "overlays/otlp.yaml").run(n.variables, `{
		exporters: {otlp_grpc: {retry_on_failure: {initial_interval: 1s, max_interval: 1s}}},
		service: {pipelines: {metrics: {exporters: [prometheus, otlp_grpc]}}, telemetry: {metrics: {level: basic,
			readers: [{pull: {exporter: {prometheus: {host: 127.0.0.1, port: `+ownMetrics+`}}}}]}}}}`)
	gateway.await(1, "gpuwhy_source_up", "source=nvml")

	require.Zero(t, gateway.stop())
	(&collector{agent.process, "127.0.0.1:" + ownMetrics}).await(30, "otelcol_exporter_queue_size", "data_type=metrics")
	agent.goesOn(1, "nvml", 0)
	agent.awaitProbe(http.StatusOK)
	assert.Contains(t, agent.log(), "Exporting failed")
	missed := agent.scrape(t).sum(gpuTime)

	cluster.values("gateway-values.yaml").run(nil).until(func(t *assert.CollectT, s scrape) { assert.Greater(t, s.sum(gpuTime), missed) })
	assert.NotContains(t, agent.log(), sourceDown)
}
