package nvidiagpureceiver

// family is how a Prometheus family becomes an OpenTelemetry metric.
type family struct {
	name, unit, help string
	kind             numberKind // where it is not a summary or a histogram
	scale            float64
	labels           map[string]string // new names for the source's
}

type numberKind int

const (
	gauge numberKind = iota
	counter
	upDown
)

const (
	fromMicroseconds = 1e-6
	fromMilliseconds = 1e-3
)

func own(name, unit string, kind numberKind, scale float64, help string) family {
	return family{"gpuwhy.triton." + name, unit, help, kind, scale, ownLabels}
}

// In Kubernetes, "namespace" is the pod's.
var ownLabels = map[string]string{"namespace": "model_namespace", "gpu_uuid": "hw.id"}

// tritonFamilies holds every family of Triton's own, by its name there.
var tritonFamilies = map[string]family{
	"nv_inference_request_success":       own("requests.succeeded", "{request}", counter, 1, "Requests that succeeded."),
	"nv_inference_request_failure":       own("requests.failed", "{request}", counter, 1, "Requests that failed after they were queued."),
	"nv_inference_pending_request_count": own("requests.pending", "{request}", gauge, 1, "Requests that are accepted and not yet with a backend."),
	"nv_inference_count":                 own("inferences", "{inference}", counter, 1, "Batch items computed, without cache hits."),
	"nv_inference_exec_count":            own("executions", "{execution}", counter, 1, "Runs of the model."),

	"nv_inference_request_duration_us":        own("request.time", "s", counter, fromMicroseconds, "Time of the successful requests."),
	"nv_inference_queue_duration_us":          own("queue.time", "s", counter, fromMicroseconds, "Their time in the queue."),
	"nv_inference_compute_input_duration_us":  own("input.time", "s", counter, fromMicroseconds, "Their time in preparing inputs."),
	"nv_inference_compute_infer_duration_us":  own("infer.time", "s", counter, fromMicroseconds, "Their time in the model."),
	"nv_inference_compute_output_duration_us": own("output.time", "s", counter, fromMicroseconds, "Their time in preparing outputs."),

	"nv_inference_request_summary_us":          own("request.duration", "s", gauge, fromMicroseconds, "Duration of a successful request."),
	"nv_inference_queue_summary_us":            own("queue.duration", "s", gauge, fromMicroseconds, "Duration of a request's wait in the queue."),
	"nv_inference_compute_input_summary_us":    own("input.duration", "s", gauge, fromMicroseconds, "Duration of preparing a request's inputs."),
	"nv_inference_compute_infer_summary_us":    own("infer.duration", "s", gauge, fromMicroseconds, "Duration of running the model for a request."),
	"nv_inference_compute_output_summary_us":   own("output.duration", "s", gauge, fromMicroseconds, "Duration of preparing a request's outputs."),
	"nv_inference_first_response_histogram_ms": own("first_response.duration", "s", gauge, fromMilliseconds, "Time to a request's first response."),
	"nv_model_load_duration_secs":              own("load.duration", "s", gauge, 1, "Time that the model took to load."),

	"nv_cache_num_hits_per_model":      own("cache.hits", "{request}", counter, 1, "Requests answered from the response cache."),
	"nv_cache_num_misses_per_model":    own("cache.misses", "{request}", counter, 1, "Requests that missed the response cache."),
	"nv_cache_hit_duration_per_model":  own("cache.hit.time", "s", counter, fromMicroseconds, "Time in lookups that hit."),
	"nv_cache_miss_duration_per_model": own("cache.miss.time", "s", counter, fromMicroseconds, "Time in lookups that missed, and in storing their responses."),
	"nv_cache_hit_summary_per_model":   own("cache.hit.duration", "s", gauge, fromMicroseconds, "Duration of a lookup that hit."),
	"nv_cache_miss_summary_per_model":  own("cache.miss.duration", "s", gauge, fromMicroseconds, "Duration of a miss's lookup and storing."),

	"nv_gpu_utilization":        own("gpu.utilization", "1", gauge, 1, "Share of time with a kernel running, at Triton's last poll."),
	"nv_gpu_memory_total_bytes": own("gpu.memory.limit", "By", upDown, 1, "Size of the GPU's memory."),
	"nv_gpu_memory_used_bytes":  own("gpu.memory.usage", "By", upDown, 1, "GPU memory in use, by all processes."),
	"nv_gpu_power_usage":        own("gpu.power", "W", gauge, 1, "Power drawn by the GPU."),
	"nv_gpu_power_limit":        own("gpu.power.limit", "W", gauge, 1, "The GPU's power limit."),
	"nv_energy_consumption":     own("gpu.energy", "J", counter, 1, "Energy used by the GPU since Triton started."),

	"nv_cpu_utilization":                own("cpu.utilization", "1", gauge, 1, "Share of the whole host's CPU time in use."),
	"nv_cpu_memory_total_bytes":         own("cpu.memory.limit", "By", upDown, 1, "Size of the host's memory."),
	"nv_cpu_memory_used_bytes":          own("cpu.memory.usage", "By", upDown, 1, "Host memory in use."),
	"nv_pinned_memory_pool_total_bytes": own("pinned_memory.limit", "By", upDown, 1, "Size of the pinned memory pool."),
	"nv_pinned_memory_pool_used_bytes":  own("pinned_memory.usage", "By", upDown, 1, "Pinned memory in use."),
}
