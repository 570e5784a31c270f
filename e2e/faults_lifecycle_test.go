package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

const (
	ready     = "Everything is ready"
	reloading = "Config updated"
	cutShort  = "The shutdown is cut short"
)

func (p *process) reload() {
	p.tb.Helper()
	p.awaitLog(ready)
	before := strings.Count(p.log(), ready)
	require.NoError(p.tb, p.Process.Signal(syscall.SIGHUP))
	require.Eventually(p.tb, func() bool { return strings.Count(p.log(), ready) > before }, patience, poll)
}

// assertNothingHeld checks the driver's side: all that was taken since the start is given back.
func (n *node) assertNothingHeld() {
	n.tb.Helper()
	calls := n.driver.Calls()
	for take, give := range map[string]string{"nvmlInit_v2": "nvmlShutdown", "nvmlEventSetCreate": "nvmlEventSetFree", "nvmlGpmSampleAlloc": "nvmlGpmSampleFree"} {
		assert.Positive(n.tb, calls[take], take)
		assert.Equal(n.tb, calls[take], calls[give], give)
	}
}

func TestFaultTheConfigIsReloaded(t *testing.T) {
	t.Parallel()
	n, changing := newNode(t, standin.Scenario(t, "h100"), ""), testtools.WriteFile(t, "gpus.yaml", "[0, 1]")
	n.start(t, withLogRecords, `{receivers: {nvidia_gpu: {nvml: {gpus: "${file:`+changing+`}"}}}}`).awaitHealth()

	require.NoError(t, os.WriteFile(changing, []byte("[0]"), 0o600))
	n.reload()
	assert.Empty(t, n.await(100, "gpuwhy_health_score", "source=nvml", "gpu=0").values("hw_power_watts", "source=nvml", "gpu=1"))

	// A stuck call outlives a reload, and what it held is freed when it returns.
	n.play("gpu 0 hang nvmlDeviceGetPowerUsage")
	n.await(0, "gpuwhy_health_score", "source=nvml", "gpu=0")
	require.NoError(t, os.WriteFile(changing, []byte("[0, 1]"), 0o600))
	n.reload()
	n.await(0, "gpuwhy_health_score", "source=nvml", "gpu=0")
	n.goesOn(1, "nvml", 1)
	n.play("")
	n.awaitHealth()

	assert.Zero(t, n.stop())
	n.assertNothingHeld()
	n.complainedOf(reloading, gpuDown, reloading, gpuDown)
}

func TestFaultAReloadLeavesASourceThatIsStuckInTheKernelBehind(t *testing.T) {
	t.Parallel()
	n, log := newNode(t, standin.Scenario(t, "h100"), ""), filepath.Join(t.TempDir(), "log.csv")
	// A lease makes another process's open wait, as a dead file server would.
	leased, err := os.Create(log)
	require.NoError(t, err)
	defer leased.Close()
	_, err = unix.FcntlInt(leased.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	require.NoError(t, err)
	n.variables = append(n.variables, "REPLAY="+log)
	n.start(t).awaitHealth()
	n.reload()
	n.goesOn(1, "nvml", 0)
	n.complainedOf(reloading, "has not stopped in time")
	n.stopsInTime()
}

func TestFaultTwoReceiversShareTheDriver(t *testing.T) {
	t.Parallel()
	n := healthyNode(t, twoReceivers)
	assert.Equal(t, 1, n.driver.Calls()["nvmlInit_v2"])

	n.play("gpu 1 hang nvmlDeviceGetPowerUsage")
	n.await(0, "gpuwhy_health_score", "source=nvml", "gpu=1")
	n.othersGoOn()
	n.play("")
	n.awaitHealth()
	n.complainedOf(gpuDown + ".*nvidia_gpu/second")

	n.play("fail * DRIVER_NOT_LOADED")
	n.until(func(t *assert.CollectT, s scrape) { assert.Empty(t, s.values("gpuwhy_health_score", "source=nvml")) })
	n.play("")
	n.awaitHealth()
	n.complainedOf(gpuDown, sourceDown, sourceDown)
	assert.Zero(t, n.stop())
}

// stopsInTime is timed, as the time is the promise. Each wait that it bounds is for a timer, not for the processor.
func (p *process) stopsInTime() {
	p.tb.Helper()
	from := time.Now()
	assert.Zero(p.tb, p.stop())
	assert.Less(p.tb, time.Since(from), 5*time.Second)
}

func TestFaultSIGTERMWithAStuckCall(t *testing.T) {
	t.Parallel()
	for _, function := range []string{"nvmlInit_v2", "nvmlDeviceGetPowerUsage", "nvmlEventSetWait_v2", "nvmlGpmSampleFree", "nvmlShutdown"} {
		t.Run(function, func(t *testing.T) {
			t.Parallel()
			n := newNode(t, standin.Scenario(t, "h100"), "hang "+function).start(t, `{receivers: {nvidia_gpu: {nvml: {timeout: 1h}}}}`)
			n.awaitLog(ready)
			require.Eventually(t, func() bool { calls := n.driver.Calls(); return calls[function]+calls["nvmlGpmMetricsGet"] > 0 }, patience, poll)
			n.stopsInTime()
			assert.Positive(t, n.driver.Calls()[function])
			assert.NotContains(t, n.log(), cutShort, "the receiver stops by itself")
		})
	}
}

func TestFaultSIGTERMWithEverythingStuck(t *testing.T) {
	t.Parallel()
	for _, backend := range []string{"refuses", "is silent"} {
		t.Run("the backend "+backend, func(t *testing.T) {
			t.Parallel()
			cluster, tool, n := newCluster(t), newMoodyNsys(t), newNode(t, standin.Scenario(t, "h100"), "gpu 1 hang nvmlDeviceGetPowerUsage")
			if backend == "is silent" {
				listenOn(t, "127.0.0.1:"+cluster.otlp)
			}
			tool.hang()
			temporary, history := t.TempDir(), filepath.Join(t.TempDir(), "history.sqlite")
			p := cluster.values("values.yaml", "overlays/otlp.yaml").run(append(n.variables, "TMPDIR="+temporary), tool.overlay("duration: 1s"),
				withHistory(history, "1h"), `{service: {pipelines: {metrics: {exporters: [prometheus, otlp_grpc]}}}}`)
			p.awaitLog("A GPU cannot be read") // while the first export still waits
			p.goesOn(2, "nvml", 0)
			nsys := tool.awaitHung(1)

			p.stopsInTime()
			assertEnded(t, nsys)
			left, _ := os.ReadDir(temporary)
			assert.Empty(t, left)
			assert.Len(t, storedGPUs(t, history), 2)
			if backend == "is silent" {
				p.saidOnce(cutShort)
			}
		})
	}
}

func TestFaultAnExitDeadlineWithNoUnitIsRefused(t *testing.T) {
	t.Parallel()
	p := startCollector(t, nil, `{extensions: {exit_deadline: {timeout: 4}}}`)
	p.awaitLog("timeout must be 1s or more")
}
