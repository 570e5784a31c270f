package prometheus

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// rank is a synthetic GPU. Busy times are shares, and dips is the share of samples that fall in a pause.
type rank struct {
	node, model, owner                          string
	busy, memoryBusy, clock, gib, stalled, dips float64
}

// job has that many sound GPUs on each of its nodes. The owner's labels are made from the rank's number.
func job(nodes, gpus int, owner func(rank int) string) (ranks []rank) {
	for i := range nodes * gpus {
		// Sound chips differ by up to 8% in clock.
		ranks = append(ranks, rank{node: fmt.Sprint("n", i/gpus), model: "H100", owner: owner(i), busy: 0.98, memoryBusy: 0.4, clock: 1980 - 50*float64(i%4), gib: 60})
	}
	return ranks
}

func slurm(int) string { return `slurm_job_id="7"` }

func podsOf(gpus int) func(int) string {
	return func(rank int) string { return fmt.Sprintf(`k8s_namespace_name="ml", k8s_pod_name="p%d"`, rank/gpus) }
}

const (
	minutes      = 60
	controlledBy = `kube_pod_owner{owner_is_controller="true", owner_kind=%q, owner_name=%q}`
)

// rollout makes four pods the replicas of a server that is no Deployment.
var rollout = append(ofPods(4, fmt.Sprintf(controlledBy, "ReplicaSet", "a-1")),
	constant(`kube_replicaset_owner{namespace="ml", replicaset="a-1", owner_is_controller="true", owner_kind="Rollout", owner_name="a"}`, 1))

// ofPods gives kube-state-metrics' series for pods p0, p1 and on. The format gets the pod's number.
func ofPods(pods int, format string) (all []series) {
	for pod := range pods {
		all = append(all, constant(strings.ReplaceAll(strings.Replace(format, "{", `{namespace="ml", pod="p#", `, 1), "#", fmt.Sprint(pod)), 1))
	}
	return all
}

func constant(name string, value float64) series {
	return series{name, fmt.Sprintf("%f+0x%d", value, 2*minutes)}
}

func (r rank) labels(index int) string {
	return fmt.Sprintf(`source="nvml", instance=%q, gpu="%d", hw_id="GPU-%[2]d", hw_name=%q, %s`, r.node, index, r.model, r.owner)
}

func (r rank) series(index int, random *rand.Rand) []series {
	labels := r.labels(index)
	var busy, memoryBusy strings.Builder
	for range 2 * minutes {
		working := 1 - 0.04*random.Float64()
		if random.Float64() < r.dips {
			working = 0
		}
		fmt.Fprintf(&busy, "%.3f ", working*r.busy)
		fmt.Fprintf(&memoryBusy, "%.3f ", working*r.memoryBusy)
	}
	return []series{
		{`hw_gpu_utilization_ratio{hw_gpu_task="general", ` + labels + "}", busy.String()},
		{"gpuwhy_memory_activity_ratio{" + labels + "}", memoryBusy.String()},
		constant(`gpuwhy_clock_frequency_hertz{clock="sm", `+labels+"}", r.clock*1e6),
		constant("hw_gpu_memory_usage_bytes{"+labels+"}", r.gib*(1<<30)),
		constant(`gpuwhy_bottleneck{verdict="stalled", `+labels+"}", r.stalled),
		constant("gpuwhy_gpu_info{"+labels+"}", 1),
		constant(`gpuwhy_bottleneck_time_seconds_total{verdict="idle", `+labels+"}", 0),
	}
}

func TestStragglersAcrossNodes(t *testing.T) {
	t.Parallel()
	slow := func(r *rank) { r.clock = 1400 }
	quiet := func(r *rank) { r.busy = 0.7 }
	spin := func(r *rank) { r.busy, r.memoryBusy, r.stalled = 1, 0, 1 }
	for name, c := range map[string]struct {
		ranks []rank
		// all changes every rank, and then odd those that are listed.
		all, odd func(*rank)
		listed   []int
		kube     []series
		// The listed ranks, and no others, are named for this metric and workload; none if it is empty.
		metric, workload string
	}{
		"a slow clock in a Slurm job": {ranks: job(3, 4, slurm), odd: slow, listed: []int{5}, metric: "gpu_clock", workload: "slurm/7"},
		"one slow node of two":        {ranks: job(2, 4, slurm), odd: func(r *rank) { r.clock = 1600 }, listed: []int{4, 5, 6, 7}, metric: "gpu_clock", workload: "slurm/7"},
		"two GPUs":                    {ranks: job(2, 1, slurm), odd: quiet, listed: []int{1}, metric: "gpu_utilization", workload: "slurm/7"},
		"the others rest while they wait for a slow clock": {ranks: job(2, 1, slurm), all: quiet, odd: func(r *rank) { r.busy, r.clock = 1, 1400 },
			listed: []int{1}, metric: "gpu_clock", workload: "slurm/7"},
		"a rank has stopped": {ranks: job(2, 4, slurm), all: spin, odd: func(r *rank) { r.busy, r.clock, r.stalled = 0, 345, 0 },
			listed: []int{2}, metric: "gpu_utilization", workload: "slurm/7"},
		"a rank has all the work": {ranks: job(2, 4, slurm), all: spin, odd: func(r *rank) { r.memoryBusy, r.stalled = 0.4, 0 },
			listed: []int{0}, metric: "others_stalled", workload: "slurm/7"},
		"pods of four GPUs": {ranks: job(2, 4, podsOf(4)), odd: quiet, listed: []int{6}, kube: ofPods(2, fmt.Sprintf(controlledBy, "PyTorchJob", "a")),
			metric: "gpu_utilization", workload: "PyTorchJob/a"},
		"one pod, and no kube-state-metrics": {ranks: job(1, 4, podsOf(4)), odd: slow, listed: []int{3}, metric: "gpu_clock", workload: "Pod/p0"},
		"pods of one GPU": {ranks: job(2, 2, podsOf(1)), odd: slow, listed: []int{1}, kube: ofPods(4, fmt.Sprintf(controlledBy, "Job", "a")),
			metric: "gpu_clock", workload: "Job/a"},
		"the Jobs of a JobSet": {ranks: job(4, 1, podsOf(1)), odd: slow, listed: []int{1}, metric: "gpu_clock", workload: "JobSet/a",
			kube: append(ofPods(4, fmt.Sprintf(controlledBy, "Job", "a-#")),
				ofPods(4, `kube_job_owner{job_name="a-#", owner_is_controller="true", owner_kind="JobSet", owner_name="a"}`)...)},
		"pods with a label": {ranks: job(4, 1, podsOf(1)), odd: slow, listed: []int{1}, metric: "gpu_clock", workload: "label/a",
			kube: append(ofPods(4, fmt.Sprintf(controlledBy, "StatefulSet", "s#")), ofPods(4, `kube_pod_labels{label_gpuwhy_workload="a"}`)...)},
		"replicas with a label": {ranks: job(4, 1, podsOf(1)), odd: slow, listed: []int{1}, metric: "gpu_clock", workload: "label/a",
			kube: append(ofPods(4, `kube_pod_labels{label_gpuwhy_workload="a"}`), rollout...)},

		"a sound job":                   {ranks: job(4, 8, slurm)},
		"a sound job that pauses often": {ranks: job(16, 8, slurm), all: func(r *rank) { r.dips = 0.2 }},
		"a job that hangs as one":       {ranks: job(2, 4, slurm), all: spin},
		"a job at rest":                 {ranks: job(2, 4, slurm), all: func(r *rank) { r.busy, r.memoryBusy = 0, 0 }, odd: slow, listed: []int{1}},
		"a slower model":                {ranks: job(2, 4, slurm), odd: func(r *rank) { r.model, r.clock = "A100", 1410 }, listed: []int{4, 5, 6, 7}},
		"a GPU that the job leaves unused": {ranks: job(2, 4, slurm), all: func(r *rank) { r.memoryBusy = 0.01 },
			odd: func(r *rank) { r.busy, r.gib = 0, 0.4 }, listed: []int{7}},
		"a worker that nobody waits for": {ranks: job(2, 4, slurm), odd: func(r *rank) { r.busy, r.memoryBusy = 0.5, 0.2 }, listed: []int{1}},
		"two jobs":                       {ranks: job(2, 4, slurm), odd: func(r *rank) { r.owner, r.busy = `slurm_job_id="8"`, 0.7 }, listed: []int{3, 4}},
		"GPUs with no owner":             {ranks: job(2, 4, func(int) string { return `job="gpuwhy"` }), odd: slow, listed: []int{1}},
		"like names in two namespaces": {ranks: job(1, 4, podsOf(4)), listed: []int{2, 3},
			odd: func(r *rank) { r.owner, r.busy = `k8s_namespace_name="other", k8s_pod_name="p0"`, 0.7 }},
		"the replicas of a server": {ranks: job(4, 1, podsOf(1)), odd: quiet, listed: []int{1},
			kube: append(ofPods(4, fmt.Sprintf(controlledBy, "ReplicaSet", "a-1")),
				constant(`kube_replicaset_owner{namespace="ml", replicaset="a-1", owner_is_controller="true", owner_kind="Deployment", owner_name="a"}`, 1))},
		"the replicas of a server under another controller": {ranks: job(4, 1, podsOf(1)), odd: quiet, listed: []int{1}, kube: rollout},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for i := range c.ranks {
				if c.all != nil {
					c.all(&c.ranks[i])
				}
			}
			want := []sample{}
			for _, i := range c.listed {
				if c.odd(&c.ranks[i]); c.metric != "" {
					want = append(want, sample{fmt.Sprintf(`{instance=%q, gpu="%d", metric=%q, workload=%q}`, c.ranks[i].node, i, c.metric, c.workload), 1})
				}
			}
			input, random := c.kube, rand.New(rand.NewPCG(1, 2))
			for i, r := range c.ranks {
				input = append(input, r.series(i, random)...)
			}
			// The straggler of a job that hangs is named in the hang's page.
			const everFired = `group by (instance, gpu, metric, workload) (count_over_time(ALERTS{alertname="GpuwhyStraggler", alertstate="firing"}[2h])
				or gpu_metric:gpuwhy_straggler:lag and on (workload) ALERTS{alertname="GpuwhyJobStalled", alertstate="firing"})`
			promtoolCase{"30s", input, []check{{everFired, fmt.Sprint(minutes, "m"), want}}}.run(t)
		})
	}
}
