package serving_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
	"github.com/gpuwhy/gpuwhy/internal/source/inference"
)

// evenly has gaps that no prompt holds up.
func (v vllm) evenly(n int) string {
	return v.after(n) + buckets("inter_token_latency_seconds", 100*n, map[string]float64{"0.01": 0, "0.025": 1, "+Inf": 1})
}

func TestACapIsNotRaisedPastWhatTheCacheHolds(t *testing.T) {
	// A request has 1101 tokens.
	for pool, want := range map[int]string{500_000: "--max-num-seqs 64", 60_000: "--max-num-seqs 49", 42_000: "--kv-cache-dtype fp8"} {
		m := pair(t, vllm{queue: 9, decode: 2, together: 30.5, settings: fmt.Sprintf(`kv_cache_size_tokens="%d"`, pool)}.after)
		assert.Equal(t, serving.SequenceCap, m.Cause)
		assert.Contains(t, m.Advice[0].Actions[0], want)
		assert.Equal(t, pool > 42_000, strings.Contains(m.Detail, "has room"), m.Detail)
	}
}

func TestUnderACapThePrefixCacheComesFirstWherePromptsAreHeavy(t *testing.T) {
	for prefill, place := range map[float64]int{0.5: 0, 0.001: 1} {
		m := pair(t, vllm{queue: 9, prefill: prefill, decode: 2, together: 30.5, settings: `enable_prefix_caching="False"`}.evenly)
		assert.Contains(t, m.Advice[0].Actions[place], "--enable-prefix-caching")
	}
}

func TestAQueueThatPromptsCannotExplainShowsAnyCap(t *testing.T) {
	for together, want := range map[float64]string{38.3: "a cap of 39 sequences or somewhat more", 27.3: "a cap of 28 sequences or", 30.5: "a cap of 32 sequences:"} {
		m := pair(t, vllm{queue: 9, prefill: 0.05, decode: 2, together: together}.evenly)
		assert.Contains(t, m.Detail, want)
		assert.Contains(t, m.Advice[0].Actions[0], "--max-num-seqs")
	}
}

func TestAShortQueueAtTheCapIsAFinding(t *testing.T) {
	m := steady(t, vllm{queue: 0.4, decode: 2, together: 31, running: 32, waiting: 6, used: 0.1}.evenly)
	assert.Equal(t, []any{diagnose.DecodeBound, []string{"at_sequence_cap"}}, []any{m.Verdict, findingsOf(m)})
	assert.Contains(t, adviceOf(m), "--max-num-seqs 64")
	assert.Empty(t, steady(t, vllm{decode: 2, together: 31, running: 32, used: 0.1}.evenly).Findings)
}

func TestWithoutBucketsLongPromptsLeaveTheVerdictOpen(t *testing.T) {
	m := pair(t, vllm{prefill: 0.3, decode: 2, together: 30, settings: `enable_prefix_caching="False"`}.after)
	assert.LessOrEqual(t, m.Confidence, 0.5)
	assert.Contains(t, fmt.Sprint(m.Missing), "_bucket")
	assert.Contains(t, adviceOf(m), "--enable-prefix-caching")
}

func TestALightLoadIsJudgedByTheGPUsShareOfTheEnginesWork(t *testing.T) {
	// The engine works for half of the time.
	with := func(busy float64, also ...diagnose.Verdict) diagnose.Cause {
		var window inference.Window
		for i := range 2 {
			window.Add(parse(t, vllm{decode: 1, together: 1}.evenly(50*i)))
		}
		load := window.Load()
		load.Seconds, load.GPUs = 100, []string{"a"}
		own := diagnose.Diagnosis{Verdict: diagnose.LightLoad, Also: also, Evidence: []diagnose.Fact{{Name: "gpu_utilization", Value: busy}}}
		return serving.Judge(&load, map[string]diagnose.Diagnosis{"a": own})[0].Cause
	}
	assert.Equal(t, serving.HostBound, with(12))
	assert.Empty(t, with(45))
	assert.Equal(t, serving.MemoryBandwidth, with(45, diagnose.MemoryBandwidthBound))
}

func TestLlamaCppsTokensAreThoseOfItsStepsWhileARequestRuns(t *testing.T) {
	text := func(steps, tokens, running int) string {
		return fmt.Sprintf("llamacpp:n_decode_total %d\nllamacpp:n_busy_slots_per_decode 2\nllamacpp:tokens_predicted_total %d\nllamacpp:requests_processing %d\n", steps, tokens, running)
	}
	assert.InDelta(t, 200, judged(t, nil, text(5000, 0, 2), text(6000, 11_000, 2))[0].Engine.GenerationRate, 1e-9)
	assert.InDelta(t, 190, judged(t, nil, text(5000, 0, 0), text(6000, 1900, 0))[0].Engine.GenerationRate, 1e-9)
}

func TestATimeThatFallsIsARestart(t *testing.T) {
	m := judged(t, nil, vllm{decode: 9}.after(100), vllm{decode: 2}.after(200))[0]
	assert.InDelta(t, 2, m.Engine.Decode, 1e-9)
}

func TestAWholeModelHasTheFiguresOfAllItsReplicas(t *testing.T) {
	both := func(n int) inference.Saved {
		return inference.Saved{Capture: parse(t, vllm{decode: 2}.after(3*n)+vllm{labels: `engine="1"`, queue: 12, decode: 2}.after(n)+vllm{labels: `engine="2"`}.after(0))}
	}
	load := inference.LoadOf([]inference.Saved{both(100), both(200)}, 10*time.Second)
	models := serving.JudgeWhole(&load, nil)
	require.Len(t, models, 2)
	idle, m := models[0], models[1]
	assert.Equal(t, []any{diagnose.Idle, diagnose.QueueBound, 2, "", 40.0, 5.0}, []any{idle.Verdict, m.Verdict, m.Replicas, m.Replica, m.Rate, m.Request})
	assert.InDelta(t, 4040, m.Engine.GenerationRate, 1e-9)
}
