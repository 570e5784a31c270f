package inference

import (
	"strconv"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// engine maps one LLM engine's families onto gpu.EngineLoad. Each entry lists names without the prefix, the
// newest first, and the first that a model has is taken. "name{label=value}" takes only such series.
type engine struct {
	prefixes []string
	// modelLabels names the model, and replicaLabel tells apart engines that must not be added up.
	modelLabels  []string
	replicaLabel string
	// Of series that differ only in rankLabels, one is counted: each rank of a split model repeats the scheduler's figures.
	rankLabels []string

	// answers is its family like answersFamily, where it has one under its own prefix. That may say endpoint for handler, and status_code for status.
	answers string

	counts  map[gpu.EngineCount][]string
	timings map[gpu.EngineTiming][]string
	levels  map[gpu.EngineLevel][]string
	// These hold however it was started. See gpu.EngineSettings.
	reservesMemory, reservesAnswers bool
	// finish adds what no one family gives.
	finish func(e *gpu.EngineLoad, f families)
	// terms is for the engine by itself, and inTriton for it as a backend.
	terms, inTriton *gpu.EngineTerms
}

var engines = []*engine{&vLLM, &sgLang, &llamaCpp, &tensorRTLLM}

// engineOf returns the engine that a family is of, and the rest of its name.
func engineOf(family string) (*engine, string) {
	for _, e := range engines {
		for _, prefix := range e.prefixes {
			if rest, found := strings.CutPrefix(family, prefix); found {
				return e, rest
			}
		}
	}
	return nil, ""
}

var vLLM = engine{
	// A relay may write _ for :, and Ray adds its own prefix.
	prefixes:    []string{"vllm:", "vllm_", "ray_vllm:", "ray_vllm_"},
	modelLabels: []string{"model_name"}, replicaLabel: "engine",
	counts: map[gpu.EngineCount][]string{
		gpu.PromptTokens: {"prompt_tokens_total"}, gpu.GeneratedTokens: {"generation_tokens_total"},
		gpu.CachedTokens:  {"prefix_cache_hits_total", "gpu_prefix_cache_hits_total"},
		gpu.PrefixQueries: {"prefix_cache_queries_total", "gpu_prefix_cache_queries_total"},
		gpu.Preemptions:   {"num_preemptions_total"},
		gpu.EngineSteps:   {"iteration_tokens_total_count"},
		gpu.StepRequests:  {"inter_token_latency_seconds_count", "time_per_output_token_seconds_count"},
		gpu.Ended:         {"request_success_total"},
		gpu.Aborted:       {"request_success_total{finished_reason=abort}"}, gpu.Errors: {"request_success_total{finished_reason=error}"},
	},
	timings: map[gpu.EngineTiming][]string{
		gpu.WholeRequest: {"e2e_request_latency_seconds"}, gpu.FirstToken: {"time_to_first_token_seconds"},
		gpu.TokenGap:  {"inter_token_latency_seconds", "time_per_output_token_seconds"},
		gpu.InQueue:   {"request_queue_time_seconds", "time_in_queue_requests"},
		gpu.InPrefill: {"request_prefill_time_seconds"}, gpu.InDecode: {"request_decode_time_seconds"},
	},
	levels: map[gpu.EngineLevel][]string{
		gpu.Running: {"num_requests_running"}, gpu.Waiting: {"num_requests_waiting"},
		gpu.KVCacheUsed: {"kv_cache_usage_perc", "gpu_cache_usage_perc"},
	},
	finish: func(e *gpu.EngineLoad, f families) {
		add(&e.Polls[0][gpu.Waiting], f.sum("num_requests_swapped"))
		e.Settings.Speculates = f["spec_decode_num_draft_tokens_total"] != nil
		setting := func(name string) string { return f.label("cache_config_info", name) }
		number := func(name string) float64 {
			value, err := strconv.ParseFloat(setting(name), 64)
			if err != nil || !plausible(value) {
				return 0
			}
			return value
		}
		if on, err := strconv.ParseBool(setting("enable_prefix_caching")); err == nil {
			e.Settings.PrefixCaching = &on
		}
		e.Settings.CacheType, e.Settings.MemoryShare = setting("cache_dtype"), number("gpu_memory_utilization")
		if tokens := number("kv_cache_size_tokens"); tokens > 0 {
			e.Polls[0][gpu.KVCacheTokens] = tokens
		} else if tokens = number("num_gpu_blocks") * number("block_size"); tokens > 0 {
			e.Polls[0][gpu.KVCacheTokens] = tokens
		}
	},
	reservesMemory: true,
	terms:          &vLLMTerms, inTriton: &vLLMBackendTerms,
}

var sgLang = engine{
	prefixes:    []string{"sglang:", "sglang_"},
	modelLabels: []string{"model_name", "name"},
	rankLabels:  []string{"tp_rank", "pp_rank", "moe_ep_rank"},
	answers:     "http_responses_total",
	counts: map[gpu.EngineCount][]string{
		gpu.PromptTokens: {"prompt_tokens_total"}, gpu.GeneratedTokens: {"generation_tokens_total"}, gpu.CachedTokens: {"cached_tokens_total"},
		gpu.Preemptions: {"num_retracted_requests_total"},
		gpu.GraphSteps:  {"cuda_graph_passes_total{mode=decode_cuda_graph}"}, gpu.EagerSteps: {"cuda_graph_passes_total{mode=decode_none}"},
		gpu.Aborted: {"num_aborted_requests_total"}, gpu.FrontEndSeconds: {"process_cpu_seconds_total{component=tokenizer}"},
	},
	timings: map[gpu.EngineTiming][]string{
		gpu.WholeRequest: {"e2e_request_latency_seconds"},
		// The first token of a request that does not stream comes with many more.
		gpu.FirstToken: {"time_to_first_token_seconds{is_streaming=true}", "time_to_first_token_seconds{is_streaming=}"},
		gpu.TokenGap:   {"inter_token_latency_seconds", "time_per_output_token_seconds"},
		gpu.InQueue:    {"queue_time_seconds", "waiting_request_latency_seconds"},
	},
	levels: map[gpu.EngineLevel][]string{
		// The series with no priority is the total.
		gpu.Running:     {"num_running_reqs{priority=}", "num_running_reqs", "num_requests_running"},
		gpu.Waiting:     {"num_queue_reqs{priority=}", "num_queue_reqs", "num_requests_waiting"},
		gpu.KVCacheUsed: {"token_usage"}, gpu.MaxRunning: {"max_running_requests"}, gpu.KVCacheTokens: {"max_total_num_tokens"},
	},
	finish: func(e *gpu.EngineLoad, f families) {
		e.Settings.Speculates = f.sum("spec_accept_length") > 0
		if f.sum("cached_tokens_total") > 0 || f.sum("cache_hit_rate") > 0 {
			e.Settings.PrefixCaching = new(true)
		}
	},
	reservesMemory: true, reservesAnswers: true,
	terms: &sgLangTerms,
}

var llamaCpp = engine{
	prefixes: []string{"llamacpp:", "llamacpp_"},
	counts: map[gpu.EngineCount][]string{
		gpu.PromptTokens: {"prompt_tokens_total"}, gpu.GeneratedTokens: {"tokens_predicted_total"}, gpu.EngineSteps: {"n_decode_total"},
	},
	levels: map[gpu.EngineLevel][]string{
		gpu.Running: {"requests_processing"}, gpu.Waiting: {"requests_deferred"}, gpu.KVCacheUsed: {"kv_cache_usage_ratio"},
	},
	// It counts no requests, so its times are sums alone.
	finish: func(e *gpu.EngineLoad, f families) {
		e.Timings[gpu.InPrefill].Sum, e.Timings[gpu.InDecode].Sum = f.sum("prompt_seconds_total"), f.sum("tokens_predicted_seconds_total")
		e.Timings[gpu.TokenGap] = gpu.Histogram{Count: e.Counts[gpu.GeneratedTokens], Sum: e.Timings[gpu.InDecode].Sum}
		e.Counts[gpu.StepRequests] = f.sum("n_busy_slots_per_decode") * e.Counts[gpu.EngineSteps]
	},
	terms: &llamaCppTerms,
}

var tensorRTLLM = engine{
	prefixes: []string{"nv_trt_llm_"},
	levels: map[gpu.EngineLevel][]string{
		gpu.Running: {"request_metrics{request_type=scheduled}", "request_metrics{request_type=active}"},
		gpu.Waiting: {"request_metrics{request_type=waiting}"}, gpu.MaxRunning: {"request_metrics{request_type=max}"},
	},
	finish: func(e *gpu.EngineLoad, f families) {
		poll, blocks := &e.Polls[0], func(kind string) float64 { return f.sum("kv_cache_block_metrics{kv_cache_block_type=" + kind + "}") }
		// Its active requests include those that it has no room to schedule.
		add(&poll[gpu.Waiting], max(0, f.sum("request_metrics{request_type=active}")-f.sum("request_metrics{request_type=scheduled}")))
		if blocks("max") > 0 {
			poll[gpu.KVCacheUsed], poll[gpu.KVCacheTokens] = blocks("used")/blocks("max"), blocks("max")*blocks("tokens_per")
		}
	},
	reservesMemory: true,
	terms:          &tensorRTLLMTerms, inTriton: &tensorRTLLMTerms,
}
