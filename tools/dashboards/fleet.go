package main

import "fmt"

const (
	// A MIG instance's name is its card's and more.
	ofFleet ledger = `cluster=~"$cluster", k8s_namespace_name=~"$namespace", hw_name=~"$gpu_model( MIG .*)?", workload=~"$workload"`
	inScope        = live + `, cluster=~"$cluster"`
)

// ofChosenGPUs keeps the series of the cards that the filters choose now.
func ofChosenGPUs(metric string) string {
	return fmt.Sprintf("(%s{%s} and on (cluster, instance, gpu) %s)", metric, inScope, ofFleet.series(ownedGPUs))
}

func fleet() *board {
	b := newBoard("fleet", "Fleet", "GPU hours lost, to what and by whom. It needs gpuwhy's recording rules.", "now-7d", "5m").
		WithVariable(anyOf("cluster", "Cluster", "label_values("+byWorkload+", cluster)")).
		WithVariable(anyOf("namespace", "Namespace", "label_values("+byWorkload+`{cluster=~"$cluster"}, k8s_namespace_name)`)).
		WithVariable(anyOf("gpu_model", "GPU model", "label_values("+byWorkload+`{cluster=~"$cluster"}, hw_name)`)).
		WithVariable(anyOf("workload", "Job", "label_values("+byWorkload+`{cluster=~"$cluster", k8s_namespace_name=~"$namespace"}, workload)`))
	ofFleet.withHours(b).
		WithPanel(jobs(ofFleet.losses("Lost hours by workload", `The workload "none" is time that no pod or job held.`, byWorkload,
			clusterColumn, namespaceColumn, workloadColumn, useColumn))).
		WithPanel(nodes(ofFleet.losses("Lost hours by node", "Where they were lost, whichever node caused it.", byNode, clusterColumn, nodeColumn, useColumn))).
		WithPanel(ofFleet.losses("Lost hours by team", "By namespace, or by Slurm account and user.", byWorkload,
			namespaceColumn, column{"slurm_account", "Account"}, column{"slurm_user", "User"})).
		WithPanel(ofFleet.losses("Lost hours by model", "A MIG instance goes under its card's model.", byWorkload, column{"hw_name", "Model"}, useColumn)).
		WithPanel(ofFleet.blame()).
		WithPanel(jobs(largest("Underused hours by workload, estimated", "Working hours in which the kernels were too small for the chip.",
			ofFleet.hours(underused), clusterColumn, namespaceColumn, workloadColumn)))
	return withHealth(withPresent(b))
}

func withPresent(b *board) *board {
	return b.WithRow(row("Now")).
		WithPanel(nodes(jobs(list("Worst GPUs", "The 50 GPUs whose jobs lost the most of the last ten minutes that were summed. Time outside jobs is left out.",
			"topk(50, sum by (cluster, instance, gpu, hw_id, k8s_namespace_name, workload) (last_over_time("+
				ofFleet.series("gpu_use:gpuwhy_gpu_time_seconds:increase10m", `use=~"waiting|copying|peers|throttled"`)+"[10m])) / 600)",
			clusterColumn, nodeColumn, gpuColumn, namespaceColumn, workloadColumn, value("Lost"), column{"hw_id", "UUID"}))).
			SortBy(sortedBy("Lost", true)).OverrideByName("Lost", unit("percentunit", 0)).Span(24)).
		WithPanel(nodes(jobs(list("Stragglers of workloads", "GPUs that lag the others of their workload, on any node, over ten minutes.",
			"max by (instance, gpu, k8s_namespace_name, workload, metric) ("+ofFleet.series("gpu_metric:gpuwhy_straggler:lag")+")",
			nodeColumn, gpuColumn, namespaceColumn, workloadColumn, column{"metric", "Lags in"}, value("By")))).
			SortBy(sortedBy("By", true)).OverrideByName("By", unit("percentunit", 0))).
		WithPanel(nodes(list("Stragglers within a node", "What each collector finds among its own GPUs, with or without owners.",
			"group by (instance, gpu, metric, severity) "+ofChosenGPUs("gpuwhy_straggler"), nodeColumn, gpuColumn, column{"metric", "Lags in"}, severityColumn)))
}

func withHealth(b *board) *board {
	health := "min by (cluster, instance, gpu) " + ofChosenGPUs("gpuwhy_health_score")
	return b.WithRow(row("Health")).
		WithPanel(figure("GPUs with a fault", "Cards whose health is under 100. Hard work costs no health.", "none",
			now("sum("+health+" < bool 100)", "")).Thresholds(steps("green", from(1, "orange"))).Span(12)).
		WithPanel(figure("Nodes without a driver", "The collector runs, and the NVIDIA driver does not answer. Only the cluster's filter applies.", "none",
			now(`sum(gpuwhy_source_up{source="nvml", cluster=~"$cluster"} == bool 0)`, "")).Thresholds(steps("green", from(1, "red"))).Span(12)).
		WithPanel(nodes(list("Least healthy GPUs", "The 50 lowest scores under 100.", "bottomk(50, "+health+" < 100)", clusterColumn, nodeColumn, gpuColumn, value("Health"))).
			SortBy(sortedBy("Health", false)).Span(7)).
		WithPanel(nodes(list("Faults", "What takes the points.", "topk(50, max by (instance, gpu, finding) "+ofChosenGPUs("gpuwhy_health_deduction")+")",
			nodeColumn, gpuColumn, findingColumn, value("Points"))).SortBy(sortedBy("Points", true)).Span(9)).
		WithPanel(nodes(list("XIDs", "Since each collector started, those of jobs' own bugs included.",
			"topk(50, max by (instance, gpu, xid) "+ofChosenGPUs("gpuwhy_xid_errors_total")+")", nodeColumn, gpuColumn, column{"xid", "XID"}, value("Times"))).Span(8))
}
