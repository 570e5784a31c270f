package diagnose

import "github.com/gpuwhy/gpuwhy/internal/gpu"

var (
	memoryFull = threshold{0.95, 0.02}
	// An allocator that frees its cache to retry gives back at least this share.
	flushShare = 0.05
)

// judgeCapacity needs harm as well as full memory: frameworks reserve it all.
func judgeCapacity(e *evidence) *claim {
	if t := e.trace; t.pagingWait >= 100*notableWaits.at {
		c := claimOf(MemoryCapacityBound, 0.75, "Unified memory is evicted to the host for %.0f%% of the time: the data does not fit.", t.pagingWait)
		return c.advising(adviseCapacity(e))
	}
	if !e.reaches(MemoryCapacityBound, e.memoryFull, memoryFull) {
		return nil
	}
	slowed := e.reaches(MemoryCapacityBound, 1-e.busy/100, threshold{notableWaits.at, 0.04})
	if flushes := countFlushes(e.all); slowed && e.reaches(MemoryCapacityBound, flushes, threshold{3, 1}) {
		return claimOf(MemoryCapacityBound, 0.65, "Memory filled and was given back %.0f times while the GPU waited %.0f%% of the time: "+
			"the allocator frees its cache and retries.", flushes, 100-e.busy).lacking(needTrace).advising(adviseCapacity(e))
	}
	// Loading data goes one way. Paging goes both.
	in, out := e.job.mean(reading(gpu.PCIeReceive)), e.job.mean(reading(gpu.PCIeTransmit))
	load := e.job.mean(pcieLoad)
	if e.reaches(MemoryCapacityBound, load, threshold{30, 6}) && min(in, out) >= max(in, out)/3 &&
		!(e.powerShare >= hardWork.at) && !(e.counters.sm >= 80 && e.counters.dram >= used.at) {
		return claimOf(MemoryCapacityBound, 0.6, "Memory is %.0f%% full, and PCIe carries %.1f GB/s in and %.1f GB/s out: data is paged to the host and back.",
			100*e.memoryFull, in/1e9, out/1e9).lacking(needTrace).advising(adviseCapacity(e))
	}
	return nil
}

// countFlushes counts the times that full memory fell and filled again.
func countFlushes(s stretch) float64 {
	flushes, wasFull, fell := 0.0, false, false
	for _, m := range s {
		switch share := memoryShare(m); {
		case share >= memoryFull.at:
			if fell {
				flushes++
			}
			wasFull, fell = true, false
		case wasFull && share <= memoryFull.at-flushShare:
			fell = true
		}
	}
	return flushes
}

// maySpill is true where memory is full and nothing shows whether data is paged to the host.
func (e *evidence) maySpill() bool {
	return e.memoryFull >= memoryFull.at && !known(e.job.mean(pcieLoad))
}
