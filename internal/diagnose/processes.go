package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// A process that is less busy than this % takes nothing from another.
const notableShare = 10

// sharers returns the processes that take turns on the GPU, or nil where one has it alone.
func sharers(processes []gpu.Process) []gpu.Process {
	if len(processes) < 2 {
		return nil
	}
	busy := slices.DeleteFunc(slices.Clone(processes), func(p gpu.Process) bool { return p.Busy == nil || *p.Busy < notableShare })
	if len(busy) < 2 {
		return nil
	}
	return busy
}

// noProcessWorks is true where the list is whole, and none on it has a model's memory or any of the load.
func noProcessWorks(o *gpu.Observation) bool {
	mayWork := func(p gpu.Process) bool {
		if p.Busy != nil && *p.Busy > 0 {
			return true
		}
		// A driver gives no share for a process at rest, nor for any on some cards.
		return p.Memory == nil || *p.Memory >= driverMemory || (p.Busy == nil && o.Sample.Value(gpu.MemoryBusy) >= untouched)
	}
	// A container hides others' processes, but not their memory.
	hidden := o.Sample.Value(gpu.MemoryUsed) - firstKnown(o.Sample.Value(gpu.MemoryReserved), 0)
	seen := hidden < leastContext || (len(o.Processes) > 0 && hidden < bareContext)
	if o.Processes == nil { // in nvidia-smi's own log, where no memory means no context
		return seen && o.Device.Origin.Kind == gpu.FromQuery && o.Sample.Value(gpu.MemoryTotal) > 0
	}
	return seen && !slices.ContainsFunc(o.Processes, mayWork)
}

var loadWithoutProcess = rule{
	name: "load_without_process", from: kernels, use: Working, verdict: Unknown,
	take: func(e *evidence) float64 { return takeIf(e.sums.unowned.value > 0.5) },
	explain: func(e *evidence) *claim {
		return claimOf(unsure, "It reads %.0f%% busy%s, but no process accounts for the load: a job that was killed may have left a kernel running, or the driver is stuck.",
			e.level, e.wattsPhrase()).advising(Advice{1, "Find what keeps the GPU busy", "No process on it does any work.", []string{
			"List all that have it open, as root on the host: fuser -v /dev/nvidia*",
			"If that shows nothing: " + resetAction(e.card),
		}})
	},
}

func (c *claim) namingSharers(e *evidence) {
	const mostNamed = 4
	var shares []string
	for _, p := range e.sharers[:min(mostNamed, len(e.sharers))] {
		shares = append(shares, fmt.Sprintf("PID %d has %.0f%%", p.PID, *p.Busy))
	}
	shared := fmt.Sprintf("%d processes share the GPU: %s.", len(e.sharers), strings.Join(shares, ", "))
	c.adding("%s", shared).advice = slices.Insert(c.advice, 0, Advice{1, "Stop the processes from taking turns",
		shared + " Each waits while another runs.", []string{
			stopSharing + " (CUDA_VISIBLE_DEVICES), or run them one after the other",
			"If their kernels are small, let them run side by side with MPS: nvidia-cuda-mps-control -d",
		}})
}
