package diagnose

import (
	"fmt"
	"regexp"
	"strconv"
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
			"Every rank here spins, so the path between the GPUs may be broken. Try NCCL_P2P_DISABLE=1: if the hang goes, peer-to-peer is at fault",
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
