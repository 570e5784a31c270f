package main

import "fmt"

// triton is for every inference server. It keeps its first name, to which people have links.
func triton(modelVerdicts verdicts) *board {
	const (
		// Each node's collector may call its own server localhost, so the node is part of a server's name.
		server = `cluster=~"$cluster", instance="$node", server="$server"`
		models = "{" + server + `, model=~"$model"}`
		labels = "model_namespace, model, version, replica"
		name   = "{{model_namespace}} {{model}} {{version}} {{replica}}"
	)
	perModel := func(metric string) query {
		return overTime(fmt.Sprintf("sum by (%s) (%s%s)", labels, metric, models), name)
	}
	perModelBy := func(metric, label string) query {
		return overTime(fmt.Sprintf("sum by (%s, %s) (%s%s)", labels, label, metric, models), name+" {{"+label+"}}")
	}
	rate := "gpuwhy_model_requests_per_second" + models
	return newBoard("triton", "Serving", "Where the time of a request goes, on vLLM, SGLang, llama.cpp or Triton.", "now-1h", "30s").
		WithVariable(anyOf("cluster", "Cluster", "label_values(gpuwhy_model_bottleneck, cluster)")).
		WithVariable(oneOf("node", "Node", `label_values(gpuwhy_model_bottleneck{cluster=~"$cluster"}, instance)`)).
		WithVariable(oneOf("server", "Server", `label_values(gpuwhy_model_bottleneck{instance="$node"}, server)`)).
		WithVariable(anyOf("model", "Model", "label_values(gpuwhy_model_bottleneck{"+server+"}, model)")).
		WithPanel(modelVerdicts.timeline("What limited each model.", "gpuwhy_model_bottleneck"+models, labels, name)).
		WithPanel(stacked("Division of latency", "The mean request of the chosen models. An ensemble's time includes that of its steps.", "s", overTime(
			fmt.Sprintf("sum by (phase) (gpuwhy_model_latency_seconds%s * ignoring (phase) group_left () %s) / scalar(sum(%[2]s) > 0)", models, rate), "{{phase}}"))).
		WithPanel(lines("Latency", "The mean time of a successful request.", "s", perModel("gpuwhy_model_latency_seconds"))).
		WithPanel(lines("Requests", "Those that succeed.", "reqps", perModel("gpuwhy_model_requests_per_second")).Span(8)).
		WithPanel(lines("Batch size", "The mean number of inferences in an execution.", "short", perModel("gpuwhy_model_batch_size")).Span(8)).
		WithPanel(lines("Failures", "The share of requests that fail.", "percentunit", perModel("gpuwhy_model_failures_ratio")).AxisSoftMax(0.05).Span(8)).
		WithPanel(list("Findings", "Those that hold now.", "group by ("+labels+", finding, severity) (gpuwhy_model_finding"+models+")",
			column{"model_namespace", "Namespace"}, column{"model", "Model"}, column{"version", "Version"}, column{"replica", "Replica"},
			findingColumn, severityColumn)).
		WithPanel(list("The models' GPUs", "The verdict on each GPU that the models may run on. A queue before a free GPU needs a setting, not more GPUs.",
			`group by (instance, gpu, verdict) (gpuwhy_bottleneck{`+live+`} == 1 and on (hw_id) gpuwhy_model_gpu`+models+")", nodeColumn, gpuColumn, verdictColumn)).
		WithRow(row("LLM engines")).
		WithPanel(lines("Tokens a second", "Those of prompts, and those generated.", "short", perModelBy("gpuwhy_model_tokens_per_second", "kind")).Span(8)).
		WithPanel(lines("Time to first token", "The percentiles are estimated from the engine's buckets. llama.cpp does not report it.", "s",
			perModelBy("gpuwhy_model_time_to_first_token_seconds", "statistic")).Span(8)).
		WithPanel(lines("Gap between tokens", "A high percentile far above the mean shows steps that also read someone's prompt.", "s",
			perModelBy("gpuwhy_model_token_gap_seconds", "statistic")).Span(8)).
		WithPanel(lines("Running and waiting", "Requests that wait while those running stay flat have met a cap, or a full KV cache.", "short",
			perModelBy("gpuwhy_model_active_requests", "state")).Span(8)).
		WithPanel(lines("KV cache", "The share in use, without the blocks that are only kept for reuse.", "percentunit",
			perModel("gpuwhy_model_kv_cache_utilization_ratio")).Max(1).Span(8)).
		WithPanel(lines("Prefix cache hits", "The share of prompt tokens that were not read again. Few is no fault where prompts differ.", "percentunit",
			perModel("gpuwhy_model_prefix_hits_ratio")).Max(1).Span(8))
}
