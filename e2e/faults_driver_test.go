package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

// In this time the driver is tried again twice.
const twoRetries = 3.5

func TestFaultTheDriverIsAbsentAtStart(t *testing.T) {
	t.Parallel()
	library := filepath.Join(t.TempDir(), "libnvidia-ml.so.1")
	n := newNode(t, standin.Scenario(t, "h100"), "").start(t, fmt.Sprintf(`{receivers: {nvidia_gpu: {nvml: {library_path: %q}}}}`, library))
	n.await(0, "gpuwhy_source_up", "source=nvml")
	n.goesOn(twoRetries, "replay", 0)

	require.NoError(t, os.Symlink(n.driver.Library, library))
	assert.Equal(t, []float64{1}, n.awaitHealth().values("gpuwhy_source_up", "source=nvml"))
	n.complainedOf(sourceDown + ".*install the NVIDIA driver")
}

func TestFaultTheDriverGoesAway(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault      string
		complaints []string
	}{
		"unloaded": {"fail * DRIVER_NOT_LOADED", []string{sourceDown + ".*modprobe"}},
		"unloaded within a poll": {"gpu 1 fail * DRIVER_NOT_LOADED\nfail nvmlDeviceGetCount_v2 DRIVER_NOT_LOADED",
			[]string{sourceDown + ".*modprobe"}},
		// This one the process cannot get past, unless the old driver comes back.
		"upgraded": {"fail * LIB_RM_VERSION_MISMATCH", []string{sourceDown + ".*differ in version", restartAdvice}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := healthyNode(t, withLogRecords)
			n.goesOn(1, "nvml", 0)
			n.play(c.fault)
			assert.Empty(t, n.await(0, "gpuwhy_source_up", "source=nvml").values("hw_power_watts", "source=nvml"))
			n.goesOn(twoRetries, "replay", 0)
			if name == "upgraded" {
				n.awaitLog(restartAdvice)
			}

			n.play("")
			assert.Greater(t, n.awaitHealth().sum(gpuTime, "source=nvml", "gpu=0"), 1.0, "the totals go on")
			n.saidOnce("The source is up")
			assert.Zero(t, n.stop())
			n.complainedOf(c.complaints...)
		})
	}
}

func TestFaultOneGPUFails(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault, cause string
		fromTheStart bool
	}{
		"lost":                   {"gpu 1 fail * GPU_IS_LOST", "fallen off the bus", false},
		"off the driver's list":  {"gpus 1", "list", false},
		"failing from the start": {"gpu 1 fail * UNKNOWN", "unknown error", true},
		"hanging in one call":    {"gpu 1 hang nvmlDeviceGetPowerUsage", "does not answer", false},
		"hanging from the start": {"gpu 1 hang *", "does not answer", true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t, standin.Scenario(t, "h100"), c.fault)
			if c.fromTheStart {
				n.start(t)
			} else {
				n.play("")
				n.start(t).awaitHealth()
				n.play(c.fault)
			}
			s := n.await(0, "gpuwhy_health_score", "source=nvml", "gpu=1")
			assert.Empty(t, s.values("hw_power_watts", "source=nvml", "gpu=1"))
			assert.Equal(t, []float64{1}, s.values("gpuwhy_finding", "source=nvml", "gpu=1", "finding=unreadable"))
			assert.Equal(t, []float64{1}, s.values("gpuwhy_source_up", "source=nvml"))
			n.othersGoOn()

			n.play("")
			assert.Empty(t, n.awaitHealth().values("gpuwhy_finding", "source=nvml", "severity=critical"))
			n.saidOnce("A GPU can be read again")
			n.complainedOf(gpuDown + ".*GPU 1: .*" + c.cause)
		})
	}
}

func TestFaultANameIsNotUTF8(t *testing.T) {
	t.Parallel()
	n := newNode(t, standin.Scenario(t, "h100"), "gpu 1 name \xff\xfe").start(t)
	assert.Len(t, n.awaitHealth().values("hw_power_watts", "source=nvml"), 2)
}

func TestFaultAnOldDriverLacksNewerFunctions(t *testing.T) {
	t.Parallel()
	n := newNode(t, standin.Scenario(t, "h100")+`driver 470.82.01
		omit nvmlDeviceGetMemoryInfo_v2 nvmlDeviceGetCurrentClocksEventReasons nvmlDeviceGetTemperatureV nvmlDeviceGetMarginTemperature
		omit nvmlGpmQueryDeviceSupport nvmlGpmSampleAlloc nvmlGpmSampleGet nvmlGpmMetricsGet nvmlGpmSampleFree`, "").start(t)
	n.goesOn(2, "nvml", 1)
	s := n.awaitHealth()
	assert.Len(t, s.values("gpuwhy_gpu_info", "hw_driver_version=470.82.01"), 2)
	assert.Len(t, s.values("hw_gpu_memory_usage_bytes", "source=nvml"), 2)
	assert.Equal(t, []float64{64, 64}, s.values("hw_temperature_celsius", "source=nvml", "hw_sensor_location=core"))
	assert.Empty(t, s.values("gpuwhy_unit_activity_ratio", "source=nvml"))
	assert.Zero(t, n.stop())
	n.saidOnce("The driver lacks some functions")
	assert.Contains(t, n.log(), "nvmlGpmQueryDeviceSupport")
	n.complainedOf()
}

func TestFaultMIGIsReconfigured(t *testing.T) {
	t.Parallel()
	n := newNode(t, standin.Scenario(t, "h100")+"gpu 1 mig_mode 1\ngpu 1 mig 0-1 memory_total 40000\ngpu 1 mig 0-1 memory_used 100", "gpu 1 mig 0 instance 2 0").start(t)
	old := labelsOf(n.await(1, "gpuwhy_gpu_info", "mig_instance=2/0").series("gpuwhy_gpu_info", "mig_instance=2/0")[0])["hw_id"]

	n.play("gpu 1 mig 1 instance 5 0")
	s := n.await(1, "gpuwhy_gpu_info", "mig_instance=5/0")
	for name := range s {
		assert.Empty(t, s.series(name, "hw_id="+old), name)
	}
	n.othersGoOn()
	assert.Empty(t, n.scrape(t).values("gpuwhy_finding", "source=nvml"))
	n.saidOnce("MIG instances have changed")
	n.complainedOf()
}

func TestFaultCountersWrapOrAreReset(t *testing.T) {
	t.Parallel()
	n := newNode(t, standin.Scenario(t, "h100")+"gpu 1 gpm 0\ngpu 1 nvlink_received 9e9 +1000/s\ngpu 1 pcie_replays 4294967290", "").start(t)
	n.await(4294967290, "gpuwhy_pcie_replays_total", "source=nvml", "gpu=1")
	nvlink := []string{"source=nvml", "gpu=1", "bus=nvlink", "network_io_direction=receive"}
	const throughput = "gpuwhy_link_throughput_bytes_per_second"
	n.until(func(t *assert.CollectT, s scrape) { assert.Positive(t, s.sum(throughput, nvlink...)) })
	rate := n.scrape(t).sum(throughput, nvlink...)

	n.play("gpu 1 energy 7\ngpu 1 power_cap_time 0\ngpu 1 nvlink_received 0 +1000/s\ngpu 1 pcie_replays 4294967299")
	n.until(func(c *assert.CollectT, s scrape) {
		// Against t, as no scrape at all may show the break as traffic or as throttling.
		for _, value := range s.values(throughput, nvlink...) {
			assert.InEpsilon(t, rate, value, 0.01)
		}
		assert.Empty(t, s.values("gpuwhy_clock_event_activity_ratio", "source=nvml"))
		assert.Equal(c, []float64{3}, s.values("gpuwhy_pcie_replays_total", "source=nvml", "gpu=1"))
		assert.Equal(c, []float64{7}, s.values("hw_energy_joules_total", "source=nvml", "gpu=1"))
	})
	n.othersGoOn()
	assert.InEpsilon(t, rate, n.awaitHealth().sum(throughput, nvlink...), 0.01)
	n.saidOnce("counters have wrapped or were reset")
	n.complainedOf()
}

// Go reads its clock from the kernel, so here only the driver's time stamps step.
// The tests of the receiver, the monitor and the source step the other side.
func TestFaultTheDriversClockSteps(t *testing.T) {
	t.Parallel()
	n := healthyNode(t)
	for i, step := range []int{3600, -7200} {
		busy := 90 - 10*i
		n.play(fmt.Sprintf("clock_step %d\ngpu 1 busy %d", step, busy))
		n.await(float64(busy)/100, "hw_gpu_utilization_ratio", "source=nvml", "gpu=1", "hw_gpu_task=general")
		n.othersGoOn()
	}
	assert.Less(t, n.awaitHealth().sum(gpuTime, "source=nvml", "gpu=0"), 3600.0)
	n.complainedOf()
}

func TestFaultAnXIDStorm(t *testing.T) {
	t.Parallel()
	n := healthyNode(t, withLogRecords, `{exporters: {debug: {verbosity: normal}}}`)
	n.play("gpu 1 xid 13 3000\ngpu 0 xid 43")
	n.await(3000, "gpuwhy_xid_errors_total", "gpu=1", "xid=13")
	n.await(1, "gpuwhy_xid_errors_total", "gpu=0", "xid=43")
	n.awaitLog("xid=43")
	n.othersGoOn()
	n.saidOnce("storm of XIDs")

	n.play("gpu 1 xid 31")
	n.await(1, "gpuwhy_xid_errors_total", "gpu=1", "xid=31")
}
