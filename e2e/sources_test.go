package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/nsystest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

func TestReadingsHaveTheirUnitsAndTheMissingAreAbsent(t *testing.T) {
	t.Parallel()
	c := startCollector(t, standin.New(t, `
		name Synthetic "GPU"
		busy 90
		memory_busy 20
		memory_total 1024
		memory_reserved 0
		memory_used 256
		power 250
		power_limit 300
		energy 5000
		temperature 61
		sm_clock 1410
		ecc 1
		ecc_corrected 3
		ecc_uncorrected 0
		process 5100004 200 88`).Env())
	s := c.await(0.9, "hw_gpu_utilization_ratio", "hw_gpu_task=general", "gpu=0", "source=nvml", `hw_name=Synthetic "GPU"`)
	for name, want := range map[string]float64{
		"gpuwhy_memory_activity_ratio": 0.2, "hw_gpu_memory_usage_bytes": 256 << 20, "hw_gpu_memory_limit_bytes": 1 << 30,
		"hw_gpu_memory_utilization_ratio": 0.25, "hw_power_watts": 250, "gpuwhy_power_limit_watts": 300, "hw_energy_joules_total": 5000,
		"hw_temperature_celsius": 61, "hw_errors_total": 3, "gpuwhy_process_memory_bytes": 200 << 20, "gpuwhy_health_score": 100,
	} {
		assert.InDelta(t, want, s.sum(name), 1e-9, name)
	}
	assert.Equal(t, []float64{1410e6}, s.values("gpuwhy_clock_frequency_hertz", "clock=sm"))
	assert.Regexp(t, "^GPU-", labelsOf(s.series("gpuwhy_bottleneck")[0])["hw_id"])
	assert.Len(t, s.values("gpuwhy_bottleneck"), 14)
	assert.InDelta(t, 1, s.sum("gpuwhy_bottleneck"), 0)
	for _, name := range []string{"hw_fan_speed_ratio", "gpuwhy_unit_activity_ratio", "gpuwhy_pcie_generation"} {
		assert.NotContains(t, s, name)
	}
}

func TestEachProductGetsItsVerdict(t *testing.T) {
	t.Parallel()
	for name, verdict := range map[string]string{
		"t4": "power_limited", "a30": "data_starved", "h100": "compute_bound", "geforce": "memory_bandwidth_bound", "gb10": "unknown", "a100-mig": "unknown",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			duration := "--duration=2s"
			if name == "a30" {
				duration = "--duration=20s" // several of its waits
			}
			for _, g := range reportOf(t, standin.New(t, standin.Scenario(t, name)).Env(), duration, "--kernel-log=") {
				assert.Empty(t, g.Outliers)
				if strings.HasSuffix(g.Identity.Name, "MIG 1g.5gb") { // the empty instance
					assert.Equal(t, "idle", g.Analysis.Bottleneck)
					assert.Contains(t, g.Analysis.Detail, "it has no process")
					continue
				}
				assert.Equal(t, verdict, g.Analysis.Bottleneck, g.Analysis.Detail)
			}
		})
	}
}

func TestABadFileShowsAsDownUntilItIsMended(t *testing.T) {
	t.Parallel()
	for variable, source := range map[string]struct{ name, good string }{
		"SQLITE": {"nsys", nsystest.Steady(t, 98, 10, 85)}, "REPLAY": {"replay", inRepo(t, "testdata/synthetic.csv")},
	} {
		t.Run(variable, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(t.TempDir(), "input")
			c := startCollector(t, []string{variable + "=" + path})
			c.await(0, "gpuwhy_source_up", "source="+source.name)
			c.awaitLog(path + ": no such file")
			assert.NoFileExists(t, path)

			require.NoError(t, os.WriteFile(path, nil, 0o600))
			c.awaitLog(path + ": the file is empty")
			content, err := os.ReadFile(source.good)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(path, content, 0o600))
			assert.NotEmpty(t, c.await(1, "gpuwhy_source_up", "source="+source.name).values("gpuwhy_bottleneck"))
		})
	}
}

func TestASavedReportAddsItsTimeOnce(t *testing.T) {
	t.Parallel()
	c := startCollector(t, append(standin.New(t, standin.Scenario(t, "t4")).Env(), "SQLITE="+nsystest.Steady(t, 98, 10, 85), "INTERVAL=1"))
	c.until(func(t *assert.CollectT, s scrape) {
		assert.Greater(t, s.sum("gpuwhy_bottleneck_time_seconds_total", "source=nvml"), 3.0)
	})
	assert.InDelta(t, 0.1, c.scrape(t).sum("gpuwhy_bottleneck_time_seconds_total", "source=nsys", "verdict=memory_bandwidth_bound"), 0.001)
}

func TestAReplayLoops(t *testing.T) {
	t.Parallel()
	log := "timestamp, utilization.gpu [%], utilization.memory [%]\n"
	for second := range 3 {
		log += fmt.Sprintf("2025/01/01 00:00:0%d.000, 99 %%, 95 %%\n", second)
	}
	c := startCollector(t, []string{"REPLAY=" + testtools.WriteFile(t, "short.csv", log+"2025/01/01 00:00:03.000, 9")})
	c.until(func(t *assert.CollectT, s scrape) {
		assert.Greater(t, s.sum("gpuwhy_bottleneck_time_seconds_total", "verdict=memory_bandwidth_bound"), 4.0)
		assert.Equal(t, []float64{1}, s.values("gpuwhy_replay_skipped_lines"))
	})
}

func TestARealReportGivesTheNsysExportersSeries(t *testing.T) {
	t.Parallel()
	// An old report, in which the counter is called "SM Active".
	c := startCollector(t, []string{"SQLITE=" + testtools.Corpus(t, "nsys", "a100-1.sqlite.gz"), "METRIC=SMs Active,GR Active"})
	s := c.await(1, "gpuwhy_bottleneck", "verdict=memory_bandwidth_bound", "source=nsys")
	checked := 0
	for _, row := range testtools.Table(t, "nsys", "EXPECTED.tsv") {
		if name := map[string]string{"SM Active": "sms_active", "GR Active": "gr_active"}[row["metric"]]; name != "" && row["file"] == "a100-1.sqlite.gz" {
			want, err := strconv.ParseFloat(row["mean_all"], 64)
			require.NoError(t, err)
			assert.InDelta(t, want, s.sum(name), 1e-4)
			checked++
		}
	}
	assert.Positive(t, checked)
}

func TestLogsHoldEachChangeOnceAndShareTheSampler(t *testing.T) {
	t.Parallel()
	scenario := standin.Scenario(t, "h100") + "trace\n"
	driver := standin.New(t, scenario)
	c := startCollector(t, driver.Env(),
		`{exporters: {debug: {verbosity: detailed, sampling_thereafter: 1}}, service: {pipelines: {logs: {receivers: [nvidia_gpu], exporters: [debug]}}}}`)
	c.awaitLog("GPU 0 is compute_bound")

	driver.Play(scenario + "xid 48\nreasons 0x80\nsm_clock 500\npower_brake_time 0 +1/s\n")
	c.awaitLog("previous_verdict: Str(compute_bound)")
	c.await(1, "gpuwhy_xid_errors_total", "xid=48")
	c.awaitLog("finding: Str(power_brake)")
	log := c.log()
	for _, once := range []string{"GPU 0 is compute_bound", "GPU 0 is clock_limited", "EventName: gpuwhy.xid", "finding: Str(power_brake)"} {
		assert.Equal(t, 1, strings.Count(log, once), once)
	}
	assert.Contains(t, log, `"tensor_active":`)
	assert.Contains(t, log, "nvidia-smi -i 0 --gpu-reset")
	assert.Equal(t, 1, driver.Calls()["nvmlEventSetCreate"])
}
