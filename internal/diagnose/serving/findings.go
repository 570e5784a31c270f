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
	if overlap && e.merged() < 1.1 && e.Successes >= fewRequests && !e.Engine && !e.looksLikeEnsemble() && !e.waitsForBatcher() {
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
	if used := e.Levels[gpu.KVCacheUsed]; used >= fullKVCache && v != diagnose.KVCacheBound {
		add("kv_cache_full", diagnose.Info, fmt.Sprintf("The KV cache is %.0f%% full; more requests would wait.", 100*used))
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
