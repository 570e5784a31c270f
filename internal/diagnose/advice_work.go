package diagnose

import (
	"fmt"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// batchAction has a proviso where the memory may have no room.
func batchAction(e *evidence, why string) string {
	if e.demand != nil && e.demand.CacheFull {
		return "Make room in its server's KV cache, which is full and so keeps the batches as small as they are"
	}
	if e.memoryNearlyFull() {
		return fmt.Sprintf("%s only if the memory, now %.0f%% full, is mostly a reserved cache with room left in it; otherwise that runs out of memory or evicts requests",
			raiseBatch, 100*e.sums.memoryFull)
	}
	return raiseBatch + why
}

func adviseUnderutilized(e *evidence) Advice {
	if e.traced() != nil {
		return adviseLaunches(e)
	}
	advice := Advice{1, "Give each launch more work", "The kernels are too small or too short to fill the chip.", []string{
		batchAction(e, ", or batch the requests"),
		`Fuse kernels and replay their launches: torch.compile(model, mode="reduce-overhead"), or CUDA graphs`,
	}}
	if e.card.generation == pascal { // torch.compile needs Volta
		advice.Actions[1] = "Replay the launches with CUDA graphs"
	}
	if !e.memoryNearlyFull() {
		advice.Actions = append(advice.Actions, shareGPU+": several jobs can run side by side with MPS")
	}
	return advice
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
	if t := e.traced(); t != nil {
		return adviseOnCopies(t)
	}
	explanation := "Copies between host and GPU take the time."
	if rate := e.all.Value(gpu.PCIeReceive) + e.all.Value(gpu.PCIeTransmit); known(rate) {
		explanation = fmt.Sprintf("Copies between host and GPU take the time, at %.1f GB/s.", rate/1e9)
	}
	return Advice{1, "Copy less, or behind the kernels", explanation, []string{
		"Keep data on the GPU between steps, and send it in its smallest type (uint8, fp16)",
		"Overlap copies with kernels: pinned memory, tensor.to(device, non_blocking=True) and a second stream",
	}}
}

func adviseCollectives(e *evidence) Advice {
	if t := e.traced(); t != nil {
		return adviseOnCollectives(t)
	}
	return Advice{1, "Exchange less between GPUs", "Traffic between GPUs takes the time.", []string{
		"Do more work for each exchange: gradient accumulation under no_sync()",
		"Check that the ranks use the fastest path: nvidia-smi topo -m, and NCCL_DEBUG=INFO",
	}}
}

func adviseCapacity(e *evidence) Advice {
	explanation := "The job's data does not fit in the GPU's memory."
	if total := e.all.Value(gpu.MemoryTotal); known(total) && e.sums.memoryFull > 0 {
		explanation = fmt.Sprintf("The job reaches %.0f of %.0f MiB and is slowed by it.", e.sums.memoryFull*total/gpu.MiB, total/gpu.MiB)
	}
	return Advice{1, "Need less memory", explanation, []string{
		lowerBatch + " and accumulate gradients, or checkpoint the activations",
		"Against fragmentation: PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",
		"Use 16-bit or quantised weights, or shard the model (FSDP, ZeRO)",
	}}
}

// lowerPrecision names those that the card has units for.
func (c *card) lowerPrecision() []string {
	types := map[generation]string{0: "float16, or what newer types the card has", pascal: "INT8, for inference", volta: "float16, INT8", ampere: "bf16, INT8", ada: "bf16, FP8, INT8"}
	return []string{"Use a lower precision where the model allows: " + types[c.generation]}
}

func adviseCompute(e *evidence) Advice {
	// Where the kernels are known, they have advice of their own.
	if e.counters.tensor < 10 && e.card.generation != pascal && !known(e.arithmeticShare()) {
		advice := Advice{2, "Use the tensor cores", fmt.Sprintf("Compute is the limit, and the tensor cores are %.0f%% active.", e.counters.tensor), []string{
			`Run matrix work in half precision: torch.autocast("cuda", dtype=torch.float16)`,
		}}
		if e.card.generation >= ampere {
			advice.Actions = []string{`Run matrix work in half precision: torch.autocast("cuda", dtype=torch.bfloat16)`, `Or allow TF32: torch.set_float32_matmul_precision("high")`}
		}
		return advice
	}
	advice := Advice{3, titleLessArithmetic, "While kernels run, arithmetic is what limits them.",
		append(e.card.lowerPrecision(), "Use fused kernels: torch.compile, scaled_dot_product_attention, TensorRT")}
	if known(e.arithmeticShare()) {
		advice.Actions = []string{lowerPrecisionThan(e.traced(), e.card)}
	}
	if c := e.counters; e.provesGoodUse(c.tensor, c.pipes, c.issue) && e.sharers == nil {
		advice.Explanation = "The GPU is well used; only cheaper arithmetic or a faster card will help."
	} else if !e.counters.present() {
		advice.Explanation = "Arithmetic seems to limit the kernels. These readings do not show how much of the chip they use."
		advice.Actions = append(e.card.checkCounters(), advice.Actions...)
	}
	return advice
}

func (c *card) checkCounters() []string {
	if c.generation == pascal {
		return nil
	}
	return []string{"See whether the tensor cores are used: nsys profile --gpu-metrics-devices=all <command>, then judge the report"}
}

// provesGoodUse needs counters near a unit's peak, and little of the time lost or left out.
func (e *evidence) provesGoodUse(loads ...float64) bool {
	return greatest(loads...) >= saturated && e.time[Working] >= (1-notableLoss*lossesMatter)*(e.time.Job()+e.time[Held])
}

func adviseBandwidth(e *evidence) Advice {
	advice := Advice{2, "Move fewer bytes for each result", "More compute or a higher SM clock will not help.", []string{
		batchAction(e, ", so that each read of the weights serves more work"),
		"Quantise the weights, and a KV cache, to 8 or 4 bits",
		"Fuse elementwise kernels: torch.compile",
	}}
	if t := e.traced(); known(e.arithmeticShare()) {
		// Kernels that only stream have advice of their own.
		if advice.Actions = advice.Actions[:2]; 2*t.WorkOf(isProduct).Time < t.Division.Kernels {
			advice.Actions = []string{"Store the data in a smaller type, and read it once for several results"}
		}
	}
	return advice
}

func adviseBalanced(e *evidence) Advice {
	const precision = "A lower precision eases both at once"
	switch {
	case e.provesGoodUse(e.higherLoad()):
		return Advice{3, "Little to gain", "Compute and memory are both well used.", []string{precision}}
	case e.counters.present():
		return Advice{3, "Ease compute and memory together", "Neither alone limits the kernels.", []string{precision}}
	}
	return Advice{3, "Ease compute and memory together", "Neither alone seems to limit the kernels. These readings do not show how much of the chip they use.",
		append(e.card.checkCounters(), precision)}
}
