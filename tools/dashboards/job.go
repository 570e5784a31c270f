package main

import (
	"fmt"
	"strings"
)

const ofJob ledger = `cluster=~"$cluster", k8s_namespace_name=~"$namespace", workload="$job"`

// onJobsGPUs selects a metric of the GPUs that the job has, for as long as it has them.
func onJobsGPUs(metric string, matchers ...string) string {
	selector := strings.Join(append([]string{inScope, `k8s_namespace_name=~"$namespace"`}, matchers...), ", ")
	return fmt.Sprintf("(%s{%s} * on (cluster, instance, hw_id, k8s_namespace_name, k8s_pod_name, slurm_job_id) group_left (mig_instance) %s)",
		metric, selector, ofJob.series(ownedGPUs))
}

func job(gpuVerdicts verdicts) *board {
	const labels, name = "instance, gpu, mig_instance", "{{instance}} GPU {{gpu}} {{mig_instance}}"
	perRank := func(metric string, matchers ...string) query {
		return overTime("max by ("+labels+") "+onJobsGPUs(metric, matchers...), name)
	}
	b := newBoard("job", "Job", "One workload or Slurm job, over all its nodes. It needs gpuwhy's recording rules.", "now-24h", "1m").
		WithVariable(anyOf("cluster", "Cluster", "label_values("+ownedGPUs+", cluster)")).
		WithVariable(anyOf("namespace", "Namespace", "label_values("+ownedGPUs+`{cluster=~"$cluster"}, k8s_namespace_name)`)).
		WithVariable(oneOf("job", "Job", "label_values("+byWorkload+`{cluster=~"$cluster", k8s_namespace_name=~"$namespace"}, workload)`))
	return ofJob.withHours(b).
		WithPanel(nodes(ofJob.losses("Lost hours by node", "Where they were lost, whichever node caused it.", byNode, nodeColumn, useColumn))).
		WithPanel(ofJob.blame()).
		WithRow(row("Its GPUs")).
		WithPanel(gpuVerdicts.timeline("What limited each of the job's GPUs. One that it shares is not shown.", onJobsGPUs("gpuwhy_bottleneck"), labels, name).Height(12)).
		WithPanel(lines("Utilisation", "A rank that waits in a collective reads as busy, so a late one is the quiet one.", "percentunit",
			perRank("hw_gpu_utilization_ratio", `hw_gpu_task="general"`)).Max(1)).
		WithPanel(lines("SM clock", "One low clock slows all the ranks.", "hertz", perRank("gpuwhy_clock_frequency_hertz", `clock="sm"`))).
		WithPanel(nodes(list("Causes and findings", "Those that hold at the end of the time range.",
			fmt.Sprintf(`group by (instance, gpu, finding) (%s or label_join(%s, "finding", "", "cause"))`, onJobsGPUs("gpuwhy_finding"), onJobsGPUs("gpuwhy_bottleneck_cause")),
			nodeColumn, gpuColumn, findingColumn)).Span(24))
}
