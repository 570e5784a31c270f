package e2e

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

func exporterArgs(port string, more ...string) []string {
	return append([]string{"exporter", "--listen-address", "127.0.0.1", "--port", port, "--kernel-log=", "--interval", "0.2"}, more...)
}

func startExporter(t *testing.T, driver *standin.Driver, args ...string) *collector {
	t.Helper()
	port := freePort(t)
	c := &collector{start(t, driver.Env(), inRepo(t, "bin/gpuwhy"), exporterArgs(port, args...)...), "127.0.0.1:" + port}
	c.awaitLog("Serving http://" + c.address + "/metrics")
	return c
}

// hotT4 has a value for every one of NVSonar's families.
func hotT4(t *testing.T) string {
	return standin.Scenario(t, "t4") + "busy 98\nmemory_busy 46\npower 50\ntemperature 94\nfan 80\nsm_clock 795\nreasons 0x40\npower_cap_time 0\necc_corrected 7\n"
}

func TestTheExportersFirstPageHasNVSonarsFamiliesAndOurs(t *testing.T) {
	t.Parallel()
	c := startExporter(t, standin.New(t, hotT4(t)))
	s := c.scrape(t)

	gauges := map[string]float64{
		"temp_celsius": 94, "power_watts": 50, "power_limit_watts": 70, "memory_used_bytes": (9216 + 430) << 20, "memory_total_bytes": 15360 << 20,
		"utilization_ratio": 0.98, "memory_controller_ratio": 0.46, "fan_speed_ratio": 0.8, "clock_reduction_ratio": 0.5, "sm_clock_mhz": 795,
		"memory_clock_mhz": 5000, "health_score": s.sum("gpuwhy_health_score"), "process_count": 1, "pcie_link_gen": 3, "pcie_link_width": 16,
	}
	for name, want := range gauges {
		assert.Equal(t, []float64{want}, s.values("nvsonar_gpu_"+name), name)
	}
	assert.Equal(t, []float64{1}, s.values("nvsonar_gpu_throttle_active", "reason=Hardware Thermal Slowdown", "severity=critical"))
	assert.Equal(t, []float64{7}, s.values("nvsonar_gpu_ecc_errors_total", "severity=correctable"))
	assert.Equal(t, []float64{0}, s.values("nvsonar_gpu_ecc_errors_total", "severity=uncorrectable"))
	assert.Positive(t, s.sum("nvsonar_exporter_scrape_duration_seconds"))
	assert.Len(t, s.values("nvsonar_gpu_bottleneck", "gpu=0", "name=Tesla T4"), 9)

	ownLabels := map[string][]string{"gpu_bottleneck": {"type"}, "gpu_throttle_active": {"reason", "severity"}, "gpu_ecc_errors_total": {"severity"}}
	families := 0
	for name, family := range s {
		short, theirs := strings.CutPrefix(name, "nvsonar_")
		if !theirs {
			continue
		}
		families++
		labels, kind := ownLabels[short], dto.MetricType_GAUGE
		if strings.HasPrefix(short, "gpu_") {
			labels = append(labels, "gpu", "name")
		}
		if strings.HasSuffix(name, "_total") {
			kind = dto.MetricType_COUNTER
		}
		assert.Equal(t, kind, family.GetType(), name)
		assert.ElementsMatch(t, labels, slices.Collect(maps.Keys(labelsOf(family.GetMetric()[0]))), name)
	}
	assert.Equal(t, 20, families)

	c.await(1, "gpuwhy_bottleneck", "verdict=thermal_throttled")
	assert.InDelta(t, 1, c.await(1, "nvsonar_gpu_bottleneck", "type=thermal_throttled").sum("nvsonar_gpu_bottleneck"), 0)
	assert.Zero(t, c.stop())
}

func TestTheExporterSpellsItsSeriesAsTheCollectorDoes(t *testing.T) {
	t.Parallel()
	shapes := func(s scrape) (all []string) {
		for name, family := range s {
			for _, series := range family.GetMetric() {
				all = append(all, fmt.Sprint(name, family.GetType(), family.GetHelp(), labelsOf(series)))
			}
		}
		return all
	}
	for _, scenario := range []string{hotT4(t), standin.Scenario(t, "h100")} {
		exporter, stock := startExporter(t, standin.New(t, scenario)), startDropIn(t, "nvsonar", standin.New(t, scenario).Env())
		for _, c := range []*collector{exporter, stock} {
			c.await(0, "gpuwhy_bottleneck", "verdict=unknown")
		}
		exporter.until(func(c *assert.CollectT, s scrape) { assert.ElementsMatch(c, shapes(stock.scrape(t)), shapes(s)) })
	}
}

func TestEveryQueryOfNVSonarsDashboardAndReadmeReturnsData(t *testing.T) {
	t.Parallel()
	testtools.Program(t, "prometheus")
	scenario := hotT4(t) + "gpus 2\n"
	servers := map[string]*collector{
		"exporter":  startExporter(t, standin.New(t, scenario), "--interval", "200ms"),
		"collector": startDropIn(t, "nvsonar", standin.New(t, scenario).Env()),
	}
	const f = `{gpu=~"0|1"}`
	for name, target := range servers {
		server := startPrometheus(t, target.address)
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			for query, series := range map[string]int{
				"count by (gpu) (nvsonar_gpu_health_score)": 2, "nvsonar_gpu_health_score" + f: 2, "avg_over_time(nvsonar_gpu_health_score[1h])": 2,
				"sum by (type) (nvsonar_gpu_bottleneck" + f + ")": 9, "sum by (type) (nvsonar_gpu_bottleneck)": 9,
				"nvsonar_gpu_temp_celsius" + f: 2, "nvsonar_gpu_power_watts" + f: 2, "nvsonar_gpu_power_limit_watts" + f: 2,
				"nvsonar_gpu_utilization_ratio" + f: 2, "nvsonar_gpu_memory_controller_ratio" + f: 2,
				"nvsonar_gpu_memory_used_bytes" + f + " / nvsonar_gpu_memory_total_bytes" + f: 2,
				"nvsonar_gpu_throttle_active" + f:                                             2, `nvsonar_gpu_throttle_active{severity="critical"}`: 2,
				"rate(nvsonar_gpu_ecc_errors_total" + f + "[5m])": 4,
				"nvsonar_exporter_scrape_errors_total":            1, "nvsonar_exporter_scrape_duration_seconds": 1,
			} {
				assert.Len(t, server.query(t, query), series, "%s: %s", name, query)
			}
		}, patience, poll)
	}
}

func TestTheExporterDropsWhatGoesAwayAndOutlivesTheDriver(t *testing.T) {
	t.Parallel()
	scenario := hotT4(t) + "gpus 3\n"
	driver := standin.New(t, scenario)
	c := startExporter(t, driver, "--gpu", "2, 0")
	s := c.await(1, "nvsonar_gpu_throttle_active", "gpu=2")
	assert.Len(t, s.values("nvsonar_gpu_power_watts"), 2)
	assert.Empty(t, s.values("nvsonar_gpu_power_watts", "gpu=1"))
	assert.Empty(t, s.values("gpuwhy_bottleneck", "gpu=1"))

	driver.Play(scenario + "reasons 0\ngpu 2 fail * GPU_IS_LOST\n")
	c.until(func(t *assert.CollectT, s scrape) {
		assert.Empty(t, s.values("nvsonar_gpu_throttle_active"))
		assert.Empty(t, s.values("nvsonar_gpu_ecc_errors_total", "gpu=2"))
		assert.Equal(t, []float64{50}, s.values("nvsonar_gpu_power_watts"))
		assert.Positive(t, s.sum("nvsonar_exporter_scrape_errors_total"))
	})

	driver.Play(scenario + "fail * DRIVER_NOT_LOADED\n")
	var errors float64
	c.until(func(t *assert.CollectT, s scrape) {
		assert.Empty(t, s.values("nvsonar_gpu_bottleneck"))
		errors = s.sum("nvsonar_exporter_scrape_errors_total")
	})
	driver.Play(scenario)
	assert.GreaterOrEqual(t, c.await(50, "nvsonar_gpu_power_watts", "gpu=2").sum("nvsonar_exporter_scrape_errors_total"), errors)

	driver.Play(scenario + "hang *\n")
	c.awaitLog("does not answer")
	assert.Zero(t, c.stop())
}

func TestSIGTERMEndsAnExporterWhoseDriverHangsAtTheStart(t *testing.T) {
	t.Parallel()
	driver := standin.New(t, "trace\nhang nvmlInit_v2\n")
	p := start(t, driver.Env(), inRepo(t, "bin/gpuwhy"), exporterArgs(freePort(t))...)
	require.Eventually(t, func() bool { return driver.Calls()["nvmlInit_v2"] > 0 }, patience, poll)
	assert.Zero(t, p.stop())
	assert.Empty(t, p.log())
}

func TestTheExporterRefusesToStartWithNVSonarsExitCodes(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:"+freePort(t))
	require.NoError(t, err)
	defer func() { assert.NoError(t, taken.Close()) }()
	_, port, _ := net.SplitHostPort(taken.Addr().String())
	t4 := standin.New(t, standin.Scenario(t, "t4")).Env()
	for _, c := range []struct {
		driver        []string
		flag, message string
		exit          int
	}{
		{nil, "--gpu=all", "cannot load the NVML library", 1},
		{standin.New(t, "gpus 0\n").Env(), "--gpu=-1", "lists no GPUs", 1},
		{t4, "--gpu=0", "address already in use", 1},
		{t4, "--gpu=0,1", "there is no GPU 1", 2},
		{t4, "--gpu=x", "--gpu", 2},
		{t4, "--interval=0", "0.1 seconds or more", 2},
		{t4, "--interval=NaN", "0.1 seconds or more", 2},
		{t4, "--interval=1e30", "0.1 seconds or more", 2},
		{t4, "--port=70000", "--port", 2},
		{t4, "--port=0", "--port", 2},
		{t4, "--listen-address=127.0.0.1:" + port, "with no port", 2},
	} {
		got := gpuwhy(t, c.driver, exporterArgs(port, c.flag)...)
		assert.Equal(t, c.exit, got.exit, c.flag)
		assert.Regexp(t, "^(.*\tINFO\t.*\n)?Error: .*"+c.message+".*\n$", got.stderr)
		assert.Empty(t, got.stdout)
	}
	assert.Regexp(t, `(?s)--interval .*default 2s.*--listen-address .*default "0.0.0.0".*--port .*default 9100`, gpuwhy(t, nil, "exporter", "--help").stdout)
}
