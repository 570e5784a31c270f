package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/kubelettest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/tritontest"
)

const (
	// The hurried Prometheus has every duration of the rules, and its scrape interval, divided by this.
	hurry         = 15
	fleetPatience = 3 * time.Minute
	podMinutes    = "instance_owner_verdict:gpuwhy_bottleneck_time_seconds:increase1m"
)

const kubeStateMetrics = `
kube_pod_owner{namespace="ml",pod="train-0",owner_is_controller="true",owner_kind="PyTorchJob",owner_name="train"} 1
kube_pod_owner{namespace="ml",pod="train-1",owner_is_controller="true",owner_kind="PyTorchJob",owner_name="train"} 1
kube_pod_owner{namespace="ml",pod="tune-0",owner_is_controller="true",owner_kind="Job",owner_name="tune-leader"} 1
kube_pod_owner{namespace="ml",pod="tune-1",owner_is_controller="true",owner_kind="Job",owner_name="tune-workers"} 1
kube_pod_owner{namespace="ml",pod="tune-2",owner_is_controller="true",owner_kind="Job",owner_name="tune-workers"} 1
kube_job_owner{namespace="ml",job_name="tune-leader",owner_is_controller="true",owner_kind="JobSet",owner_name="tune"} 1
kube_job_owner{namespace="ml",job_name="tune-workers",owner_is_controller="true",owner_kind="JobSet",owner_name="tune"} 1
kube_pod_owner{namespace="ml",pod="sound-0",owner_is_controller="true",owner_kind="Job",owner_name="sound"} 1
kube_pod_owner{namespace="ml",pod="sound-1",owner_is_controller="true",owner_kind="Job",owner_name="sound"} 1
kube_pod_owner{namespace="ml",pod="web-0",owner_is_controller="true",owner_kind="ReplicaSet",owner_name="web"} 1
kube_pod_owner{namespace="ml",pod="big-0",owner_is_controller="true",owner_kind="PyTorchJob",owner_name="big"} 1
kube_pod_owner{namespace="ml",pod="big-1",owner_is_controller="true",owner_kind="PyTorchJob",owner_name="big"} 1
kube_pod_labels{namespace="ml",pod="uneven-0",label_gpuwhy_workload="uneven"} 1
kube_pod_labels{namespace="ml",pod="uneven-1",label_gpuwhy_workload="uneven"} 1
`

// plantFaults starts the nodes, and returns node-a, whose GPUs 4 and 5 are free, and node-e, whose GPU 4 is to die.
func plantFaults(t *testing.T, f *fleet) (a, e *fleetNode) {
	t.Helper()
	h100 := standin.Scenario(t, "h100")
	a = f.node("node-a", h100, 6, `
		gpu 1 sm_clock 1860
		gpu 0 xid 13`, map[int]string{0: "train-0", 1: "train-0", 2: "tune-0", 3: "sound-0"})
	// Both of train-1's GPUs are slow, so its own collector has none to compare them with.
	f.node("node-b", h100, 5, `
		gpu 0-1 sm_clock 1400
		gpu 4 process 77 62440 99`, map[int]string{0: "train-1", 1: "train-1", 2: "tune-1", 3: "sound-1"})
	f.node("node-c", h100, 4, `
		gpu 0 busy 70 71 69
		gpu 1-2 process 77 62440 99
		gpu 2 sm_clock 1300
		gpu 2 temperature 88
		gpu 2 margin 0
		gpu 2 reasons 0x20
		gpu 2 soft_thermal_time 0 +1/s`, map[int]string{0: "tune-2", 3: "uneven-0"})
	f.node("node-d", standin.Scenario(t, "a30"), 1, "", map[int]string{0: "loader"})
	f.node("node-small", h100, 1, `
		power 200
		sm_active 12
		occupancy 4
		tensor 3
		dram 4
		memory_busy 5`, map[int]string{0: "small"})
	triton := serve(t, func(scrape int) string {
		m := tritontest.Model{Name: "m", Queue: 40, Input: 1, Infer: 10, Batch: 4}
		return m.After(1000*scrape) + m.Series("nv_inference_request_failure", float64(scrape), `reason="BACKEND"`) + tritontest.GPU("GPU-node-e-3", 0.9)
	})
	e = f.node("node-e", h100, 5, `
		gpu 0-1 busy 100
		gpu 0-1 memory_busy 0
		gpu 0-1 power 120
		gpu 0-1 sm_active 6
		gpu 0-1 tensor 0
		gpu 0-1 dram 0
		gpu 0-1 fp32 0
		gpu 0-1 fp16 0
		gpu 0-1 integer 0
		gpu 0-1 nvlink_rx 0
		gpu 0-1 nvlink_tx 0
		gpu 2 ecc_uncorrected 2`, map[int]string{0: "uneven-1", 1: "hung", 3: "web-0", 4: "victim"}, "TRITON="+triton, "REPLAY="+inRepo(t, "testdata/synthetic.csv"))
	f.node("node-mig", standin.Scenario(t, "a100-mig"), 1, "", nil)
	f.collector("node-bare", []string{"SERVERS=" + serve(t, busyVLLM)})
	return a, e
}

func TestAFleet(t *testing.T) {
	t.Parallel()
	testtools.Program(t, "prometheus")
	f := startFleet(t)
	// This node is scraped directly: a gateway would go on serving it for five minutes.
	silent := startCollector(t, standin.New(t, standin.Scenario(t, "t4")).Env(), "{receivers: {nvidia_gpu: {host_name: node-silent}}}", unstamped)
	targets := []string{f.gateway, silent.address, serveWith(t, plainText(kubeStateMetrics))}
	hurried, shipped := startWithRules(t, hurry, 30*time.Second, targets), startWithRules(t, 1, 15*time.Second, targets)
	a, e := plantFaults(t, f)
	plantLosses(t, f)
	// A fault keeps its first owner and name, so the rules must know each before the next step.
	awaitData(t, hurried, `gpu_workload:gpuwhy_gpu:info{workload="Pod/victim"}`)
	e.suffer("gpu 4 xid 79")
	awaitData(t, hurried, `gpuwhy_xid_errors_total{instance="node-e", xid="79"}`)
	e.suffer("gpu 4 fail * GPU_IS_LOST")
	awaitData(t, hurried, `instance:gpuwhy_last_seen:timestamp{instance="node-silent"}`)
	silent.stop()

	awaitData(t, shipped, `gpuwhy_gpu_info{instance="node-a"}`)
	began := time.Now()
	a.kubelet.Set(append([]kubelettest.Container{a.pod("brief", 4), a.pod("sharing-0", 5), a.pod("sharing-1", 5)}, a.pods...)...)
	steady := awaitSteadyLosses(t, hurried)
	time.Sleep(time.Until(began.Add(time.Minute))) // the pods' life, which the rules must find
	a.kubelet.Set(a.pods...)
	ended := time.Now()

	// Every rule returns data. If one does not, the rest would only wait in vain.
	for _, r := range hurried.rules(t) {
		awaitData(t, hurried, r.Query)
	}

	t.Run("every panel and variable returns data", func(t *testing.T) {
		for _, name := range []string{"fleet", "job", "gpu", "triton"} {
			checkDashboard(t, hurried, name)
		}
	})

	t.Run("pods of 60 s get their time", func(t *testing.T) {
		life := ended.Sub(began).Seconds()
		// By then the collector's last word is scraped, and past the rule's offset.
		awaitData(t, shipped, fmt.Sprintf("timestamp(%s) > %d", podMinutes, ended.Add(50*time.Second).Unix()))
		for pod, truth := range map[string]float64{"brief": life, "sharing-0": life / 2, "sharing-1": life / 2} {
			got := shipped.number(t, fmt.Sprintf(`sum(sum_over_time(%s{k8s_pod_name=%q}[1h]))`, podMinutes, pod))
			t.Logf("%s: %.1f s of %.1f s", pod, got, truth)
			assert.InEpsilon(t, truth, got, 0.05, pod)
		}
	})

	t.Run("each fault is found on its node, and nothing else is", func(t *testing.T) {
		const fired = `label_join(group by (alertname, instance, gpu, workload, metric) (count_over_time(ALERTS{alertstate="firing"}[1h])),
			"all", ",", "alertname", "instance", "gpu", "workload", "metric")`
		want := []string{
			"GpuwhyStraggler,node-b,0,PyTorchJob/train,gpu_clock",
			"GpuwhyStraggler,node-b,1,PyTorchJob/train,gpu_clock",
			"GpuwhyStraggler,node-c,0,JobSet/tune,gpu_utilization",
			"GpuwhyStraggler,node-c,2,slurm/4711,gpu_clock",
			"GpuwhyStraggler,node-c,3,label/uneven,others_stalled",
			"GpuwhyJobStalled,node-e,,Pod/hung,",
			"GpuwhyJobStarved,node-d,,Pod/loader,",
			"GpuwhyStraggler,node-hot,3,PyTorchJob/big,gpu_clock",
			"GpuwhyJobStarved,node-mixed,,Pod/waits-29,",
			"GpuwhyJobStarved,node-mixed,,Pod/waits-86,",
			"GpuwhyNodeSilent,node-silent,,,",
			"GpuwhyXID,node-e,4,Pod/victim,",
			"GpuwhyGPUUnhealthy,node-e,2,none,",
			"GpuwhyDriverDown,node-bare,,,",
		}
		assert.EventuallyWithT(t, func(t *assert.CollectT) { assert.Subset(t, hurried.labelValues(t, fired, "all"), want) }, fleetPatience, time.Second)
		assert.ElementsMatch(t, want, hurried.labelValues(t, fired, "all"))
		assert.Empty(t, hurried.query(t, `gpuwhy_straggler{instance="node-b"}`))
		// Prometheus stores no ALERTS in its first minutes, so ask for the rule's state.
		assert.True(t, slices.ContainsFunc(shipped.rules(t), func(r loadedRule) bool { return r.Name == "GpuwhyXID" && r.State == "firing" }))
	})

	t.Run("each planted loss is booked to its use and owner", func(t *testing.T) { checkLedger(t, hurried, steady) })
	t.Run("and by gpuwhy fleet alike", func(t *testing.T) { checkFleetCommand(t, hurried, steady) })

	t.Run("live GPUs and MIG instances count once", func(t *testing.T) {
		assert.InDelta(t, 6+5+4+1+1+5+3+3*4+7+7, shipped.number(t, "sum(verdict:gpuwhy_bottleneck:sum)"), 0)
		for _, r := range append(shipped.rules(t), hurried.rules(t)...) {
			assert.Empty(t, r.LastError, r.Name)
		}
	})

	t.Run("a GPU has at most 105 series", func(t *testing.T) {
		const raw, unowned = `{__name__=~"(hw|gpuwhy)_.*", %s}`, `count({__name__=~"gpuwhy_(bottleneck|gpu)_time_seconds_total", hw_id=%q, k8s_pod_name=""}) or vector(0)`
		for card, id := range map[string]string{"H100": "GPU-node-b-3", "A30": "GPU-node-d-0"} {
			// The time before the first answer of the kubelet is nobody's, and those counters linger.
			series := shipped.number(t, "count("+fmt.Sprintf(raw, `hw_id="`+id+`"`)+") - ("+fmt.Sprintf(unowned, id)+")")
			t.Logf("%s with an owner: %.0f series", card, series)
			assert.LessOrEqual(t, series, 105.0, card)
		}
		t.Logf("a node besides: %.0f series", shipped.number(t, "count("+fmt.Sprintf(raw, `instance="node-b", hw_id=""`)+")"))
		t.Logf("the rules: %.0f series for 51 GPUs", hurried.number(t, `count({__name__=~".+:.+"})`))
	})
}

func awaitData(t *testing.T, p prometheus, promQL string) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.NotEmpty(t, p.query(t, promQL), promQL) }, fleetPatience, time.Second)
}
