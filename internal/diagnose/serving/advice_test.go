package serving_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
	"github.com/gpuwhy/gpuwhy/internal/source/inference"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/tritontest"
)

func TestAWaitThatMayBeTheBatchersSaysSo(t *testing.T) {
	const lowerTheDelay = "sets max_queue_delay_microseconds near 100000"
	// One client, behind a delay of 100 ms.
	alone := model{Name: "m", Queue: 100, Infer: 60}
	timed := judged(t, nil, alone.After(0), alone.After(60))[0]
	assert.Contains(t, timed.Advice[0].Actions[0], lowerTheDelay)
	assert.Contains(t, timed.Findings[0].Detail, "or the batcher holds them")

	var window inference.Window // as Triton writes them, captures have no time
	window.Add(parse(t, alone.After(0)))
	window.Add(parse(t, alone.After(60)))
	load := window.Load()
	assert.Contains(t, adviceOf(serving.Judge(&load, nil)[0]), lowerTheDelay)

	assert.NotContains(t, adviceOf(steady(t, crowded.After)), "sets max_queue_delay_microseconds")
}

func TestAdvisedValuesAreAboveThoseInUse(t *testing.T) {
	assert.Contains(t, adviceOf(steady(t, crowded.After)), "count: 2 }")
	fourAtOnce := model{Name: "m", Queue: 160, Infer: 40}
	assert.Contains(t, adviceOf(steady(t, fourAtOnce.After)), "count: 8 }")
	onTwoGPUs := steady(t, func(n int) string {
		return fourAtOnce.After(n) + tritontest.GPU("GPU-a", 0.3) + tritontest.GPU("GPU-b", 0.3)
	})
	assert.Contains(t, adviceOf(onTwoGPUs), "count: 4 }")

	const inferences = "nv_inference_count"
	clientsBatch := steady(t, func(n int) string {
		return strings.Replace(crowded.After(n), crowded.Series(inferences, float64(n)), crowded.Series(inferences, 32*float64(n)), 1)
	})
	assert.Contains(t, adviceOf(clientsBatch), "max_batch_size: 128 ")
}

func TestAnEnginesHiddenQueueIsNotCalledInference(t *testing.T) {
	vllm := func(m model, finished, firstToken float64) diagnose.Verdict {
		return steady(t, func(requests int) string {
			n := float64(requests)
			return m.After(requests) + m.Series("vllm:generation_tokens_total", 50*n) + m.Series("vllm:e2e_request_latency_seconds_count", finished*n) +
				m.Series("vllm:e2e_request_latency_seconds_sum", 2*finished*n) + m.Series("vllm:time_to_first_token_seconds_sum", firstToken*n)
		}).Verdict
	}
	whole := model{Name: "m", Queue: 0.05, Infer: 2000}
	assert.Equal(t, diagnose.DecodeBound, vllm(whole, 1, 0.1))
	assert.Equal(t, diagnose.Unknown, vllm(whole, 1, 1.8))
	assert.Equal(t, diagnose.QueueBound, vllm(model{Name: "m", Queue: 9000, Infer: 2000}, 1, 1.8))
	assert.Equal(t, diagnose.Unknown, vllm(model{Name: "m", Queue: 0.05, Overhead: 0.5}, 0, 0.1), "handed off, and none has finished")
}

func TestAStreamIsNotJudgedByItsHandOff(t *testing.T) {
	stream := func(m model, firstResponseMS float64) diagnose.Verdict {
		return steady(t, func(n int) string {
			const family = "nv_inference_first_response_histogram_ms"
			return m.After(n) + "# TYPE " + family + " histogram\n" + m.Series(family+"_count", float64(n)) + m.Series(family+"_sum", firstResponseMS*float64(n))
		}).Verdict
	}
	assert.Equal(t, diagnose.Unknown, stream(model{Name: "m", Queue: 0.6, Infer: 0.3}, 100))
	assert.Equal(t, diagnose.InferBound, stream(model{Name: "m", Queue: 0.6, Infer: 300}, 100))
	assert.Equal(t, diagnose.QueueBound, stream(model{Name: "m", Queue: 90, Infer: 0.3}, 100))
}

func TestAnEnsembleOnABusyHostIsStillKnown(t *testing.T) {
	beside := func(other model) diagnose.Verdict {
		return steady(t, func(n int) string {
			return model{Name: "a", Queue: 0.1, Infer: 10, Overhead: 40.2}.After(n) + other.After(n)
		}).Verdict
	}
	assert.Equal(t, diagnose.QueueBound, beside(crowded))
	assert.Equal(t, diagnose.OverheadBound, beside(model{Name: "m", Queue: 40, Infer: 30}), "too slow to be its step")
	assert.Equal(t, diagnose.OverheadBound, beside(model{Name: "m", Queue: 1, Infer: 10}))
}
