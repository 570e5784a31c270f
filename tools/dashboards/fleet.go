package main

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/bargauge"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/table"
)

const lost = `{verdict=~"$lost"}`

// hours reads the ten-minute sums of one level over the dashboard's time range.
func hours(level, selector string) string {
	return fmt.Sprintf("sum_over_time(%s:gpuwhy_bottleneck_time_seconds:increase10m%s[$__range]) / 3600", level, selector)
}

// nodes makes a table's nodes open the GPU dashboard.
func nodes(t *table.PanelBuilder) *table.PanelBuilder {
	return t.OverrideByName(nodeColumn.heading, []dashboard.DynamicConfigValue{{Id: "links", Value: []map[string]string{{
		"title": "This node's GPUs", "url": "/d/gpuwhy-gpu?${datasource:queryparam}&var-source=nvml&var-node=${__value.raw:percentencode}"}}}})
}

func mostHours(t *table.PanelBuilder) *table.PanelBuilder {
	return t.SortBy(sortedBy("GPU hours", true)).OverrideByName("GPU hours", unit("locale", 1))
}

func fleet(gpuVerdicts verdicts) *board {
	const (
		health   = `min by (instance, gpu) (gpuwhy_health_score{source="nvml"})`
		lateness = " It is summed every ten minutes."
		// A share of the GPU's samples, not of the owner's: a pod of a minute would head the list.
		lostShare = `sum by (instance, gpu, hw_id, k8s_namespace_name, k8s_pod_name, slurm_job_id) (
  sum_over_time(gpuwhy_bottleneck{source="nvml", verdict=~"$lost", verdict!="idle"}[10m]))
/ on (instance, hw_id) group_left () sum by (instance, hw_id) (count_over_time(gpuwhy_bottleneck{source="nvml", verdict="idle"}[10m]))`
	)
	all, wasted := "sum("+hours("verdict", "")+")", "(sum("+hours("verdict", lost)+") or 0 * sum("+hours("verdict", "")+"))"
	return newBoard("fleet", "Fleet", "GPU hours lost, to what and by whom. It needs gpuwhy's recording rules.", "now-7d", "5m").
		WithVariable(gpuVerdicts.lostVariable()).
		WithRow(row("GPU hours")).
		WithPanel(figure("GPUs now", "Live GPUs. Each MIG instance counts as one, and its parent as none.", "none", now("sum(verdict:gpuwhy_bottleneck:sum)", ""))).
		WithPanel(figure("GPU hours", "All time that was watched."+lateness, "short", now(all, ""))).
		WithPanel(figure("GPU hours lost", "Time under the verdicts that count as lost. Some work may still be done in it."+lateness, "short", now(wasted, ""))).
		WithPanel(figure("Share lost", "Lost hours of all hours.", "percentunit", now(wasted+" / "+all, "")).Decimals(0)).
		WithPanel(bargauge.NewPanelBuilder().Title("GPU hours by verdict").Description("All time that was watched." + lateness).Datasource(datasource).
			Targets(targets(now("sort_desc("+hours("verdict", "")+")", "{{verdict}}"))).Span(8).Height(10).Unit("short").Min(0).
			Orientation(common.VizOrientationHorizontal).DisplayMode(common.BarGaugeDisplayModeBasic).ReduceOptions(lastValue()).
			Overrides(gpuVerdicts.colors())).
		WithPanel(stacked("GPUs by verdict", "The mean number of GPUs under each verdict.", "short",
			overTime("avg_over_time(verdict:gpuwhy_bottleneck:sum[$__interval])", "{{verdict}}")).
			Interval("2m").Span(16).Height(10).Overrides(gpuVerdicts.colors())).
		WithPanel(mostHours(list("Lost hours by workload", `The 50 largest. The workload "none" is time that no pod or job held.`,
			"topk(50, "+hours("workload_verdict", lost)+")", namespaceColumn, workloadColumn, verdictColumn, value("GPU hours"))).Span(10)).
		WithPanel(mostHours(list("Lost hours by namespace", "Slurm jobs, and time that nobody held, have no namespace.",
			"topk(50, sum by (k8s_namespace_name) ("+hours("workload_verdict", lost)+"))", namespaceColumn, value("GPU hours"))).Span(6)).
		WithPanel(nodes(mostHours(list("Lost hours by node", "The 50 largest.",
			"topk(50, "+hours("instance_verdict", lost)+")", nodeColumn, verdictColumn, value("GPU hours")))).Span(8)).
		WithRow(row("Now")).
		WithPanel(nodes(list("Worst GPUs", "The 50 GPUs that lost the largest share of the last ten minutes. Idle ones are left out.",
			"topk(50, "+withoutParents(lostShare, `gpuwhy_gpu_info{source="nvml", hw_parent!=""}`)+" > 0)",
			nodeColumn, gpuColumn, namespaceColumn, column{"k8s_pod_name", "Pod"}, column{"slurm_job_id", "Slurm job"}, value("Lost"), column{"hw_id", "UUID"})).
			SortBy(sortedBy("Lost", true)).OverrideByName("Lost", unit("percentunit", 0)).Span(24)).
		WithPanel(nodes(list("Stragglers of workloads", "GPUs that lag the others of their workload, on any node, over ten minutes.",
			"max by (instance, gpu, k8s_namespace_name, workload, metric) (gpu_metric:gpuwhy_straggler:lag)",
			nodeColumn, gpuColumn, namespaceColumn, workloadColumn, column{"metric", "Lags in"}, value("By"))).
			SortBy(sortedBy("By", true)).OverrideByName("By", unit("percentunit", 0))).
		WithPanel(nodes(list("Stragglers within a node", "What each collector finds among its own GPUs, with or without owners.",
			`group by (instance, gpu, metric, severity) (gpuwhy_straggler{source="nvml"})`, nodeColumn, gpuColumn, column{"metric", "Lags in"}, severityColumn))).
		WithRow(row("Health")).
		WithPanel(figure("GPUs with a fault", "Cards whose health is under 100. Hard work costs no health.", "none",
			now("sum("+health+" < bool 100)", "")).Thresholds(steps("green", from(1, "orange"))).Span(12)).
		WithPanel(figure("Nodes without a driver", "The collector runs, and the NVIDIA driver does not answer.", "none",
			now(`sum(gpuwhy_source_up{source="nvml"} == bool 0)`, "")).Thresholds(steps("green", from(1, "red"))).Span(12)).
		WithPanel(nodes(list("Least healthy GPUs", "The 50 lowest scores under 100.", "bottomk(50, "+health+" < 100)", nodeColumn, gpuColumn, value("Health"))).
			SortBy(sortedBy("Health", false)).Span(7)).
		WithPanel(nodes(list("Faults", "What takes the points.", `topk(50, max by (instance, gpu, finding) (gpuwhy_health_deduction{source="nvml"}))`,
			nodeColumn, gpuColumn, findingColumn, value("Points"))).SortBy(sortedBy("Points", true)).Span(9)).
		WithPanel(nodes(list("XIDs", "Since each collector started, those of jobs' own bugs included.",
			`topk(50, max by (instance, gpu, xid) (gpuwhy_xid_errors_total{source="nvml"}))`, nodeColumn, gpuColumn, column{"xid", "XID"}, value("Times"))).Span(8))
}
