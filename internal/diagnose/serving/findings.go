package serving

import (
	"fmt"
	"math"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// findings returns what else holds, and the advice with theirs added.
func (e *evidence) findings(v diagnose.Verdict, all []diagnose.Advice) ([]diagnose.Finding, []diagnose.Advice) {
	var found []diagnose.Finding
	add := func(name string, severity diagnose.Severity, detail string, advice ...diagnose.Advice) {
		found, all = append(found, diagnose.Finding{Name: name, Severity: severity, Detail: detail}), append(all, advice...)
	}
	t := &e.Tallies
	// Requests overlap if several are in the server at once, or if one waits as long as another runs.
	overlap := e.Concurrency >= 2 || (t[gpu.QueueTime] >= computeOf(t) && e.Queue >= negligible)
	if overlap && e.merged() < 1.1 && e.Successes >= fewRequests && e.Engine == nil && !e.batchesInside() && !e.looksLikeEnsemble() && !e.waitsForBatcher() {
		detail := "Requests overlap, yet each runs alone."
		if e.seldomOverlap() || !known(e.Concurrency) {
			detail = "Requests wait, yet each runs alone: they overlap, or the batcher holds them for nothing."
		}
		// A limit under the clients' own batches would refuse their requests.
		size := max(8, 4*math.Ceil(orZero(e.BatchSize)))
		add("unbatched", diagnose.Warning, detail, advice(2, "Batch the requests", detail,
			withNumber(e.terms.EnableBatching, size),
			e.terms.BatchMixedShapes))
	}
	if e.Failures > 0 && v != diagnose.Failing {
		add("failures", diagnose.Warning,
			fmt.Sprintf("%.0f of %.0f requests failed.", e.Failures, e.Failures+orZero(e.Successes)), e.adviseFailures(2))
	}
	if e.PendingGrowth >= max(10, 0.1*e.Successes) {
		add("queue_growing", diagnose.Critical,
			fmt.Sprintf("%.0f more requests are pending than at the start, so latency is worse than its mean shows.", e.PendingGrowth))
	}
	if lookups := t[gpu.CacheHits] + t[gpu.CacheMisses]; lookups >= 100 && e.CacheHitShare < 0.02 {
		add("cache_unused", diagnose.Info, fmt.Sprintf("Only %.0f of %.0f lookups hit the response cache.", t[gpu.CacheHits], lookups))
	}
	if counted := t[gpu.CacheHits] + t[gpu.CacheMisses]; counted > 0 && counted < 0.9*e.Successes {
		add("cache_gap", diagnose.Info, fmt.Sprintf("Of %.0f requests, the response cache counts %.0f hits and %.0f misses, and %.0f as neither. "+
			"Those ran the model: a request is no miss if it bypasses the cache, or if a like one stored the answer first.",
			e.Successes, t[gpu.CacheHits], t[gpu.CacheMisses], e.Successes-counted))
	}
	if e.Engine != nil {
		e.addEngineFindings(v, add)
	}
	if e.server.PinnedUsed >= 0.95 && (v == diagnose.InputBound || v == diagnose.OutputBound) {
		detail := "The pinned memory pool is full, so copies fall back to pageable memory."
		add("pinned_pool_full", diagnose.Warning, detail, advice(1, "Enlarge the pinned memory pool", detail, e.terms.EnlargePinnedPool))
	}
	if e.room.state == throttled && v != diagnose.Idle {
		add("gpu_throttled", diagnose.Warning, e.room.sentence[1:], e.room.remedy...)
	}
	return found, all
}

// batchesInside sees a backend that runs many long requests at once with no queue, as an LLM's does.
func (e *evidence) batchesInside() bool {
	return e.streams() || (e.Infer >= 1 && e.Queue < e.Infer/100)
}

func (e *evidence) addEngineFindings(v diagnose.Verdict, add func(string, diagnose.Severity, string, ...diagnose.Advice)) {
	f, c := e.llm, &e.Engine.Counts
	if e.Engine.StandsStill() {
		severity, detail := e.standstill()
		add("no_progress", severity, detail)
	}
	if f.KVCacheUsed >= gpu.FullKVCache && v != diagnose.KVCacheBound {
		add("kv_cache_full", diagnose.Info, fmt.Sprintf("The KV cache is %.0f%% full; more requests would wait.", 100*f.KVCacheUsed))
	}
	// The verdict, or its second, has the advice where the queue is a large part of a request.
	if limit, _ := e.sequenceCap(); known(limit) && f.Waiting >= 1 && (v == diagnose.DecodeBound || v == diagnose.PrefillBound) && belowOrAbsent(f.Queue, alsoShare*f.Request.Mean) {
		raise := e.adviseCap(limit)
		raise.Priority = 2
		add("at_sequence_cap", diagnose.Info, fmt.Sprintf("The first token comes late for %.0f requests that wait while %.0f run, which seems to be the cap.", f.Waiting, limit), raise)
	}
	if f.Preemptions > 0 && v != diagnose.KVCacheBound {
		add("preemptions", diagnose.Info, fmt.Sprintf("The KV cache was full for moments, and %.0f requests were preempted. So few cost little.", f.Preemptions))
	}
	if share := per(c[gpu.Aborted], firstKnown(c[gpu.Ended], f.Requests+c[gpu.Aborted])); share >= failingShare && c[gpu.Aborted] >= 2 {
		add("aborted", diagnose.Warning, fmt.Sprintf("Clients gave up on %.0f%% of the requests; compare their deadline with the latency.", 100*share))
	}
	if e.frontEndIsFull() && v != diagnose.OverheadBound {
		add("front_end_busy", diagnose.Warning, e.frontEndSentence(), e.adviseFrontEnd(2))
	}
}
