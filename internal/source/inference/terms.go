package inference

import "github.com/gpuwhy/gpuwhy/internal/gpu"

// terms holds Triton's settings and flags, for the advice on its models.
var terms = gpu.ServerTerms{
	Name:    "Triton",
	Batcher: "dynamic_batching",

	ReportDurations: "run Triton with --metrics-config counter_latencies=true, and save its whole answer",

	ShrinkInputs: "Use a smaller data_type for the input in config.pbtxt (TYPE_UINT8, TYPE_FP16), " +
		"or send encoded images and decode on the GPU",
	ShareInputs:       "Pass tensors through system or CUDA shared memory",
	ShrinkOutputs:     "Ask for fewer of the output tensors in config.pbtxt, or reduce them in the model (top-k, classification)",
	ShareOutputs:      "Pass tensors through shared memory",
	EnlargePinnedPool: "Start Triton with a larger --pinned-memory-pool-byte-size",

	AddInstances:           "Raise the count in config.pbtxt, doubling it while the queue shrinks: instance_group [{ count: %.0f }]",
	BoundQueue:             "Bound the wait in config.pbtxt: dynamic_batching { default_queue_policy { max_queue_size: 64 } }",
	ShortenBatchDelay:      "Lower it in config.pbtxt, from about %.0f: dynamic_batching { max_queue_delay_microseconds: 100 }",
	CheckBatchDelay:        "If config.pbtxt sets max_queue_delay_microseconds near %.0f, the wait is the batcher's: lower that instead",
	ShortenBatchDelayFirst: "This model alone is mostly free, so first lower its max_queue_delay_microseconds if that is set",
	OtherQueueCauses: "If no delay is set, look at the rate limiter and sequence_batching; " +
		"for requests that come in bursts, raise the instance_group count",
	EnableBatching:   "In config.pbtxt: max_batch_size: %.0f or more, and dynamic_batching { max_queue_delay_microseconds: 100 }",
	BatchMixedShapes: "Inputs of mixed shapes also need allow_ragged_batch, or padding",

	ConvertModel:  "Convert the model to TensorRT or a lower precision",
	OptimizeModel: "Convert it to TensorRT or a lower precision, and try optimization { cuda { graphs: true } } in config.pbtxt",
	PlaceOnGPU:    "Check in config.pbtxt that it runs on a GPU, and not on the host: instance_group [{ kind: KIND_GPU }]",
	WarmUp:        "If only the first requests are slow, add model_warmup",
	EnableCache:   "If inputs repeat, set response_cache { enable: true }; it does nothing unless Triton starts with --cache-config local,size=1073741824",
	DisableCache:  "If few hit, set response_cache { enable: false } in config.pbtxt",

	CheckProtocol: "Use gRPC or binary tensors instead of JSON, and check the host's CPUs",
	TraceRequests: "Trace some requests: --trace-config level=TIMESTAMPS --trace-config triton,file=trace.json",
	FixTimeouts:   "Add capacity, or raise default_timeout_microseconds in the default_queue_policy of config.pbtxt",
	FixBackend: "Read the server's log for the exception; if memory ran out, " +
		"lower max_batch_size or the instance_group count in config.pbtxt",
	FindEnsembleSteps: "Follow the advice for the models that ensemble_scheduling names in its config.pbtxt",
	BatchPerResponse:  "Or run it less often: stream several tokens in each response, or leave the decoding to the client",

	UncountedFailures: "No failure was counted, but Triton counts no request that its front end refuses, as for a wrong shape, an unknown model or a full queue.",
}
