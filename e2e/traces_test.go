package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/kinetotest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

func realTrace(t *testing.T, name string) string {
	return filepath.Join(testtools.Corpus(t), "traces", name)
}

func adviceOf(g report.GPU) string { return fmt.Sprint(g.Analysis.Detail, g.Recommendations) }

func TestEveryFigureOfARealTraceIsAShareOfOneSpan(t *testing.T) {
	t.Parallel()
	for _, row := range testtools.Table(t, "traces", "MANIFEST.tsv") {
		if row["verdict"] == "" {
			continue
		}
		g := reportOf(t, nil, realTrace(t, row["file"]))[0]
		trace, account, shares := g.Profile.Trace, g.Analysis.Time, map[string]float64{}
		for _, part := range trace.Division {
			shares[part.Name] = part.Share
		}
		for _, gaps := range trace.Gaps {
			shares["blamed"] += gaps.Share
		}
		for _, class := range trace.Classes {
			shares["classes"] += class.Share
		}
		assert.InDelta(t, shares["gaps"], shares["blamed"], 0.002, row["file"])
		assert.InDelta(t, shares["kernels"]+shares["collectives"], shares["classes"], 0.002, row["file"])
		assert.InDelta(t, shares["gaps"], account.Waiting/trace.Seconds, 0.002, row["file"])
		assert.InDelta(t, shares["collectives"], account.Peers/trace.Seconds, 0.002, row["file"])
		assert.InEpsilon(t, trace.Seconds, account.Waiting+account.Copying+account.Peers+account.Working, 0.002, row["file"])

		// The manifest counts the collectives that are not NCCL's as compute.
		if idle, err := strconv.ParseFloat(row["idle_pct"], 64); err == nil {
			compute, _ := strconv.ParseFloat(row["compute_pct"], 64)
			if !slices.ContainsFunc(trace.Kernels, func(k report.Kernel) bool { return strings.HasPrefix(k.Name, "nccl") }) {
				shares["kernels"] += shares["collectives"]
			}
			assert.InDelta(t, idle, 100*shares["gaps"], 2, row["file"])
			assert.InDelta(t, compute, 100*shares["kernels"], 2, row["file"])
		}
	}
}

func TestTheAdviceOnRealTraces(t *testing.T) {
	t.Parallel()
	for file, c := range map[string]struct {
		stepMS     float64
		has, lacks string
	}{
		"resnet-no-workers.json.gz":     {175, `loads data.*has no workers.*pin_memory`, "CUDA graphs"},
		"mnist-nested-ranges.sqlite.gz": {154, `in "Data loading".*workers do not keep up`, `"Train"`},
		"unet-16-workers.sqlite.gz":     {187, `between the ranges "step N".*DALI.*channels_last`, "(?i)pin"},
		"jax-compiling.sqlite.gz":       {1.8, `compiles.*"XlaCompile".*JAX_COMPILATION_CACHE_DIR`, "(?i)loader|workers"},
		"mlp-eager.json.gz":             {2.56, `Launch-bound.*up to 3 times.*CUDA graphs.*batch size`, "(?i)loader"},
		"mlp-graph.json.gz":             {0.95, `TF32 matrix products`, "CUDA graphs"},
		"timesformer.json.gz":           {380, `43% of the time.*scaled_dot_product_attention.*multiples of 8`, "bfloat16"},
		"vit-fp32.sqlite.gz":            {1207, `84% of the time is in FP32 attention.*bfloat16`, "scaled_dot_product"},
		"vit-bf16.sqlite.gz":            {290, `BF16 attention`, "bfloat16|scaled_dot_product|well used"},
		"dlrm-collectives.json.gz":      {77, `19% of the time only collectives.*all ranks' traces`, "(?i)loader"},
		"no-kernels.sqlite.gz":          {0, `No kernel ran`, "counters"},
	} {
		g := reportOf(t, nil, realTrace(t, file))[0]
		assert.Regexp(t, c.has, adviceOf(g), file)
		assert.NotRegexp(t, c.lacks, adviceOf(g), file)
		if c.stepMS > 0 {
			assert.InEpsilon(t, c.stepMS, *g.Profile.Steps.Mean, 0.03, file)
		}
	}
}

func speedOf(t *testing.T, args ...string) report.Speed {
	t.Helper()
	var c report.Comparison
	require.NoError(t, json.Unmarshal([]byte(gpuwhy(t, nil, append([]string{"compare", "--json"}, args...)...).stdout), &c))
	return c.Speed
}

func TestCompareOfRealTracesLeadsWithTheSpeed(t *testing.T) {
	t.Parallel()
	fp32, bf16, page := realTrace(t, "vit-fp32.sqlite.gz"), realTrace(t, "vit-bf16.sqlite.gz"), filepath.Join(t.TempDir(), "change.html")
	assert.Regexp(t, `(?s)^Speed:  4\.2 times as fast.*Uses +working +1,20\d -> 28\d\.\d +ms a step.*Classes +attention`,
		gpuwhy(t, nil, "compare", "--html", page, fp32, bf16).stdout)
	assert.Regexp(t, `(?s)4\.2 times as fast.*<table class="changes">.*attention`, contentOf(t, page))
	assert.Equal(t, report.SameSpeed, speedOf(t, bf16, realTrace(t, "vit-bf16-fused.sqlite.gz")).Change)
	graph := speedOf(t, realTrace(t, "mlp-eager.json.gz"), realTrace(t, "mlp-graph.json.gz"))
	assert.Equal(t, report.Faster, graph.Change)
	assert.InDelta(t, 2.8, *graph.Ratio, 0.15)
	assert.Equal(t, 3, gpuwhy(t, nil, "compare", "--fail-on", "slower", bf16, fp32).exit)
}

func TestWithoutStepsCompareGoesByTheSameKernels(t *testing.T) {
	t.Parallel()
	once := func(gap time.Duration, names ...string) string {
		trace := kinetotest.New(t, kinetotest.Process{})
		for i, name := range names {
			start := time.Duration(i) * (time.Millisecond + gap)
			trace.Kernel(name, start-time.Microsecond, start, time.Millisecond)
		}
		return trace.Done()
	}
	speed := speedOf(t, once(3*time.Millisecond, "a", "b", "c"), once(0, "a", "b", "c"))
	assert.Equal(t, []any{"kernels", 3.0}, []any{*speed.Basis, *speed.Ratio})
	assert.Equal(t, report.UnknownSpeed, speedOf(t, once(0, "a", "b", "c"), once(0, "d", "e", "f")).Change)
}

func TestTheLastRankOfARealJobIsNamedWithDoubt(t *testing.T) {
	t.Parallel()
	text := strings.Join(strings.Fields(gpuwhy(t, nil, "report", realTrace(t, "eight-ranks")).stdout), " ")
	assert.Regexp(t, `^8 ranks of one job Answer The others wait for rank 7.*doubtful.*1 step`, text)
	gather := reportOf(t, nil, realTrace(t, "all-gather"))
	assert.Equal(t, "rank4.sqlite.gz", *gather[0].Profile.Ranks.Last)
	two := reportOf(t, nil, realTrace(t, "two-ranks"))[0].Profile
	assert.Nil(t, two.Ranks.Last)
	assert.Contains(t, two.Ranks.Detail, "2 of the job's 128 ranks")
	assert.InDelta(t, 0.276, two.Trace.Communication.Exposed, 0.002)
}

// rankTrace has 10 steps of 10 ms: work that lasts as given, and an all-reduce that overlaps it by 1 ms and fills the rest.
func rankTrace(t *testing.T, rank int, from, work time.Duration) string {
	return unevenRankTrace(t, rank, from, func(int) time.Duration { return work })
}

func unevenRankTrace(t *testing.T, rank int, from time.Duration, workOf func(step int) time.Duration) string {
	const step = 10 * time.Millisecond
	trace := kinetotest.New(t, kinetotest.Process{GPU: rank, Rank: rank, Ranks: 3})
	for i := range 10 {
		start, work := from+time.Duration(i)*step, workOf(i)
		trace.Range(fmt.Sprint("ProfilerStep#", i), start-time.Millisecond, step).Kernel("ampere_sgemm_128x64_nn", start-time.Microsecond, start, work).
			Kernel("ncclDevKernel_AllReduce_Sum_f32_RING_LL", start, start+work-time.Millisecond, step-work+time.Millisecond)
	}
	return trace.Done()
}

func TestRanksThatWaitAreToldWhoFor(t *testing.T) {
	t.Parallel()
	const ms = time.Millisecond
	gpus := reportOf(t, nil, rankTrace(t, 0, 0, 4*ms), rankTrace(t, 1, 0, 9*ms), rankTrace(t, 2, 0, 4*ms), rankTrace(t, 0, time.Hour, 4*ms))
	waiter, last, nextHour := gpus[0], gpus[1], gpus[3]
	assert.Equal(t, []any{1, false, "slow_peer"}, []any{*waiter.Profile.Ranks.LastRank, waiter.Profile.Ranks.Doubtful, *waiter.Analysis.Cause})
	assert.Equal(t, report.Communication{Seconds: 0.07, Exposed: 0.6, Overlapped: 0.1}, *waiter.Profile.Trace.Communication)
	assert.Equal(t, "Look at rank 1 first", waiter.Recommendations[0].Title)
	assert.NotContains(t, adviceOf(waiter), "all ranks' traces")
	assert.Len(t, last.Outliers, 1)
	assert.Nil(t, nextHour.Profile.Ranks)

	even := reportOf(t, nil, rankTrace(t, 0, 0, 4*ms), rankTrace(t, 1, 0, 4*ms+ms/10))
	assert.Nil(t, even[0].Profile.Ranks.Last)
	assert.Empty(t, even[1].Outliers)
}

func TestNoRankIsBlamedForOneLateStepOrForItsTurn(t *testing.T) {
	t.Parallel()
	ranksOf := func(late func(rank, step int) bool) []report.GPU {
		var paths []string
		for rank := range 3 {
			paths = append(paths, unevenRankTrace(t, rank, 0, func(step int) time.Duration {
				return map[bool]time.Duration{true: 9500 * time.Microsecond, false: 2 * time.Millisecond}[late(rank, step)]
			}))
		}
		return reportOf(t, nil, paths...)
	}
	once, inTurn := ranksOf(func(rank, step int) bool { return rank == 2 && step == 0 }), ranksOf(func(rank, step int) bool { return rank == step%2 })
	assert.Contains(t, once[0].Profile.Ranks.Detail, "late in one of 10 steps")
	assert.Contains(t, inTurn[0].Profile.Ranks.Detail, "in turn")
	assert.Equal(t, "Even out the ranks' steps", inTurn[2].Recommendations[0].Title)
	assert.NotContains(t, adviceOf(inTurn[2]), "topo")
	for _, g := range slices.Concat(once, inTurn) {
		assert.Empty(t, g.Outliers)
	}
}

func TestCuringAStallThatRecursIsAChange(t *testing.T) {
	t.Parallel()
	stalling := func(stalls ...int) string {
		trace, at := kinetotest.New(t, kinetotest.Process{}), time.Duration(0)
		for i := range 16 {
			wait := map[bool]time.Duration{true: 150 * time.Millisecond, false: time.Millisecond}[slices.Contains(stalls, i)]
			trace.Range(fmt.Sprint("ProfilerStep#", i), at, wait+20*time.Millisecond).Kernel("gemm", at+wait-time.Microsecond, at+wait, 20*time.Millisecond)
			at += wait + 20*time.Millisecond
		}
		return trace.Done()
	}
	assert.Equal(t, report.Faster, speedOf(t, stalling(7, 15), stalling()).Change)
	assert.Equal(t, report.UnknownSpeed, speedOf(t, stalling(7), stalling()).Change, "one stall may be chance, and is no proof of no change")
}

func TestAdviceLeavesOutWhatATraceShowsDone(t *testing.T) {
	t.Parallel()
	const ms = time.Millisecond
	loop := func(upload string) string {
		trace := kinetotest.New(t, kinetotest.Process{})
		for i := range time.Duration(6) {
			start := 10 * i * ms
			trace.Range(fmt.Sprint("ProfilerStep#", int(i)), start, 10*ms).Range(kinetotest.LoaderWithWorkers, start, 6*ms).
				Copy(upload, 1<<24, start+6*ms, start+6*ms, 2*ms).Kernel("ampere_sgemm_128x64_nn", start+7*ms, start+8*ms, 2*ms)
		}
		return adviceOf(reportOf(t, nil, trace.Done())[0])
	}
	assert.Contains(t, loop(kinetotest.PageableUpload), "pin_memory")
	pinned := loop(kinetotest.PinnedUpload)
	assert.NotContains(t, pinned, "pin_memory")
	assert.Contains(t, pinned, "up to 4.5 times", "54 ms hold 12 of kernels, and the copies go with the waits")

	graph := kinetotest.New(t, kinetotest.Process{}).Call("cudaGraphLaunch", 0, time.Microsecond)
	for i := range time.Duration(500) {
		graph.KernelOfLastCall("add", ms+4*i*time.Microsecond, 2*time.Microsecond)
	}
	assert.NotContains(t, adviceOf(reportOf(t, nil, graph.Done())[0]), "Replay the launches")
}

func TestEmptyColumnsAreLeftOut(t *testing.T) {
	t.Parallel()
	path, page := kinetotest.New(t, kinetotest.Process{}).Train(kinetotest.Training{Steps: 3, Kernels: 6}).Done(), filepath.Join(t.TempDir(), "p.html")
	assert.Regexp(t, `Kernels +Share +Time +Launches +Name\n`, gpuwhy(t, nil, "report", "--html", page, path).stdout)
	html, err := os.ReadFile(page)
	require.NoError(t, err)
	assert.NotContains(t, string(html), ">DRAM<")
}
