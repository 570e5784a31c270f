package gpu

import "math"

// ModelID names one version of a model on an inference server.
type ModelID struct {
	Namespace, Name, Version string
	// Replica tells apart the engines that serve one model in one server, and the servers in one answer of Prometheus.
	Replica string
}

// Tally is one thing that a server counts for a model.
type Tally int

// Times are seconds, summed over the successful requests.
const (
	Successes Tally = iota
	Failures
	RejectedFailures
	CanceledFailures
	BackendFailures
	Inferences // batch items, without cache hits
	Executions
	RequestTime // it contains the next four
	QueueTime
	InputTime
	InferTime
	OutputTime
	CacheHits
	CacheMisses
	CacheHitTime
	CacheMissTime
	FirstResponses
	FirstResponseTime

	TallyCount
)

// Level is one thing that a server reads for a model at an instant.
type Level int

// The levels.
const (
	Pending Level = iota // requests not yet handed to a backend

	LevelCount
)

// ModelLoad is what one model did over an interval. NaN means not reported.
type ModelLoad struct {
	ModelID
	Tallies [TallyCount]float64
	// Levels holds means over the interval.
	Levels [LevelCount]float64
	// PendingGrowth is from the interval's start to its end.
	PendingGrowth float64
	// GPUs holds the UUIDs that the model's series name. It may be empty.
	GPUs []string
	// Engine is nil but for an LLM. As a backend, it queues and batches out of the server's sight.
	Engine *EngineLoad
	// MayBeEnsemble marks a model that could be a pipeline of the server's other models.
	MayBeEnsemble bool
	// NeverServed says that the server has counted no request since the model loaded.
	NeverServed bool
}

// NewModelLoad returns a load of which nothing is known.
func NewModelLoad(id ModelID) ModelLoad {
	load := ModelLoad{ModelID: id, PendingGrowth: math.NaN()}
	for i := range load.Tallies {
		load.Tallies[i] = math.NaN()
	}
	for i := range load.Levels {
		load.Levels[i] = math.NaN()
	}
	return load
}

// ServerLoad is what an inference server did over an interval.
type ServerLoad struct {
	// Terms is empty for an engine that serves by itself, whose models have no tallies.
	Terms ServerTerms
	// Lifetime says that the interval began when each model loaded.
	Lifetime bool
	// Seconds is NaN where it is not known.
	Seconds float64
	Models  []ModelLoad
	// GPUBusy holds the server's polls of each GPU, 0 to 1, by UUID. A GPU that it cannot read has none.
	GPUBusy map[string][]float64
	// GPUReplicas has the Replica of the models that may use each of those.
	GPUReplicas map[string]string
	// GPUs has the ids of those that the server runs on, where its series name none. GPUsFrom is a sentence on how they were found.
	GPUs     []string
	GPUsFrom string
	// CPUBusy and PinnedUsed are the latest shares, 0 to 1, or NaN.
	CPUBusy, PinnedUsed float64
	Notes               []string
}
