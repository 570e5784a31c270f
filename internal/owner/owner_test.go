package owner

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/kubelettest"
)

func procWith(t *testing.T, files map[string]string) string {
	root := t.TempDir()
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o600))
	}
	return root
}

func TestPodsAreFoundUnderEveryPlugInsNames(t *testing.T) {
	// The minor numbers are not the indexes.
	proc := procWith(t, map[string]string{
		"driver/nvidia/gpus/0000:3b:00.0/information": "Model: \t\t X\nDevice Minor: \t 1\n",
		"driver/nvidia/gpus/0000:5e:00.0/information": "Device Minor: \t 0\n",
	})
	server := kubelettest.Start(t)
	kubelet, err := NewKubelet(server.Socket)
	require.NoError(t, err)
	defer kubelet.Close()
	type c = kubelettest.Container
	for name, test := range map[string]struct {
		containers []c
		want       [4]string // the pods of GPU-a, GPU-b and its two instances
	}{
		"a UUID":                    {[]c{{Pod: "p", Devices: []string{"GPU-a"}}}, [4]string{"p"}},
		"a renamed resource":        {[]c{{Pod: "p", Resource: "example.com/a100", Devices: []string{"GPU-a"}}}, [4]string{"p"}},
		"replicas":                  {[]c{{Pod: "q", Devices: []string{"GPU-a::0", "GPU-a::2"}}, {Pod: "p", Devices: []string{"GPU-a::1"}}}, [4]string{"pq"}},
		"MIG":                       {[]c{{Pod: "p", Resource: "nvidia.com/mig-1g.5gb", Devices: []string{"MIG-y::1"}}}, [4]string{3: "p"}},
		"MIG on an old driver":      {[]c{{Pod: "p", Devices: []string{"MIG-GPU-b/1/0"}}}, [4]string{2: "p"}},
		"a card that its pod split": {[]c{{Pod: "p", Devices: []string{"GPU-b"}}}, [4]string{2: "p", 3: "p"}},
		"GKE":                       {[]c{{Pod: "p", Devices: []string{"nvidia1/vgpu0"}}, {Pod: "q", Devices: []string{"nvidia0/gi2/vgpu1"}}}, [4]string{0: "p", 3: "q"}},
		"DRA":                       {[]c{{Pod: "p", Claims: []string{"gpu-1"}}}, [4]string{"p"}},
		"another vendor's":          {[]c{{Pod: "p", Resource: "example.com/gpu", Devices: []string{"gpu-1"}}}, [4]string{}},
	} {
		server.Set(test.containers...)
		pods, err := kubelet.Allocations(t.Context())
		require.NoError(t, err)
		round := []gpu.Observation{
			{Device: gpu.Device{UUID: "GPU-a", BusID: "00000000:3B:00.0"}},
			{Device: gpu.Device{Index: 1, UUID: "GPU-b", BusID: "00000000:5E:00.0", Partitioned: true}},
			{Device: gpu.Device{Index: 1, UUID: "MIG-x", Parent: "GPU-b", Instance: "1/0"}},
			{Device: gpu.Device{Index: 1, UUID: "MIG-y", Parent: "GPU-b", Instance: "2/0"}},
		}
		NewTracker(proc, true).Assign(round, pods)
		var got [4]string
		for i, o := range round {
			for _, owner := range o.Owners {
				got[i] += owner.Pod
			}
		}
		assert.Equal(t, test.want, got, name)
	}
	server.Stop()
	_, err = kubelet.Allocations(t.Context())
	assert.ErrorContains(t, err, "does not answer at "+server.Socket)
}

func TestSlurmCgroups(t *testing.T) {
	for cgroups, want := range map[string]string{
		"12:pids:/system.slice/slurmd.service\n7:devices:/slurm/uid_1000/job_4711/step_0/task_0\n": "4711",
		"4:memory:/slurm_node7/uid_0/job_12\n":                                                     "12",
		"0::/system.slice/slurmstepd.scope/job_9/step_batch/user/task_0\n":                         "9",
		"0::/../../node7_slurmstepd.scope/job_9/step_0/user/slurmstepd.scope/job_666\n":            "9",
		"0::/system.slice/slurmstepd.scope/s0123456789ABC/step_0/user/task_0\n":                    "s0123456789ABC",
		"0::/system.slice/slurmstepd.scope/system\n":                                               "",
		"0::/user.slice/job_12/x\n":                                                                "",
	} {
		assert.Equal(t, want, slurmJobOf(procWith(t, map[string]string{"5/cgroup": cgroups}), 5), cgroups)
	}
}

func TestALostGPUKeepsItsJobWhileThatLives(t *testing.T) {
	proc := procWith(t, map[string]string{"5/cgroup": "0::/slurmstepd.scope/job_9\n", "6/cgroup": "0::/system.slice/Xorg\n"})
	tracker := NewTracker(proc, true)
	owners := func(processes []gpu.Process) []gpu.Owner {
		round := []gpu.Observation{{Processes: processes}}
		tracker.Assign(round, nil)
		return round[0].Owners
	}
	job := []gpu.Owner{{SlurmJob: "9"}}
	assert.Equal(t, job, owners([]gpu.Process{{PID: 5}, {PID: 6}}))
	assert.Equal(t, job, owners(nil))
	assert.Equal(t, job, owners(nil))
	require.NoError(t, os.RemoveAll(filepath.Join(proc, "5")))
	assert.Empty(t, owners(nil))
}
