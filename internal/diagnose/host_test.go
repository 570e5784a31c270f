package diagnose_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

var quietHost = readings{
	gpu.HostCPU: 0, gpu.HostCores: 16, gpu.HostFreeCores: 16, gpu.HostMainThread: 0, gpu.HostWorkerCPU: 0, gpu.HostWorkerLoad: 0,
	gpu.HostRunQueue: 0, gpu.HostBlocked: 0, gpu.HostRead: 0, gpu.HostWrite: 0, gpu.HostMajorFaults: 0, gpu.HostIOPressure: 0, gpu.HostMemoryPressure: 0,
}

var (
	spinningThread = quietHost.with(readings{gpu.HostCPU: 1, gpu.HostMainThread: 100, gpu.HostFreeCores: 15})
	twoFullWorkers = readings{gpu.HostCPU: 2, gpu.HostWorkerCPU: 2, gpu.HostWorkerLoad: 99, gpu.HostFreeCores: 13}
)

func TestTheHostSaysWhyTheGPUWaits(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile readings
		cause     diagnose.Cause
		says      string
	}{
		"two workers":   {twoFullWorkers, diagnose.WorkersCPU, "its 2 workers use a whole core each, and 13 of the 16 allowed cores are free.*num_workers=(8|10),"},
		"no core left":  {twoFullWorkers.with(readings{gpu.HostCores: 2, gpu.HostFreeCores: 0}), diagnose.WorkersCPU, "give the job more cores"},
		"Python":        {spinningThread, diagnose.MainThread, "py-spy top"},
		"a quota":       {readings{gpu.HostCPU: 2, gpu.HostQuota: 2, gpu.HostThrottled: 60, gpu.HostRunQueue: 3}, diagnose.CPUQuota, "throttled 60% of the time at its limit of 2 CPUs"},
		"neighbours":    {readings{gpu.HostCPU: 1, gpu.HostRunQueue: 3, gpu.HostFreeCores: 0}, diagnose.CPUContention, "other processes use 15 of its 16"},
		"too few cores": {twoFullWorkers.with(readings{gpu.HostCores: 2, gpu.HostFreeCores: 0, gpu.HostRunQueue: 6}), diagnose.CPUContention, "Allow it 8 cores"},
		"reads":         {readings{gpu.HostCPU: 0.2, gpu.HostBlocked: 2, gpu.HostRead: 9e7}, diagnose.Storage, "reading 90 MB/s"},
		"a checkpoint":  {readings{gpu.HostCPU: 0.3, gpu.HostIOPressure: 60, gpu.HostWrite: 4e8}, diagnose.Storage, "writing 400 MB/s"},
		"paging":        {readings{gpu.HostBlocked: 2, gpu.HostMemoryPressure: 50, gpu.HostMajorFaults: 900}, diagnose.HostMemory, "900 major page faults"},
		// The thread's spin beside the kernels, and a neighbour's disk, say nothing.
		"the network": {readings{gpu.HostIOPressure: 70}, diagnose.Asleep, "neither CPU nor disk"},
		"mixed":       {spinningThread.with(twoFullWorkers), "", "nothing on the host stands out"},
	} {
		log := logOf(122, turns(sound.with(spinningThread), 2, resting.with(quietHost).with(c.meanwhile), 6))
		for _, a := range []diagnose.Assessment{assessAll(log)[0], follow(log, diagnose.DefaultWindow)[121][0]} {
			assert.Equal(t, diagnose.DataStarved, a.Verdict, name)
			assert.Equal(t, c.cause, a.Cause, name)
			assert.Regexp(t, c.says, fmt.Sprint(a.Detail, a.Recommendations[0]), name)
		}
	}
}

func TestWaitsShorterThanASampleAllowForCUDAsSpin(t *testing.T) {
	for _, c := range []struct {
		busy, thread float64
		want         diagnose.Cause
	}{{40, 100, diagnose.MainThread}, {30, 70, diagnose.MainThread}, {30, 30, diagnose.Asleep}, {50, 50, ""}, {8, 100, diagnose.MainThread}} {
		a := assess(90, steady(sound.with(quietHost).with(readings{gpu.Busy: c.busy, gpu.HostMainThread: c.thread, gpu.HostCPU: c.thread / 100})))
		assert.Equal(t, diagnose.DataStarved, a.Verdict, c)
		assert.Equal(t, c.want, a.Cause, c)
	}
}

func TestASoundJobHasNoCause(t *testing.T) {
	assert.Empty(t, assess(90, steady(sound.with(spinningThread).with(twoFullWorkers))).Cause)
}

func TestAStragglerGetsItsOwnHostsCause(t *testing.T) {
	all := assessAll(logOf(90, steady(spin.with(spinningThread)), steady(resting.with(quietHost).with(readings{gpu.HostBlocked: 1}))))
	assert.Equal(t, diagnose.SlowPeer, all[0].Cause)
	assert.Equal(t, diagnose.Storage, all[1].Cause)
}

func TestAProcessFarFromItsGPUIsNamed(t *testing.T) {
	a := withProcesses(logOf(90, steady(sound.with(spinningThread).with(readings{gpu.Busy: 50, gpu.HostFarNode: 1}))), []int{4711})
	assert.Contains(t, a.Detail, "Process 4711 runs on another NUMA node")
}
