package e2e

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

func TestTheCollectorAsksTheHostOnlyWhyAGPUWaits(t *testing.T) {
	t.Parallel()
	pidOf := func(program string, args ...string) int {
		job := exec.CommandContext(t.Context(), program, args...)
		require.NoError(t, job.Start())
		t.Cleanup(func() { _ = job.Wait() }) // it was killed
		return job.Process.Pid
	}
	busy, sleeping := pidOf("sh", "-c", "while :; do :; done"), pidOf("sleep", "1000")
	scenario := standin.Scenario(t, "t4") + fmt.Sprintf(`gpus 3
		busy 30
		gpu 2 busy 100
		gpu 0 process %d 99999 30
		gpu 1-2 process %d 99999 30
		`, busy, sleeping)
	c := startCollector(t, standin.New(t, scenario).Env(), "{exporters: {debug: {verbosity: detailed}}, "+
		"service: {telemetry: {logs: {sampling: {enabled: false}}}, pipelines: {logs: {receivers: [nvidia_gpu], exporters: [debug]}}}}")
	off := startCollector(t, standin.New(t, scenario).Env(), "{receivers: {nvidia_gpu: {host: {enabled: false}}}}")

	c.until(func(t *assert.CollectT, s scrape) {
		// Beside other tests, the busy process may not get a core to itself.
		assert.Positive(t, s.sum("gpuwhy_bottleneck_cause", "gpu=0", "cause=main_thread")+
			s.sum("gpuwhy_bottleneck_cause", "gpu=0", "cause=cpu_contention")+s.sum("gpuwhy_bottleneck_cause", "gpu=0", "cause=cpu_quota"))
		assert.Len(t, s.series("gpuwhy_bottleneck_cause", "gpu=1", "cause=asleep"), 1)
		assert.Positive(t, s.sum("gpuwhy_host_cpu_usage", "gpu=0"))
		assert.Equal(t, []float64{0}, s.values("gpuwhy_host_cpu_usage", "gpu=1"))
		assert.Positive(t, s.sum("gpuwhy_host_cpu_limit", "gpu=1"))
		assert.Empty(t, s.series("gpuwhy_host_cpu_usage", "gpu=2"), "a sound job gains no series")
	})
	c.awaitLog("cause: Str(asleep)")
	off.until(func(t *assert.CollectT, s scrape) {
		assert.Greater(t, s.sum("gpuwhy_gpu_time_seconds_total", "gpu=1", "use=waiting"), 10.0)
		assert.Empty(t, s.series("gpuwhy_host_cpu_usage"))
	})
}
