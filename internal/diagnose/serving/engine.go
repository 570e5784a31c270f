package serving

import (
	"cmp"
	"fmt"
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
	needRunning = diagnose.Missing{
		Reading: "how many requests run at once",
		How:     "scrape it twice under load, and give the time in between",
	}
	needBuckets = diagnose.Missing{
		Reading: "the histogram of the gaps between tokens",
		How:     "keep the _bucket lines of the captures",
	}
	needGPU = diagnose.Missing{
		Reading: "the GPU's readings",
		How:     "run gpuwhy report --server on its machine, or give a log of the same time beside the captures",
	}
)

// judgeEngine is nil where the engine's own figures decide nothing. The counters come first:
// people scrape before and after a load, when every gauge reads 0.
func (e *evidence) judgeEngine() *diagnose.Diagnosis {
	if e.Engine.StandsStill() {
		return e.judgeStandstill()
	}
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
	if f.stallsMayHide && d.Verdict == diagnose.DecodeBound {
		d.Confidence = min(d.Confidence, 0.5)
		d.Detail += " Its prompts are far longer than its answers, so other requests' prompts may take most of that time."
		if len(e.Engine.Timings[gpu.TokenGap].Buckets) == 0 {
			d.Missing = append(d.Missing, needBuckets)
		} else {
			d.Missing = append(d.Missing, needRunning)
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
	if own.Verdict == diagnose.LightLoad { // that is over the time with no request too
		return len(e.gpus) == 1 && e.steppingShare() >= 0.1 && e.room.busy < e.steppingShare()/2
	}
	return (own.Verdict == diagnose.Underutilized || own.Verdict == diagnose.DataStarved) && own.Cause != diagnose.TakesTurns
}

// steppingShare is that of the interval in which the engine ran a step, or NaN.
func (e *evidence) steppingShare() float64 {
	return min(1, per(per(e.llm.PrefillSeconds+e.llm.DecodeSeconds, max(1, e.Engine.RequestsAStep())), e.server.Seconds))
}

func (e *evidence) explainDecode(d *diagnose.Diagnosis) {
	switch own := e.room.own; {
	case e.starvesGPU():
		d.Cause, d.Detail = HostBound, d.Detail+" Yet its GPU is underused, so each step waits for the host: it wants CUDA graphs or a faster CPU."
		if own.Verdict == diagnose.LightLoad {
			d.Detail += fmt.Sprintf(" The engine works %.0f%% of the time, and the GPU %.0f%%.", 100*e.steppingShare(), 100*e.room.busy)
		}
	case own.Verdict == diagnose.MemoryBandwidthBound || (own.Verdict == diagnose.LightLoad && slices.Contains(own.Also, diagnose.MemoryBandwidthBound)):
		d.Cause, d.Detail = MemoryBandwidth, d.Detail+" Its GPU's memory bandwidth is the limit: each step reads all the weights and the KV cache."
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
