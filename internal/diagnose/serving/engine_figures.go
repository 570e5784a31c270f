package serving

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
	// Stalled is the least share of Decode that went to steps which also read other requests' prompts.
	Stalled float64
}

// Latency is in seconds. A percentile is NaN where the histogram's buckets cannot place it.
type Latency struct{ Mean, P50, P90, P99 float64 }
