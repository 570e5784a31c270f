package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

func loadTest(t *testing.T, name string) []string {
	return []string{testtools.Corpus(t, "llm", name+".before.prom"), testtools.Corpus(t, "llm", name+".after.prom")}
}

func TestEveryRealCaptureOfAnEngineGivesItsManifestsFigures(t *testing.T) {
	t.Parallel()
	for _, row := range testtools.Table(t, "llm", "MANIFEST.tsv") {
		var paths []string
		for name := range strings.FieldsSeq(row["files"]) {
			paths = append(paths, testtools.Corpus(t, "llm", name))
		}
		e := servingOf(t, nil, paths...).Models[0].Engine
		scaled := func(x *float64, by float64) float64 {
			if x == nil {
				return math.NaN()
			}
			return *x * by
		}
		count := func(n *int) float64 {
			if n == nil {
				return math.NaN()
			}
			return float64(*n)
		}
		got := map[string]float64{
			"requests": count(e.Requests), "e2e_s": scaled(e.Request.Mean, 1e-3), "ttft_s": scaled(e.FirstToken.Mean, 1e-3), "itl_ms": scaled(e.TokenGap.Mean, 1),
			"queue_s": scaled(e.Queue, 1e-3), "prefill_s": scaled(e.Prefill, 1e-3), "decode_s": scaled(e.Decode, 1e-3), "outside_engine_s": scaled(e.Rest, 1e-3),
			"preemptions": count(e.Preemptions), "prompt_tokens": count(e.PromptTokens), "generated_tokens": count(e.GeneratedTokens),
			"prefix_hit_pct": scaled(e.PrefixHitShare, 100), "decodes_per_step": scaled(e.RequestsAStep, 1), "busy_slots": scaled(e.RequestsAStep, 1),
			"api_cpu_s": scaled(e.FrontEndSeconds, 1), "running": scaled(e.Running, 1), "waiting": scaled(e.Waiting, 1), "kv_usage": scaled(e.KVCacheUsed, 1),
			"gpu_memory_utilization": scaled(e.MemoryShare, 1), "kv_pool_tokens": count(e.KVCacheTokens), "stalled_decode_pct_min": scaled(e.Stalled, 100),
			"prefill_total_s": scaled(e.PrefillSeconds, 1), "decode_total_s": scaled(e.DecodeSeconds, 1),
		}
		for figure := range strings.FieldsSeq(row["expected"]) {
			name, text, _ := strings.Cut(figure, "=")
			switch want, _ := strconv.ParseFloat(text, 64); name {
			case "interval_s": // the captures do not hold it
			case "prefix_caching":
				assert.Equal(t, text == "True", *e.PrefixCaching, row["files"])
			default:
				require.Contains(t, got, name)
				assert.InDelta(t, want, got[name], max(want/500, map[bool]float64{true: 0.006, false: 1e-6}[strings.Contains(name, "pct")]), "%s: %s", row["files"], name)
			}
		}
	}
}

func TestTheAdviceOnRealLoadTests(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ first, never string }{
		"kv-wall-c192":   {`--max-num-seqs 1[2-4]\d\.`, `prefix-caching|[Rr]aise the (cap|batch)`},
		"seqs-32":        {`--max-num-seqs 64\. That can just move the wait`, `kv-cache-dtype`},
		"prefix-off-rag": {`--enable-prefix-caching`, `max-num-seqs`},
		"prefix-on-rag":  {`.`, `prefix-caching|quantised weights`},
	} {
		m := servingOf(t, nil, loadTest(t, name)...).Models[0]
		assert.Regexp(t, c.first, m.Recommendations[0].Actions[0], name)
		assert.NotRegexp(t, c.never, fmt.Sprint(m.Recommendations), name)
	}
	capped := loadTest(t, "seqs-32")
	m := servingOf(t, nil, "--interval", "72s", capped[1], capped[0]).Models[0]
	assert.Contains(t, m.Analysis.Detail, "a cap of 32 sequences", "the counters show which capture is the older")
	assert.InDelta(t, 2281, *m.Engine.GenerationRate, 50)
}

func TestCompareTakesTwoLoadTests(t *testing.T) {
	t.Parallel()
	off, on := loadTest(t, "prefix-off-rag"), loadTest(t, "prefix-on-rag")
	r := gpuwhy(t, nil, append(append([]string{"compare", "--interval", "62s", "--interval-after", "23s"}, off...), on...)...)
	assert.Regexp(t, `(?s)^Speed:  2\.7 times as fast .*tokens a second.*first_token +2,339 -> 852.*prefill_bound -> decode_bound`, r.stdout)

	folderOf := func(paths []string) string {
		folder := t.TempDir()
		for _, path := range paths {
			require.NoError(t, os.Symlink(path, filepath.Join(folder, filepath.Base(path))))
		}
		return folder
	}
	var c report.ModelComparison
	require.NoError(t, json.Unmarshal([]byte(gpuwhy(t, nil, "compare", "--json", folderOf(off), folderOf(on)).stdout), &c))
	assert.Equal(t, []any{"busy_throughput", report.Faster}, []any{*c.Speed.Basis, c.Speed.Change})
	assert.True(t, *c.Speed.Low < 2.64 && *c.Speed.High > 2.64, "the clients measured 2.64")
	assert.Equal(t, 3, gpuwhy(t, nil, "compare", "--fail-on", "slower", folderOf(on), folderOf(off)).exit)
	unsure := gpuwhy(t, nil, "compare", folderOf(loadTest(t, "seqs-32")), folderOf(loadTest(t, "seqs-256")))
	assert.Regexp(t, `^Speed:  unknown .*first token 12\.6 s -> 1\.65 s`, unsure.stdout, "the clients measured 1.2")
	assert.Contains(t, gpuwhy(t, nil, "compare", "--interval", "62s", folderOf(off), folderOf(on)).stdout, "taken to have lasted as long")
	assert.Contains(t, gpuwhy(t, nil, "compare", off[0], off[1]).stderr, "gpuwhy report BEFORE AFTER")
}

// logOfAnL4 has a row a second, of the utilisation and the memory's.
func logOfAnL4(t *testing.T, seconds int, row func(second int) string) string {
	text := "name, memory.used [MiB], memory.total [MiB], utilization.gpu [%], utilization.memory [%], power.draw [W], power.limit [W]\n"
	for second := range seconds {
		text += "NVIDIA L4, 20000, 23034, " + row(second) + ", 72\n"
	}
	return testtools.WriteFile(t, "gpu.csv", text)
}

func TestAServerAndALogWitnessForEachOther(t *testing.T) {
	t.Parallel()
	streaming := logOfAnL4(t, 235, func(int) string { return "99, 95, 60" })
	assert.Contains(t, gpuwhy(t, nil, "report", streaming).stdout, "Raise the batch size")
	full := servingOf(t, nil, append(loadTest(t, "kv-wall-c192"), streaming)...)
	assert.NotContains(t, fmt.Sprint(full.GPUs[0].Recommendations), "Raise the batch size")
	assert.Contains(t, fmt.Sprint(full.Source.Notes), "GPUs that work in the log")
	assert.Equal(t, "memory_bandwidth", *servingOf(t, nil, append(loadTest(t, "seqs-256"), "--interval", "60s", streaming)...).Models[0].Analysis.Cause)

	small := logOfAnL4(t, 23, func(int) string { return "45, 10, 24" })
	assert.Contains(t, fmt.Sprint(servingOf(t, nil, append(loadTest(t, "prefix-on-rag"), small)...).Models[0].Recommendations), "--enforce-eager")

	idle := logOfAnL4(t, 23, func(int) string { return "0, 0, 24" })
	assert.Contains(t, fmt.Sprint(servingOf(t, nil, append(loadTest(t, "prefix-on-rag"), idle)...).Source.Notes), "another time or machine")

	// Five requests of 3 s each, in 50 s.
	bursts := logOfAnL4(t, 50, func(second int) string { return map[bool]string{true: "98, 90, 65", false: "0, 0, 25"}[second%10 < 3] })
	assert.Equal(t, "data_starved", reportOf(t, nil, bursts)[0].Analysis.Bottleneck)
	g := servingOf(t, nil, append(loadTest(t, "v1-light"), bursts)...).GPUs[0]
	assert.Equal(t, []any{"light_load", "no_requests"}, []any{g.Analysis.Bottleneck, *g.Analysis.Cause})
	assert.Zero(t, g.Analysis.Time.Waiting)
	assert.InDelta(t, 35, g.Analysis.Time.Held, 1)
}

func TestMemoryThatAnEngineReservesIsNoSignOfAModelThatDoesNotFit(t *testing.T) {
	t.Parallel()
	log := logOfAnL4(t, 60, func(int) string { return "35, 12, 24" })
	for sums, doubted := range map[string]bool{
		"vllm:request_prefill_time_seconds_sum %d\nvllm:request_decode_time_seconds_sum %d\n": false,
		"llamacpp:prompt_seconds_total %d\nllamacpp:tokens_predicted_seconds_total %d\n":      true,
	} {
		before, after := testtools.WriteFile(t, "a.prom", fmt.Sprintf(sums, 0, 0)), testtools.WriteFile(t, "b.prom", fmt.Sprintf(sums, 1, 59))
		g := servingOf(t, nil, "--interval", "60s", before, after, log).GPUs[0]
		assert.Equal(t, doubted, strings.Contains(fmt.Sprint(g.Recommendations), "Check that the model fits"), sums)
	}
}

func TestTheCasesOfTriton(t *testing.T) {
	t.Parallel()
	folder := filepath.Join(testtools.Corpus(t), "..", "cases", "triton")
	for name, c := range map[string]struct{ model, verdict, has, lacks string }{
		"small-kv-cache":     {"tensorrt_llm", "kv_cache_bound", `only 5 running, far under the cap of 128.*kv_cache_free_gpu_mem_fraction`, "max_batch_size"},
		"summaries-only":     {"net", "infer_bound", `requests 400`, "idle"},
		"streaming-ensemble": {"postprocessing", "queue_bound", `200 requests for each of ensemble's`, "Add GPUs"},
		"thousand-in-flight": {"trt", "queue_bound", `Lower the concurrency, or add capacity.*Input time exceeds infer time`, "Run more instances"},
		"cache-gap":          {"net", "infer_bound", `cache_hits 20%.*1500 requests.*300 hits and 150 misses, and 1050 as neither`, `enable: true|66\.7`},
		"slow-model":         {"net", "infer_bound", `--cache-config.*Run more instances`, "instances will not"},
	} {
		for _, flags := range [][]string{nil, {"--interval", "10s"}} {
			args := append([]string{"report", filepath.Join(folder, name+".before.prom"), filepath.Join(folder, name+".after.prom")}, flags...)
			text := strings.Join(strings.Fields(gpuwhy(t, nil, args...).stdout), " ")
			assert.Regexp(t, `batch model `+c.verdict+` [^a-z]+`+c.model+` v1 .*`+c.has, text, "the worst model leads")
			assert.NotRegexp(t, c.lacks, text, name)
			assert.Contains(t, text, "its front end refuses", name)
		}
	}
	for _, m := range servingOf(t, nil, "--interval", "10s", filepath.Join(folder, "streaming-ensemble.before.prom"), filepath.Join(folder, "streaming-ensemble.after.prom")).Models {
		assert.InDelta(t, *m.Request, *m.Queue+*m.Input+*m.Infer+*m.Output+*m.Overhead, 0.01)
		assert.Equal(t, m.Name == "postprocessing", strings.Contains(fmt.Sprint(m.Findings), "unbatched"), m.Name)
	}
	replicas := servingOf(t, nil, filepath.Join(folder, "replica-1.prom"), filepath.Join(folder, "replica-2.prom"))
	require.Len(t, replicas.Models, 2)
	for _, m := range replicas.Models {
		assert.Equal(t, "queue_bound", m.Analysis.Bottleneck)
	}
}
