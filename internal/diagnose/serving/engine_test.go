package serving_test

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
	"github.com/gpuwhy/gpuwhy/internal/source/inference"
)

// vllm is a synthetic engine. A request has 1000 tokens of prompt and 101 of answer, and its times are in seconds.
type vllm struct {
	labels                       string
	queue, prefill, decode, rest float64
	together, preempted          float64 // requests in a step, and preemptions of each request
	running, waiting, used       float64
	settings                     string
	prompt                       float64 // tokens, in place of the 1000
}

func (v vllm) after(requests int) string {
	var text strings.Builder
	n, labels := float64(requests), cmp.Or(v.labels, `engine="0"`)+`,model_name="m"`
	put := func(name string, value float64) { fmt.Fprintf(&text, "vllm:%s{%s} %g\n", name, labels, value) }
	for name, mean := range map[string]float64{
		"e2e_request_latency_seconds": v.queue + v.prefill + v.decode + v.rest, "time_to_first_token_seconds": v.queue + v.prefill + v.rest,
		"request_queue_time_seconds": v.queue, "request_prefill_time_seconds": v.prefill, "request_decode_time_seconds": v.decode,
	} {
		put(name+"_count", n)
		put(name+"_sum", mean*n)
	}
	for name, value := range map[string]float64{
		"prompt_tokens_total": cmp.Or(v.prompt, 1000) * n, "generation_tokens_total": 101 * n, "num_preemptions_total": math.Floor(v.preempted * n),
		"inter_token_latency_seconds_count": 100 * n, "inter_token_latency_seconds_sum": v.decode * n, "iteration_tokens_total_count": 100 * n / cmp.Or(v.together, 7),
		"num_requests_running": v.running, "num_requests_waiting": v.waiting, "kv_cache_usage_perc": v.used,
	} {
		put(name, value)
	}
	return text.String() + fmt.Sprintf("vllm:cache_config_info{%s,%s} 1\n", cmp.Or(v.labels, `engine="0"`), cmp.Or(v.settings, `kv_cache_size_tokens="500000"`))
}

func pair(t *testing.T, text func(requests int) string) serving.Model {
	t.Helper()
	return judged(t, nil, text(100), text(1100))[0]
}

func TestAnEnginesLargestPartIsItsVerdictWhileEveryGaugeReadsZero(t *testing.T) {
	for verdict, c := range map[diagnose.Verdict]struct {
		vllm
		flag string
	}{
		diagnose.QueueBound:    {vllm{queue: 9, decode: 2, together: 61}, "--max-num-seqs 128"},
		diagnose.PrefillBound:  {vllm{prefill: 9, decode: 2}, "--max-num-batched-tokens"},
		diagnose.DecodeBound:   {vllm{prefill: 1, decode: 9}, "--speculative-config"},
		diagnose.OverheadBound: {vllm{rest: 9, decode: 2}, "--api-server-count"},
		diagnose.KVCacheBound:  {vllm{decode: 9, preempted: 0.1}, "--max-num-seqs 408"},
	} {
		m := pair(t, c.after)
		assert.Equal(t, verdict, m.Verdict, m.Detail)
		assert.Contains(t, adviceOf(m), c.flag)
		assert.InDelta(t, m.Engine.Request.Mean, m.Engine.Queue+m.Engine.Prefill+m.Engine.Decode+m.Engine.Rest, 1e-9)
		assert.InDelta(t, 10_100, m.Engine.GenerationRate, 1e-6)
	}
	assert.Equal(t, diagnose.Idle, pair(t, func(int) string { return vllm{decode: 1}.after(5) }).Verdict)
	assert.Equal(t, diagnose.Unknown, judged(t, nil, vllm{decode: 1}.after(5))[0].Verdict, "a first scrape has no interval")
}

func TestStepsThatAlsoReadPromptsCountAsPrefill(t *testing.T) {
	// A fifth of the gaps take 150 ms and more, and the others 15 ms.
	stalling := func(settings string) serving.Model {
		return pair(t, func(n int) string {
			text := vllm{prefill: 0.5, decode: 4.3, settings: settings}.after(n)
			for bound, share := range map[string]int{"0.01": 0, "0.025": 80, "0.15": 80, "0.2": 100, "+Inf": 100} {
				text += fmt.Sprintf("vllm:inter_token_latency_seconds_bucket{engine=\"0\",model_name=\"m\",le=%q} %d\n", bound, share*n)
			}
			return text
		})
	}
	off, on := stalling(`enable_prefix_caching="False"`), stalling(`enable_prefix_caching="True"`)
	assert.Equal(t, []any{diagnose.PrefillBound, serving.PrefixCacheOff}, []any{off.Verdict, off.Cause})
	assert.InDelta(t, 3/4.3, off.Engine.Stalled, 1e-9)
	assert.InDelta(t, 0.175, off.Engine.TokenGap.P90, 1e-9)
	assert.Contains(t, off.Advice[0].Actions[0], "--enable-prefix-caching")
	assert.NotContains(t, adviceOf(on), "--enable-prefix-caching")
	assert.Empty(t, on.Findings, "few hits are no fault")
}

func TestStepsThatAllReadPromptsAreEvenAndStillCountAsPrefill(t *testing.T) {
	// A step has 6400 tokens of others' prompts, and every gap takes 800 ms.
	even := func(v vllm) serving.Model {
		v.prompt, v.decode, v.settings = 40_400, 80, `enable_prefix_caching="False"`
		return pair(t, func(n int) string {
			return v.after(n) + buckets("inter_token_latency_seconds", 100*n, map[string]float64{"0.75": 0, "1": 1, "+Inf": 1})
		})
	}
	m := even(vllm{prefill: 6, together: 17})
	assert.Equal(t, []any{diagnose.PrefillBound, serving.PrefixCacheOff}, []any{m.Verdict, m.Cause})
	assert.InDelta(t, 0.86, m.Engine.Stalled, 0.01)
	assert.Equal(t, diagnose.DecodeBound, even(vllm{prefill: 6, together: 1}).Verdict, "alone, nobody holds it up")
	assert.Equal(t, diagnose.DecodeBound, even(vllm{prefill: 0.8, together: 17}).Verdict, "another engine read the prompts")

	queued := even(vllm{queue: 200, prefill: 6, together: 16})
	assert.Equal(t, []any{diagnose.QueueBound, diagnose.Cause("")}, []any{queued.Verdict, queued.Cause}, "16 is a usual cap only by chance")
	assert.NotContains(t, adviceOf(queued), "--max-num-seqs")
}

// buckets takes the share of the count up to each bound.
func buckets(family string, count int, shares map[string]float64) (text string) {
	for bound, share := range shares {
		text += fmt.Sprintf("vllm:%s_bucket{engine=\"0\",model_name=\"m\",le=%q} %g\n", family, bound, share*float64(count))
	}
	return text
}

func TestAPercentileThatOtherFiguresRuleOutIsLeftOut(t *testing.T) {
	for mean, placed := range map[float64]bool{0.012: false, 0.017: true, 0.024: false} {
		m := pair(t, func(n int) string {
			return vllm{decode: 100 * mean}.after(n) + buckets("inter_token_latency_seconds", 100*n, map[string]float64{"0.01": 0, "0.025": 1, "+Inf": 1})
		})
		assert.Equal(t, []bool{placed, placed}, []bool{!math.IsNaN(m.Engine.TokenGap.P50), !math.IsNaN(m.Engine.TokenGap.P90)}, mean)
	}
	m := pair(t, func(n int) string {
		return vllm{queue: 13, decode: 0.5}.after(n) + buckets("time_to_first_token_seconds", n, map[string]float64{"10": 0, "20": 1, "+Inf": 1}) +
			buckets("e2e_request_latency_seconds", n, map[string]float64{"10": 0, "15": 1, "+Inf": 1})
	})
	assert.InDelta(t, 12.5, m.Engine.Request.P50, 1e-9)
	assert.True(t, math.IsNaN(m.Engine.FirstToken.P50), "its bucket would put it at 15 s")
}

func TestAnEngineThatHoldsRequestsAndTakesNoStep(t *testing.T) {
	held := vllm{decode: 2, running: 8, waiting: 40, used: 0.2}.after(100)
	m := steady(t, func(int) string { return held })
	require.Equal(t, []string{"no_progress"}, findingsOf(m))
	assert.Equal(t, []any{diagnose.Unknown, diagnose.Critical}, []any{m.Verdict, m.Findings[0].Severity})
	assert.Contains(t, m.Detail, "holds 48 requests and makes no progress")
	assert.NotContains(t, adviceOf(m), "max-num-seqs")
	assert.Equal(t, diagnose.Warning, judged(t, nil, held, held)[0].Findings[0].Severity, "one prompt can take 10 s")

	assert.Empty(t, judged(t, nil, vllm{decode: 2, used: 0.2}.after(100), held)[0].Findings, "they may have just come")
	assert.Empty(t, judged(t, nil, held, vllm{decode: 2, running: 8, waiting: 40, used: 0.3}.after(100))[0].Findings, "a prompt is being read")
}

func TestTheFrontEndsErrorsAreFailures(t *testing.T) {
	answering := func(handler, status, others string) []serving.Model {
		text := func(n int) string {
			text := vllm{decode: 9}.after(n) + fmt.Sprintf("http_requests_total{handler=\"/v1/chat/completions\",status=\"2xx\"} %d\n", n) +
				fmt.Sprintf("http_requests_total{handler=%q,status=%q} %d\n", handler, status, 4*n)
			if others != "" {
				text += vllm{labels: others, decode: 9}.after(n)
			}
			return text
		}
		return judged(t, nil, text(100), text(300))
	}
	m := answering("/v1/completions", "5xx", "")[0]
	assert.Equal(t, []any{diagnose.Failing, 800.0, 0.8}, []any{m.Verdict, m.Failures, m.FailureShare})
	assert.Equal(t, diagnose.DecodeBound, answering("/health", "5xx", "")[0].Verdict)
	assert.Equal(t, diagnose.DecodeBound, answering("/v1/completions", "4xx", "")[0].Verdict)

	shared := answering("/v1/completions", "5xx", `engine="1"`)[1]
	assert.Equal(t, diagnose.Failing, shared.Verdict)
	assert.True(t, math.IsNaN(shared.Failures), "nothing shows whose they were")
}

func TestSGLangsRefusalsAreFailures(t *testing.T) {
	for _, labels := range []string{`endpoint=%q`, `endpoint="metrics",exported_endpoint=%q`} {
		refusing := func(path string) serving.Model {
			return steady(t, func(n int) string {
				answers := `sglang:http_responses_total{` + labels + `,method="POST",status_code=%q} %d` + "\n"
				return fmt.Sprintf("sglang:e2e_request_latency_seconds_count{model_name=\"m\"} %d\nsglang:e2e_request_latency_seconds_sum{model_name=\"m\"} %[1]d\n", n) +
					fmt.Sprintf(answers, "/generate", "200", n) + fmt.Sprintf(answers, path, "503", n/4)
			})
		}
		m := refusing("/v1/chat/completions")
		assert.Equal(t, []any{diagnose.Failing, 0.2}, []any{m.Verdict, m.FailureShare}, labels)
		assert.NotEqual(t, diagnose.Failing, refusing("/health").Verdict, labels)
	}
}

func TestEachPodOfAModelIsJudgedApart(t *testing.T) {
	both := func(n int) string {
		return vllm{labels: `pod="a",engine="0"`, decode: 9}.after(n) + fmt.Sprintf("process_cpu_seconds_total{pod=\"a\"} %d\n", n/500) +
			vllm{labels: `pod="b",engine="0"`, decode: 9, preempted: 0.5, settings: `cache_dtype="fp8"`}.after(n)
	}
	models := judged(t, nil, both(0), both(1000))
	require.Len(t, models, 2)
	a, b := models[0], models[1]
	assert.Equal(t, []any{"a/0", diagnose.DecodeBound, 1000.0, "", 2.0}, []any{a.Replica, a.Verdict, a.Successes, a.Engine.CacheType, a.Engine.FrontEndSeconds})
	assert.Equal(t, []any{"b/0", diagnose.KVCacheBound, "fp8"}, []any{b.Replica, b.Verdict, b.Engine.CacheType})
	assert.True(t, math.IsNaN(b.Engine.FrontEndSeconds))
}

func TestAQueueThatNoFinishedRequestShowsYet(t *testing.T) {
	m := steady(t, vllm{queue: 0.03, decode: 5, running: 16, waiting: 64, used: 0.3}.after)
	assert.Equal(t, []any{diagnose.QueueBound, serving.SequenceCap}, []any{m.Verdict, m.Cause})
	assert.Contains(t, m.Detail, "no more than 16 run")
	assert.Contains(t, adviceOf(m), "--max-num-seqs 48. That can just move the wait", "16 fill 30% of the cache")
}

func TestAQueueNeedNotBeACaps(t *testing.T) {
	budget := pair(t, vllm{queue: 9, prefill: 1, decode: 2, together: 37}.after)
	assert.Equal(t, []any{diagnose.QueueBound, diagnose.Cause("")}, []any{budget.Verdict, budget.Cause})
	assert.Contains(t, budget.Advice[0].Actions[0], "raise --max-num-batched-tokens")
	assert.Contains(t, adviceOf(budget), "--max-num-seqs allows")
	assert.NotRegexp(t, `--max-num-seqs \d`, adviceOf(budget), "no cap shows, so there is none to double")

	// Two long prompts leave no room for a third.
	assert.Equal(t, diagnose.KVCacheBound, steady(t, vllm{queue: 9, decode: 2, running: 2, waiting: 9, used: 0.75}.after).Verdict)
	assert.Equal(t, diagnose.KVCacheBound, pair(t, vllm{queue: 9, decode: 2, together: 31, settings: `kv_cache_size_tokens="35000"`}.after).Verdict)
}

func TestAFewPreemptionsAreHarmless(t *testing.T) {
	m := pair(t, vllm{decode: 9, preempted: 0.015}.after)
	assert.Equal(t, diagnose.DecodeBound, m.Verdict)
	assert.Equal(t, []string{"preemptions"}, findingsOf(m))
}

func TestWhatIsOnIsNotAdvised(t *testing.T) {
	tuned := pair(t, vllm{decode: 9, preempted: 0.1, settings: `cache_dtype="fp8",gpu_memory_utilization="0.95",enable_prefix_caching="True"`}.after)
	assert.NotRegexp(t, `kv-cache-dtype|gpu-memory-utilization|prefix-caching`, adviceOf(tuned))
	assert.Contains(t, adviceOf(pair(t, vllm{decode: 9, preempted: 0.1, settings: `gpu_memory_utilization="0.8"`}.after)), "from 0.8 by a little")

	guessing := pair(t, func(n int) string {
		return strings.ReplaceAll(vllm{decode: 9}.after(n)+`vllm:spec_decode_num_draft_tokens_total{engine="0",model_name="m"} 1`+"\n", `"m"`, `"m-AWQ"`)
	})
	assert.NotRegexp(t, `speculative|quantised`, adviceOf(guessing))
	assert.InDelta(t, 7, guessing.Engine.RequestsAStep, 1e-9)
}

func TestAbortsAndErrorsAreNoSuccessesAndOldNamesAreNotAdded(t *testing.T) {
	m := pair(t, func(n int) string {
		text := vllm{decode: 9, used: 0.6}.after(n)
		for name, value := range map[string]float64{
			`request_success_total{finished_reason="stop",`: 0.7 * float64(n), `request_success_total{finished_reason="abort",`: 0.2 * float64(n),
			`request_success_total{finished_reason="error",`: 0.1 * float64(n), "request_success_created{": 1.8e9,
			"gpu_cache_usage_perc{": 0.6, "time_per_output_token_seconds_count{": 100 * float64(n),
		} {
			text += fmt.Sprintf("vllm:%sengine=\"0\",model_name=\"m\"} %g\n", name, value)
		}
		return text
	})
	assert.Equal(t, diagnose.Failing, m.Verdict)
	assert.InDeltaSlice(t, []float64{700, 100, 0.6, 0.09}, []float64{m.Successes, m.Failures, m.Engine.KVCacheUsed, m.Engine.TokenGap.Mean}, 1e-6)
	assert.Contains(t, findingsOf(m), "aborted")
}

func TestEachEngineOfAServerIsJudgedApart(t *testing.T) {
	both := func(n int) string {
		return vllm{decode: 9, used: 0.5, running: 3}.after(n) + vllm{labels: `engine="1"`, decode: 9, used: 0.98, running: 9, waiting: 9}.after(n)
	}
	models := judged(t, nil, both(0), both(1000))
	require.Len(t, models, 2)
	assert.Equal(t, []any{diagnose.DecodeBound, "1", diagnose.KVCacheBound}, []any{models[0].Verdict, models[1].Replica, models[1].Verdict})
}

func TestARestartCountsFromZero(t *testing.T) {
	engine := vllm{decode: 9}
	m := judged(t, nil, engine.after(100_000), engine.after(50))[0]
	assert.InDelta(t, 505, m.Engine.GenerationRate, 1e-9)

	started := func(at, requests int) string {
		return engine.after(requests) + fmt.Sprintln("process_start_time_seconds", at)
	}
	assert.Equal(t, diagnose.Unknown, judged(t, nil, started(1000, 50), started(2000, 100_000))[0].Verdict, "another process's counters are not subtracted")
}

func TestSGLangsRanksPrioritiesAndWholeAnswers(t *testing.T) {
	for _, prefix := range []string{"sglang:", "sglang_"} {
		m := pair(t, func(requests int) string {
			n := float64(requests)
			return strings.ReplaceAll(fmt.Sprintf(`@num_running_reqs{model_name="m",tp_rank="0",priority=""} 48
@num_running_reqs{model_name="m",tp_rank="1",priority=""} 48
@num_running_reqs{model_name="m",tp_rank="0",priority="3"} 40
@num_queue_reqs{model_name="m",tp_rank="0",priority=""} 200
@token_usage{model_name="m",tp_rank="0"} 0.3
@utilization{model_name="m",tp_rank="0"} 0
@e2e_request_latency_seconds_count{model_name="m"} %g
@e2e_request_latency_seconds_sum{model_name="m"} %g
@time_to_first_token_seconds_count{model_name="m",is_streaming="true"} %[1]g
@time_to_first_token_seconds_sum{model_name="m",is_streaming="true"} %[3]g
@time_to_first_token_seconds_count{model_name="m",is_streaming="false"} %[1]g
@time_to_first_token_seconds_sum{model_name="m",is_streaming="false"} %[2]g
`, n, 10*n, 8*n), "@", prefix)
		})
		assert.Equal(t, diagnose.QueueBound, m.Verdict)
		assert.InDeltaSlice(t, []float64{48, 8, 2}, []float64{m.Engine.Running, m.Engine.FirstToken.Mean, m.Engine.Decode}, 1e-9)
		assert.Contains(t, adviceOf(m), "--max-running-requests")
		assert.NotContains(t, adviceOf(m), "--max-num-seqs")
	}
}

func TestLlamaCppCountsNothingUntilARequestEnds(t *testing.T) {
	llama := func(deferred int) func(int) string {
		return func(steps int) string {
			return fmt.Sprintf("llamacpp:tokens_predicted_total 9\nllamacpp:tokens_predicted_seconds_total 1\nllamacpp:prompt_seconds_total 1\n"+
				"llamacpp:predicted_tokens_seconds 9\nllamacpp:n_decode_total %d\nllamacpp:requests_processing 2\nllamacpp:requests_deferred %d\n", steps, deferred)
		}
	}
	assert.Equal(t, diagnose.Unknown, steady(t, llama(0)).Verdict, "it is not idle")
	queued := steady(t, llama(4))
	assert.Equal(t, diagnose.QueueBound, queued.Verdict)
	assert.Contains(t, adviceOf(queued), "-np 8")
	assert.True(t, math.IsNaN(queued.Engine.GenerationRate), "tokens that are not counted yet are not zero")
}

func TestTheGPUSaysWhatLimitsTheDecoding(t *testing.T) {
	for gpuVerdict, c := range map[diagnose.Verdict]struct {
		cause  diagnose.Cause
		advice string
	}{
		diagnose.MemoryBandwidthBound: {serving.MemoryBandwidth, "quantised weights"},
		diagnose.Underutilized:        {serving.HostBound, "--enforce-eager"},
		diagnose.LightLoad:            {"", "quantised weights"},
	} {
		load := inference.LoadOf([]inference.Saved{{Capture: parse(t, vllm{decode: 9}.after(100))}}, 0)
		load.GPUs = []string{"GPU-a"}
		m := serving.Judge(&load, map[string]diagnose.Diagnosis{"GPU-a": {Verdict: gpuVerdict}})[0]
		assert.Equal(t, []any{diagnose.DecodeBound, c.cause, []string{"GPU-a"}}, []any{m.Verdict, m.Cause, m.GPUs})
		assert.Contains(t, adviceOf(m), c.advice)
	}
}
