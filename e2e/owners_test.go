package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/kubelettest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

func TestSeriesAndRecordsCarryTheirOwner(t *testing.T) {
	t.Parallel()
	const uuid, counter = "GPU-00000000-0000-0000-0000-00000000000", "gpuwhy_bottleneck_time_seconds_total"
	const byUse = "gpuwhy_gpu_time_seconds_total"
	scenario := standin.Scenario(t, "h100") + "gpus 3\ngpu 2 process 77 100 99\n"
	driver, kubelet, proc := standin.New(t, scenario), kubelettest.Start(t), t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(proc, "77"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(proc, "77/cgroup"), []byte("0::/system.slice/slurmstepd.scope/job_4711/step_0\n"), 0o600))
	sharing := []kubelettest.Container{{Namespace: "web", Pod: "a", Name: "main", Devices: []string{uuid + "1::0"}}, {Namespace: "web", Pod: "b", Name: "main", Devices: []string{uuid + "1::1"}}}
	kubelet.Set(append(sharing, kubelettest.Container{Namespace: "ml", Pod: "train-0", Name: "worker", Devices: []string{uuid + "0"}})...)
	c := startCollector(t, append(driver.Env(), "KUBELET_SOCKET="+kubelet.Socket),
		"{receivers: {nvidia_gpu: {owners: {kubelet_interval: 200ms, proc_root: "+proc+"}}}, exporters: {debug: {verbosity: detailed}}, "+
			"service: {telemetry: {logs: {sampling: {enabled: false}}}, pipelines: {logs: {receivers: [nvidia_gpu], exporters: [debug]}}}}")

	s := c.await(1, "gpuwhy_bottleneck", "verdict=compute_bound", "k8s_namespace_name=ml", "k8s_pod_name=train-0", "k8s_container_name=worker")
	assert.Len(t, s.series("hw_power_watts", "gpu=0"), 1)
	assert.Len(t, s.series("hw_power_watts", "gpu=1", "k8s_pod_name="), 1)
	assert.Len(t, s.series("hw_power_watts", "gpu=2", "slurm_job_id=4711"), 1)
	assert.Len(t, s.series("hw_energy_joules_total", "k8s_pod_name=", "slurm_job_id="), 3)
	assert.Equal(t, []float64{0.5, 0.5}, s.values("gpuwhy_gpu_owner", "gpu=1"))
	assert.Equal(t, make([]float64, 14), s.values(counter, "k8s_pod_name=train-0"), "a new owner starts at 0")
	assert.Equal(t, make([]float64, 9), s.values(byUse, "k8s_pod_name=train-0"))

	driver.Play(scenario + "gpu 0 xid 48\n")
	c.awaitLog("gpuwhy.xid")
	assert.Regexp(t, `(?s)gpuwhy\.xid.*k8s\.pod\.name: Str\(train-0\)`, c.log())

	// While the kubelet is away its last answer stands.
	kubelet.Stop()
	assert.Len(t, c.await(0, "gpuwhy_source_up", "source=kubelet").series("gpuwhy_gpu_owner"), 4)
	kubelet.Set(sharing...)
	kubelet.Resume()
	s = c.await(1, "gpuwhy_gpu_info", "gpu=0", "k8s_pod_name=")
	assert.Empty(t, s.series("hw_power_watts", "k8s_pod_name=train-0"))

	// Each GPU has had the same time, however many shared it, and the pod that left keeps its own.
	c.until(func(t *assert.CollectT, s scrape) {
		assert.Greater(t, s.sum(counter, "gpu=2"), 30.0)
		assert.InDelta(t, s.sum(counter, "gpu=2"), s.sum(counter, "gpu=1"), 1e-3)
		assert.InDelta(t, s.sum(counter, "gpu=2"), s.sum(counter, "gpu=0"), 1e-3)
		assert.Positive(t, s.sum(counter, "k8s_pod_name=train-0"))
		for _, owner := range []string{"k8s_pod_name=train-0", "k8s_pod_name=a", "slurm_job_id=4711"} {
			assert.InDelta(t, s.sum(counter, owner), s.sum(byUse, owner), 1e-3, "both counters hold the time of %s", owner)
			assert.Positive(t, s.sum(byUse, owner, "use=working"), owner)
		}
	})
}

func TestMIGInstancesHaveTheirOwnOwners(t *testing.T) {
	t.Parallel()
	const first, second = "MIG-00000000-0000-0002-0000-000000000000", "MIG-00000000-0000-0003-0000-000000000000"
	const counter = "gpuwhy_bottleneck_time_seconds_total"
	driver, kubelet := standin.New(t, standin.Scenario(t, "a100-mig")), kubelettest.Start(t)
	kubelet.Set(
		kubelettest.Container{Pod: "a", Resource: "nvidia.com/mig-3g.20gb", Devices: []string{first}},
		kubelettest.Container{Pod: "b", Resource: "nvidia.com/mig-2g.10gb.shared", Devices: []string{second + "::0"}},
		kubelettest.Container{Pod: "c", Resource: "nvidia.com/mig-2g.10gb.shared", Devices: []string{second + "::1"}})
	c := startCollector(t, append(driver.Env(), "KUBELET_SOCKET="+kubelet.Socket))

	s := c.await(1, "gpuwhy_gpu_owner", "hw_id="+first, "k8s_pod_name=a")
	assert.Equal(t, []float64{0.5, 0.5}, s.values("gpuwhy_gpu_owner", "hw_id="+second))
	assert.Len(t, s.series("gpuwhy_gpu_owner"), 3)
	assert.Len(t, s.series("gpuwhy_gpu_info", "hw_id="+first, "k8s_pod_name=a"), 1)
	assert.Len(t, s.series("hw_power_watts", "k8s_pod_name="), 1, "the parent has no owner")
	assert.Empty(t, s.series(counter, "hw_id=GPU-00000000-0000-0000-0000-000000000000"), "nor any time")

	driver.Play(standin.Scenario(t, "a100-mig") + "mig 0 instance NOT_FOUND\n")
	c.until(func(t *assert.CollectT, s scrape) { assert.Empty(t, s.series("gpuwhy_gpu_owner", "k8s_pod_name=a")) })
}
