package nvidiagpureceiver

import (
	_ "embed"
	"sync"

	"go.yaml.in/yaml/v3"
)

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

// In Kubernetes, "namespace" is the pod's.
var ownLabels = map[string]string{"namespace": "model_namespace", "gpu_uuid": "hw.id"}

// The generated builder cannot record Triton's families: it takes no summary, no start time
// for each point and no label that the user chose. So their units and types are read from here.
//
//go:embed metadata.yaml
var metadataYAML []byte

// tritonFamilies returns every family of Triton's own, by its name there.
var tritonFamilies = sync.OnceValue(func() map[string]family {
	var file struct {
		Metrics map[string]struct {
			Description, Unit string
			Sum               *struct{ Monotonic bool }
		}
	}
	if err := yaml.Unmarshal(metadataYAML, &file); err != nil {
		panic(err) // mdatagen has parsed the same file
	}
	families := map[string]family{}
	for theirs, ours := range tritonRenames {
		name := "gpuwhy.triton." + ours.name
		declared := file.Metrics[name]
		f := family{name: name, unit: declared.Unit, help: declared.Description, scale: ours.scale, labels: ownLabels}
		if declared.Sum != nil && declared.Sum.Monotonic {
			f.kind = counter
		} else if declared.Sum != nil {
			f.kind = upDown
		}
		families[theirs] = f
	}
	return families
})

var tritonRenames = map[string]struct {
	name  string
	scale float64
}{
	"nv_inference_request_success":       {"requests.succeeded", 1},
	"nv_inference_request_failure":       {"requests.failed", 1},
	"nv_inference_pending_request_count": {"requests.pending", 1},
	"nv_inference_count":                 {"inferences", 1},
	"nv_inference_exec_count":            {"executions", 1},

	"nv_inference_request_duration_us":        {"request.time", fromMicroseconds},
	"nv_inference_queue_duration_us":          {"queue.time", fromMicroseconds},
	"nv_inference_compute_input_duration_us":  {"input.time", fromMicroseconds},
	"nv_inference_compute_infer_duration_us":  {"infer.time", fromMicroseconds},
	"nv_inference_compute_output_duration_us": {"output.time", fromMicroseconds},

	"nv_inference_request_summary_us":          {"request.duration", fromMicroseconds},
	"nv_inference_queue_summary_us":            {"queue.duration", fromMicroseconds},
	"nv_inference_compute_input_summary_us":    {"input.duration", fromMicroseconds},
	"nv_inference_compute_infer_summary_us":    {"infer.duration", fromMicroseconds},
	"nv_inference_compute_output_summary_us":   {"output.duration", fromMicroseconds},
	"nv_inference_first_response_histogram_ms": {"first_response.duration", fromMilliseconds},
	"nv_model_load_duration_secs":              {"load.duration", 1},

	"nv_cache_num_hits_per_model":      {"cache.hits", 1},
	"nv_cache_num_misses_per_model":    {"cache.misses", 1},
	"nv_cache_hit_duration_per_model":  {"cache.hit.time", fromMicroseconds},
	"nv_cache_miss_duration_per_model": {"cache.miss.time", fromMicroseconds},
	"nv_cache_hit_summary_per_model":   {"cache.hit.duration", fromMicroseconds},
	"nv_cache_miss_summary_per_model":  {"cache.miss.duration", fromMicroseconds},

	"nv_gpu_utilization":        {"gpu.utilization", 1},
	"nv_gpu_memory_total_bytes": {"gpu.memory.limit", 1},
	"nv_gpu_memory_used_bytes":  {"gpu.memory.usage", 1},
	"nv_gpu_power_usage":        {"gpu.power", 1},
	"nv_gpu_power_limit":        {"gpu.power.limit", 1},
	"nv_energy_consumption":     {"gpu.energy", 1},

	"nv_cpu_utilization":                {"cpu.utilization", 1},
	"nv_cpu_memory_total_bytes":         {"cpu.memory.limit", 1},
	"nv_cpu_memory_used_bytes":          {"cpu.memory.usage", 1},
	"nv_pinned_memory_pool_total_bytes": {"pinned_memory.limit", 1},
	"nv_pinned_memory_pool_used_bytes":  {"pinned_memory.usage", 1},
}
