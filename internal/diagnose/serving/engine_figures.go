package serving

import (
	"math"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// EngineFigures describes the load of an LLM engine. Times are mean seconds of a request.
type EngineFigures struct {
	// Name is the engine's, such as "vLLM".
	Name string

	Requests, Preemptions, PromptTokens, GeneratedTokens float64
	// The rates are tokens a second.
	PromptRate, GenerationRate float64
	// RequestsAStep is the mean number of requests for which one step makes a token.
	RequestsAStep, PrefixHitShare float64
	// The levels are means over the scrapes.
	Running, Waiting, KVCacheUsed float64

	Request, FirstToken, TokenGap Latency
	// These add up to Request.Mean. Where the engine does not tell its queue from its prefill, both are NaN and BeforeFirstToken has their sum.
	Queue, Prefill, BeforeFirstToken, Decode, Rest float64
	// PrefillSeconds and DecodeSeconds are sums, which an engine that counts no requests has too.
	PrefillSeconds, DecodeSeconds float64
	// FrontEndSeconds is the CPU time of the process that takes the requests.
	FrontEndSeconds float64
	// Stalled is the least share of Decode that went to steps which also read other requests' prompts.
	Stalled float64
	// KVCacheTokens and the settings are what the engine states.
	KVCacheTokens float64
	gpu.EngineSettings

	// stallDelay is Stalled less the usual gap of each such step, which made a token too.
	stallDelay float64
	// stepsAreFull says that most of a step's work is its promptTokensAStep, and stallsMayHide that nothing shows whether it is.
	stepsAreFull, stallsMayHide bool
	promptTokensAStep           float64
	// begun is the requests whose prompts are counted. In a brief window that can be more than have ended.
	begun float64
}

func engineFiguresOf(e *gpu.EngineLoad, seconds float64) *EngineFigures {
	c, t := &e.Counts, &e.Timings
	f := &EngineFigures{
		Name: e.Terms.Name, Requests: t[gpu.WholeRequest].Count, Preemptions: c[gpu.Preemptions],
		PromptTokens: c[gpu.PromptTokens], GeneratedTokens: c[gpu.GeneratedTokens],
		PromptRate: per(c[gpu.PromptTokens], seconds), GenerationRate: per(c[gpu.GeneratedTokens], seconds),
		RequestsAStep: e.RequestsAStep(), PrefixHitShare: per(c[gpu.CachedTokens], firstKnown(c[gpu.PrefixQueries], c[gpu.PromptTokens])),
		Running: e.Level(gpu.Running), Waiting: e.Level(gpu.Waiting), KVCacheUsed: e.Level(gpu.KVCacheUsed),
		Request: latencyOf(t[gpu.WholeRequest]), FirstToken: latencyOf(t[gpu.FirstToken]), TokenGap: latencyOf(t[gpu.TokenGap]),
		FrontEndSeconds: c[gpu.FrontEndSeconds], KVCacheTokens: e.Level(gpu.KVCacheTokens), EngineSettings: e.Settings,
	}
	f.begun = max(f.Requests, orZero(t[gpu.FirstToken].Count))
	// llama.cpp counts a request's tokens when it ends, so with one under way only the steps show those of the interval.
	if underWay := e.Start != nil && e.Start[gpu.Running]+e.Polls[len(e.Polls)-1][gpu.Running] > 0; underWay && !known(f.Requests) && f.RequestsAStep > 0 {
		f.GeneratedTokens, f.GenerationRate = c[gpu.StepRequests], per(c[gpu.StepRequests], seconds)
	} else if f.GeneratedTokens == 0 && c[gpu.EngineSteps] > 0 { // it counts them only when a request ends
		f.PromptTokens, f.GeneratedTokens, f.PromptRate, f.GenerationRate = math.NaN(), math.NaN(), math.NaN(), math.NaN()
	}
	f.FirstToken.Mean = firstKnown(f.FirstToken.Mean, per(t[gpu.FirstToken].Sum, f.Requests))
	f.FirstToken = f.FirstToken.partOf(f.Request)
	f.divide(e)
	f.PrefillSeconds, f.DecodeSeconds = firstKnown(t[gpu.InPrefill].Sum, f.Prefill*f.Requests), firstKnown(t[gpu.InDecode].Sum, f.Decode*f.Requests)
	if !known(f.RequestsAStep) && f.Requests > 0 {
		f.RequestsAStep = per(f.DecodeSeconds+orZero(f.PrefillSeconds), seconds)
	}
	f.findStalls(e)
	return f
}

// uncachedTokens is those of the prompts that the engine had to read.
func (f *EngineFigures) uncachedTokens() float64 {
	return f.PromptTokens * (1 - orZero(f.PrefixHitShare))
}

// divide takes each mean over its own count, since a request reaches each histogram at another time.
func (f *EngineFigures) divide(e *gpu.EngineLoad) {
	t, whole, first := &e.Timings, f.Request.Mean, f.FirstToken.Mean
	f.Queue, f.Prefill, f.Decode = t[gpu.InQueue].Mean(), t[gpu.InPrefill].Mean(), t[gpu.InDecode].Mean()
	f.BeforeFirstToken, f.Rest = math.NaN(), math.NaN()
	if known(f.Queue + f.Prefill + f.Decode) {
		f.Rest = max(0, whole-f.Queue-f.Prefill-f.Decode)
		return
	}
	generating := f.TokenGap.Mean * (per(f.GeneratedTokens, f.Requests) - 1)
	switch {
	case !known(whole):
		return
	// Where no request streams, its first token comes with its last.
	case !known(first) || (first > 0.9*whole && generating > whole/2):
		first = max(0, whole-generating)
	case f.Queue > 2*first: // SGLang once began to time it after the queue
		first += f.Queue
	// While a queue grows or drains, the requests that ended waited longer or shorter than those that began, and the
	// two means cannot be subtracted. The gaps tell then, counted by the tokens and by their own sum.
	case generating < whole && farFromBoth(whole-first, generating, per(t[gpu.TokenGap].Sum, f.Requests)):
		prefill := max(0, first-f.Queue)
		first = whole - generating
		f.Queue = max(0, first-prefill)
	}
	first = min(first, whole)
	if f.Decode = whole - first; known(f.Queue + first) {
		f.Queue = min(f.Queue, first)
		f.Prefill = first - f.Queue
	} else {
		f.Prefill, f.BeforeFirstToken = math.NaN(), first
	}
}

func farFromBoth(x, a, b float64) bool {
	const far = 1.25
	return far*x < min(a, b) || x > far*max(a, b)
}
