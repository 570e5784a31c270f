package diagnose

import (
	"fmt"
	"math"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Advice is only ever text: gpuwhy runs none of it.

const titleCool = "Cool the GPU"

func smi(c *card, format string, args ...any) string {
	return fmt.Sprintf("nvidia-smi -i %d ", c.Index) + fmt.Sprintf(format, args...)
}

func resetAction(c *card) string {
	return "Stop its jobs and monitors (gpuwhy release; afterwards, gpuwhy resume), then: " + smi(c, "--gpu-reset")
}

// Brief writes a duration with two or three digits.
func Brief(d time.Duration) string {
	for _, unit := range []struct {
		from, size time.Duration
		name       string
	}{
		{48 * time.Hour, 24 * time.Hour, "days"}, {2 * time.Hour, time.Hour, "h"}, {2 * time.Minute, time.Minute, "min"},
		{time.Second, time.Second, "s"}, {time.Millisecond, time.Millisecond, "ms"},
	} {
		if d >= unit.from {
			return twoDigits(float64(d)/float64(unit.size)) + " " + unit.name
		}
	}
	return twoDigits(float64(d)/float64(time.Microsecond)) + " us"
}

func twoDigits(x float64) string {
	if x >= 9.95 {
		return fmt.Sprintf("%.0f", x)
	}
	return fmt.Sprintf("%g", math.Round(10*x)/10)
}

func adviseIdle(e *evidence) []Advice {
	held := e.heldMemory()
	if held == "" {
		return nil
	}
	return []Advice{{3, "Release the GPU if nobody needs it", "It does no work." + held, []string{
		"See who holds it: " + smi(e.card, "--query-compute-apps=pid,name,used_memory --format=csv"),
	}}}
}

func adviseLightLoad(busy float64) Advice {
	return Advice{3, "Share the GPU or use a smaller one", fmt.Sprintf("It is busy %.0f%% of the time.", busy), []string{
		"Put more models or jobs on it (MIG, MPS or time-slicing)",
		"If this is a batch job that should be busy, it is bound by its CPU: look there with py-spy top or perf top",
	}}
}

func adviseStarved(waiting float64) Advice {
	explanation := fmt.Sprintf("The GPU waits %.0f%% of the time", 100*waiting)
	if waiting <= 0.99 {
		explanation += fmt.Sprintf("; with no waits the same work would run up to %.1f times as fast", 1/(1-waiting))
	}
	return Advice{1, "Feed the GPU faster", explanation + ".", []string{
		"Load in parallel and ahead: DataLoader(num_workers=<CPU cores per GPU>, pin_memory=True, persistent_workers=True, prefetch_factor=4)",
		"If the CPUs are full, decode and augment on the GPU or ahead of time; if they are idle, move the data to local NVMe",
		"Take .item(), .cpu() and print out of the step: each makes the GPU wait for the host",
	}}
}

func adviseWatching(stopped float64) Advice {
	return Advice{1, "See whether the stops recur", fmt.Sprintf("The GPU had no work for %.0f%% of the time.", 100*stopped), []string{
		"Watch it for a few minutes: stops that keep coming are waits for the host",
	}}
}

func adviseRank(c *card) Advice {
	return Advice{1, "Speed up the rank on " + c.Label(), "The other GPUs of the job wait for it.", []string{
		"See what its process does: py-spy dump --pid <PID>, with the PID from " + smi(c, "--query-compute-apps=pid --format=csv"),
		"Write checkpoints less often, asynchronously or sharded over all ranks (torch.distributed.checkpoint.async_save)",
		"Check that its CPUs are near the GPU: nvidia-smi topo -m",
	}}
}

func adviseLaggard(c *card, actions ...string) Advice {
	return Advice{Title: "Bring " + c.Label() + " level with the others", Actions: actions}
}

func adviseStall(e *evidence, culprit *card) Advice {
	advice := Advice{1, "Find what the GPU waits for", "It reads as busy and does almost nothing.", []string{
		"Dump each rank's stack: py-spy dump --pid <PID>; the one that is not in a collective holds up the rest",
		"Make a hung collective fail and name itself: NCCL_DEBUG=INFO TORCH_NCCL_ASYNC_ERROR_HANDLING=1",
	}}
	if known(e.power) {
		advice.Explanation = fmt.Sprintf("It reads %.0f%% busy at only %.0f W.", e.level, e.power)
	}
	if culprit != nil {
		advice.Actions = append([]string{"Look at " + culprit.Label() + " first: nothing on this GPU needs changing"}, advice.Actions...)
	}
	return advice
}

func adviseUnderutilized() Advice {
	return Advice{1, "Give each launch more work", "The kernels are too small or too short to fill the chip.", []string{
		"Raise the batch size, or batch the requests",
		`Fuse kernels and replay their launches: torch.compile(model, mode="reduce-overhead"), or CUDA graphs`,
		"Or let several jobs share the GPU (MPS or MIG)",
	}}
}

func adviseLatency(e *evidence) Advice {
	explanation := "The SMs hold warps that mostly wait."
	if known(e.counters.occupancy) {
		explanation = fmt.Sprintf("The SMs hold warps that mostly wait, at %.0f%% occupancy.", e.counters.occupancy)
	}
	return Advice{2, "Find what the kernels wait on", explanation, []string{
		"Read the top kernel's stall reasons: ncu --set full --kernel-name <name> <command>",
		"Raise occupancy (fewer registers, less shared memory), and make memory accesses contiguous",
	}}
}

func adviseCopies(e *evidence) Advice {
	explanation := "Copies between host and GPU take the time."
	if rate := e.job.mean(reading(gpu.PCIeReceive)) + e.job.mean(reading(gpu.PCIeTransmit)); known(rate) {
		explanation = fmt.Sprintf("Copies between host and GPU take the time, at %.1f GB/s.", rate/1e9)
	} else if known(e.trace.copyWait) {
		explanation = fmt.Sprintf("Kernels wait for copies %.0f%% of the time.", e.trace.copyWait)
	}
	return Advice{1, "Copy less, or behind the kernels", explanation, []string{
		"Keep data on the GPU between steps, and send it in its smallest type (uint8, fp16)",
		"Overlap copies with kernels: pinned memory, tensor.to(device, non_blocking=True) and a second stream",
	}}
}

func adviseCollectives() Advice {
	return Advice{1, "Exchange less between GPUs", "Traffic between GPUs takes the time.", []string{
		"Do more work for each exchange: a larger batch, or gradient accumulation under no_sync()",
		"Check that the ranks use the fastest path: nvidia-smi topo -m, and NCCL_DEBUG=INFO",
	}}
}

func adviseCapacity(e *evidence) Advice {
	explanation := "The job's data does not fit in the GPU's memory."
	if total := e.all.latest(reading(gpu.MemoryTotal)); known(total + e.memoryFull) {
		explanation = fmt.Sprintf("The job reaches %.0f of %.0f MiB and is slowed by it.", e.memoryFull*total/gpu.MiB, total/gpu.MiB)
	}
	return Advice{1, "Need less memory", explanation, []string{
		"Lower the batch size and accumulate gradients, or checkpoint the activations",
		"Against fragmentation: PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",
		"Use bf16 or quantised weights, or shard the model (FSDP, ZeRO)",
	}}
}

func adviseCompute(e *evidence) Advice {
	if e.counters.tensor < 10 {
		return Advice{2, "Use the tensor cores", fmt.Sprintf("Compute is the limit, and the tensor cores are %.0f%% active.", e.counters.tensor), []string{
			`Run matrix work in half precision: torch.autocast("cuda", dtype=torch.bfloat16), or float16 before Ampere`,
			`Or allow TF32: torch.set_float32_matmul_precision("high")`,
		}}
	}
	return Advice{3, "Do less arithmetic", "The GPU is well used; only cheaper arithmetic or a faster card will help.", []string{
		"Use a lower precision (bf16, FP8, INT8) where the model allows",
		"Use fused kernels: torch.compile, scaled_dot_product_attention, TensorRT",
	}}
}

func adviseBandwidth() Advice {
	return Advice{2, "Move fewer bytes for each result", "More compute or a higher SM clock will not help.", []string{
		"Raise the batch size, so that each read of the weights serves more work",
		"Quantise the weights and the KV cache (FP8, INT8, INT4)",
		"Fuse elementwise kernels: torch.compile",
	}}
}

func adviseBalanced() Advice {
	return Advice{3, "Little to gain", "Compute and memory are both well used.", []string{
		"A lower precision eases both at once",
	}}
}
