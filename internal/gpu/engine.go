package gpu

import (
	"math"
	"slices"
)

// EngineCount is one thing that an LLM engine counts.
type EngineCount int

// The counts.
const (
	// PromptTokens includes CachedTokens, which the prefix cache had. PrefixQueries is the tokens that were looked up there.
	PromptTokens EngineCount = iota
	CachedTokens
	PrefixQueries
	GeneratedTokens
	Preemptions
	// EngineSteps is the engine's passes through the model, and StepRequests the requests in them, added up.
	EngineSteps
	StepRequests
	// GraphSteps and EagerSteps are the decoding steps with and without a CUDA graph.
	GraphSteps
	EagerSteps
	// Ended includes Aborted and Errors.
	Ended
	Aborted
	Errors
	// Answers is what the front end gave to requests for inference, ServerErrors included. Those may never have reached the engine.
	Answers
	ServerErrors
	// FrontEndSeconds is the CPU time of the process that takes the requests.
	FrontEndSeconds

	EngineCounts
)

// EngineTiming is one thing that an LLM engine times.
type EngineTiming int

// The timings. Each but TokenGap is of a request.
const (
	WholeRequest EngineTiming = iota
	FirstToken
	TokenGap
	InQueue
	InPrefill
	InDecode

	EngineTimings
)

// EngineLevel is one thing that an LLM engine reads at an instant.
type EngineLevel int

// The levels.
const (
	Running EngineLevel = iota
	Waiting
	KVCacheUsed // share, 0 to 1
	// These are settings.
	MaxRunning
	KVCacheTokens

	EngineLevels
)

// EnginePoll is the levels at one instant.
type EnginePoll [EngineLevels]float64

// EngineLoad is what an LLM engine did for one model over an interval. NaN means not reported.
type EngineLoad struct {
	Terms   *EngineTerms
	Counts  [EngineCounts]float64
	Timings [EngineTimings]Histogram
	// Polls has the latest last, and is never empty.
	Polls []EnginePoll
	// Start is the poll with which the interval began, or nil.
	Start    *EnginePoll
	Settings EngineSettings
	// SharesFrontEnd says that the front end's counts are of other engines too.
	SharesFrontEnd bool
}

// EngineSettings is what an engine shows of how it was started.
type EngineSettings struct {
	// PrefixCaching is nil where that is not shown.
	PrefixCaching *bool
	// CacheType is the KV cache's, as the engine spells it.
	CacheType string
	// MemoryShare is how much of the GPU's memory it may take, or 0.
	MemoryShare float64
	Speculates  bool
	// ReservesMemory says that it takes its share of the GPU's memory at the start, whatever the model needs.
	ReservesMemory bool
	// ReservesAnswers says that it admits a request only if the KV cache has room for the answers that it expects.
	ReservesAnswers bool
}

// NewEngineLoad returns a load of which nothing is known.
func NewEngineLoad(terms *EngineTerms) *EngineLoad {
	e := &EngineLoad{Terms: terms, Polls: make([]EnginePoll, 1)}
	for i := range e.Counts {
		e.Counts[i] = math.NaN()
	}
	for i := range e.Timings {
		e.Timings[i] = Histogram{Count: math.NaN(), Sum: math.NaN()}
	}
	for i := range e.Polls[0] {
		e.Polls[0][i] = math.NaN()
	}
	return e
}

// Level is the mean over the polls that have it.
func (e *EngineLoad) Level(l EngineLevel) float64 {
	sum, polls := 0.0, 0.0
	for _, p := range e.Polls {
		if !math.IsNaN(p[l]) {
			sum, polls = sum+p[l], polls+1
		}
	}
	return sum / polls
}

// RequestsAStep is the mean number for which one step makes a token.
func (e *EngineLoad) RequestsAStep() float64 {
	if e.Counts[EngineSteps] > 0 {
		return e.Counts[StepRequests] / e.Counts[EngineSteps]
	}
	return math.NaN()
}

const (
	// FullKVCache allows for the blocks that an engine keeps back for the requests that it runs.
	FullKVCache = 0.9
	// A preempted request's prompt is read again. Under this share of the requests, that costs about as little.
	harmfulPreemptions = 0.03
)

// Thrashes reports whether the engine evicts enough running requests to lose throughput by it.
func (e *EngineLoad) Thrashes() bool {
	return e.Counts[Preemptions] >= 2 && !(e.Counts[Preemptions] < harmfulPreemptions*e.Timings[WholeRequest].Count)
}

// StandsStill reports whether the engine held requests from the start to the end, and did nothing that it counts.
func (e *EngineLoad) StandsStill() bool {
	// Some engines count their tokens only when a request ends, so those alone prove nothing.
	if e.Start == nil || (math.IsNaN(e.Counts[EngineSteps]) && math.IsNaN(e.Timings[TokenGap].Count)) {
		return false
	}
	work := []float64{
		e.Counts[EngineSteps], e.Counts[GraphSteps], e.Counts[EagerSteps], e.Counts[PromptTokens], e.Counts[GeneratedTokens], e.Counts[Preemptions],
		e.Timings[FirstToken].Count, e.Timings[TokenGap].Count,
	}
	emptyOrGrown := func(p EnginePoll) bool {
		return !(p[Running] > 0 || p[Waiting] > 0) || p[KVCacheUsed] > e.Start[KVCacheUsed]
	}
	return !slices.ContainsFunc(work, func(count float64) bool { return count > 0 }) && !emptyOrGrown(*e.Start) && !slices.ContainsFunc(e.Polls, emptyOrGrown)
}

// Histogram is of seconds. An engine may give its sum or its count alone.
type Histogram struct {
	Count, Sum float64
	// Buckets is in order of their bounds. The last may have none, which is +Inf.
	Buckets []Bucket
}

// Bucket counts the values up to its bound, those of the earlier buckets included.
type Bucket struct{ UpTo, Count float64 }

// Mean is NaN with nothing counted.
func (h Histogram) Mean() float64 {
	if h.Count > 0 {
		return h.Sum / h.Count
	}
	return math.NaN()
}

// Plus adds a multiple of another. Buckets that do not match are lost.
func (h Histogram) Plus(other Histogram, times float64) Histogram {
	sum := Histogram{Count: h.Count + times*other.Count, Sum: h.Sum + times*other.Sum}
	if slices.EqualFunc(h.Buckets, other.Buckets, func(a, b Bucket) bool { return a.UpTo == b.UpTo }) {
		for i, b := range h.Buckets {
			sum.Buckets = append(sum.Buckets, Bucket{b.UpTo, b.Count + times*other.Buckets[i].Count})
		}
	}
	return sum
}

// EngineTerms is how one LLM engine names its settings. But for the name, each field is
// a line of advice, which is empty where the engine has no such setting.
type EngineTerms struct {
	Name string
	// RaiseCap and LowerCap set the number of requests that run at once, and have a %.0f for it.
	RaiseCap, LowerCap string
	// CapName is no line of advice, but the name of that setting.
	CapName string

	QuantiseCache, SplitModel string
	// EnlargeCache is for the share of the GPU's memory.
	EnlargeCache string

	EnablePrefixCache, KeepPrefixes string
	// ShrinkChunks and GrowChunks set how many tokens of prompts one step reads.
	ShrinkChunks, GrowChunks string

	QuantiseWeights, Speculate, EnableGraphs string
	AddFrontEnds                             string
}
