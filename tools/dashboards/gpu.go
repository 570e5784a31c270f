package main

import (
	"fmt"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

// chosen selects a metric of the GPUs that the viewer chose.
func chosen(metric string, matchers ...string) string {
	return metric + "{" + strings.Join(append([]string{`cluster=~"$cluster", instance="$node", source=~"$source", gpu=~"$gpu"`}, matchers...), ", ") + "}"
}

// withInstance adds mig_instance for the legend, as MIG instances have their parent's index.
func withInstance(expr string) string {
	return fmt.Sprintf("(%s * on (hw_id) group_left (mig_instance) group by (hw_id, mig_instance) (%s))", expr, chosen("gpuwhy_gpu_info"))
}

// perGPU drops the owner's labels, so that a GPU's line goes on from job to job.
func perGPU(expr string, labels ...string) string {
	return fmt.Sprintf("max by (%s) %s", strings.Join(append([]string{"gpu", "mig_instance"}, labels...), ", "), withInstance(expr))
}

// withoutParents leaves out the cards that are cut into MIG instances, as the rules do.
func withoutParents(expr, info string) string {
	return fmt.Sprintf(`(%s unless on (instance, hw_id) label_join(%s, "hw_id", "", "hw_parent"))`, expr, info)
}

func gpu(gpuVerdicts verdicts) *board {
	const name = "GPU {{gpu}} {{mig_instance}}"
	verdicts := withoutParents(chosen("gpuwhy_bottleneck"), chosen("gpuwhy_gpu_info", `hw_parent!=""`))
	liveSources := dashboard.StringOrArrayOfString{ArrayOfString: []string{"nvml", "dcgm"}}
	b := newBoard("gpu", "GPU", "What limits the GPUs of one node, and the readings behind it.", "now-1h", "30s").
		WithVariable(anyOf("cluster", "Cluster", "label_values(gpuwhy_source_up, cluster)")).
		WithVariable(oneOf("node", "Node", `label_values(gpuwhy_source_up{cluster=~"$cluster"}, instance)`)).
		WithVariable(oneOf("source", "Source", `label_values(gpuwhy_bottleneck{instance="$node"}, source)`).Multi(true).
			Current(dashboard.VariableOption{Text: liveSources, Value: liveSources})).
		WithVariable(anyOf("gpu", "GPU", `label_values(gpuwhy_bottleneck{instance="$node", source=~"$source"}, gpu)`)).
		WithRow(row("Diagnosis")).
		WithPanel(gpuVerdicts.timeline("What limited each GPU, or each of its MIG instances.", withInstance(verdicts), "gpu, mig_instance", name)).
		WithPanel(figure("Health", "Of the hardware, from 0 to 100. Hard work costs nothing.", "none",
			now("min by (gpu) ("+chosen("gpuwhy_health_score")+")", "GPU {{gpu}}")).TextMode(common.BigValueTextModeValueAndName).
			Thresholds(steps("red", from(50, "orange"), from(75, "yellow"), from(90, "green"))).Span(12).Height(8)).
		WithPanel(stacked("Bottleneck distribution", "The number of GPUs under each verdict.", "none",
			overTime("sum by (verdict) "+verdicts, "{{verdict}}")).Decimals(0).Overrides(gpuVerdicts.colors())).
		WithPanel(list("Findings", "Patterns, faults and lags that hold now.", fmt.Sprintf(
			`group by (gpu, finding, severity) (%s or label_replace(%s, "finding", "straggler: $1", "metric", "(.+)"))`,
			chosen("gpuwhy_finding"), chosen("gpuwhy_straggler")), gpuColumn, findingColumn, severityColumn)).
		WithPanel(lines("Estimated loss", "The share of time lost to waiting, or of the SM clock lost to power, heat or another cause.", "percentunit",
			overTime(perGPU(chosen("gpuwhy_loss_ratio"), "cause"), name+" {{cause}}")).Max(1))
	return withCollector(withReadings(b, name))
}

func withReadings(b *board, name string) *board {
	return b.WithRow(row("Work")).
		WithPanel(lines("Utilisation", "The share of time with any kernel running, and with memory in use. Neither says how much of the chip works.", "percentunit",
			overTime(perGPU(chosen("hw_gpu_utilization_ratio", `hw_gpu_task="general"`)), name+" busy"),
			overTime(perGPU(chosen("gpuwhy_memory_activity_ratio")), name+" memory busy")).Max(1)).
		WithPanel(lines("Hardware counters", "Each unit's share of its peak. The driver has these from Hopper on.", "percentunit",
			overTime(perGPU(chosen("gpuwhy_unit_activity_ratio"), "unit"), name+" {{unit}}")).Max(1)).
		WithPanel(lines("Memory", "The share in use. Full memory alone is normal: frameworks reserve it.", "percentunit",
			overTime(perGPU(chosen("hw_gpu_memory_utilization_ratio")), name)).Max(1)).
		WithPanel(lines("PCIe and NVLink", "Traffic, seen from the GPU.", "Bps",
			overTime(perGPU(chosen("gpuwhy_link_throughput_bytes_per_second"), "bus", "network_io_direction"), name+" {{bus}} {{network_io_direction}}"))).
		WithRow(row("Hardware")).
		WithPanel(againstLimits("Temperature", "The card's own thresholds are dashed: clocks fall at max and halve at high.degraded; it shuts down at high.critical.", "celsius",
			overTime(perGPU(chosen("hw_temperature_celsius"), "hw_sensor_location"), name+" {{hw_sensor_location}}"),
			overTime("min by (hw_limit_type) ("+chosen("hw_temperature_limit_celsius")+")", "{{hw_limit_type}}")).Min(20)).
		WithPanel(againstLimits("Power", "The limit in force is dashed.", "watt",
			overTime(perGPU(chosen("hw_power_watts")), name), overTime(perGPU(chosen("gpuwhy_power_limit_watts", `limit="enforced"`)), name+" limit"))).
		WithPanel(againstLimits("SM clock", "The highest clock that the card states is dashed.", "hertz",
			overTime(perGPU(chosen("gpuwhy_clock_frequency_hertz", `clock="sm"`)), name),
			overTime("max("+chosen("gpuwhy_clock_limit_hertz", `clock="sm"`)+")", "highest")).Span(8)).
		WithPanel(lines("Throttle reasons", "The share of time for which the driver gave each reason to lower the clocks.", "percentunit",
			overTime(perGPU(chosen("gpuwhy_clock_event_activity_ratio"), "reason")+" > 0", name+" {{reason}}")).
			Max(1).ShowPoints(common.VisibilityModeAuto).NoValue("none").Span(8)).
		WithPanel(lines("ECC errors a second", "Errors of the memory, corrected or not.", "short",
			overTime(perGPU("rate("+chosen("hw_errors_total")+"[$__rate_interval])", "error_type"), name+" {{error_type}}")).AxisSoftMax(1).Span(8))
}

func withCollector(b *board) *board {
	return b.WithRow(row("Collector")).
		WithPanel(lines("Failed reads a second", "The times that a source, or one of the live GPUs, could not be read.", "short",
			overTime(`sum by (source, server) (rate(gpuwhy_source_errors_total{cluster=~"$cluster", instance="$node"}[$__rate_interval]))`, "{{source}} {{server}}")).AxisSoftMax(1)).
		WithPanel(lines("Poll duration", "How long one poll of all the node's GPUs takes.", "s",
			overTime(`max by (source) (gpuwhy_source_poll_duration_seconds{cluster=~"$cluster", instance="$node"})`, "{{source}}")))
}
