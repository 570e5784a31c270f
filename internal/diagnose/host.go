package diagnose

import (
	"math"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// A task that uses this % of a core uses all of it, less what it hands over and the kernel's share.
	wholeCore = 75
	// Pressure or throttling for under this % of the time is no cause of a wait that matters.
	hostHeldUp = 20
	// A job is held up where at least this many of its tasks wait at any time, and about as large a part of those at work.
	tasksHeldUp = 0.25
	// A job that uses fewer cores than this, and moves fewer bytes a second, sleeps.
	asleepCores, asleepBytes = 0.2, 1e6
	// The kernel counts in hundredths of a second, so less waiting than this shows nothing.
	leastHostSeconds = 0.5
)

// host is what a job did on its machine while the GPU waited.
type host struct{ *gpu.Sample }

// host goes by all the time where the waits alone are not clear: the driver's utilisation can lag the host's clock by a sample.
func (e *evidence) host() (h host, seen bool) {
	if h = (host{&e.sums.whileWaiting.Sample}); e.all.Has(gpu.HostCPU) && h.limits() == nil && !h.sleeps() && (host{e.all}).cause() != "" {
		h = host{e.all}
	}
	return h, e.sums.whileWaiting.Seconds >= leastHostSeconds
}

// waitWeight favours the samples that are all wait: what the host does beside the kernels says nothing.
func waitWeight(m *moment) float64 {
	gap := 1 - m.active/100
	return m.seconds * gap * gap
}

func (h host) bytes() float64 { return h.Value(gpu.HostRead) + h.Value(gpu.HostWrite) }

func (h host) pages() bool {
	return h.Value(gpu.HostMemoryPressure) >= hostHeldUp && (h.Value(gpu.HostMajorFaults) >= 1 || h.Value(gpu.HostCPU)+h.Value(gpu.HostBlocked) >= asleepCores)
}

// Pressure may be a neighbour's, so it counts only for a job that moves bytes itself.
func (h host) waitsForStorage() bool {
	return h.Value(gpu.HostBlocked) >= tasksHeldUp*max(1, h.Value(gpu.HostWorkerCPU)) ||
		(h.Value(gpu.HostIOPressure) >= hostHeldUp && h.bytes() >= asleepBytes && !h.workersAreFull())
}

func (h host) waitsForCores() bool {
	queue, used := h.Value(gpu.HostRunQueue), h.Value(gpu.HostCPU)
	// Tasks that wake each other queue for a moment even beside free cores, but not for as long as they run.
	return queue >= tasksHeldUp*max(1, 1.5*used) && (queue >= used || notOver(h.Value(gpu.HostFreeCores), queue))
}

func (h host) workersAreFull() bool {
	return h.Value(gpu.HostWorkerLoad) >= wholeCore && 100*h.Value(gpu.HostWorkerCPU) >= wholeCore
}

// mainThreadIsFull allows for CUDA's own wait, which spins: while kernels run, the thread may be busy or not.
func (h host) mainThreadIsFull() bool {
	used, busy := h.Value(gpu.HostMainThread), kernelBusy(h.Sample)
	gap := 100 - busy
	evenIfItSpins, notAsASpin := used-busy >= wholeCore*gap/100, math.Abs(used-gap)+2*noise < math.Abs(used-busy)
	return used >= wholeCore*gap/100 && (evenIfItSpins || notAsASpin)
}

// sleeps takes off what a spin beside the kernels would use.
func (h host) sleeps() bool {
	busy := kernelBusy(h.Sample) / 100
	spin := min(h.Value(gpu.HostMainThread)/100, busy)
	mayWorkInGaps := h.Value(gpu.HostMainThread) >= wholeCore*(1-busy) && busy < wholeCore/100.0
	return h.Value(gpu.HostCPU)-spin < asleepCores && !mayWorkInGaps && notOver(h.bytes(), asleepBytes) &&
		notOver(h.Value(gpu.HostBlocked)+firstKnown(h.Value(gpu.HostRunQueue), 0), asleepCores)
}

// limits lists what holds the job up. A quota also makes tasks queue, and paging makes them wait for storage.
func (h host) limits() (found []Cause) {
	switch {
	case h.Value(gpu.HostThrottled) >= hostHeldUp:
		return []Cause{CPUQuota}
	case h.pages():
		return []Cause{HostMemory}
	}
	add := func(cause Cause, shows bool) {
		if shows {
			found = append(found, cause)
		}
	}
	add(Storage, h.waitsForStorage())
	add(CPUContention, h.waitsForCores())
	add(WorkersCPU, h.workersAreFull() && !h.waitsForCores())
	add(MainThread, h.mainThreadIsFull() && !h.waitsForCores())
	return found
}

// cause is empty where the evidence is mixed.
func (h host) cause() Cause {
	switch found := h.limits(); {
	case len(found) == 1:
		return found[0]
	case len(found) == 0 && h.sleeps():
		return Asleep
	}
	return ""
}

// hostFallsBehind is true of a sample in which the job's host is at a limit, so that light work is no trickle by choice.
func hostFallsBehind(s *gpu.Sample) bool { return s.Has(gpu.HostCPU) && host{s}.limits() != nil }

// hostLoadsData is true where the host is held up by something other than launching kernels.
func (e *evidence) hostLoadsData() bool {
	h, seen := e.host()
	return seen && !slices.Contains([]Cause{"", MainThread}, h.cause())
}
