package serving

import (
	"fmt"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// cacheNeed is the share of the KV cache that the running requests claim, by their lengths. It errs low for shared prefixes.
func (e *evidence) cacheNeed() float64 {
	f := e.llm
	answers := f.GeneratedTokens / 2 // on average a request is half done
	if f.ReservesAnswers {
		answers = f.GeneratedTokens
	}
	return per(per(f.uncachedTokens()+answers, f.Requests)*f.RequestsAStep, f.KVCacheTokens)
}

// cacheClaimed is what the gauge shows, with the room that is kept for the other half of the answers, and for one more request.
func (e *evidence) cacheClaimed() float64 {
	f := e.llm
	kept := f.Running*f.GeneratedTokens/2 + f.uncachedTokens() + f.GeneratedTokens
	return f.KVCacheUsed + per(per(kept, f.Requests), f.KVCacheTokens)
}

func (e *evidence) judgeCache(queues bool) *diagnose.Diagnosis {
	f := e.llm
	var d *diagnose.Diagnosis
	limit := e.Engine.Level(gpu.MaxRunning)
	// An engine admits only whole prompts, and may keep room for all that they could grow to.
	noRoomForMore := f.KVCacheUsed*(1+2/f.Running) >= 1 && atMostOrAbsent(f.Running, limit/2) && f.KVCacheUsed >= 0.5
	switch {
	case e.Engine.Thrashes():
		d = verdict(diagnose.KVCacheBound, 0.9, "The KV cache overflows: the engine preempted %.0f running requests, which start again.", f.Preemptions)
		if f.Requests > 0 {
			d.Detail = fmt.Sprintf("The KV cache overflows: %.0f preemptions in %.0f requests. A preempted request waits, and its prompt is read again.", f.Preemptions, f.Requests)
		}
	case f.KVCacheUsed >= gpu.FullKVCache && e.waiting() >= 1:
		d = verdict(diagnose.KVCacheBound, 0.85, "The KV cache is %.0f%% full while %.0f requests wait.", 100*f.KVCacheUsed, e.waiting())
	case f.KVCacheUsed >= gpu.FullKVCache && !known(f.Waiting):
		d = verdict(diagnose.KVCacheBound, 0.6, "The KV cache is %.0f%% full; the engine does not say whether requests wait.", 100*f.KVCacheUsed)
	case queues && noRoomForMore:
		d = verdict(diagnose.KVCacheBound, 0.7, "Requests wait, %.0f of them, with only %.0f running%s. Those that run fill %.0f%% of the KV cache, which leaves no room for the next.",
			e.waiting(), f.Running, withNumber(", far under the cap of %.0f", limit), 100*f.KVCacheUsed)
	case queues && f.ReservesAnswers && e.waiting() >= 1 && e.cacheClaimed() >= gpu.FullKVCache && belowOrAbsent(f.Running, limit):
		d = verdict(diagnose.KVCacheBound, 0.7, "Requests wait, %.0f of them, with %.0f running. Those that run fill %.0f%% of the KV cache, and the engine keeps the rest for their answers.",
			e.waiting(), f.Running, 100*f.KVCacheUsed)
	case queues && atMostOrAbsent(f.Running, 0.5) && e.cacheNeed() >= 0.8:
		d = verdict(diagnose.KVCacheBound, 0.6, "Requests queue for %s, and by their lengths those that run fill the KV cache.", brief(f.Queue))
	default:
		return nil
	}
	return advising(d, e.adviseKVCache())
}
