package render

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/source/inference"
	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/nsystest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/tritontest"
)

// checkFormats holds each format to what its reader relies on.
func checkFormats(t *testing.T, d *report.Document) {
	written := func(write Renderer) string {
		var out strings.Builder
		require.NoError(t, write(&out, d))
		return out.String()
	}
	require.True(t, json.Valid([]byte(written(JSON))))
	_, err := csv.NewReader(strings.NewReader(written(CSV))).ReadAll()
	require.NoError(t, err)
	require.NotContains(t, written(HTML), "<script>x")
	for _, write := range []Renderer{Text, Plain} {
		require.Negative(t, strings.IndexFunc(written(write), func(r rune) bool { return r != '\n' && unicode.IsControl(r) }))
	}
}

func checkRecording(t *testing.T, recording *gpu.Recording) {
	gpus := report.OfRecording("fuzz", "file", recording, assess.Recording(recording, diagnose.DefaultWindow))
	require.NotEmpty(t, gpus)
	for _, g := range gpus {
		require.Contains(t, diagnose.Verdicts, diagnose.Verdict(g.Analysis.Bottleneck))
		require.True(t, g.Analysis.Confidence >= 0 && g.Analysis.Confidence <= 1)
	}
	comparisons, err := report.Compare(gpus, gpus)
	require.NoError(t, err)
	require.Len(t, comparisons, len(gpus))
	checkFormats(t, report.OfGPUs(gpus))
	checkFormats(t, report.OfComparisons(comparisons))
}

func checkLog(t *testing.T, text string, options smilog.Options) {
	if log, err := smilog.ReadAll(strings.NewReader(text), options); err == nil {
		require.True(t, slices.ContainsFunc(log.Tracks, func(track gpu.Track) bool { return len(track.Samples) > 0 }), "a replay needs a sample")
		checkRecording(t, &log.Recording)
	}
}

func FuzzLog(f *testing.F) {
	for _, seed := range []string{
		"timestamp, index, name, utilization.gpu [%], power.draw [W], power.limit [W], clocks.sm, clocks.max.sm, clocks_event_reasons.active\n" +
			"2026/01/02 03:04:05.678, 0, <script>x\x1b, 99 %, 70 W, 70 W, 900, 1590, 0x4\n2026/01/02 03:04:45.678, 0, <script>x\x1b, 0 %, [N/A], 70 W, 0, 0, 0x1\n",
		"#Date Time gpu pwr sm mem fb\n20260102 03:04:05 0 50 99 - 10\n20260102 03:04:06 0 50 9 1 20\n",
		"Fri Jan  2 03:04:05 UTC 2026\r\"memory.used [GiB]\";memory.total;temperature.gpu;pstate\r1,5;0;90;P0\r",
		"timestamp,index,uuid,gpuwhy.busy_pct,gpuwhy.sm_active_pct,gpuwhy.energy_j,gpuwhy.mig_instance,gpuwhy.busy_trace_pct,gpuwhy.xids,gpuwhy.error\n" +
			"1777515796,0,GPU-1,99,80,5,2_1,1 99,79,\n1777515799,0,GPU-1,,,,2_1,,,lost\n",
		"timestamp,utilization.gpu\n0001/01/01 00:00:00,99\n5000/01/01 00:00:00,0\n9999/01/01 00:00:00,99\n",
	} {
		f.Add(seed, "", 0.0, int64(0), uint8(0))
	}
	f.Add("99, 50\n1, 20\n", "utilization.gpu,power.draw", 70.0, int64(time.Hour), uint8(2))
	f.Fuzz(func(t *testing.T, text, columns string, powerLimit float64, interval int64, gpus uint8) {
		checkLog(t, text, smilog.Options{Columns: strings.FieldsFunc(columns, func(r rune) bool { return r == ',' }),
			PowerLimit: powerLimit, Interval: time.Duration(interval), GPUs: int(gpus)})
	})
}

var oddValues = []string{"", "0", "1", "2", "30", "50", "99", "100", "1500", "8e10", "1e19", "-5", "1e-320", "1e-9"}

// FuzzRecording reaches the rules, which random text seldom does: each byte is a value in a sound recording.
func FuzzRecording(f *testing.F) {
	var written bytes.Buffer
	require.NoError(f, smilog.NewWriter(&written).WriteRound([]gpu.Observation{{Sample: gpu.Sample{Time: time.Unix(1, 0)}}}))
	header, _, _ := strings.Cut(written.String(), ",gpuwhy.cuda")
	readings := strings.Split(header, ",")[6:]
	steps := []float64{1, 0, 0.001, 7, 3600, 1e8}
	for value := range oddValues {
		f.Add([]byte{7, 4, byte(value)}, []byte{byte(value)}, uint8(value), uint8(value))
	}
	f.Fuzz(func(t *testing.T, first, changes []byte, gpus, step uint8) {
		if len(first) == 0 || len(changes) == 0 {
			return
		}
		values := make([]string, len(readings))
		for i := range values {
			values[i] = oddValues[int(first[i%len(first)])%len(oddValues)]
		}
		text, count := "timestamp,index,"+strings.Join(readings, ",")+"\n", 1+int(gpus)%3
		for row := range 40 * count {
			values[int(changes[2*row%len(changes)])%len(values)] = oddValues[int(changes[(2*row+1)%len(changes)])%len(oddValues)]
			text += fmt.Sprintf("%.3f,%d,%s\n", 2e9+float64(row/count)*steps[int(step)%len(steps)], row%count, strings.Join(values, ","))
		}
		checkLog(t, text, smilog.Options{})
	})
}

func FuzzTritonCaptures(f *testing.F) {
	m := tritontest.Model{Name: "<script>x\x1b", Labels: `,gpu_uuid="GPU-1"`, Queue: 5, Infer: 2}
	f.Add(m.After(1), m.After(100)+tritontest.GPU("GPU-1", 0.9)+m.Series(inference.FailureFamily, 9, `reason="BACKEND"`))
	f.Add("# TYPE nv_inference_request_summary_us summary\nnv_inference_request_summary_us_sum{model=\"m\"} 5 1\nnv_inference_request_summary_us_count{model=\"m\"} 1\n",
		"# TYPE vllm:e2e_request_latency_seconds histogram\rvllm:e2e_request_latency_seconds_count{model=\"m\"} 2\rvllm:kv_cache_usage_perc{model=\"m\"} 1")
	f.Add("# HELP vllm:x y\nnv_cpu_utilization +Inf\nnv_pinned_memory_pool_used_bytes 1\nnv_pinned_memory_pool_total_bytes 0\n"+m.After(20),
		`nv_trt_llm_kv_cache_block_metrics{model="m",kv_cache_block_type="max"} 1e-320`+"\n"+`nv_trt_llm_kv_cache_block_metrics{model="m",kv_cache_block_type="used"} 9`+"\n"+
			tritontest.Model{Name: "m", Queue: 9, Infer: 1}.After(50))
	f.Fuzz(func(t *testing.T, before, after string) {
		var window inference.Window
		var starts inference.Starts
		for _, text := range []string{before, after} {
			inference.LooksLike([]byte(text))
			capture, err := inference.Parse(strings.NewReader(text), inference.DefaultMaxBytes)
			if err != nil {
				return
			}
			window.Add(capture)
			starts.Of(capture)
			for _, load := range []gpu.ServerLoad{capture.Lifetime(), window.Load()} {
				s := report.NewServing("fuzz", "file")
				s.Add("", &load, serving.Judge(&load, nil))
				require.Len(t, s.Models, capture.ModelCount())
				checkFormats(t, s.Document())
			}
		}
	})
}

func smallExport(tb testing.TB) *nsystest.Export {
	step := nsystest.Repeat{Took: time.Millisecond, Period: 2 * time.Millisecond, Count: 6}
	return nsystest.New(tb, 2).Counters(0, 0, time.Millisecond, 12, nsystest.Work("90", "70", "10")...).
		Kernels("<script>x\x1b", 500, step).Copies(nsystest.HostToDevice, nsystest.Pageable, 1<<20, step).Ranges("step", step)
}

func checkExport(t *testing.T, path string) {
	if report, err := nsys.ReadExport(t.Context(), path, nsys.Options{AllCounters: true, Means: nsys.ParseSelector(nsys.DefaultMetrics)}); err == nil {
		checkRecording(t, &report.Recording)
	}
}

// FuzzExportValues leaves the file's structure, which is SQLite's to check, and alters what it holds.
func FuzzExportValues(f *testing.F) {
	var columns [][2]string
	for _, table := range []string{
		"GPU_METRICS timestamp typeId metricId value", "TARGET_INFO_GPU_METRICS metricId metricName", "TARGET_INFO_GPU id name smCount cuDevice",
		"CUPTI_ACTIVITY_KIND_KERNEL start end deviceId correlationId globalPid shortName gridX", "CUPTI_ACTIVITY_KIND_RUNTIME start end globalTid",
		"CUPTI_ACTIVITY_KIND_MEMCPY start end deviceId bytes copyKind migrationCause", "NVTX_EVENTS start end text",
	} {
		words := strings.Fields(table)
		for _, column := range words[1:] {
			columns = append(columns, [2]string{words[0], column})
		}
	}
	values := []string{"NULL", "0", "1", "-1", "255", "65535", "1e18", "-1e18", "9223372036854775807", "-9223372036854775808", "1e999", "'text'", "start", "rowid"}
	whole, err := os.ReadFile(smallExport(f).Done())
	require.NoError(f, err)
	f.Add([]byte{0, 6, 2})
	f.Add([]byte{0, 9, 2})
	f.Add([]byte{10, 7, 0, 11, 6, 0})
	f.Fuzz(func(t *testing.T, changes []byte) {
		export := nsystest.Open(t, testtools.WriteFile(t, "r.sqlite", string(whole)))
		for change := range slices.Chunk(changes[:min(len(changes)/3, 6)*3], 3) {
			target, value := columns[int(change[0])%len(columns)], values[int(change[1])%len(values)]
			if value == "start" && target[1] != "end" {
				continue
			}
			export.Exec(fmt.Sprintf("UPDATE OR IGNORE %s SET %s = %s WHERE rowid %% %d = 0", target[0], target[1], value, 1+change[2]%6))
		}
		checkExport(t, export.Done())
	})
}

func FuzzExportBytes(f *testing.F) {
	whole, err := os.ReadFile(smallExport(f).Done())
	require.NoError(f, err)
	f.Add(uint16(0), []byte{})
	f.Add(uint16(4000), []byte("CREATE"))
	f.Add(uint16(5*4096-20), []byte{0xFF, 0x7F})
	f.Fuzz(func(t *testing.T, at uint16, patch []byte) {
		damaged := slices.Clone(whole)
		copy(damaged[int(at)%len(damaged):], patch)
		checkExport(t, testtools.WriteFile(t, "r.sqlite", string(damaged)))
	})
}
