package e2e

import (
	"compress/gzip"
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/dcgmtest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/promtest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

func TestEveryRealCaptureOfDCGM(t *testing.T) {
	t.Parallel()
	want := map[string]struct {
		gpus  int
		words string
	}{
		"t4-busy.prom":                 {1, "Tesla T4.*91% busy at 68 of 70 W, and was 16% busy over the interval before.*tensor cores at 4%"},
		"l40s-idle.prom":               {1, "L40S.*0% busy at 36 of 350 W"},
		"l4-idle.prom":                 {1, "L4.*0% busy at 16 of 72 W"},
		"vgpu.prom":                    {1, "GRID A100-40C.*0% busy"},
		"victoriametrics-instant.json": {1, "on cp-bm14r7"},
		"exporter-pod-labels.json":     {1, "temperature 32 C"},
		"h100x8-pods.prom":             {8, "GPUs 0-7 on gpu-node-1"},
		"h100x16-instant.json":         {16, "0-7 on gpu-node-2"},
		"a100-mig.prom":                {2, "MIG 13/0.*memory bandwidth is at 80%.*tensor cores at 93%.*power 410 W"},
	}
	for _, row := range testtools.Table(t, "dcgm", "MANIFEST.tsv") {
		path := testtools.Corpus(t, "dcgm", row["file"])
		gpus := reportOf(t, nil, path)
		assert.Len(t, gpus, want[row["file"]].gpus, path)
		assert.Regexp(t, want[row["file"]].words, strings.Join(strings.Fields(gpuwhy(t, nil, "report", path).stdout), " "))
		for _, g := range gpus {
			assert.Equal(t, "unknown", g.Analysis.Bottleneck, "one scrape is no verdict")
			assert.Empty(t, g.Faults, path)
		}
	}
}

// looped gives a recording's GPUs as dcgm-exporter would: glimpses of the driver's figures, and means of the counters.
func looped(t *testing.T, path, host string, profiled bool) (gpus []dcgmtest.GPU) {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	require.NoError(t, err)
	rows, err := csv.NewReader(unpacked).ReadAll()
	require.NoError(t, err)
	byGPU := make([][]map[string]float64, 8)
	for _, row := range rows[1:] {
		values := map[string]float64{}
		for i, name := range rows[0] {
			if values[name], err = strconv.ParseFloat(row[i], 64); err != nil {
				values[name] = math.NaN()
			}
		}
		byGPU[int(values["gpu"])] = append(byGPU[int(values["gpu"])], values)
	}
	for index, samples := range byGPU {
		first := samples[0]["timestamp"]
		length := samples[len(samples)-1]["timestamp"] - first
		at := func(seconds float64) map[string]float64 {
			return samples[sort.Search(len(samples), func(i int) bool { return samples[i]["timestamp"]-first >= math.Mod(seconds, length) })]
		}
		gpus = append(gpus, dcgmtest.GPU{Host: host, Index: index, Load: func(since time.Duration, _ float64) dcgmtest.Readings {
			now := at(since.Seconds() + 30)
			r := dcgmtest.Readings{"DEV_GPU_UTIL": now["gpu_util_pct"], "DEV_MEM_COPY_UTIL": now["mem_util_pct"], "DEV_FB_USED": now["mem_used_mib"],
				"DEV_FB_FREE": now["mem_total_mib"] - now["mem_used_mib"], "DEV_POWER_USAGE": now["power_w"], "DEV_GPU_TEMP": now["temp_c"]}
			for step := 0.0; profiled && step < 300; step++ {
				then := at(since.Seconds() + step/10)
				r["PROF_GR_ENGINE_ACTIVE"] += then["gpu_util_pct"] / 100 / 300
				for field, column := range map[string]string{"PIPE_TENSOR_ACTIVE": "tensor_active", "DRAM_ACTIVE": "dram_active", "PCIE_TX_BYTES": "pcie_tx_bytes_s", "PCIE_RX_BYTES": "pcie_rx_bytes_s"} {
					r["PROF_"+field] += then[column] / 300
				}
			}
			return r
		}})
	}
	return gpus
}

func sharesOf(times ...*report.Time) map[string]float64 {
	shares, total := map[string]float64{}, 0.0
	for _, u := range times {
		for use, seconds := range map[string]float64{"free": u.Free, "held": u.Held, "waiting": u.Waiting, "copying": u.Copying, "peers": u.Peers,
			"throttled": u.Throttled, "working": u.Working, "broken": u.Broken, "unseen": u.Unseen} {
			shares[use], total = shares[use]+seconds, total+seconds
		}
	}
	for use := range shares {
		shares[use] = math.Round(1000*shares[use]/total) / 10
	}
	return shares
}

func TestGlimpsesOfRealRecordingsGiveTheirAccounts(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(filepath.Join(testtools.Corpus(t, "telemetry"), "h100x8-*"))
	require.NoError(t, err)
	require.Len(t, paths, 4)
	server := promtest.Start(t)
	var gpus []dcgmtest.GPU
	for i, path := range paths {
		gpus = slices.Concat(gpus, looped(t, path, fmt.Sprint(i, "-true"), true), looped(t, path, fmt.Sprint(i, "-false"), false))
	}
	promtest.Load(t, server, dcgmtest.Series(gpus...), dayStart(), 6*time.Hour, 30*time.Second)
	for i, path := range paths {
		var times []*report.Time
		for _, g := range reportOf(t, nil, path) {
			times = append(times, g.Analysis.Time)
		}
		t.Logf("%s in full: %v", filepath.Base(path), sharesOf(times...))
		for _, profiled := range []bool{true, false} {
			got := sharesOf(jsonOf[report.Fleet](t, "fleet", "--prometheus", server, "--selector", fmt.Sprintf(`Hostname="%d-%t"`, i, profiled)).ByUse)
			t.Logf("  with counters %t: %v", profiled, got)
			assert.InDeltaMapValues(t, sharesOf(times...), got, 5, path)
		}
	}
}

// exporterOf serves readings that change at each scrape, as though DCGM had read them again.
func exporterOf(t *testing.T, readings map[string]dcgmtest.Readings) string {
	return serve(t, func(scrape int) string {
		var text strings.Builder
		for labels, all := range readings {
			for field, value := range all.With(dcgmtest.Readings{"DEV_TOTAL_ENERGY_CONSUMPTION": float64(scrape)}) {
				fmt.Fprintf(&text, "DCGM_FI_%s{gpu=\"0\",%s} %g\n", field, labels, value)
			}
		}
		return text.String()
	})
}

const quickDCGM = `{receivers: {nvidia_gpu: {dcgm: {scrape_interval: 200ms}}}}`

var streaming = dcgmtest.Readings{"PROF_GR_ENGINE_ACTIVE": 0.99, "PROF_PIPE_TENSOR_ACTIVE": 0.05, "PROF_DRAM_ACTIVE": 0.85}

func TestDCGMLendsItsCountersToMIGInstances(t *testing.T) {
	t.Parallel()
	driver := standin.New(t, standin.Scenario(t, "a100-mig")+"gpu 0 uuid GPU-a\ngpu 0 mig 0 instance 5 0\n")
	exporter := exporterOf(t, map[string]dcgmtest.Readings{`UUID="GPU-a",GPU_I_ID="5",GPU_I_PROFILE="3g.40gb"`: streaming})
	c := startCollector(t, append(driver.Env(), "DCGM="+exporter), quickDCGM)
	c.until(func(t *assert.CollectT, s scrape) {
		assert.InDelta(t, 1, s.sum("gpuwhy_bottleneck", "verdict=memory_bandwidth_bound", "source=nvml"), 0)
		assert.Equal(t, []float64{0.85}, s.values("gpuwhy_unit_activity_ratio", "unit=dram"), "only that instance has them")
		assert.Equal(t, []float64{1}, s.values("gpuwhy_source_up", "source=dcgm"))
		assert.Empty(t, s.series("gpuwhy_gpu_time_seconds_total", "source=dcgm"), "no time counts twice")
	})
}

func TestDCGMAloneIsASource(t *testing.T) {
	t.Parallel()
	exporter := exporterOf(t, map[string]dcgmtest.Readings{
		`UUID="GPU-a",modelName="NVIDIA H100 80GB HBM3",namespace="ml",pod="train"`: dcgmtest.Working.With(streaming),
		`UUID="GPU-b",modelName="NVIDIA H100 80GB HBM3"`:                            {"DEV_XID_ERRORS": 79},
	})
	c := startCollector(t, []string{"DCGM=" + exporter}, quickDCGM)
	c.await(1, "gpuwhy_bottleneck", "verdict=memory_bandwidth_bound", "source=dcgm", "hw_id=GPU-a", "k8s_pod_name=train")
	c.await(0, "gpuwhy_health_score", "hw_id=GPU-b")
}

func TestAnExporterThatFailsGetsItsRemedy(t *testing.T) {
	t.Parallel()
	for endpoint, remedy := range map[string]string{
		"user:hunter2@localhost:" + freePort(t):                   "check that dcgm-exporter runs there",
		serve(t, func(int) string { return "go_goroutines 3\n" }): "none of dcgm-exporter's series",
	} {
		c := startCollector(t, append(twoGPUs(t).Env(), "DCGM="+endpoint), quickDCGM)
		c.await(0, "gpuwhy_source_up", "source=dcgm")
		c.await(1, "gpuwhy_source_up", "source=nvml")
		assert.Contains(t, c.log(), remedy)
		assert.NotContains(t, c.log(), "hunter2")
	}
}
