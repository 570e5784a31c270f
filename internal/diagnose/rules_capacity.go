package diagnose

import (
	"cmp"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Full memory is a limit only if it does harm: frameworks reserve it all.
const (
	memoryFull = 0.95
	// An allocator that frees its cache to retry gives back at least this share.
	flushShare = 0.05
	// Paging keeps at least this % of the link busy.
	pagingLoad = 30
)

var allocatorRetries = rule{
	name: "allocator_retries", from: gaps, use: Waiting, verdict: MemoryCapacityBound,
	take: func(e *evidence) float64 { return takeIf(e.retries) },
	explain: func(e *evidence) *claim {
		return claimOf(0.65, "Memory fills and is given back again and again, and the GPU waits %.0f%% of the time: "+
			"the allocator frees its cache and retries.", e.percent(Waiting)).lacking(needTrace).advising(adviseCapacity(e))
	},
}

// flushes notes when full memory falls and fills again.
type flushes struct {
	wasFull, fell bool
	times         [repeats]float64 // the latest first; 0 is never
}

func (f *flushes) add(share, now float64) {
	switch {
	case share >= memoryFull:
		if f.fell {
			copy(f.times[1:], f.times[:])
			f.times[0] = now
		}
		f.wasFull, f.fell = true, false
	case f.wasFull && share <= memoryFull-flushShare:
		// Memory that is nearly all released was a process that ended.
		f.wasFull, f.fell = share >= releasedShare, share >= releasedShare
	}
}

func (f *flushes) repeat(now float64) bool {
	return now-cmp.Or(f.times[repeats-1], absent) <= fairLook
}

// pagingTime is in %. Evicted memory has to come back, which takes as long again.
func (e *evidence) pagingTime() float64 { return 2 * e.trace.pagingWait }

func (e *evidence) copyTime() float64 { return e.sums.active.value - e.sums.busy.value }

var evictions = rule{
	name: "evictions", from: copies, use: Copying, verdict: MemoryCapacityBound,
	take: func(e *evidence) float64 { return e.pagingTime() / e.copyTime() }, explain: explainEvictions,
}

// A kernel that waits for a page reads as running.
var pageFaults = rule{
	name: "page_faults", from: kernels, use: Copying, verdict: MemoryCapacityBound,
	take: func(e *evidence) float64 { return (e.pagingTime() - e.copyTime()) / e.sums.busy.value }, explain: explainEvictions,
}

func explainEvictions(e *evidence) *claim {
	return claimOf(0.75, "Unified memory is evicted to the host and fetched again: the data does not fit. Copies take %.0f%% of the time.",
		e.percent(Copying)).advising(adviseCapacity(e))
}

// Loading data goes one way. Paging goes both, and the kernels that wait for it read as busy.
var pagingOverPCIe = rule{
	name: "paging_over_pcie", from: kernels, use: Copying, verdict: MemoryCapacityBound,
	take: func(e *evidence) float64 {
		if e.sums.memoryFull < memoryFull || e.worksHard() {
			return 0
		}
		in, out, load := e.all.Value(gpu.PCIeReceive), e.all.Value(gpu.PCIeTransmit), e.card.pcieLoad(e.all)
		return takeIf(load >= pagingLoad && min(in, out) >= max(in, out)/3) * linkBusy(load) / 100
	},
	explain: func(e *evidence) *claim {
		return claimOf(0.6, "Memory is %.0f%% full, and PCIe carries %.1f GB/s in and %.1f GB/s out: data is paged to the host and back.",
			100*e.sums.memoryFull, e.all.Value(gpu.PCIeReceive)/1e9, e.all.Value(gpu.PCIeTransmit)/1e9).lacking(needTrace).advising(adviseCapacity(e))
	},
}

// A loader that fits as much of a model as it can leaves about a tenth of the memory free.
const nearlyFull = 0.85

func (e *evidence) memoryNearlyFull() bool { return e.sums.memoryFull >= nearlyFull }

// memoryIsReserved is true where the GPU's server would fill the memory with any model, so that this says nothing of the fit.
func (e *evidence) memoryIsReserved() bool { return e.demand != nil && e.demand.ReservesMemory }

// doubtingFit is for little work, done evenly. With memory nearly full, the rest of it may be done on the host.
func (c *claim) doubtingFit(e *evidence) *claim {
	even := alike(e.level, e.busy(), 1-edgeShare)
	if !e.memoryNearlyFull() || e.memoryIsReserved() || !even || (c.cause != "" && c.cause != WorkersCPU) ||
		e.trace.present() || e.turns != nil || (e.busy() >= clockMattersFrom && !e.doesLittle()) {
		return c
	}
	c.adding("Memory is %.0f%% full, so the model may not fit and run partly on the CPU. A framework that reserves all the memory reads the same.", 100*e.sums.memoryFull)
	// Kernels that stream a model's weights keep memory about as busy as the GPU. Tiny ones do not.
	if e.busy() < burstFrom && e.memoryBusy >= e.level/2 {
		c.cause = Offload
	}
	c.advice = slices.DeleteFunc(c.advice, func(a Advice) bool { return a.Title == titleSendMore })
	c.advice = slices.Insert(c.advice, 0, adviseFit())
	return c
}

func adviseFit() Advice {
	return Advice{1, "Check that the model fits", "What does not fit runs on the CPU or is fetched over PCIe, while the GPU waits.", []string{
		needLessMemory + ": the loader's log says how much went to the CPU (ollama ps, llama.cpp's offloaded layers, hf_device_map)",
		"If it does not, use a smaller quantisation or a shorter context, or a GPU with more memory",
	}}
}

// maySpill is true where memory is full and nothing shows whether data is paged to the host.
func (e *evidence) maySpill() bool {
	return e.sums.memoryFull >= memoryFull && !e.memoryIsReserved() && !known(e.card.pcieLoad(e.all))
}
