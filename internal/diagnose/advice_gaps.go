package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// The advice on the time in which a trace's kernels do not run. It leaves out what the trace shows to be done.

// inPyTorch adds PyTorch's way to an action, where the program is one.
func inPyTorch(t *gpu.Trace, action, how string) string {
	if t.IsPyTorch() {
		return action + ": " + how
	}
	return action
}

func adviseOnGaps(t *gpu.Trace, g gpu.Gaps) Advice {
	advice := Advice{Explanation: fmt.Sprintf("The GPU waits %s for that, in %s of up to %s.", Brief(g.Time), english.Plural(g.Count, "gap", ""), Brief(g.Longest))}
	switch g.Activity {
	case gpu.Loading:
		advice.Title, advice.Actions = "Load the data faster", loadingActions(t)
	case gpu.Compiling:
		advice.Title, advice.Actions = "Compile once, before the work", []string{
			"If this is start-up, profile later steps, and keep the compiler's cache between runs (TORCHINDUCTOR_CACHE_DIR, JAX_COMPILATION_CACHE_DIR)",
			"If it recurs, shapes or constants keep changing: see why (TORCH_LOGS=recompiles, JAX_LOG_COMPILES=1), and pad the inputs to a few sizes",
		}
	case gpu.LoadingKernels:
		advice.Title, advice.Actions = "Warm up before the work that counts", []string{
			"This happens once for each kernel in a process, so run a few steps before you profile or serve; or load them all at the start: CUDA_MODULE_LOADING=EAGER",
		}
	case gpu.Checkpointing:
		advice.Title, advice.Actions = "Write checkpoints beside the work", []string{
			inPyTorch(t, "Save in the background", "torch.distributed.checkpoint.async_save"), "Save less often, or to local NVMe",
		}
	case gpu.Allocating:
		advice.Title, advice.Actions = "Reuse memory", []string{inPyTorch(t, "Allocate buffers once, outside the loop",
			"take out torch.cuda.empty_cache(), and against fragmentation set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True")}
	case gpu.Synchronizing:
		advice.Title, advice.Actions = titleSync, append(pinAction(t), syncAction(t))
	case gpu.Queued:
		advice.Title, advice.Actions = "Find what the stream waits for", []string{
			"See whether another process shares the GPU: nvidia-smi --query-compute-apps=gpu_uuid,pid,name --format=csv",
			"If none does, the stream waits for an event of another GPU or a callback on the host, or the profiler dropped kernels",
		}
	default:
		advice.Title, advice.Actions = "Take the host's work out of the loop", hostCodeActions(t, g)
		if g.Inner != "" {
			advice.Explanation += " The longest is in " + quoted(g.Inner) + "."
		}
	}
	return advice
}

func loadingActions(t *gpu.Trace) (actions []string) {
	switch t.Loader {
	case gpu.LoaderWithoutWorkers:
		return append([]string{"The DataLoader has no workers, so it loads while the GPU waits: set num_workers=<CPU cores per GPU>, persistent_workers=True"}, pinAction(t)...)
	case gpu.LoaderWithWorkers:
		actions = []string{"The DataLoader's workers do not keep up: raise num_workers while there are free CPU cores"}
	default:
		actions = []string{inPyTorch(t, "Load in parallel and ahead of the step", "DataLoader(num_workers=<CPU cores per GPU>, persistent_workers=True)")}
	}
	return slices.Concat(actions, []string{
		"If the cores are full, decode and augment on the GPU (DALI) or ahead of time; if they wait for a disk, move the data to local NVMe. gpuwhy run tells which",
	}, pinAction(t))
}

func hostCodeActions(t *gpu.Trace, g gpu.Gaps) (actions []string) {
	betweenSteps := 2*g.BetweenSteps > g.Time
	if betweenSteps && t.Loader == gpu.NoLoaderSeen {
		actions = []string{"Between steps a loop mostly fetches its next batch. If that is so here, load in more workers, or decode and augment on the GPU (DALI)"}
		actions = append(actions, pinAction(t)...)
	}
	if g.Range != "" {
		actions = append(actions, "Make the work in "+quoted(g.Range)+" shorter or rarer, move it to the GPU, or run it in another thread or process")
	}
	if 2*g.AfterSync > g.Time {
		actions = append(actions, "These gaps start as a synchronising call returns, so no kernels are queued to hide them. "+syncAction(t))
	}
	look := "perf record -g --pid <PID>, or more NVTX ranges"
	if t.IsPyTorch() {
		look = "py-spy record --pid <PID>, or more ranges with torch.profiler.record_function or torch.cuda.nvtx.range"
	}
	return append(actions, "See what the host runs then: "+look)
}

func takeText(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

const titleSync = "Synchronise less often"

func syncAction(t *gpu.Trace) string {
	return inPyTorch(t, "Read results back only every so many steps", "look for .item(), .cpu(), print, an if on a tensor, a mask as an index, and torch.cuda.synchronize()")
}

// pinAction is empty where the copies to the GPU are pinned already, or take no time.
func pinAction(t *gpu.Trace) []string {
	const leastShare = 0.005
	i := slices.IndexFunc(t.Copies, func(c gpu.Copies) bool { return c.Direction == gpu.HostToDevice })
	if i < 0 || 4*t.Copies[i].PageableTime < t.Copies[i].Time || t.Share(t.Division.HostToDevice) < leastShare {
		return nil
	}
	return []string{inPyTorch(t, "Pin the host's buffers, since a copy from pageable memory blocks the host", "pin_memory=True, and .to(device, non_blocking=True)")}
}

func adviseOnSyncs(priority int, t *gpu.Trace, g gpu.Gaps) Advice {
	return Advice{priority, titleSync, fmt.Sprintf("A call that waits for the GPU leaves it nothing queued. The gaps after such calls take %s of the time.",
		percentOf(t, g.Time)), []string{syncAction(t)}}
}

func adviseLaunches(e *evidence) Advice {
	t := e.traced()
	advice := Advice{1, "Give each launch more work", "The kernels are too small or too short to fill the chip.", []string{batchAction(e, ", or batch the requests")}}
	graphs, fuse := `torch.compile(model, mode="reduce-overhead"), or torch.cuda.graph`, []string{inPyTorch(t, "Fuse small kernels into larger ones", "torch.compile")}
	if t.IsPyTorch() && e.card.generation == pascal { // torch.compile needs Volta
		graphs, fuse = "torch.cuda.graph", nil
	} else if isCompiled(t) {
		fuse = nil
	}
	switch _, gaps := gapsBy(t, launchTime); {
	case t.Share(gaps) < notableGaps:
	case 2*t.Launch.InGraphs >= t.Launch.Kernels:
		advice.Explanation = "CUDA graphs launch most kernels already, and these are too short to hide the time from one to the next."
	default:
		advice.Explanation = strings.TrimSpace("The host launches kernels more slowly than the GPU runs them. " + ceilingPhrase(t))
		advice.Actions = slices.Insert(advice.Actions, 0, inPyTorch(t, "Replay the launches with CUDA graphs", graphs))
	}
	advice.Actions = append(advice.Actions, fuse...)
	return advice
}

// adviseOnTransfers is for those that are worth a change, whatever the verdict.
func adviseOnTransfers(t *gpu.Trace) (all []Advice) {
	const leastShare = 0.1
	if t.Share(t.Division.Copying()) >= leastShare {
		all = append(all, adviseOnCopies(t))
	}
	if t.Share(t.Division.Collectives) >= leastShare {
		all = append(all, adviseOnCollectives(t))
	}
	return all
}

var directionPhrases = map[gpu.Direction]string{
	gpu.HostToDevice: "from host to device", gpu.DeviceToHost: "from device to host", gpu.PeerToPeer: "between GPUs",
}

// Under this many bytes, a copy's time is its fixed cost and not the link's speed.
const smallCopy = 64 << 10

func adviseOnCopies(t *gpu.Trace) Advice {
	exposed := map[gpu.Direction]time.Duration{
		gpu.HostToDevice: t.Division.HostToDevice, gpu.DeviceToHost: t.Division.DeviceToHost, gpu.PeerToPeer: t.Division.PeerToPeer,
	}
	var c gpu.Copies
	for _, copies := range t.Copies {
		if exposed[copies.Direction] > exposed[c.Direction] {
			c = copies
		}
	}
	if c.Count == 0 {
		return Advice{}
	}
	size, unit := humanize.ComputeSI(float64(c.Bytes))
	advice := Advice{Priority: 1, Title: "Start with the copies " + directionPhrases[c.Direction], Explanation: fmt.Sprintf(
		"They move %.1f %sB at %.1f GB/s, in %s, and keep kernels off the GPU for %s of the time.",
		size, unit, float64(c.Bytes)/c.Time.Seconds()/1e9, english.Plural(c.Count, "copy", "copies"), percentOf(t, exposed[c.Direction]))}
	if 4*c.PageableTime >= c.Time {
		advice.Explanation += fmt.Sprintf(" Of their %s, %s go to pageable host memory, which is slower and blocks the host.", Brief(c.Time), Brief(c.PageableTime))
		advice.Actions = []string{"Pin the host buffers: cudaMallocHost, tensor.pin_memory() or DataLoader(pin_memory=True)"}
	}
	if c.Bytes/int64(c.Count) < smallCopy {
		advice.Actions = append(advice.Actions, "Join the small copies into a few large ones")
	}
	// Few batches of inputs are this large for each kernel that works on them.
	const weightsPerKernel = 4 << 20
	if t.IsPyTorch() && c.Direction == gpu.HostToDevice && c.Bytes > weightsPerKernel*int64(t.Launch.Kernels) {
		advice.Actions = append(advice.Actions, "If these are weights that are offloaded to the host (FSDP's CPU offload, DeepSpeed, device_map), keep more of them on the GPU: quantise, or shard over more GPUs")
	}
	advice.Actions = append(advice.Actions, "Keep data on the GPU between steps, and send it in its smallest type (uint8, fp16)",
		"Start the copies earlier, on a stream of their own, so that kernels run beside them")
	return advice
}

const titleCollectives = "Start with the collective "

// collectiveActions is by a word of the kernel's name.
var collectiveActions = []struct{ word, action string }{
	{"allreduce", "If it sums gradients, do more work for each exchange (accumulate under no_sync()), or send them in 16 bits"},
	{"allgather", "If it gathers sharded weights, fetch the next layer's during this one, or shard within a node only"},
	{"reducescatter", "If it sums sharded gradients, do more work for each exchange, or send them in 16 bits"},
	{"sendrecv", "If it is an all-to-all or a pipeline's hand-over, start it a batch ahead, and even out the ranks' shares of the work"},
}

const compareRanksAction = "Its time includes the wait for the last rank. To find that one, judge all ranks' traces together: gpuwhy report FOLDER"

func adviseOnCollectives(t *gpu.Trace) Advice {
	advice := Advice{1, titleCollectives + "that takes longest", fmt.Sprintf("Collectives run for %s of the time: %s alone, and %s behind other kernels.",
		percentOf(t, t.Communication), percentOf(t, t.Division.Collectives), percentOf(t, t.Communication-t.Division.Collectives)), []string{compareRanksAction}}
	var longest gpu.Kernel
	for _, k := range t.Kernels {
		if k.Class == gpu.Collective && k.Own > longest.Own {
			longest, advice.Title = k, titleCollectives+k.Name
		}
	}
	for _, c := range collectiveActions {
		if strings.Contains(strings.ToLower(strings.ReplaceAll(longest.Name, "_", "")), c.word) {
			advice.Actions = append(advice.Actions, c.action)
		}
	}
	advice.Actions = append(advice.Actions, "Check that the ranks use the fastest path: nvidia-smi topo -m, and NCCL_DEBUG=INFO")
	return advice
}
