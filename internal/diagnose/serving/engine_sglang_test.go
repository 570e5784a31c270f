package serving_test

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
	"github.com/gpuwhy/gpuwhy/internal/source/inference"
)

// sglang is a synthetic engine, which counts no steps. A request has 201 tokens of answer, 10 ms apart, and its prefill takes 0.1 s.
type sglang struct {
	prompt, pool, queue    float64
	running, waiting, used float64
	// lateQueue is the wait of the requests that began in the interval, where it is not that of those that ended.
	lateQueue float64
}

// over judges 100 requests. So 21 run at once over 10 s.
func (s sglang) over(t *testing.T, interval time.Duration) serving.Model {
	t.Helper()
	after := func(n float64) inference.Saved {
		var text strings.Builder
		late := cmp.Or(s.lateQueue, s.queue)
		for name, value := range map[string]float64{
			"e2e_request_latency_seconds_count": n, "e2e_request_latency_seconds_sum": n * (s.queue + 2.1),
			"time_to_first_token_seconds_count": n, "time_to_first_token_seconds_sum": n * (late + 0.1),
			"queue_time_seconds_count": n, "queue_time_seconds_sum": n * late,
			"inter_token_latency_seconds_count": 200 * n, "inter_token_latency_seconds_sum": 2 * n,
			"prompt_tokens_total": cmp.Or(s.prompt, 499) * n, "generation_tokens_total": 201 * n, "max_total_num_tokens": cmp.Or(s.pool, 1e7),
			"num_running_reqs": s.running, "num_queue_reqs": s.waiting, "token_usage": s.used,
		} {
			fmt.Fprintf(&text, "sglang:%s{model_name=\"m\"} %g\n", name, value)
		}
		return inference.Saved{Capture: parse(t, text.String())}
	}
	load := inference.LoadOf([]inference.Saved{after(100), after(200)}, interval)
	return serving.Judge(&load, nil)[0]
}

func TestSGLangKeepsRoomForTheAnswers(t *testing.T) {
	// 21 requests of 700 tokens claim 92% of the pool, and fill 79% of it.
	assert.Equal(t, diagnose.KVCacheBound, sglang{queue: 9, pool: 16_000}.over(t, 10*time.Second).Verdict)
	assert.Equal(t, diagnose.KVCacheBound, sglang{queue: 9, pool: 16_000, running: 21, waiting: 40, used: 0.79}.over(t, 10*time.Second).Verdict)
	assert.Equal(t, diagnose.QueueBound, sglang{queue: 9, pool: 32_000, running: 21, waiting: 40, used: 0.4}.over(t, 10*time.Second).Verdict)
}

func TestNoCapIsGuessedFromAMeanThatIdleTimeLowers(t *testing.T) {
	for name, s := range map[string]sglang{"at rest": {queue: 9}, "a poll that the mean belies": {queue: 9, running: 10, waiting: 40, used: 0.01}} {
		m := s.over(t, 110*time.Second)
		assert.Equal(t, []any{diagnose.QueueBound, diagnose.Cause("")}, []any{m.Verdict, m.Cause}, name)
		assert.NotRegexp(t, `--max-running-requests \d`, adviceOf(m), name)
	}
	borneOut := sglang{queue: 9, running: 20, waiting: 20, used: 0.01}.over(t, 11*time.Second)
	assert.Contains(t, adviceOf(borneOut), "--max-running-requests 40")
}

func TestAGrowingQueueIsNotTakenOutOfTheDecode(t *testing.T) {
	f := sglang{queue: 9, lateQueue: 10.9}.over(t, 10*time.Second).Engine
	assert.InDeltaSlice(t, []float64{9, 0.1, 2}, []float64{f.Queue, f.Prefill, f.Decode}, 1e-9)
}

func TestLongPromptsLeaveDoubtWhereNothingShowsHowManyRan(t *testing.T) {
	long := sglang{prompt: 40_000}
	assert.Equal(t, diagnose.PrefillBound, long.over(t, 10*time.Second).Verdict)
	for _, interval := range []time.Duration{0, 200 * time.Second} {
		m := long.over(t, interval)
		assert.Contains(t, m.Detail, "prompts may take most of that time")
		assert.True(t, math.IsNaN(m.Engine.Stalled))
	}
	assert.NotContains(t, sglang{}.over(t, 0).Detail, "prompts may")
}
