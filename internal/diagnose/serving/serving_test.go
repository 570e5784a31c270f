package serving_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
	"github.com/gpuwhy/gpuwhy/internal/source/inference"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/tritontest"
)

// All captures here are synthetic.

type model = tritontest.Model

var crowded = model{Name: "m", Queue: 40, Infer: 10}

func parse(tb testing.TB, text string) *inference.Capture {
	tb.Helper()
	capture, err := inference.Parse(strings.NewReader(text), inference.DefaultMaxBytes)
	require.NoError(tb, err)
	return capture
}

// judged takes captures 10 s apart.
func judged(t *testing.T, watched map[string]diagnose.Diagnosis, texts ...string) []serving.Model {
	t.Helper()
	var window inference.Window
	for i, text := range texts {
		capture := parse(t, text)
		capture.Time = time.Unix(int64(10*i), 0)
		window.Add(capture)
	}
	load := window.Load()
	return serving.Judge(&load, watched)
}

// steady judges the first model, by name, of a server that gets 100 requests a second for 50 s.
func steady(t *testing.T, text func(requests int) string) serving.Model {
	t.Helper()
	return judged(t, nil, text(0), text(1000), text(2000), text(3000), text(4000), text(5000))[0]
}

func adviceOf(m serving.Model) string { return fmt.Sprint(m.Advice) }

func findingsOf(m serving.Model) (names []string) {
	for _, f := range m.Findings {
		names = append(names, f.Name)
	}
	return names
}

func TestTheLargestPartIsTheVerdictAndItsAdviceNamesASetting(t *testing.T) {
	for verdict, c := range map[diagnose.Verdict]struct {
		model
		setting string
	}{
		diagnose.QueueBound:    {crowded, "instance_group"},
		diagnose.InputBound:    {model{Name: "m", Queue: 0.1, Input: 8, Infer: 1}, "data_type"},
		diagnose.InferBound:    {model{Name: "m", Queue: 0.1, Infer: 9}, "optimization"},
		diagnose.OutputBound:   {model{Name: "m", Queue: 0.1, Infer: 1, Output: 8}, "output tensors in config.pbtxt"},
		diagnose.OverheadBound: {model{Name: "m", Queue: 0.1, Infer: 1, Overhead: 8}, "--trace-config"},
	} {
		m := steady(t, c.After)
		assert.Equal(t, verdict, m.Verdict)
		assert.GreaterOrEqual(t, m.Confidence, 0.8)
		assert.Contains(t, adviceOf(m), c.setting)
		assert.InDelta(t, 100, m.Rate, 1e-9)
		assert.InDelta(t, m.Request, m.Queue+m.Input+m.Infer+m.Output+m.Overhead, 1e-9)
	}
	even := steady(t, model{Name: "m", Queue: 5, Infer: 4.5}.After)
	assert.Less(t, even.Confidence, 0.8)
	assert.Equal(t, []diagnose.Verdict{diagnose.InferBound}, even.Also)
}

func TestWhatCannotBeComputedIsAbsent(t *testing.T) {
	m := judged(t, nil, crowded.After(50), crowded.After(50))[0]
	assert.Equal(t, diagnose.Idle, m.Verdict)
	for _, figure := range []float64{m.Request, m.Queue, m.Overhead, m.BatchSize, m.FailureShare, m.CacheHitShare} {
		assert.True(t, math.IsNaN(figure))
	}
	noLatencies := steady(t, func(n int) string { return crowded.Series("nv_inference_request_success", float64(n)) })
	assert.Equal(t, diagnose.Unknown, noLatencies.Verdict)
	assert.Contains(t, adviceOf(noLatencies), "counter_latencies=true")
}

func TestTheGPUDecidesTheAdviceForAQueue(t *testing.T) {
	own := func(v diagnose.Verdict) map[string]diagnose.Diagnosis {
		return map[string]diagnose.Diagnosis{"GPU-a": {Verdict: v, Advice: []diagnose.Advice{{Priority: 1, Title: "Cool the GPU"}}}}
	}
	for _, c := range []struct {
		watched map[string]diagnose.Diagnosis
		gauge   float64
		addMore bool
	}{
		{nil, 0.1, true}, {nil, 0.97, false}, {own(diagnose.Unknown), 0.97, false},
		{own(diagnose.Underutilized), 0.97, true}, {own(diagnose.ComputeBound), 0.1, false}, {own(diagnose.ThermalThrottled), 0.1, false},
	} {
		gauges := tritontest.GPU("GPU-a", c.gauge)
		m := judged(t, c.watched, crowded.After(0)+gauges, crowded.After(1000)+gauges)[0]
		assert.Equal(t, c.addMore, strings.Contains(adviceOf(m), "instance_group"), c)
		assert.Equal(t, !c.addMore, strings.Contains(adviceOf(m), "more instances on it will not help"), c)
		assert.Equal(t, c.watched["GPU-a"].Verdict == diagnose.ThermalThrottled, strings.Contains(adviceOf(m), "Cool the GPU"), c)
	}
}

func TestAModelIsJoinedToItsOwnGPU(t *testing.T) {
	gauges := tritontest.GPU("GPU-a", 0.99) + tritontest.GPU("GPU-b", 0.05)
	for labels, title := range map[string]string{
		`,gpu_uuid="GPU-a"`: "Add GPUs, or make the model cheaper", `,gpu_uuid="GPU-b"`: "Run more instances", "": "Run more instances if the GPU has room",
	} {
		m := crowded
		m.Labels = labels
		assert.Equal(t, title, steady(t, func(n int) string { return m.After(n) + gauges }).Advice[0].Title)
	}
}

func TestEachPodOfTritonIsJudgedApartWithItsOwnGPU(t *testing.T) {
	pod := func(m model, name string, busy float64, requests int) string {
		m.Labels = fmt.Sprintf(",pod=%q", name)
		return m.After(requests) + strings.ReplaceAll(tritontest.GPU("GPU-"+name, busy), "}", m.Labels+"}")
	}
	var texts []string
	for n := 0; n <= 5000; n += 1000 {
		texts = append(texts, pod(model{Name: "m", Queue: 0.1, Infer: 10}, "a", 1, 9*n)+pod(crowded, "b", 0.1, n))
	}
	models := judged(t, nil, texts...)
	require.Len(t, models, 2)
	a, b := models[0], models[1]
	assert.Equal(t, []any{"a", diagnose.InferBound, []string{"GPU-a"}}, []any{a.Replica, a.Verdict, a.GPUs})
	assert.Equal(t, []any{"b", diagnose.QueueBound, []string{"GPU-b"}}, []any{b.Replica, b.Verdict, b.GPUs})
	assert.Equal(t, steady(t, func(n int) string { return pod(crowded, "b", 0.1, n) }).Advice, b.Advice)
}

func TestOnlyRequestsThatOverlapShouldBeBatched(t *testing.T) {
	assert.Equal(t, []string{"unbatched"}, findingsOf(steady(t, crowded.After)))
	assert.Empty(t, findingsOf(steady(t, model{Name: "m", Queue: 40, Infer: 40, Batch: 4}.After)))
	assert.Empty(t, findingsOf(steady(t, model{Name: "m", Queue: 0.05, Infer: 5}.After)))
	delayed := steady(t, model{Name: "m", Queue: 8, Infer: 0.5}.After)
	assert.Contains(t, adviceOf(delayed), "max_queue_delay_microseconds")
	assert.Equal(t, "Shorten the batcher's delay", delayed.Advice[0].Title)
}

func TestFailuresAreToldByTheirReason(t *testing.T) {
	failing := func(share float64, reason string) serving.Model {
		return steady(t, func(n int) string {
			return crowded.After(n) + crowded.Series(inference.FailureFamily, share*float64(n), `reason="`+reason+`"`)
		})
	}
	rejected := failing(0.25, "REJECTED")
	assert.Equal(t, diagnose.Failing, rejected.Verdict)
	assert.InDelta(t, 0.2, rejected.FailureShare, 1e-9)
	assert.Equal(t, []diagnose.Verdict{diagnose.QueueBound}, rejected.Also)
	assert.Contains(t, adviceOf(rejected), "default_timeout_microseconds")
	few := failing(0.01, "CANCELED")
	assert.Equal(t, diagnose.QueueBound, few.Verdict)
	assert.Contains(t, findingsOf(few), "failures")
	assert.Contains(t, adviceOf(few), "deadline")
}

func TestAnEnsembleIsNotBlamedForItsSteps(t *testing.T) {
	queueing := steady(t, func(n int) string {
		return model{Name: "a", Queue: 0.002, Infer: 10, Overhead: 40.2}.After(n) + crowded.After(n)
	})
	assert.Equal(t, diagnose.QueueBound, queueing.Verdict)
	assert.Contains(t, adviceOf(queueing), "m has the most of this time")
	assert.NotContains(t, adviceOf(queueing), "instance_group")
	assert.Empty(t, queueing.Findings)

	parallel := steady(t, func(n int) string { return model{Name: "a", Infer: 20, Overhead: -9}.After(n) + crowded.After(n) })
	assert.Equal(t, diagnose.InferBound, parallel.Verdict)
	assert.True(t, math.IsNaN(parallel.Overhead))
	assert.Contains(t, parallel.Detail, "100% of the time")
}

func TestACacheIsNotMistakenForBatchingOrOverhead(t *testing.T) {
	cached := func(hitShare, missMS float64) serving.Model {
		m := model{Name: "m", Queue: 0.02, Infer: 10 * (1 - hitShare), Overhead: missMS*(1-hitShare) + 0.01, Batch: 1 / (1 - hitShare)}
		return steady(t, func(n int) string {
			misses := (1 - hitShare) * float64(n)
			return strings.Replace(m.After(n), m.Series("nv_inference_count", float64(n)), m.Series("nv_inference_count", misses), 1) +
				m.Series("nv_cache_num_hits_per_model", float64(n)-misses) + m.Series("nv_cache_num_misses_per_model", misses) +
				m.Series("nv_cache_miss_duration_per_model", 1e3*missMS*misses)
		})
	}
	hitting := cached(0.9, 0.1)
	assert.Equal(t, diagnose.InferBound, hitting.Verdict)
	assert.InDelta(t, 0.9, hitting.CacheHitShare, 1e-9)
	assert.InDelta(t, 1, hitting.BatchSize, 1e-9)
	assert.Contains(t, hitting.Evidence, diagnose.Fact{Name: "compute_per_miss", Value: 10, Unit: "ms"})
	missing := cached(0, 30)
	assert.Contains(t, adviceOf(missing), "response_cache { enable: false }")
	assert.Contains(t, findingsOf(missing), "cache_unused")
}

func TestTrap1WarmUpIsNotInAnInterval(t *testing.T) {
	warmUp := model{Name: "m", Labels: `,_part="warm-up"`, Infer: 100_000}.After(1)
	assert.Equal(t, diagnose.Unknown, judged(t, nil, warmUp+crowded.After(10))[0].Verdict)
	assert.Equal(t, diagnose.QueueBound, judged(t, nil, warmUp+crowded.After(10), warmUp+crowded.After(110))[0].Verdict)
	load := parse(t, warmUp+crowded.After(110)).Lifetime()
	lifetime := serving.Judge(&load, nil)[0]
	assert.Contains(t, lifetime.Detail, "lifetime")
	assert.Less(t, lifetime.Confidence, 0.8)
}

func TestTrap2AModelsTwinSeriesAreAdded(t *testing.T) {
	labelled := crowded
	labelled.Labels = `,gpu_uuid="GPU-a"`
	models := judged(t, nil, crowded.After(0)+labelled.After(0), labelled.After(100)+crowded.After(20))
	require.Len(t, models, 1)
	assert.InDelta(t, 120, models[0].Successes, 0)
	assert.Equal(t, []string{"GPU-a"}, models[0].GPUs)
}

func TestTrap3NoFailuresIsNeverClaimedAsHealth(t *testing.T) {
	counted := steady(t, func(n int) string { return crowded.After(n) + crowded.Series(inference.FailureFamily, 0) })
	assert.InDelta(t, 0, counted.FailureShare, 0)
	assert.NotContains(t, fmt.Sprint(counted.Diagnosis), "fail")
	assert.True(t, math.IsNaN(steady(t, crowded.After).FailureShare))
}

func TestTrap4AGPUThatTritonCannotReadIsNotIdle(t *testing.T) {
	m := steady(t, func(n int) string {
		return crowded.After(n) + strings.Replace(tritontest.GPU("GPU-a", 0), "300", "0", 1)
	})
	assert.Contains(t, m.Detail, "cannot read its GPU")
	assert.Equal(t, "Run more instances if the GPU has room", m.Advice[0].Title)
}

func TestTrap5OnePollOfTheGPUProvesNothing(t *testing.T) {
	resting := tritontest.GPU("GPU-a", 0)
	assert.Contains(t, adviceOf(judged(t, nil, crowded.After(0)+resting, crowded.After(1000)+resting)[0]), "one poll")
	assert.NotContains(t, adviceOf(steady(t, func(n int) string { return crowded.After(n) + resting })), "one poll")
	endsResting := steady(t, func(n int) string {
		return crowded.After(n) + tritontest.GPU("GPU-a", map[bool]float64{true: 0.4, false: 1}[n == 5000])
	})
	assert.Contains(t, adviceOf(endsResting), "saturated")
}

func TestTrap6ZerosUnderLoadAreNotIdle(t *testing.T) {
	assert.Empty(t, judged(t, nil, "# TYPE nv_inference_count counter\nnv_cpu_utilization 0.5\n"))
	for _, sign := range []string{tritontest.GPU("GPU-a", 0.99), crowded.Series("nv_trt_llm_request_metrics", 8, `request_type="active"`)} {
		assert.Equal(t, diagnose.Unknown, steady(t, func(int) string { return crowded.After(0) + sign }).Verdict)
	}
}

func TestTrap7AnLLMIsJudgedByItsEngine(t *testing.T) {
	llm := model{Name: "m", Queue: 0.05, Infer: 2000}
	engine := func(used, waiting float64) serving.Model {
		return steady(t, func(n int) string {
			return llm.After(n) + llm.Series("nv_trt_llm_kv_cache_block_metrics", used, `kv_cache_block_type="used"`) +
				llm.Series("nv_trt_llm_kv_cache_block_metrics", 100, `kv_cache_block_type="max"`) +
				llm.Series("nv_trt_llm_request_metrics", waiting, `request_type="waiting"`)
		})
	}
	assert.Equal(t, []diagnose.Verdict{diagnose.KVCacheBound, diagnose.QueueBound, diagnose.InferBound, diagnose.InferBound},
		[]diagnose.Verdict{engine(98, 20).Verdict, engine(40, 20).Verdict, engine(98, 0).Verdict, engine(40, 0).Verdict})
	assert.Empty(t, engine(40, 0).Findings, "its batch size of 1 proves nothing")
	assert.Contains(t, adviceOf(engine(98, 20)), "kv_cache_free_gpu_mem_fraction")

	handedOff := func(firstToken float64) diagnose.Verdict {
		return steady(t, func(n int) string {
			return model{Name: "m", Queue: 0.05, Overhead: 0.5}.After(n) + llm.Series("vllm:e2e_request_latency_seconds_count", float64(n)) +
				llm.Series("vllm:e2e_request_latency_seconds_sum", 2*float64(n)) + llm.Series("vllm:time_to_first_token_seconds_count", float64(n)) +
				llm.Series("vllm:time_to_first_token_seconds_sum", firstToken*float64(n))
		}).Verdict
	}
	assert.Equal(t, []diagnose.Verdict{diagnose.DecodeBound, diagnose.Unknown}, []diagnose.Verdict{handedOff(0.1), handedOff(1.8)})
}

func TestTrap8SummariesAreUsedAndNeverAskedFor(t *testing.T) {
	summaries := strings.NewReplacer("_duration_us", "_summary_us_sum")
	assert.Equal(t, steady(t, crowded.After).Diagnosis, steady(t, func(n int) string { return summaries.Replace(crowded.After(n)) }).Diagnosis)
	both := steady(t, func(n int) string {
		return crowded.After(n) + crowded.Series("nv_inference_queue_summary_us_sum", 40e3*float64(n))
	})
	assert.InDelta(t, 0.04, both.Queue, 1e-9)
	assert.NotContains(t, adviceOf(steady(t, func(n int) string { return crowded.Series("nv_inference_request_success", float64(n)) })), "summar")
}

func TestTrap9PendingIsNotQueueTime(t *testing.T) {
	quick := model{Name: "m", Queue: 0.1, Infer: 9}
	pending := func(count int) string { return quick.Series("nv_inference_pending_request_count", float64(count)) }
	assert.Equal(t, diagnose.InferBound, steady(t, func(n int) string { return quick.After(n) + pending(30) }).Verdict)
	assert.Equal(t, diagnose.QueueBound, steady(t, func(n int) string { return crowded.After(n) + pending(0) }).Verdict)
	assert.Equal(t, diagnose.Unknown, steady(t, func(int) string { return quick.After(7) + pending(30) }).Verdict)
	assert.Contains(t, findingsOf(steady(t, func(n int) string { return crowded.After(n) + pending(n/2) })), "queue_growing")
}

// BenchmarkThousandModels parses a capture with the families of a default server, and judges it against the one before.
func BenchmarkThousandModels(b *testing.B) {
	text := func(requests int) string {
		var all strings.Builder
		for i := range 1000 {
			m := model{Name: fmt.Sprint("model_", i), Queue: float64(i % 20), Infer: 10, Overhead: float64(i % 7)}
			all.WriteString(m.After(requests) + m.Series("nv_inference_pending_request_count", 2) + m.Series("nv_model_load_duration_secs", 0.4))
			for _, reason := range []string{"OTHER", "BACKEND", "CANCELED", "REJECTED"} {
				all.WriteString(m.Series(inference.FailureFamily, 0, `reason="`+reason+`"`))
			}
		}
		return all.String() + tritontest.GPU("GPU-a", 0.5)
	}
	before, after := parse(b, text(100)), text(200)
	for b.Loop() {
		var window inference.Window
		window.Add(before)
		window.Add(parse(b, after))
		load := window.Load()
		require.Len(b, serving.Judge(&load, nil), 1000)
	}
}
