package prometheus

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

const (
	ledger   = "instance_workload_use:gpuwhy_gpu_time_seconds:increase10m"
	blamed   = "straggler_use:gpuwhy_blamed_seconds:increase10m"
	underuse = "instance_workload:gpuwhy_underused_seconds:increase10m"
)

// shares are seconds a second, by use or by labels.
type shares = map[string]float64

// booking gives the counters of one owner on one GPU, at a sample every 30 s.
func booking(labels string, uses shares) (all []series) {
	for _, use := range []string{"free", "held", "waiting", "peers", "throttled", "working", "broken"} {
		all = append(all, series{fmt.Sprintf(`gpuwhy_gpu_time_seconds_total{use=%q, %s}`, use, labels), fmt.Sprintf("0+%fx%d", 30*uses[use], 2*minutes)})
	}
	return all
}

func underVerdict(labels, verdict string, share float64) series {
	return series{fmt.Sprintf(`gpuwhy_bottleneck_time_seconds_total{verdict=%q, %s}`, verdict, labels), fmt.Sprintf("0+%fx%d", 30*share, 2*minutes)}
}

// sums wants these and no other series from ten settled minutes.
func sums(by, record string, want shares) check {
	c := check{fmt.Sprintf("round(sum by (%s) (%s) / 6) > 0", by, record), "30m", []sample{}}
	for labels, share := range want {
		c.Want = append(c.Want, sample{"{" + labels + "}", float64(int(100*share + 0.5))})
	}
	return c
}

func TestTheLedgerKeepsOwnersModelsAndUsesApart(t *testing.T) {
	t.Parallel()
	var input []series
	add := func(labels string, uses shares) {
		input = slices.Concat(input, booking(labels, uses), []series{underVerdict(labels, "idle", 0)})
	}
	const node, pod = `source="nvml", instance="a", cluster="east", `, `, k8s_namespace_name="ml", k8s_pod_name="p0"`
	add(node+`hw_id="0", hw_name="H100"`+pod, shares{"waiting": 0.29, "working": 0.71})
	add(node+`hw_id="1", hw_name="H100", slurm_job_id="7", slurm_user="ann", slurm_account="physics"`, shares{"free": 1})
	add(node+`hw_id="2", hw_name="A100"`, shares{"free": 4.0 / 7})
	add(node+`hw_id="2a", hw_name="A100 MIG 2g.10gb"`, shares{"free": 2.0 / 7})
	add(node+`hw_id="2b", hw_name="A100 MIG 1g.5gb"`+pod, shares{"held": 1.0 / 7})
	// The same names in another cluster, whose kube-state-metrics knows the pod better.
	add(`source="dcgm", instance="a", cluster="west", hw_id="3", hw_name="H100"`+pod, shares{"broken": 1})
	add(`source="replay", instance="a", cluster="east", hw_id="4", hw_name="H100"`, shares{"free": 1})
	input = slices.Concat(input, ofPods(1, fmt.Sprintf(controlledBy, "Job", "x")),
		ofPods(1, `kube_pod_owner{cluster="west", owner_is_controller="true", owner_kind="Job", owner_name="y"}`))

	const east, job = `cluster="east", instance="a", `, `k8s_namespace_name="ml", workload="Job/x", `
	promtoolCase{"30s", input, []check{
		sums("cluster, instance, hw_name, k8s_namespace_name, workload, slurm_user, slurm_account, use", ledger, shares{
			east + job + `hw_name="H100", use="waiting"`:                                                            0.29,
			east + job + `hw_name="H100", use="working"`:                                                            0.71,
			east + job + `hw_name="A100", use="held"`:                                                               1.0 / 7,
			east + `hw_name="A100", workload="none", use="free"`:                                                    6.0 / 7,
			east + `hw_name="H100", workload="slurm/7", slurm_user="ann", slurm_account="physics", use="free"`:      1,
			`cluster="west", instance="a", hw_name="H100", k8s_namespace_name="ml", workload="Job/y", use="broken"`: 1,
		}),
		sums("cluster", "workload_use:gpuwhy_gpu_time_seconds:increase10m", shares{`cluster="east"`: 3, `cluster="west"`: 1}),
	}}.run(t)
}

func TestAStragglersCostFallsOnItsJobAndIsBlamedOnIt(t *testing.T) {
	t.Parallel()
	type change struct {
		reading func(*rank)
		uses    shares
	}
	hot := change{func(r *rank) { r.clock = 1300 }, shares{"throttled": 0.3, "working": 0.7}}
	// The job has ranks 0 to 3 on node n0, and 4 to 7 on n1.
	for name, c := range map[string]struct {
		odd          map[int]change
		job, culprit shares
	}{
		"a sound job": {job: shares{`use="working"`: 8}},
		"a hot GPU": {map[int]change{5: hot}, shares{`use="working"`: 5.6, `use="peers"`: 2.1, `use="throttled"`: 0.3},
			shares{`instance="n1", gpu="5", use="peers"`: 2.1, `instance="n1", gpu="5", use="throttled"`: 0.3}},
		"its collector has booked some of the wait": {
			map[int]change{5: hot, 4: {uses: shares{"peers": 0.3, "working": 0.7}}, 6: {uses: shares{"peers": 0.1, "working": 0.9}}},
			shares{`use="working"`: 5.6, `use="peers"`: 2.1, `use="throttled"`: 0.3},
			shares{`instance="n1", gpu="5", use="peers"`: 2.1, `instance="n1", gpu="5", use="throttled"`: 0.3}},
		"a rank with a slow host": {map[int]change{0: {func(r *rank) { r.busy = 0.6 }, shares{"waiting": 0.4, "working": 0.6}}},
			shares{`use="working"`: 4.8, `use="peers"`: 2.8, `use="waiting"`: 0.4},
			shares{`instance="n0", gpu="0", use="peers"`: 2.8, `instance="n0", gpu="0", use="waiting"`: 0.4}},
		"the slower of two sets the pace": {map[int]change{5: hot, 1: {func(r *rank) { r.clock = 1600 }, shares{"throttled": 0.2, "working": 0.8}}},
			shares{`use="working"`: 5.6, `use="peers"`: 1.9, `use="throttled"`: 0.5},
			shares{`instance="n1", gpu="5", use="peers"`: 0.95, `instance="n1", gpu="5", use="throttled"`: 0.3,
				`instance="n0", gpu="1", use="peers"`: 0.95, `instance="n0", gpu="1", use="throttled"`: 0.2}},
		"a rank that is not in step keeps its work": {map[int]change{5: hot, 0: {func(r *rank) { r.memoryBusy = 0.1 }, shares{"working": 1}}},
			shares{`use="working"`: 5.9, `use="peers"`: 1.8, `use="throttled"`: 0.3},
			shares{`instance="n1", gpu="5", use="peers"`: 1.8, `instance="n1", gpu="5", use="throttled"`: 0.3}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var input []series
			random := rand.New(rand.NewPCG(1, 2))
			for i, r := range job(2, 4, slurm) {
				odd, isOdd := c.odd[i]
				if odd.reading != nil {
					odd.reading(&r)
				} else if !isOdd {
					odd.uses = shares{"working": 1}
				}
				input = slices.Concat(input, r.series(i, random), booking(r.labels(i), odd.uses))
			}
			promtoolCase{"30s", input, []check{sums("use", ledger, c.job), sums("instance, gpu, use", blamed, c.culprit)}}.run(t)
		})
	}
}

func TestUnderuseIsTheWorkingTimeUnderItsVerdict(t *testing.T) {
	t.Parallel()
	var input []series
	for job, share := range []float64{0, 0.5, 1} {
		labels := fmt.Sprintf(`source="nvml", instance="a", hw_id="%d", slurm_job_id="%[1]d"`, job)
		input = slices.Concat(input, booking(labels, shares{"waiting": 0.2, "working": 0.8}),
			[]series{underVerdict(labels, "idle", 0), underVerdict(labels, "underutilized", share), underVerdict(labels, "balanced", 1-share)})
	}
	promtoolCase{"30s", input, []check{
		sums("workload", underuse, shares{`workload="slurm/1"`: 0.4, `workload="slurm/2"`: 0.8}),
		sums("use", ledger, shares{`use="working"`: 2.4, `use="waiting"`: 0.6}),
	}}.run(t)
}
