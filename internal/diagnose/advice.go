package diagnose

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Advice is only ever text: gpuwhy runs none of it.

const titleSendMore, titleLessArithmetic = "Send it more work", "Do less arithmetic"

var plainAddress = regexp.MustCompile(`^(GPU-[0-9a-f-]{36}|[0-9A-Fa-f:.]{12,16})$`)

// address is what nvidia-smi knows the GPU by.
func (c *card) address() string {
	for _, id := range []string{c.UUID, c.BusID} {
		if c.IndexAssumed && plainAddress.MatchString(id) {
			return id
		}
	}
	return strconv.Itoa(c.Index)
}

func smi(c *card, format string, args ...any) string {
	return "nvidia-smi -i " + c.address() + " " + fmt.Sprintf(format, args...)
}

func resetAction(c *card) string {
	if c.laptop || c.SharedMemory || c.virtual { // these cannot be reset alone
		return "Stop its jobs, and restart the machine"
	}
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

// twoDigitsUp is for a ceiling, which rounding must not lower.
func twoDigitsUp(x float64) string {
	if x >= 10 {
		return twoDigits(math.Ceil(x))
	}
	return twoDigits(math.Ceil(10*x) / 10)
}

func adviseRelease(c *card, held string) Advice {
	return Advice{3, "Release the GPU if nobody needs it", held, []string{
		"See who holds it: " + smi(c, "--query-compute-apps=pid,name,used_memory --format=csv"),
	}}
}

func adviseLightLoad(e *evidence) Advice {
	explanation := fmt.Sprintf("It is busy %.0f%% of the time.", e.busy())
	const cpuBound = "If this is a batch job that should be busy, it is bound by its CPU: look there with py-spy top or perf top"
	if e.watched < fairLook {
		return Advice{2, "Watch it for longer", explanation + " So short a look does not show whether that is its usual load.", []string{
			"Record ten minutes or more: gpuwhy record --duration 10m gpu.csv; then gpuwhy report gpu.csv", cpuBound,
		}}
	}
	if e.memoryNearlyFull() {
		return Advice{3, titleSendMore, explanation + " Its memory is nearly full, so nothing else would fit beside this.", []string{
			cpuBound, "If it is a server that reserves its cache, send it more requests, or have it reserve less",
		}}
	}
	return Advice{3, "Share the GPU or use a smaller one", explanation, []string{cpuBound, shareGPU + " if this is all that there is: more models or jobs, by MPS or time-slicing"}}
}

func waitingPhrase(e *evidence) string {
	phrase := fmt.Sprintf("The GPU waits %.0f%% of the time", e.percent(Waiting))
	if waiting := e.time.Share(Waiting); waiting <= 0.99 {
		phrase += fmt.Sprintf("; with no waits the same work would run up to %.1f times as fast", 1/(1-waiting))
	}
	return phrase + "."
}

func adviseHostCheck(e *evidence) Advice {
	return Advice{1, "See what the host does while the GPU waits", waitingPhrase(e), []string{
		"Watch the job's threads with top -H -p <PID>: one at 100% points to its own code, all of them to too few CPUs, and none to a disk, the network or no requests",
		"See where it is: py-spy top --pid <PID>, or nsys profile --trace=cuda,osrt <command>",
		"If it is a server whose queue is empty, nothing is slow: the GPU has room for more requests",
	}}
}

func adviseFeeding(priority int, explanation string) Advice {
	return Advice{priority, "Feed the GPU faster", explanation, []string{
		"If it waits for data, load in parallel and ahead; in PyTorch, DataLoader(num_workers=<CPU cores per GPU>, pin_memory=True, persistent_workers=True)",
		"If the CPUs are full, decode and augment on the GPU or ahead of time; if they wait for a disk, move the data to local NVMe",
		"Take .item(), .cpu() and print out of the step: each makes the GPU wait for the host",
	}}
}

func adviseWatching() Advice {
	return Advice{1, "See whether the stops recur", "The GPU had no work for much of the time.", []string{
		"Watch it for a few minutes: stops that keep coming are waits for the host",
	}}
}

func adviseLoggingMemory() Advice {
	return Advice{1, "See whether the stops are waits", "The GPU had no work for much of the time.", []string{
		"Log memory.used too: a job that keeps its memory through the stops waits for its host",
	}}
}

func adviseTurns(gpus int) Advice {
	return Advice{1, "Keep all the GPUs at work together", fmt.Sprintf("A model that is split by layers uses one of its %d GPUs at a time.", gpus), []string{
		fmt.Sprintf("Split each layer instead, with tensor parallelism: --tensor-parallel-size %d in vLLM, --split-mode row in llama.cpp; it needs fast links between the GPUs", gpus),
		"Or send more streams through it at once: concurrent requests, or micro-batches in a pipeline schedule",
		"If the model fits on fewer GPUs, run it there: it will be no slower",
	}}
}

func adviseTellTurns() Advice {
	return Advice{2, "Check that the model is split", "If each GPU has a copy or a job of its own, they wait for the host and not for each other.", []string{
		"A split model shows one process on all of them: nvidia-smi --query-compute-apps=gpu_uuid,pid --format=csv",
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
		"Have PyTorch name the rank that is late when the collective times out: TORCH_NCCL_DESYNC_DEBUG=1",
	}}
	switch {
	case culprit != nil:
	case e.allSpin:
		advice.Actions = []string{
			"Every rank here spins, so the path between the GPUs may be broken. If the job runs with NCCL_P2P_DISABLE=1, peer-to-peer is at fault",
			"Then turn off ACS on the PCIe bridges (lspci -vvv | grep ACSCtl shows SrcValid+), and the IOMMU or set iommu=pt. In a virtual machine, keep NCCL_P2P_DISABLE=1",
			"If the job has other nodes, one of their ranks may be late. " + advice.Actions[1],
		}
	case !e.inGroup:
		advice.Actions[0] = "See where the job is: py-spy dump --pid <PID>; with several ranks, the one that is not in a collective holds up the rest"
	}
	if culprit == nil && e.allSpin && e.emptyBeside != nil {
		advice.Actions = append([]string{e.emptyBeside.Label() + " has no process: if it belongs to the job, its rank has died"}, advice.Actions...)
	}
	if known(e.power) {
		advice.Explanation = fmt.Sprintf("It reads %.0f%% busy at only %.0f W.", e.level, e.power)
	}
	if culprit != nil {
		advice.Actions = append([]string{"Look at " + culprit.Label() + " first: nothing on this GPU needs changing"}, advice.Actions...)
	}
	return advice
}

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
