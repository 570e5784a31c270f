package e2e

import (
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/kubelettest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/tritontest"
)

// startDropIn runs the ready config that takes the place of a tool.
func startDropIn(t *testing.T, tool string, variables []string) *collector {
	t.Helper()
	port := freePort(t)
	p := start(t, append(variables, "PORT="+port), inRepo(t, "bin/otelcol-gpuwhy"), "--config", inRepo(t, "deploy/"+tool+".yaml"), "--config", "yaml:"+quick, "--config", "yaml:"+stamped)
	return &collector{p, "localhost:" + port}
}

// steadyH100 has a value for every one of DCGM's fields, and a different one wherever it can.
func steadyH100(t *testing.T) string {
	return standin.Scenario(t, "h100") + strings.Join([]string{
		"busy 97", "memory_busy 38", "encoder 3", "decoder 5", "power 612", "energy 48200", "pcie_replays 9", "reasons 0x24",
		"sm_active 94", "tensor 72", "dram 34", "fp64 1", "power_cap_time 340", "soft_thermal_time 12.5", "sync_boost_time 2",
		"ecc_corrected 11", "ecc_uncorrected 4", "remapped_correctable 3", "remapped_uncorrectable 2", "remap_pending 1",
		"retired_correctable 6", "retired_uncorrectable 7", "retirement_pending 0", "",
	}, "\n")
}

// steadyH100AsDCGM holds what dcgm-exporter makes of steadyH100: a line for each field, with both generations.
var steadyH100AsDCGM = map[string]float64{
	"DEV_SM_CLOCK": 1980, "DEV_SM_CLOCK_HERTZ": 1980e6,
	"DEV_MEM_CLOCK": 2619, "DEV_MEMORY_CLOCK_HERTZ": 2619e6,
	"DEV_GPU_TEMP": 64, "DEV_GPU_TEMP_CELSIUS": 64,
	"DEV_MEMORY_TEMP": 71, "DEV_MEMORY_TEMP_CELSIUS": 71,
	"DEV_POWER_USAGE": 612, "DEV_BOARD_POWER_WATTS": 612,
	"DEV_TOTAL_ENERGY_CONSUMPTION": 48200e3, "DEV_GPU_ENERGY_JOULES_TOTAL": 48200,
	"DEV_PCIE_REPLAY_COUNTER": 9, "DEV_PCIE_REPLAY_TOTAL": 9,
	"DEV_GPU_UTIL": 97, "DEV_GPU_UTIL_RATIO": 0.97,
	"DEV_MEM_COPY_UTIL": 38, "DEV_MEMORY_UTIL_RATIO": 0.38,
	"DEV_ENC_UTIL": 3, "DEV_ENC_UTIL_RATIO": 0.03,
	"DEV_DEC_UTIL": 5, "DEV_DEC_UTIL_RATIO": 0.05,
	"DEV_XID_ERRORS": 0, "DEV_XID_ERROR": 0,
	"DEV_FB_FREE": 18615, "DEV_FB_FREE_BYTES": 18615 << 20,
	"DEV_FB_USED": 62464, "DEV_FB_USED_BYTES": 62464 << 20,
	"DEV_FB_RESERVED": 480, "DEV_FB_RESERVED_BYTES": 480 << 20,
	"DEV_FB_TOTAL": 81559, "DEV_FB_CAPACITY_BYTES": 81559 << 20,
	"DEV_NVLINK_BANDWIDTH_TOTAL": 47000 * 1.024, "DEV_NVLINK_THROUGHPUT_BYTES_PER_SECOND": 47000 << 20,
	"DEV_CORRECTABLE_REMAPPED_ROWS": 3, "DEV_ROW_REMAP_CORRECTABLE_TOTAL": 3,
	"DEV_UNCORRECTABLE_REMAPPED_ROWS": 2, "DEV_ROW_REMAP_UNCORRECTABLE_TOTAL": 2,
	"DEV_ROW_REMAP_FAILURE": 0, "DEV_ROW_REMAP_FAILED": 0,
	"PROF_GR_ENGINE_ACTIVE": 0.995, "PROF_GR_ENGINE_UTIL_RATIO": 0.995,
	"PROF_PIPE_TENSOR_ACTIVE": 0.72, "PROF_TENSOR_UTIL_RATIO": 0.72,
	"PROF_DRAM_ACTIVE": 0.34, "PROF_DRAM_UTIL_RATIO": 0.34,
	"PROF_SM_ACTIVE": 0.94, "PROF_SM_UTIL_RATIO": 0.94,
	"PROF_SM_OCCUPANCY": 0.31, "PROF_SM_OCCUPANCY_RATIO": 0.31,
	"PROF_PIPE_FP64_ACTIVE": 0.01, "PROF_FP64_UTIL_RATIO": 0.01,
	"PROF_PIPE_FP32_ACTIVE": 0.06, "PROF_FP32_UTIL_RATIO": 0.06,
	"PROF_PIPE_FP16_ACTIVE": 0.02, "PROF_FP16_UTIL_RATIO": 0.02,
	"DEV_CLOCK_THROTTLE_REASONS": 0x24, "DEV_CLOCKS_EVENT_REASONS": 0x24,
	"DEV_POWER_VIOLATION": 340e9, "DEV_GPU_POWER_THROTTLE_SECONDS_TOTAL": 340,
	"DEV_THERMAL_VIOLATION": 12.5e9, "DEV_GPU_THERMAL_THROTTLE_SECONDS_TOTAL": 12.5,
	"DEV_SYNC_BOOST_VIOLATION": 2e9, "DEV_GPU_SYNC_BOOST_THROTTLE_SECONDS_TOTAL": 2,
	"DEV_RETIRED_SBE": 6, "DEV_PAGE_RETIRED_SBE_TOTAL": 6,
	"DEV_RETIRED_DBE": 7, "DEV_PAGE_RETIRED_DBE_TOTAL": 7,
	"DEV_RETIRED_PENDING": 0, "DEV_PAGE_RETIRED_PENDING": 0,

	// These have one name.
	"PROF_PCIE_TX_BYTES": 150e6, "PROF_PCIE_RX_BYTES": 1200e6, "PROF_NVLINK_TX_BYTES": 23000 << 20, "PROF_NVLINK_RX_BYTES": 24000 << 20,
	"DEV_VGPU_LICENSE_STATUS": 0, "DEV_ECC_SBE_VOL_TOTAL": 11, "DEV_ECC_DBE_VOL_TOTAL": 4, "DEV_ROW_REMAP_PENDING": 1,
}

// dcgmNames returns the families with a series that has those labels, without their DCGM_FI_.
func (s scrape) dcgmNames(labels ...string) (names []string) {
	for name := range s {
		if short, theirs := strings.CutPrefix(name, "DCGM_FI_"); theirs && len(s.series(name, labels...)) > 0 {
			names = append(names, short)
		}
	}
	return names
}

func TestTheDCGMConfigServesBothGenerationsWithTheirUnitsAndLabels(t *testing.T) {
	t.Parallel()
	c := startDropIn(t, "dcgm", append(standin.New(t, steadyH100(t)).Env(), "NODE_NAME=node-7"))
	c.until(func(t *assert.CollectT, s scrape) {
		require.ElementsMatch(t, slices.Collect(maps.Keys(steadyH100AsDCGM)), s.dcgmNames())
		for name, want := range steadyH100AsDCGM {
			series := s.series("DCGM_FI_" + name)
			require.Len(t, series, 1, name)
			assert.InDelta(t, want, s.sum("DCGM_FI_"+name), want*1e-4, name)
			labels := map[string]string{
				"gpu": "0", "UUID": "GPU-00000000-0000-0000-0000-000000000000", "pci_bus_id": "00000000:10:00.0", "device": "nvidia0",
				"modelName": "NVIDIA H100 80GB HBM3", "Hostname": "node-7", "hostname": "node-7",
				"DCGM_FI_DRIVER_VERSION": "580.95.05", "DCGM_FI_SYSTEM_DRIVER_VERSION": "580.95.05",
			}
			if strings.Contains(name, "XID") {
				labels["err_code"], labels["err_msg"] = "0", "No Error"
			}
			assert.Equal(t, labels, labelsOf(series[0]), name)
		}
		assert.NotEmpty(t, s.series("gpuwhy_bottleneck"))
	})
}

func TestTheReadyConfigsListenOnThoseToolsPortsOfLocalhost(t *testing.T) {
	t.Parallel()
	for tool, port := range map[string]string{"dcgm": "9400", "nvsonar": "9100"} {
		for address, want := range map[string]string{"": "localhost", "0.0.0.0": "0.0.0.0"} {
			command := exec.Command(inRepo(t, "bin/otelcol-gpuwhy"), "print-config", "--config", inRepo(t, "deploy/"+tool+".yaml"))
			command.Env = environment(t, "LISTEN_ADDRESS="+address)
			config, err := command.CombinedOutput()
			require.NoError(t, err, "%s", config)
			assert.Contains(t, string(config), "endpoint: "+want+":"+port+"\n")
		}
	}
}

func TestEveryQueryOfDCGMExportersDashboardReturnsData(t *testing.T) {
	t.Parallel()
	testtools.Program(t, "prometheus")
	c := startDropIn(t, "dcgm", standin.New(t, standin.Scenario(t, "h100")+"gpus 3\n").Env())
	server := startPrometheus(t, c.address)
	chosen := fmt.Sprintf(`{instance=~%q, gpu=~"0|2"}`, c.address)
	queries := map[string]int{
		// The two variables.
		"count by (instance) (DCGM_FI_DEV_GPU_TEMP)": 1, "count by (gpu) (DCGM_FI_DEV_GPU_TEMP)": 3,
		// Each comparison holds only in the unit that the panel expects.
		"DCGM_FI_DEV_GPU_TEMP% == 64": 2, "avg(DCGM_FI_DEV_GPU_TEMP%) == 64": 1,
		"DCGM_FI_DEV_POWER_USAGE% > 600 < 700": 2, "sum(DCGM_FI_DEV_POWER_USAGE%) > 1200 < 1400": 1,
		"DCGM_FI_DEV_SM_CLOCK% * 1e6 == 1.98e9": 2, "DCGM_FI_DEV_GPU_UTIL% > 98 <= 100": 2,
		"DCGM_FI_DEV_FB_USED% == 62464": 2, "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE% > 0.6 < 0.8": 2,
		// No panel has these: a counter that is typed as a gauge still has a rate.
		"rate(DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION%[5s]) > 3e5 < 9e5": 2, "rate(DCGM_FI_DEV_GPU_ENERGY_JOULES_TOTAL%[5s]) > 300 < 900": 2,
	}
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		for query, series := range queries {
			assert.Len(t, server.query(t, strings.ReplaceAll(query, "%", chosen)), series, query)
		}
	}, patience, poll)
}

func TestDCGMsSeriesNameThePodWhileItHasTheGPU(t *testing.T) {
	t.Parallel()
	kubelet := kubelettest.Start(t)
	kubelet.Set(kubelettest.Container{Namespace: "ml", Pod: "train-0", Name: "worker", Devices: []string{"GPU-00000000-0000-0000-0000-000000000001"}})
	c := startDropIn(t, "dcgm", append(standin.New(t, steadyH100(t)+"gpus 2\n").Env(), "KUBELET_SOCKET="+kubelet.Socket))
	c.until(func(t *assert.CollectT, s scrape) {
		assert.Len(t, s.dcgmNames("gpu=1", "namespace=ml", "pod=train-0", "container=worker"), len(steadyH100AsDCGM))
		assert.Empty(t, s.dcgmNames("gpu=1", "pod="))
		assert.Len(t, s.dcgmNames("gpu=0", "pod="), len(steadyH100AsDCGM))
	})
	kubelet.Set()
	c.until(func(t *assert.CollectT, s scrape) {
		assert.Empty(t, s.dcgmNames("pod=train-0"))
		assert.Len(t, s.dcgmNames("gpu=1"), len(steadyH100AsDCGM))
	})
}

func TestBeforeHopperDCGMsProfilingSeriesAreAbsentButForPCIe(t *testing.T) {
	t.Parallel()
	s := startDropIn(t, "dcgm", standin.New(t, standin.Scenario(t, "t4")).Env()).await(9216, "DCGM_FI_DEV_FB_USED")
	profiling := slices.DeleteFunc(s.dcgmNames(), func(name string) bool { return !strings.HasPrefix(name, "PROF_") })
	assert.ElementsMatch(t, []string{"PROF_PCIE_TX_BYTES", "PROF_PCIE_RX_BYTES"}, profiling)
}

func TestALostGPUKeepsNoDCGMSeriesButItsLastXID(t *testing.T) {
	t.Parallel()
	scenario := steadyH100(t) + "gpus 2\n"
	driver := standin.New(t, scenario)
	c := startDropIn(t, "dcgm", driver.Env())
	c.await(0.72, "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", "gpu=1")

	for _, xid := range []int{94, 48} {
		scenario += fmt.Sprintf("gpu 1 xid %d\n", xid)
		driver.Play(scenario)
		c.await(float64(xid), "DCGM_FI_DEV_XID_ERRORS", "gpu=1")
	}
	driver.Play(scenario + "gpu 1 fail * GPU_IS_LOST\n")
	c.until(func(t *assert.CollectT, s scrape) {
		assert.ElementsMatch(t, []string{"DEV_XID_ERRORS", "DEV_XID_ERROR"}, s.dcgmNames("gpu=1"))
		assert.Equal(t, []float64{48}, s.values("DCGM_FI_DEV_XID_ERROR", "gpu=1", "err_code=48", "err_msg=a double-bit memory error"))
		assert.Len(t, s.dcgmNames("gpu=0"), len(steadyH100AsDCGM))
	})

	driver.Play(scenario + "fail * DRIVER_NOT_LOADED\n")
	c.until(func(t *assert.CollectT, s scrape) { assert.Empty(t, s.dcgmNames()) })
}

func TestDCGMsSeriesFollowAChangeOfMIGInstances(t *testing.T) {
	t.Parallel()
	partitioned := standin.Scenario(t, "a100-mig")
	driver := standin.New(t, partitioned)
	c := startDropIn(t, "dcgm", driver.Env())
	awaitMemory := func(want map[string]float64) {
		t.Helper()
		c.until(func(t *assert.CollectT, s scrape) {
			got := map[string]float64{}
			for _, name := range s.dcgmNames() {
				for _, series := range s.series("DCGM_FI_" + name) {
					labels := labelsOf(series)
					instance := labels["GPU_I_ID"] + " " + labels["GPU_I_PROFILE"]
					got[instance] = s.sum("DCGM_FI_DEV_FB_USED", "GPU_I_ID="+labels["GPU_I_ID"])
					assert.Equal(t, "NVIDIA A100-SXM4-40GB", labels["modelName"])
				}
			}
			assert.Equal(t, want, got)
			assert.Len(t, s.values("DCGM_FI_DEV_GPU_TEMP"), len(want))
		})
	}
	awaitMemory(map[string]float64{"2 3g.20gb": 15360, "3 2g.10gb": 6144, "9 1g.5gb": 12})

	var card string
	for line := range strings.Lines(partitioned) {
		if !strings.HasPrefix(line, "mig ") {
			card += line
		}
	}
	driver.Play(card + "mig 2 instance 1 0\nmig 2 name NVIDIA A100-SXM4-40GB MIG 4g.20gb\nmig 2 memory_total 19968\nmig 2 memory_used 100\n")
	awaitMemory(map[string]float64{"1 4g.20gb": 100})
	driver.Play(card + "mig_mode 0\n")
	awaitMemory(map[string]float64{" ": 21516})
}

func TestAllNameTablesShareOnePageWithNoCollisionOrAddedSuffix(t *testing.T) {
	t.Parallel()
	triton := serve(t, func(scrape int) string {
		return "# TYPE nv_inference_count counter\n" + tritontest.Model{Name: "m", Queue: 40, Infer: 10}.After(100*scrape) + tritontest.GPU("GPU-a", 0.5)
	})
	variables := slices.Concat(allSources(t), standin.New(t, steadyH100(t)+"fan 50\n").Env(), []string{"TRITON=" + triton})
	c := startCollector(t, variables, `{receivers: {nvidia_gpu: {names: [gpuwhy, dcgm, dcgm_4_8, dcgm_4_9, nsys_exporter, nvsonar, triton]}}}`)
	c.await(1, "gpuwhy_model_bottleneck", "verdict=queue_bound")
	c.await(1, "gpuwhy_source_up", "source=replay")
	c.await(1, "gpuwhy_source_up", "source=nsys")
	s := c.await(0.72, "DCGM_FI_PROF_TENSOR_UTIL_RATIO")

	want := []string{
		"target_info", "sms_active", "gr_active", "nv_gpu_utilization", "nv_gpu_power_limit", "nv_inference_request_success", "nv_inference_count",
		"nv_inference_exec_count", "nv_inference_request_duration_us", "nv_inference_queue_duration_us", "nv_inference_compute_input_duration_us",
		"nv_inference_compute_infer_duration_us", "nv_inference_compute_output_duration_us",
		"nvsonar_exporter_scrape_errors_total", "nvsonar_exporter_scrape_duration_seconds",
	}
	for name := range strings.FieldsSeq(`temp_celsius power_watts power_limit_watts memory_used_bytes memory_total_bytes utilization_ratio
		memory_controller_ratio fan_speed_ratio clock_reduction_ratio sm_clock_mhz memory_clock_mhz pcie_link_gen pcie_link_width
		health_score process_count bottleneck throttle_active ecc_errors_total`) {
		want = append(want, "nvsonar_gpu_"+name)
	}
	for name := range steadyH100AsDCGM {
		want = append(want, "DCGM_FI_"+name)
		assert.Len(t, s.series("DCGM_FI_"+name), 1, name)
	}
	ours := func(name string) bool { return strings.HasPrefix(name, "gpuwhy_") || strings.HasPrefix(name, "hw_") }
	assert.ElementsMatch(t, want, slices.DeleteFunc(slices.Collect(maps.Keys(s)), ours))

	// The exporter drops what collides, and says so only in its log.
	assert.Zero(t, c.stop())
	assert.NotRegexp(t, `(?i)\t(warn|error)\t|conflict|collected before`, c.log())
}
