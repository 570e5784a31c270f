package inference

import (
	"math"
	"slices"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	microseconds = 1e-6
	// FailureFamily outlives a model's unloading.
	FailureFamily = "nv_inference_request_failure"
)

type counted struct {
	tally gpu.Tally
	scale float64
	// fallback marks a summary's total, used only where the counter is turned off or stays at 0.
	fallback bool
}

var tallies = map[string]counted{
	"nv_inference_request_success": {gpu.Successes, 1, false},
	FailureFamily:                  {gpu.Failures, 1, false},
	"nv_inference_count":           {gpu.Inferences, 1, false},
	"nv_inference_exec_count":      {gpu.Executions, 1, false},

	"nv_inference_request_duration_us":        {gpu.RequestTime, microseconds, false},
	"nv_inference_queue_duration_us":          {gpu.QueueTime, microseconds, false},
	"nv_inference_compute_input_duration_us":  {gpu.InputTime, microseconds, false},
	"nv_inference_compute_infer_duration_us":  {gpu.InferTime, microseconds, false},
	"nv_inference_compute_output_duration_us": {gpu.OutputTime, microseconds, false},

	"nv_inference_request_summary_us_count":      {gpu.Successes, 1, true},
	"nv_inference_request_summary_us_sum":        {gpu.RequestTime, microseconds, true},
	"nv_inference_queue_summary_us_sum":          {gpu.QueueTime, microseconds, true},
	"nv_inference_compute_input_summary_us_sum":  {gpu.InputTime, microseconds, true},
	"nv_inference_compute_infer_summary_us_sum":  {gpu.InferTime, microseconds, true},
	"nv_inference_compute_output_summary_us_sum": {gpu.OutputTime, microseconds, true},

	"nv_inference_first_response_histogram_ms_count": {gpu.FirstResponses, 1, false},
	"nv_inference_first_response_histogram_ms_sum":   {gpu.FirstResponseTime, 1e-3, false},

	"nv_cache_num_hits_per_model":                {gpu.CacheHits, 1, false},
	"nv_cache_num_misses_per_model":              {gpu.CacheMisses, 1, false},
	"nv_cache_hit_duration_per_model":            {gpu.CacheHitTime, microseconds, false},
	"nv_cache_miss_duration_per_model":           {gpu.CacheMissTime, microseconds, false},
	"nv_cache_hit_lookup_duration_per_model":     {gpu.CacheHitTime, microseconds, false},
	"nv_cache_miss_lookup_duration_per_model":    {gpu.CacheMissTime, microseconds, false},
	"nv_cache_miss_insertion_duration_per_model": {gpu.CacheMissTime, microseconds, false},
	"nv_cache_hit_summary_per_model_count":       {gpu.CacheHits, 1, true},
	"nv_cache_miss_summary_per_model_count":      {gpu.CacheMisses, 1, true},
	"nv_cache_hit_summary_per_model_sum":         {gpu.CacheHitTime, microseconds, true},
	"nv_cache_miss_summary_per_model_sum":        {gpu.CacheMissTime, microseconds, true},
}

var failureReasons = map[string]gpu.Tally{"REJECTED": gpu.RejectedFailures, "CANCELED": gpu.CanceledFailures, "BACKEND": gpu.BackendFailures}

// modelSums adds up all of a model's series: it can have one for each GPU, and a twin with no GPU.
type modelSums struct {
	gpu.ModelLoad
	fallbacks gpu.ModelLoad
	loaded    bool
}

// add leaves NaN, which is absent, only where nothing was ever added.
func add(sum *float64, value float64) {
	if math.IsNaN(*sum) {
		*sum = value
	} else if !math.IsNaN(value) {
		*sum += value
	}
}

func (c *Capture) sumUp() {
	sums, gpus := map[gpu.ModelID]*modelSums{}, map[string]map[string]float64{}
	c.gauges, c.gpuOrigins = map[string]float64{}, map[string]string{}
	origins := map[string]bool{}
	engines, fronts, isTriton := engineSeries{}, frontEnds{}, slices.ContainsFunc(c.Families, isTritonFamily)
	for _, family := range c.Families {
		name := family.GetName()
		ofEngine, unprefixed := engineOf(name)
		for _, series := range family.GetMetric() {
			if stamp := series.GetTimestampMs(); stamp > 0 && time.UnixMilli(stamp).After(c.Time) {
				c.Time = time.UnixMilli(stamp)
			}
			id, uuid := ModelOf(series), label(series, "gpu_uuid")
			switch {
			case ofEngine != nil && ofEngine.answers != "" && unprefixed == ofEngine.answers:
				fronts.take(answersFamily, series)
			case ofEngine != nil && (id.Name == "" || !isTriton):
				engines.take(name, series, isTriton)
			case id.Name != "" && (strings.HasPrefix(name, "nv_") || ofEngine != nil):
				if ofEngine != nil {
					engines.take(name, series, true)
				}
				if sums[id] == nil {
					sums[id] = &modelSums{ModelLoad: gpu.NewModelLoad(id), fallbacks: gpu.NewModelLoad(id)}
				}
				sums[id].take(name, uuid, series)
			case strings.HasPrefix(name, "nv_gpu_"):
				if gpus[uuid] == nil {
					gpus[uuid] = map[string]float64{}
				}
				gpus[uuid][name], c.gpuOrigins[uuid] = Value(series), id.Replica
			default:
				c.gauges[name], origins[id.Replica] = Value(series), true
				fronts.take(name, series)
			}
		}
	}
	if len(origins) > 1 { // each would be that of only one of the servers
		clear(c.gauges)
	}
	c.finishModels(sums)
	c.addEngines(engines, fronts)
	c.gpuBusy = map[string]float64{}
	for uuid, gauges := range gpus {
		c.gpuBusy[uuid] = busyOf(gauges)
	}
}

func (m *modelSums) take(name, uuid string, series *dto.Metric) {
	m.loaded = m.loaded || name != FailureFamily
	if uuid != "" && !slices.Contains(m.GPUs, uuid) {
		m.GPUs = append(m.GPUs, uuid)
	}
	if summary := series.GetSummary(); summary != nil {
		m.count(name+"_count", float64(summary.GetSampleCount()))
		m.count(name+"_sum", summary.GetSampleSum())
		return
	}
	if histogram := series.GetHistogram(); histogram != nil {
		m.count(name+"_count", float64(histogram.GetSampleCount())+histogram.GetSampleCountFloat())
		m.count(name+"_sum", histogram.GetSampleSum())
		return
	}
	value := Value(series)
	if !plausible(value) {
		return
	}
	m.count(name, value)
	if reason, ok := failureReasons[label(series, "reason")]; ok && name == FailureFamily {
		add(&m.Tallies[reason], value)
	}
	if name == "nv_inference_pending_request_count" {
		add(&m.Levels[gpu.Pending], value)
	}
}

func plausible(value float64) bool { return value >= 0 && value < 1e30 }

func (m *modelSums) count(name string, value float64) {
	if c, ok := tallies[name]; ok && plausible(value) && c.fallback {
		add(&m.fallbacks.Tallies[c.tally], value*c.scale)
	} else if ok && plausible(value) {
		add(&m.Tallies[c.tally], value*c.scale)
	}
}

func valueOf(gauges map[string]float64, name string) float64 {
	if value, ok := gauges[name]; ok {
		return value
	}
	return math.NaN()
}

func (c *Capture) finishModels(sums map[gpu.ModelID]*modelSums) {
	c.models, c.unloadedModels = make(map[gpu.ModelID]*gpu.ModelLoad, len(sums)), map[gpu.ModelID]*gpu.ModelLoad{}
	for id, m := range sums {
		for i, value := range m.Tallies {
			if math.IsNaN(value) || (value == 0 && m.fallbacks.Tallies[i] > 0) {
				m.Tallies[i] = m.fallbacks.Tallies[i]
			}
		}
		slices.Sort(m.GPUs)
		m.NeverServed = m.Tallies[gpu.Successes] == 0
		// Nothing in the metrics marks an ensemble, but it has version 1 and no GPU of its own.
		m.MayBeEnsemble = id.Version == "1" && len(m.GPUs) == 0
		if m.loaded {
			c.models[id] = new(m.ModelLoad)
		} else {
			c.unloadedModels[id] = new(m.ModelLoad)
		}
	}
	for _, family := range c.Families {
		if family.GetName() == FailureFamily {
			family.Metric = slices.DeleteFunc(family.Metric, func(series *dto.Metric) bool { return c.unloadedModels[ModelOf(series)] != nil })
		}
	}
}

// Unread reports whether a series is a reading of a GPU that failed, which Triton publishes as 0.
func (c *Capture) Unread(family string, series *dto.Metric) bool {
	if family == "nv_gpu_utilization" {
		return math.IsNaN(c.gpuBusy[label(series, "gpu_uuid")])
	}
	return slices.Contains(neverZero, family) && Value(series) == 0
}

var neverZero = []string{"nv_gpu_power_limit", "nv_gpu_power_usage", "nv_gpu_memory_total_bytes"}

// busyOf does not believe a utilisation of 0 beside another reading that failed.
func busyOf(gauges map[string]float64) float64 {
	busy := valueOf(gauges, "nv_gpu_utilization")
	otherFailed := slices.ContainsFunc(neverZero, func(name string) bool { return valueOf(gauges, name) == 0 })
	if !gpu.Percent.Plausible(100*busy) || (busy == 0 && otherFailed) {
		return math.NaN()
	}
	return busy
}
