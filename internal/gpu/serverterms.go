package gpu

// ServerTerms is how one kind of inference server names its settings. Its source
// supplies it, so that the rules name no server.
//
// Except for the two names, each field is a line of advice. Leave one empty where
// the server has no such setting, and the advice leaves that line out.
type ServerTerms struct {
	// Name is the server's, as a sentence would have it.
	Name string
	// Batcher is the setting that merges requests ahead of the model.
	Batcher string

	// ReportDurations continues a sentence: how to get each part of a request's time.
	ReportDurations string

	ShrinkInputs, ShareInputs   string
	ShrinkOutputs, ShareOutputs string
	EnlargePinnedPool           string

	// AddInstances has a %.0f for the count.
	AddInstances string
	BoundQueue   string
	// ShortenBatchDelay and CheckBatchDelay have a %.0f for the mean wait in µs.
	// The first is for a wait that is the batcher's, the second for one that may be.
	ShortenBatchDelay, CheckBatchDelay string
	// ShortenBatchDelayFirst is for a model that waits for its batcher on a GPU that others fill.
	ShortenBatchDelayFirst string
	OtherQueueCauses       string
	// EnableBatching has a %.0f for the batch size.
	EnableBatching, BatchMixedShapes string

	ConvertModel, OptimizeModel string
	PlaceOnGPU, WarmUp          string
	EnableCache, DisableCache   string

	CheckProtocol, TraceRequests string
	FixTimeouts, FixBackend      string
	FindEnsembleSteps            string
	// BatchPerResponse is for a step that runs once for each response of a stream.
	BatchPerResponse string

	// UncountedFailures is a sentence on the requests that fail and reach no counter.
	UncountedFailures string
}
