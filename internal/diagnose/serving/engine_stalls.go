package serving

import (
	"math"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// A step that only decodes waits for the weights and the KV cache to be read. In that time a GPU
// does the arithmetic for some hundreds of tokens, and seldom for more than this.
const decodeStepTokens = 1024

// findStalls works out how much of the decoding went to other requests' prompts. The gaps show that while
// some steps are quick. Once nearly all read prompts, they are even again, and the prompts' tokens show it.
func (f *EngineFigures) findStalls(e *gpu.EngineLoad) {
	f.Stalled, f.stallDelay = stalledShares(e.Timings[gpu.TokenGap])
	together := f.RequestsAStep
	if !known(together) && f.Running >= 1 {
		together = f.Running
	}
	f.promptTokensAStep = per(f.uncachedTokens(), f.GeneratedTokens) * together
	// Without a count of steps or a scrape under load, more may have run at once than the mean shows.
	mayBeMore := !known(e.RequestsAStep()) && belowOrAbsent(f.Running, 1)
	switch delay := f.delayByTokens(together); {
	case delay >= 0.5:
		f.stepsAreFull, f.Stalled, f.stallDelay = true, max(delay, orZero(f.Stalled)), max(delay, orZero(f.stallDelay))
	case len(e.Timings[gpu.TokenGap].Buckets) == 0 && delay >= notableStall:
		f.stallsMayHide = true
	case mayBeMore && f.delayByTokens(largeBatch) >= 0.5 && belowOrAbsent(f.stallDelay, 0.5):
		f.stallsMayHide, f.Stalled = true, math.NaN()
	}
}

// delayByTokens is the share of a step that goes to the prompts of others, if this many requests run at once. It errs low.
func (f *EngineFigures) delayByTokens(together float64) float64 {
	others := max(0, together-1)
	tokens := per(f.uncachedTokens(), f.GeneratedTokens) * others
	// No prompt holds up the others for longer than its own prefill, which is brief where another engine has read it.
	return min(tokens/(tokens+together+decodeStepTokens), per(others*firstKnown(f.Prefill, f.BeforeFirstToken), f.Decode))
}

// stalledShares counts each gap at its bucket's lower bound. A step that only decodes takes about as long each time,
// so one that takes three times as long as the quick ones has read a prompt too.
func stalledShares(gaps gpu.Histogram) (stalled, delay float64) {
	const slow, fewestGaps = 3, 100
	quick := slices.IndexFunc(gaps.Buckets, func(b gpu.Bucket) bool { return b.Count >= gaps.Count/10 })
	if quick < 0 || belowOrAbsent(gaps.Count, fewestGaps) || atMostOrAbsent(gaps.Sum, 0) {
		return math.NaN(), math.NaN()
	}
	usual := gaps.Buckets[quick].UpTo
	for i := quick + 1; i < len(gaps.Buckets); i++ {
		if from, count := gaps.Buckets[i-1].UpTo, gaps.Buckets[i].Count-gaps.Buckets[i-1].Count; from >= slow*usual*(1-1e-9) {
			stalled, delay = stalled+count*from, delay+count*(from-usual)
		}
	}
	return min(1, stalled/gaps.Sum), min(1, delay/gaps.Sum)
}
