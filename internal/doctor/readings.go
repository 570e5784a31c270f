package doctor

import (
	"cmp"
	"fmt"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
)

type topic struct {
	title, adds string
	// gap says where it is commonly absent, as the driver gives no reason; instead is what to do there.
	gap, instead string
}

const profileInstead = "profile the job with nsys profile --gpu-metrics-devices=all, and give the file to gpuwhy report"

var topics = map[nvml.Topic]topic{
	nvml.Utilization:        {title: "utilization", adds: "the basis of every verdict: whether the GPU works or waits"},
	nvml.UtilizationSamples: {title: "utilization samples", adds: "waits that are shorter than a poll, for data_starved"},
	nvml.MemoryUtilization:  {title: "memory utilization", adds: "compute_bound told from memory_bandwidth_bound without counters"},
	nvml.MemoryUse:          {title: "memory use", adds: "memory_capacity_bound, and leaks"},
	nvml.Counters: {
		title: "GPM counters", gap: "usual before Hopper, and on GeForce up to RTX 40", instead: profileInstead,
		adds: "SM, tensor and DRAM activity, " +
			"with which compute_bound, memory_bandwidth_bound, underutilized and stalled are measured and not inferred",
	},
	nvml.Power:       {title: "power", adds: "power_limited, and real work told from underutilized and stalled without counters"},
	nvml.PowerLimit:  {title: "power limit", adds: "the scale for power, and so more certainty in power_limited, underutilized and stalled"},
	nvml.Energy:      {title: "energy", adds: "the energy used; no verdict needs it", gap: "usual before Volta"},
	nvml.Temperature: {title: "temperature", adds: "thermal_throttled where the driver sets no flag, and overheating in the health score"},
	nvml.MemoryTemperature: {
		title: "memory temperature", adds: "thermal_throttled where the memory is hot and the chip is not",
		gap: "usual on a card without HBM",
	},
	nvml.ThermalLimits: {title: "thermal limits", adds: "this card's own limits in place of typical ones"},
	nvml.Fan: {
		title: "fan", adds: "a fan that has stopped or has no reserve; no verdict needs it",
		gap: "usual on a card that the chassis cools",
	},
	nvml.Clocks:           {title: "clocks", adds: "clock_limited, and what power and heat cost"},
	nvml.MaxClocks:        {title: "maximum clocks", adds: "a mild clock lock, and the cost of throttling without an estimate"},
	nvml.PerformanceState: {title: "P-state", adds: "a desktop's drawing told from work, for idle"},
	nvml.ClockEvents:      {title: "clock-event reasons", adds: "the driver's own word for power_limited, thermal_throttled and clock_limited"},
	nvml.ClockEventTimes:  {title: "clock-event times", adds: "throttling that falls between two polls"},
	nvml.PCIeLink:         {title: "PCIe link", adds: "a degraded link in the health score, and the scale for transfer_bound"},
	nvml.PCIeTraffic:      {title: "PCIe traffic", adds: "transfer_bound, and memory that spills to the host"},
	nvml.PCIeReplays:      {title: "PCIe replays", adds: "an unreliable link in the health score"},
	nvml.NVLinkState: {
		title: "NVLink state", adds: "links that are down or failing, in the health score",
		gap: "usual on a card without NVLink",
	},
	nvml.NVLinkTraffic: {title: "NVLink traffic", adds: "transfer_bound between GPUs", gap: "usual on a card without NVLink"},
	nvml.ECCErrors: {
		title: "ECC errors", adds: "failing memory in the health score",
		gap: "ECC is off, or the card has none", instead: "on a card that has ECC, run nvidia-smi -e 1 and reboot",
	},
	nvml.MemoryRepairs: {
		title: "memory repairs", adds: "remapped rows or retired pages, for memory that needs a reset or is worn out",
		gap: "usual on a card without ECC",
	},
	nvml.RecoveryAction: {
		title: "recovery action", adds: "the driver's call for a reset or a reboot, in the health score",
		gap: "usual with an older driver",
	},
	nvml.VGPULicense: {title: "vGPU license", adds: "a vGPU that is slowed for want of a licence"},
	nvml.XIDEvents:   {title: "XID events", adds: "XID errors, without the kernel log"},
	nvml.Processes:   {title: "processes", adds: "who holds the GPU; no verdict needs it"},
}

func explain(reply nvml.Reply, device gpu.Device) Check {
	t := topics[reply.Topic]
	c := Check{Name: string(reply.Topic), title: t.title, Adds: t.adds, Status: reply.Status}
	switch reply.Status {
	case nvml.NotSupported:
		c.Detail, c.Remedy = t.whyUnsupported(reply.Topic, device)
	case nvml.NoPermission:
		c.Detail, c.Remedy = "the driver refuses it to this user", "run as root, or give a container CAP_SYS_ADMIN"
	case nvml.FunctionMissing:
		c.Detail, c.Remedy = "this driver lacks the function, or the version of it that gpuwhy calls", "upgrade the driver"
	case nvml.TimedOut:
		c.Detail, c.Remedy = "the call did not return in time", "look for NVRM lines in the kernel log"
	case nvml.NoValue:
		c.Detail = "the driver answers with a placeholder, or with nothing"
		if device.SharedMemory {
			c.Detail = "it means nothing on a GPU that shares the host's memory"
		}
	case nvml.Failed:
		c.Detail, c.Remedy = fmt.Sprintf("NVML error %d", reply.Code), "see whether nvidia-smi -q shows it, and look for NVRM lines in the kernel log"
	case nvml.NotAsked:
		c.Detail = "the GPU had stopped answering"
	}
	return c
}

func (t topic) whyUnsupported(name nvml.Topic, device gpu.Device) (why, remedy string) {
	busyTime := name == nvml.Utilization || name == nvml.UtilizationSamples || name == nvml.MemoryUtilization
	const traceInstead = "profile the job with nsys profile --trace=cuda, and give the file to gpuwhy report"
	switch {
	case device.Partitioned && busyTime:
		return "MIG is on; from Hopper on, each instance's GPM counters take its place", ""
	case name == nvml.Counters && (device.Partitioned || device.Instance != ""):
		return t.gap, traceInstead
	}
	return cmp.Or(t.gap, "this GPU, or its driver, does not give it"), t.instead
}
