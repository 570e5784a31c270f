package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

const releasedMetric = "gpuwhy_source_released"

func (n *node) command(verb string, args ...string) result {
	n.tb.Helper()
	return gpuwhy(n.tb, nil, append([]string{verb, "--control-dir", n.control, "--timeout", patience.String()}, args...)...)
}

func (n *node) release() {
	n.tb.Helper()
	require.Equal(n.tb, result{stdout: "The collector has let go of the GPUs. Run gpuwhy resume when it may take them again.\n"}, n.command("release"))
}

func (n *node) resume() {
	n.tb.Helper()
	require.Equal(n.tb, result{stdout: "The collector is taking the GPUs again.\n"}, n.command("resume"))
}

func TestFaultReleaseFreesEverythingUntilResume(t *testing.T) {
	t.Parallel()
	tool, history := newMoodyNsys(t), filepath.Join(t.TempDir(), "history.sqlite")
	tool.hang()
	n := newNode(t, standin.Scenario(t, "h100"), "gpu 0 gpm 0\ngpu 0 memory_busy 30") // which leaves its verdict unsure
	n.start(t, twoReceivers, withLogRecords, withHistory(history, "1s"), tool.overlay("trigger: {enabled: true, min_interval: 1h}"),
		`{receivers: {nvidia_gpu: {window: 11s}}}`)
	nsys := tool.awaitHung(1)
	before := n.awaitHealth().sum(gpuTime, "source=nvml", "gpu=0")

	n.release()
	n.assertNothingHeld()
	assertEnded(t, nsys)
	calls := n.driver.Calls()
	n.await(1, releasedMetric, "source=nsys")
	n.await(1, releasedMetric, "source=nvml")
	n.until(func(t *assert.CollectT, s scrape) {
		assert.Equal(t, []float64{1}, s.values("gpuwhy_source_up"), "the replay's alone")
		assert.Empty(t, s.values("gpuwhy_health_score", "source=nvml"))
	})
	n.release()
	n.goesOn(2, "replay", 0)
	assert.Equal(t, calls, n.driver.Calls())
	entries := storedGPUs(t, history)[0].Entries

	n.resume()
	assert.GreaterOrEqual(t, n.awaitHealth().sum(gpuTime, "source=nvml", "gpu=0"), before)
	n.until(func(t *assert.CollectT, s scrape) {
		assert.Equal(t, []float64{1}, s.values("gpuwhy_source_up", "source=nsys"))
		assert.NotContains(t, s, releasedMetric)
	})
	awaitEntries(t, history, entries+1)
	assert.InDelta(t, 100, storedGPUs(t, history)[0].Health.Min, 0)
	n.complainedOf()
}

func TestFaultReleaseOutlastsAReloadAndARestartAndNeverFailsTheProbe(t *testing.T) {
	t.Parallel()
	n, chart := newNode(t, standin.Scenario(t, "h100"), ""), newCluster(t).values("values.yaml")
	replay := fmt.Sprintf(`{receivers: {nvidia_gpu: {window: 6s, replay: {path: %q}}}}`, inRepo(t, "testdata/synthetic.csv"))
	p := chart.run(n.variables, replay)
	n.collector = p.collector
	n.awaitHealth()

	// A fault that would fail the probe once it had lasted a window.
	n.play("fail * LIB_RM_VERSION_MISMATCH")
	n.awaitLog(sourceDown)
	n.release()
	calls := n.driver.Calls()
	n.goesOn(7, "replay", 0)
	p.awaitProbe(http.StatusOK)
	assert.NotContains(t, n.log(), restartAdvice)

	n.reload()
	n.await(1, releasedMetric, "source=nvml")
	require.Zero(t, n.stop())
	n.collector = chart.run(n.variables).collector
	n.await(1, releasedMetric, "source=nvml")
	assert.Equal(t, calls, n.driver.Calls())

	n.play("")
	n.resume()
	n.awaitHealth()
}

func TestFaultReleaseSaysWhatPreventsItAndEndsWhenThatDoes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ fault, cause string }{
		"a stuck reading":    {"gpu 1 hang nvmlDeviceGetPowerUsage", "GPU 1: a call is stuck"},
		"a stuck shutdown":   {"hang nvmlShutdown", "a call is stuck"},
		"a failing shutdown": {"fail nvmlShutdown UNKNOWN", "nvmlShutdown fails"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := healthyNode(t)
			if n.play(c.fault); name == "a stuck reading" {
				n.awaitLog(gpuDown)
			}
			assert.Equal(t, 1, n.command("release", "--timeout=2s").exit)
			assert.Equal(t, []float64{0}, n.await(0, "gpuwhy_source_up", "source=nvml").values(releasedMetric))
			r := n.command("release", "--timeout=1s")
			assert.Equal(t, 1, r.exit)
			assert.Empty(t, r.stdout)
			assert.Contains(t, r.stderr, "stuck in the driver")
			n.saidOnce("cannot be released yet")
			assert.Contains(t, n.log(), c.cause)

			n.play("")
			if n.release(); name != "a failing shutdown" {
				n.assertNothingHeld()
			}
			n.resume()
			n.awaitHealth()
		})
	}
}

func TestFaultReleaseIsNotConfirmedWhileAReceiverWithoutTheControlReads(t *testing.T) {
	t.Parallel()
	n := healthyNode(t, twoReceivers, `{receivers: {nvidia_gpu/second: {control_dir: "off"}}}`)
	assert.Equal(t, 1, n.command("release", "--timeout=2s").exit)
	n.awaitLog("give them all the same control_dir")
	n.resume()
	n.awaitHealth()
}

func TestFaultReleaseIsIgnoredInAFolderThatOthersCanWriteTo(t *testing.T) {
	t.Parallel()
	n := newNode(t, standin.Scenario(t, "h100"), "")
	require.NoError(t, os.Mkdir(n.control, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(n.control, "let-go"), nil, 0o600))
	require.NoError(t, os.Chmod(n.control, 0o777))
	n.start(t).othersGoOn()
	n.complainedOf("cannot reach this collector.*other users may write")
	assert.Contains(t, n.command("release").stderr, "other users may write")

	require.NoError(t, os.Chmod(n.control, 0o700))
	n.await(1, releasedMetric, "source=nvml")
}

func TestFaultReleaseWithNoCollectorFailsAndLeavesNoRequest(t *testing.T) {
	t.Parallel()
	n := healthyNode(t)
	require.NoError(t, n.Process.Kill())
	<-n.exited
	r := n.command("release")
	assert.Equal(t, 1, r.exit)
	assert.Contains(t, r.stderr, "no collector is running with "+n.control)
	n.start(t).awaitHealth()
}

func TestFaultReleaseNeedsNoSetting(t *testing.T) {
	t.Parallel()
	const private = "mount -t tmpfs none /dev/shm; mount -t tmpfs none /run; "
	for folder, mounts := range map[string]string{
		"/dev/shm/gpuwhy-0": private + "mount -o remount,ro /run", // as in a read-only container
		"/run/gpuwhy":       private + "mkdir -m 700 /run/gpuwhy", // as under systemd
	} {
		t.Run(folder, func(t *testing.T) {
			t.Parallel()
			nsenter, n := testtools.Program(t, "nsenter"), newNode(t, standin.Scenario(t, "h100"), "")
			n.variables = append(n.variables, "GPUWHY_CONTROL_DIR=")
			n.startWithMounts(t, mounts)
			n.awaitHealth()
			inside := exec.Command(nsenter, "--target", fmt.Sprint(n.Process.Pid), "--user", "--mount", "--preserve-credentials", inRepo(t, "bin/gpuwhy"), "release")
			inside.Env = []string{}
			said, err := inside.CombinedOutput()
			require.NoError(t, err, "%s", said)
			n.assertNothingHeld()
			assert.FileExists(t, fmt.Sprintf("/proc/%d/root%s/let-go", n.Process.Pid, folder))
		})
	}
}
