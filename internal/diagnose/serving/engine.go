package serving

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// The causes of a verdict on an LLM.
const (
	SequenceCap     diagnose.Cause = "sequence_cap"
	PrefixCacheOff  diagnose.Cause = "prefix_cache_off"
	MemoryBandwidth diagnose.Cause = "memory_bandwidth"
	HostBound       diagnose.Cause = "host_bound"
)

var (
	needEngine = diagnose.Missing{
		Reading: "the engine's waiting requests and KV cache use",
		How:     "scrape it under load, or read its log",
	}
	needGPU = diagnose.Missing{
		Reading: "the GPU's readings",
		How:     "run gpuwhy report --server on its machine, or give a log of the same time beside the captures",
	}
)

// judgeEngine is nil where the engine's own figures decide nothing. The counters come first:
// people scrape before and after a load, when every gauge reads 0.
func (e *evidence) judgeEngine() *diagnose.Diagnosis {
	parts := e.engineParts()
	queues := e.queuesNow() || (len(parts) > 0 && parts[0].verdict == diagnose.QueueBound)
	var d *diagnose.Diagnosis
	switch full := e.judgeCache(queues); {
	case full != nil:
		return full
	case queues:
		d = e.judgeQueue(parts)
	case len(parts) > 0:
		d = e.judgeLargestPart(parts)
	case e.llm.Requests == 0 && e.llm.GeneratedTokens > 0:
		return unknown(needFinished, "The engine generates tokens, and has finished no request.")
	default:
		return nil
	}
	whole := sumOfParts(parts)
	for _, p := range parts {
		if p.verdict != d.Verdict && p.verdict != diagnose.Unknown && p.seconds >= alsoShare*whole {
			d.Also = append(d.Also, p.verdict)
			// Decoding is what is left once all else is well.
			if p.verdict != diagnose.DecodeBound {
				also := e.adviseOnPart(p.verdict)
				if p.verdict != diagnose.PrefillBound || e.prefixAction() == "" { // that flag costs nothing
					also.Priority = 2
				}
				advising(d, also)
			}
		}
	}
	return d
}

// engineParts is the largest first. What a request waits for others' prompts counts as prefill, though the engine bills it to decode.
func (e *evidence) engineParts() []part {
	f := e.llm
	prefill, decode := f.Prefill, f.Decode
	if !known(f.Request.Mean) {
		prefill, decode = f.PrefillSeconds, firstKnown(f.DecodeSeconds, e.Engine.Timings[gpu.TokenGap].Sum)
	}
	// Triton's own durations serve where they cover the engine's work and the engine has none.
	if atMostOrAbsent(orZero(prefill)+orZero(decode)+orZero(f.BeforeFirstToken), 0) {
		return nil
	}
	delay := orZero(decode * f.stallDelay)
	parts := []part{
		{diagnose.QueueBound, "waiting in the queue", f.Queue}, {diagnose.PrefillBound, "reading prompts", orZero(prefill) + delay},
		{diagnose.DecodeBound, "generating tokens", decode - delay}, {diagnose.OverheadBound, "work outside the engine", f.Rest},
	}
	// Where requests were seen and none waited, the time to the first token is the prompt's.
	if f.Waiting < 0.5 && f.Running >= 0.5 {
		parts[1].seconds += orZero(f.BeforeFirstToken)
	} else {
		parts = append(parts, part{diagnose.Unknown, "the wait for the first token", f.BeforeFirstToken})
	}
	if !e.servesByItself() && known(f.Request.Mean) {
		parts[0].seconds = orZero(parts[0].seconds) + orZero(e.Queue)
	}
	parts = slices.DeleteFunc(parts, func(p part) bool { return atMostOrAbsent(p.seconds, 0) })
	slices.SortStableFunc(parts, func(a, b part) int { return cmp.Compare(b.seconds, a.seconds) })
	return parts
}

func sumOfParts(parts []part) (sum float64) {
	for _, p := range parts {
		sum += p.seconds
	}
	return sum
}

// waiting includes those that Triton holds back.
func (e *evidence) waiting() float64 { return e.llm.Waiting + orZero(e.Levels[gpu.Pending]) }

// queuesNow goes by the gauges, since a histogram has only the requests that are through. One that is on its way in is no queue.
func (e *evidence) queuesNow() bool {
	least := 2.0
	if len(e.Engine.Polls) >= enoughPolls || e.llm.Running >= e.Engine.Level(gpu.MaxRunning) {
		least = 0.75
	}
	return e.llm.Waiting >= max(least, orZero(e.llm.Running)/4)
}

// cacheNeed is the share of the KV cache that the running requests fill, by their lengths. It errs low for shared prefixes.
func (e *evidence) cacheNeed() float64 {
	f := e.llm
	tokens := per(f.PromptTokens*(1-orZero(f.PrefixHitShare))+f.GeneratedTokens/2, f.Requests)
	return per(tokens*f.RequestsAStep, f.KVCacheTokens)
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
		d = verdict(diagnose.KVCacheBound, 0.7, "%.0f requests wait while only %.0f run%s. Those fill %.0f%% of the KV cache, which leaves no room for the next.",
			e.waiting(), f.Running, withNumber(", far under the cap of %.0f", limit), 100*f.KVCacheUsed)
	case queues && atMostOrAbsent(f.Running, 0.5) && e.cacheNeed() >= 0.8:
		d = verdict(diagnose.KVCacheBound, 0.6, "Requests queue for %s, and by their lengths those that run fill the KV cache.", brief(f.Queue))
	default:
		return nil
	}
	return advising(d, e.adviseKVCache())
}

// usualCaps are the numbers that people set.
var usualCaps = []float64{1, 2, 4, 8, 10, 12, 16, 20, 24, 32, 48, 50, 64, 96, 100, 128, 192, 200, 256, 384, 512, 1024}

// sequenceCap is NaN where nothing points to one. Seen says that the gauges show it.
func (e *evidence) sequenceCap() (limit float64, seen bool) {
	var running []float64 // while others waited
	for _, p := range e.Engine.Polls {
		if p[gpu.Waiting] >= 1 && known(p[gpu.Running]) {
			running = append(running, p[gpu.Running])
		}
	}
	slices.Sort(running)
	stated, busy := e.Engine.Level(gpu.MaxRunning), e.llm.RequestsAStep
	if len(running) > 0 {
		busy = running[len(running)/2]
	}
	// A place is empty for a step or two as one request follows another, and a load has its start and its end.
	const nearly = 0.85
	switch {
	case known(stated) && busy >= nearly*stated:
		return stated, true
	case known(stated):
	case len(running) >= 3 && busy == running[len(running)-1] && busy > 0:
		return busy, true
	case len(running) > 0 && slices.Contains(usualCaps, busy):
		return busy, false
	case len(running) == 0:
		if i := slices.IndexFunc(usualCaps, func(c float64) bool { return c >= busy }); i >= 0 && busy >= nearly*usualCaps[i] {
			return usualCaps[i], false
		}
	}
	return math.NaN(), false
}

func (e *evidence) judgeQueue(parts []part) *diagnose.Diagnosis {
	f := e.llm
	d := verdict(diagnose.QueueBound, 0.75, "%.0f requests wait inside the engine%s.", f.Waiting, withNumber(" while %.0f run", f.Running))
	if len(parts) > 0 && parts[0].verdict == diagnose.QueueBound {
		d = e.partVerdict(parts)
	} else if f.Queue < f.Request.Mean/4 {
		d.Detail += " Those that have finished queued for only " + brief(f.Queue) + ", so it is getting worse than the means show."
	}
	limit, seen := e.sequenceCap()
	switch {
	case seen:
		d.Cause, d.Confidence = SequenceCap, max(d.Confidence, 0.85)
		d.Detail += fmt.Sprintf(" A cap on sequences is the reason: no more than %.0f run at once.", limit)
	case known(limit):
		d.Cause, d.Confidence = SequenceCap, min(d.Confidence, 0.75)
		d.Detail += fmt.Sprintf(" A cap on sequences seems to be the reason, and to be %.0f: %.1f run at once, and the KV cache has room.",
			limit, firstKnown(f.RequestsAStep, f.Running))
	default:
		d.Confidence = min(d.Confidence, 0.7)
		d.Detail += " Neither a full KV cache nor a cap on sequences shows, so prompts may come faster than it reads them."
	}
	d.Detail += e.room.sentence
	return advising(d, e.adviseCap(limit))
}

func (e *evidence) partVerdict(parts []part) *diagnose.Diagnosis {
	lead, whole := parts[0], sumOfParts(parts)
	d := verdict(lead.verdict, 0.55, "%.0f%% of the time goes to %s", 100*lead.seconds/whole, lead.phrase)
	if known(e.llm.Request.Mean) {
		d.Detail += fmt.Sprintf(", %s of %s a request", brief(lead.seconds), brief(whole))
	}
	if d.Detail += "."; lead.seconds >= 0.75*whole {
		d.Confidence = 0.85
	} else if len(parts) == 1 || lead.seconds >= 1.5*parts[1].seconds {
		d.Confidence = 0.7
	}
	return d
}

// A smaller share of the decoding is not worth a mention.
const notableStall = 0.1

func (e *evidence) judgeLargestPart(parts []part) *diagnose.Diagnosis {
	f, d := e.llm, e.partVerdict(parts)
	// A share would contradict the division of a request, which has the delay in decode.
	if delay := f.Decode * f.stallDelay; f.stallDelay >= notableStall && known(delay) {
		const stalls = "in which steps also read other requests' prompts"
		switch d.Verdict {
		case diagnose.PrefillBound:
			d.Detail = fmt.Sprintf("Reading prompts takes %s of %s a request: %s for its own, and %s of its decode, %s.",
				brief(parts[0].seconds), brief(sumOfParts(parts)), brief(parts[0].seconds-delay), brief(delay), stalls)
		case diagnose.DecodeBound:
			d.Detail = fmt.Sprintf("Generating tokens takes %s of %s a request. The rest of its decode is %s, %s.",
				brief(parts[0].seconds), brief(sumOfParts(parts)), brief(delay), stalls)
		}
	}
	switch d.Verdict {
	case diagnose.Unknown:
		return unknown(needEngine, "The first token takes %s of %s a request, and nothing shows whether that goes to its queue or to the prompts.",
			brief(f.BeforeFirstToken), brief(f.Request.Mean))
	case diagnose.PrefillBound:
		if on := f.PrefixCaching; on != nil && !*on {
			d.Cause, d.Detail = PrefixCacheOff, d.Detail+" Prefix caching is off."
		}
	case diagnose.DecodeBound:
		e.explainDecode(d)
	case diagnose.OverheadBound:
		if e.frontEndIsFull() {
			d.Detail += " " + e.frontEndSentence()
		} else {
			d.Confidence = min(d.Confidence, 0.55)
		}
	}
	if !known(f.Request.Mean) {
		d.Confidence = min(d.Confidence, 0.6)
		if e.Engine.Polls[0][gpu.Running] == 0 && len(e.Engine.Polls) == 1 {
			d.Detail += " The engine does not time its queue, which only a scrape under load would show."
		}
	}
	return advising(d, e.adviseOnPart(d.Verdict))
}

// starvesGPU is true where the engine has requests, and its GPU too little to do.
func (e *evidence) starvesGPU() bool {
	own := e.room.own
	return (own.Verdict == diagnose.Underutilized || own.Verdict == diagnose.DataStarved) && own.Cause != diagnose.TakesTurns
}

func (e *evidence) explainDecode(d *diagnose.Diagnosis) {
	switch own := e.room.own; {
	case own.Verdict == diagnose.MemoryBandwidthBound:
		d.Cause, d.Detail = MemoryBandwidth, d.Detail+" Its GPU's memory bandwidth is the limit: each step reads all the weights and the KV cache."
	case e.starvesGPU():
		d.Cause, d.Detail = HostBound, d.Detail+" Yet its GPU is underused, so each step waits for the host: it wants CUDA graphs or a faster CPU."
	case own.Verdict == "" || own.Verdict == diagnose.Unknown:
		d.Missing = append(d.Missing, needGPU)
		fallthrough
	default:
		d.Detail += e.room.sentence
	}
}

func (e *evidence) engineWorks() bool {
	return orZero(e.llm.Running)+orZero(e.llm.Waiting) >= 0.5 || e.llm.GeneratedTokens > 0 || e.Engine.Counts[gpu.EngineSteps] > 0
}

func (e *evidence) judgeQuietEngine() *diagnose.Diagnosis {
	switch {
	case e.llm.Requests > 0:
		return unknown(needEngine, "A request takes %s, and the engine does not say how that divides.", brief(e.llm.Request.Mean))
	case e.engineWorks():
		return unknown(needFinished, "Requests are in the engine and none has finished, so it has counted no time yet.")
	}
	return verdict(diagnose.Idle, 0.9, "It served no request.")
}

func (e *evidence) frontEndCores() float64 { return per(e.llm.FrontEndSeconds, e.server.Seconds) }

// A Python process can use one core, and little more.
func (e *evidence) frontEndIsFull() bool { return e.frontEndCores() >= 0.85 && e.frontEndCores() < 1.5 }

func (e *evidence) frontEndSentence() string {
	return fmt.Sprintf("The process that takes the requests and streams the tokens uses %.0f%% of a core, about all that it can.", 100*e.frontEndCores())
}

func (e *evidence) addEngineFacts(add func(name string, value float64, unit string)) {
	f := e.llm
	add("requests", e.Successes, "")
	add("rate", tenths(e.Rate), "a second")
	if e.Failures > 0 {
		add("failures", e.Failures, "")
	}
	add("requests_a_step", tenths(f.RequestsAStep), "")
	add("stalled_decode", tenths(100*f.Stalled), "%")
	add("prefix_hits", tenths(100*f.PrefixHitShare), "%")
	add("preemptions", f.Preemptions, "")
	if f.Running > 0 || f.Waiting > 0 { // a scrape at rest says nothing of the load
		add("running", tenths(f.Running), "")
		add("engine_waiting", tenths(f.Waiting), "")
		add("kv_cache_used", tenths(100*f.KVCacheUsed), "%")
	}
	add("front_end_cpu", tenths(100*e.frontEndCores()), "% of a core")
}
