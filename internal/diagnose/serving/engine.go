package serving

import (
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// An engine keeps some blocks back for the requests that it runs, so it stops admitting before 100%.
const fullKVCache = 0.9

var needEngine = diagnose.Missing{
	Reading: "the engine's waiting requests and KV cache use",
	How:     "read the engine's log, or use a backend that reports them",
}

// judgeEngine is for an LLM backend. It queues and batches inside, where the
// server counts the time as inference or, if the request is handed off, not at all.
func (e *evidence) judgeEngine() *diagnose.Diagnosis {
	t, used, waiting := &e.Tallies, e.Levels[gpu.KVCacheUsed], e.Levels[gpu.EngineWaiting]
	handedOff := belowOrAbsent(t[gpu.RequestTime], t[gpu.EngineTime]/2)
	// The time to the first token holds the engine's queue, which only its count of waiting requests can rule out.
	mayQueue := !known(waiting) && t[gpu.FirstTokenTime] >= t[gpu.EngineTime]/2 && t[gpu.QueueTime] < t[gpu.EngineTime]
	held := orZero(waiting) + orZero(e.Levels[gpu.Pending])
	switch {
	case used >= fullKVCache && held >= 1:
		d := verdict(diagnose.KVCacheBound, 0.85, "The KV cache is %.0f%% full while %.0f requests wait.", 100*used, held)
		return advising(d, e.adviseKVCache())
	case used >= fullKVCache && !known(waiting):
		d := verdict(diagnose.KVCacheBound, 0.6, "The KV cache is %.0f%% full; the engine does not say whether requests wait.", 100*used)
		return advising(d, e.adviseKVCache())
	// A request or two is always on its way in.
	case waiting >= max(2, orZero(e.Levels[gpu.EngineActive])/4):
		d := verdict(diagnose.QueueBound, 0.75, "%.0f requests wait inside the engine.%s", waiting, e.room.sentence)
		return advising(d, e.adviseEngineQueue())
	case t[gpu.EngineRequests] == 0 && t[gpu.GeneratedTokens] > 0:
		return unknown(needFinished, "The engine generates tokens, and has finished no request.")
	case t[gpu.EngineRequests] > 0 && (handedOff || mayQueue):
		firstToken := per(t[gpu.FirstTokenTime], t[gpu.EngineTime])
		request := brief(t[gpu.EngineTime] / t[gpu.EngineRequests])
		if atLeastOrAbsent(firstToken, 0.5) {
			return unknown(needEngine, "The engine takes %s a request, and nothing shows whether that goes to its queue or to the prompts.", request)
		}
		d := verdict(diagnose.InferBound, 0.6, "Generating tokens takes %.0f%% of the engine's %s a request.", 100*(1-firstToken), request)
		return advising(d, e.adviseGeneration())
	}
	return nil
}

func (e *evidence) adviseKVCache() diagnose.Advice {
	return advice(1, "Make room in the KV cache", "More instances or a larger batch will not help: each request needs its blocks.",
		e.terms.EnlargeKVCache,
		"Quantise the KV cache or the weights (FP8, INT8), or allow fewer tokens a request",
		e.terms.ReusePrefixes)
}

func (e *evidence) adviseGeneration() diagnose.Advice {
	useless := "more instances"
	if e.terms.Batcher != "" {
		useless = e.terms.Batcher + " and " + useless
	}
	return advice(2, "Make each token cheaper", "The engine batches by itself, so "+useless+" will not help.",
		"Quantise the weights, use speculative decoding, or split the model over more GPUs",
		"Ask for fewer tokens")
}

func (e *evidence) adviseEngineQueue() diagnose.Advice {
	return advice(1, "Let the engine take more at once", "The engine batches by itself, so more instances on this GPU will not help.",
		e.terms.RaiseEngineBatch,
		"If tokens then come too slowly, add GPUs or replicas")
}
