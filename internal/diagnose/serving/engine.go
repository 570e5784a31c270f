package serving

import (
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// An engine keeps some blocks back for the requests that it runs, so it stops admitting before 100%.
const fullKVCache = 0.9

var needEngine = diagnose.Missing{Reading: "the engine's waiting requests and KV cache use", How: "read the engine's log, or use a backend that reports them"}

// judgeEngine is for an LLM backend. It queues and batches inside, where the
// server counts the time as inference or, if the request is handed off, not at all.
func (e *evidence) judgeEngine() *diagnose.Diagnosis {
	t, used, waiting := &e.Tallies, e.Levels[gpu.KVCacheUsed], e.Levels[gpu.EngineWaiting]
	handedOff := !(t[gpu.RequestTime] >= t[gpu.EngineTime]/2)
	// The time to the first token holds the engine's queue, which only its count of waiting requests can rule out.
	mayQueue := !known(waiting) && t[gpu.FirstTokenTime] >= t[gpu.EngineTime]/2 && t[gpu.QueueTime] < t[gpu.EngineTime]
	held := orZero(waiting) + orZero(e.Levels[gpu.Pending])
	switch {
	case used >= fullKVCache && held >= 1:
		return advising(verdict(KVCacheBound, 0.85, "The KV cache is %.0f%% full while %.0f requests wait.", 100*used, held), adviseKVCache)
	case used >= fullKVCache && !known(waiting):
		return advising(verdict(KVCacheBound, 0.6, "The KV cache is %.0f%% full; the engine does not say whether requests wait.", 100*used), adviseKVCache)
	// A request or two is always on its way in.
	case waiting >= max(2, orZero(e.Levels[gpu.EngineActive])/4):
		return advising(verdict(QueueBound, 0.75, "%.0f requests wait inside the engine.%s", waiting, e.room.sentence), adviseEngineQueue)
	case t[gpu.EngineRequests] == 0 && t[gpu.GeneratedTokens] > 0:
		return unknown(needFinished, "The engine generates tokens, and has finished no request.")
	case t[gpu.EngineRequests] > 0 && (handedOff || mayQueue):
		firstToken := per(t[gpu.FirstTokenTime], t[gpu.EngineTime])
		if !(firstToken < 0.5) {
			return unknown(needEngine, "The engine takes %s a request, and nothing shows whether that goes to its queue or to the prompts.", brief(t[gpu.EngineTime]/t[gpu.EngineRequests]))
		}
		return advising(verdict(InferBound, 0.6, "Generating tokens takes %.0f%% of the engine's %s a request.", 100*(1-firstToken), brief(t[gpu.EngineTime]/t[gpu.EngineRequests])), adviseGeneration)
	}
	return nil
}

var adviseKVCache = diagnose.Advice{Priority: 1, Title: "Make room in the KV cache", Explanation: "More instances or a larger batch will not help: each request needs its blocks.", Actions: []string{
	"Give it more memory: the parameter kv_cache_free_gpu_mem_fraction in config.pbtxt (vLLM: gpu_memory_utilization in model.json)",
	"Quantise the KV cache or the weights (FP8, INT8), or allow fewer tokens a request",
	"If prompts share a prefix, set the parameter enable_kv_cache_reuse",
}}

var adviseGeneration = diagnose.Advice{Priority: 2, Title: "Make each token cheaper", Explanation: "The engine batches by itself, so dynamic_batching and more instances will not help.", Actions: []string{
	"Quantise the weights, use speculative decoding, or split the model over more GPUs",
	"Ask for fewer tokens",
}}

var adviseEngineQueue = diagnose.Advice{Priority: 1, Title: "Let the engine take more at once", Explanation: "The engine batches by itself, so more instances on this GPU will not help.", Actions: []string{
	"Raise max_batch_size in config.pbtxt and in the engine's build, with its max_num_tokens (vLLM: max_num_seqs in model.json)",
	"If tokens then come too slowly, add GPUs or replicas",
}}
