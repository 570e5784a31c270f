package diagnose

import (
	"fmt"
	"math"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// hostAccount is a cause in this job's numbers, with what to do. The first action is the one to try.
type hostAccount struct {
	shows, title string
	actions      []string
}

var hostAccounts = map[Cause]func(host, *evidence) hostAccount{
	WorkersCPU: explainWorkers,
	MainThread: func(h host, e *evidence) hostAccount {
		const phrase, title = "the thread that feeds it uses a whole core", "Take work off the thread that feeds the GPU"
		if e.demand != nil {
			return hostAccount{phrase, title, adviseServerHost(e).Actions}
		}
		actions := []string{"Find its hot code with py-spy top --pid <PID>, and move that into workers, onto the GPU or ahead of time"}
		if h.Value(gpu.HostWorkerCPU) < asleepCores && h.Value(gpu.HostFreeCores) >= 0.5 {
			actions = slices.Insert(actions, 0, fmt.Sprintf("No worker helps it, and %s: if it prepares the data itself, hand that over with num_workers=%.0f",
				h.freePhrase(), min(8, max(1, math.Round(h.Value(gpu.HostFreeCores))))))
		}
		return hostAccount{phrase, title,
			append(actions, "If it launches many small kernels, use CUDA graphs. If it is a server that polls for requests, nothing is slow")}
	},
	CPUQuota: func(h host, _ *evidence) hostAccount {
		quota := h.Value(gpu.HostQuota)
		return hostAccount{
			fmt.Sprintf("its container is throttled %.0f%% of the time at its limit of %s", h.Value(gpu.HostThrottled), counted(quota, "CPU")), "Raise the CPU limit",
			[]string{
				fmt.Sprintf("Allow it %s or more: resources.limits.cpu in Kubernetes, --cpus in Docker", counted(math.Ceil(max(quota+1, quota+firstKnown(h.Value(gpu.HostRunQueue), 0))), "CPU")),
				"If the limit has to stay, run no more threads than it allows: OMP_NUM_THREADS and num_workers",
			}}
	},
	CPUContention: explainContention,
	Storage: func(h host, _ *evidence) hostAccount {
		if h.Value(gpu.HostWrite) > h.Value(gpu.HostRead) {
			return hostAccount{fmt.Sprintf("the job waits for storage, writing %.0f MB/s", h.Value(gpu.HostWrite)/1e6), "Write less, or beside the work",
				[]string{"Save checkpoints and logs less often or asynchronously (torch.distributed.checkpoint.async_save), and to a local disk"}}
		}
		shows := "the job waits for storage"
		if h.Value(gpu.HostRead) >= asleepBytes { // a network file system's reads are not counted
			shows += fmt.Sprintf(", reading %.0f MB/s", h.Value(gpu.HostRead)/1e6)
		}
		return hostAccount{shows, "Read the data faster", []string{
			"Keep the data in memory or on a local NVMe disk, in large files that are read in order",
			"Where it has to stay, keep more reads in flight with more workers",
		}}
	},
	HostMemory: func(h host, _ *evidence) hostAccount {
		return hostAccount{fmt.Sprintf("the job is short of host memory %.0f%% of the time, with %.0f major page faults a second",
			h.Value(gpu.HostMemoryPressure), h.Value(gpu.HostMajorFaults)), "Give the job more host memory", []string{
			"Raise its memory limit (resources.limits.memory, --mem in Slurm), or use fewer workers and a lower prefetch_factor",
		}}
	},
	Asleep: func(host, *evidence) hostAccount {
		return hostAccount{"the job uses neither CPU nor disk: it waits on the network, a lock or a timer", "Find what the job sleeps on", []string{
			"See the call that it sleeps in: py-spy dump --pid <PID>. If that fetches data, keep more requests in flight, with more workers",
			"If it is a server whose queue is empty, nothing is slow: the GPU has room for more requests",
		}}
	},
}

func counted(n float64, noun string) string {
	if twoDigits(n) != "1" {
		noun += "s"
	}
	return twoDigits(n) + " " + noun
}

func (h host) freePhrase() string {
	return fmt.Sprintf("%.0f of the %.0f allowed cores %s free", h.Value(gpu.HostFreeCores), h.Value(gpu.HostCores),
		map[bool]string{true: "is", false: "are"}[math.Round(h.Value(gpu.HostFreeCores)) == 1])
}

func explainWorkers(h host, e *evidence) hostAccount {
	workers, free := max(1, math.Round(100*h.Value(gpu.HostWorkerCPU)/h.Value(gpu.HostWorkerLoad))), math.Round(h.Value(gpu.HostFreeCores))
	account := hostAccount{fmt.Sprintf("its %.0f workers use a whole core each", workers), "Add workers", []string{
		"Make each item cheaper: decode and augment on the GPU or ahead of time",
	}}
	if workers == 1 {
		account.shows = "its one worker uses a whole core"
	}
	if known(free) {
		account.shows += ", and " + h.freePhrase()
	}
	if free < 1 {
		account.title, account.actions = "Lighten the workers, or give the job more cores", append(account.actions, "Or ask for more cores, and add a worker for each")
		return account
	}
	enough := math.Ceil(workers / max(0.05, 1-e.time.Share(Waiting)))
	account.actions = slices.Insert(account.actions, 0, fmt.Sprintf("Try num_workers=%.0f, or the like setting of its loader", min(enough, workers+firstKnown(free, enough))))
	return account
}

func explainContention(h host, _ *evidence) hostAccount {
	cores, own, queue := h.Value(gpu.HostCores), h.Value(gpu.HostCPU), h.Value(gpu.HostRunQueue)
	shows := fmt.Sprintf("the job wants %s and gets %s", counted(own+queue, "core"), twoDigits(own))
	if others := cores - own - firstKnown(h.Value(gpu.HostFreeCores), 0); others >= tasksHeldUp*cores {
		return hostAccount{shows + fmt.Sprintf(": other processes use %s of its %.0f", twoDigits(others), cores), "Give the job cores of its own", []string{
			"Find the other processes with top, and stop them or move one side to other cores: taskset, or a CPU request in the scheduler",
		}}
	}
	return hostAccount{shows + ", which is all that it is allowed", "Give the job more cores", []string{
		fmt.Sprintf("Allow it %s: --cpus-per-task in Slurm, or a wider taskset", counted(math.Ceil(own+queue), "core")),
		"If it has to do with these, run fewer threads: OMP_NUM_THREADS=1 in each worker",
	}}
}

// withHostCause lets the host say why the GPU waits, and reports whether it did.
func (c *claim) withHostCause(e *evidence) bool {
	h, seen := e.host()
	if !seen {
		return false
	}
	if c.cause = h.cause(); c.cause == "" {
		c.adding("Meanwhile the job uses %s, its main thread %.0f%% of one, and nothing on the host stands out as the one cause.",
			counted(h.Value(gpu.HostCPU), "core"), h.Value(gpu.HostMainThread))
		return false
	}
	account := hostAccounts[c.cause](h, e)
	c.adding("Meanwhile %s.", account.shows).advising(Advice{1, account.title, waitingPhrase(e) + " Meanwhile " + account.shows + ".", account.actions})
	if c.cause != Asleep { // which a server with no requests is too
		c.confidence += 0.2
	}
	return true
}

// namingFarNode is for a loss that copies from the host's memory can add to.
func (c *claim) namingFarNode(e *evidence) {
	const mostly = 0.8
	if notOver(e.all.Value(gpu.HostFarNode), mostly) {
		return
	}
	far := "The job's process runs on another NUMA node than the GPU's."
	if e.pid != 0 {
		far = fmt.Sprintf("Process %d runs on another NUMA node than the GPU's.", e.pid)
	}
	c.adding("%s", far).advising(Advice{2, "Run the job near its GPU", far + " Its copies cross between the sockets.", []string{
		"Start it under numactl --cpunodebind=N --preferred=N, with N from the NUMA Affinity column of nvidia-smi topo -m",
	}})
}
