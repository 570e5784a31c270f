package diagnose

// The readings that a verdict may ask for, and how to get each.
var (
	needTime         = Missing{"more samples", "watch the GPU for 30 s or more"}
	needLonger       = Missing{"a longer look", "watch the GPU for a few minutes, to see whether the stops recur"}
	needUtilization  = Missing{"utilization.gpu", "add utilization.gpu to --query-gpu, or u to dmon -s"}
	needMemoryBusy   = Missing{"utilization.memory", "add utilization.memory to --query-gpu, or u to dmon -s"}
	needMemoryUsed   = Missing{"memory.used", "add it to --query-gpu, or m to dmon -s"}
	needPower        = Missing{"power.draw and power.limit", "add both to --query-gpu, or give the limit with --power-limit"}
	needTemperatures = Missing{"temperature.gpu and temperature.memory", "add both to --query-gpu"}
	needMemoryHeat   = Missing{"temperature.memory", "add it to --query-gpu; most GeForce cards do not report it"}
	needLinks        = Missing{"PCIe traffic", "log with nvidia-smi dmon -s pucmt, or run gpuwhy on the machine itself"}
	needClocks       = Missing{"clocks.sm and clocks.max.sm", "add both to --query-gpu"}
	needReasons      = Missing{"clock-event reasons", "add clocks_throttle_reasons.active to --query-gpu"}
	needCounters     = Missing{
		"hardware counters",
		"run nsys profile --gpu-metrics-devices=all on the job and judge the report; on Hopper and later, gpuwhy reads them live",
	}
	needMIGCounters = Missing{
		"hardware counters of each MIG instance",
		"the driver has them from Hopper on; on an A100 or A30, run nsys profile --trace=cuda on the job and judge the report",
	}
	needProcesses = Missing{"the processes on each GPU", "run gpuwhy on the machine itself, or see nvidia-smi --query-compute-apps=gpu_uuid,pid --format=csv"}
	needTrace     = Missing{"a CUDA trace", "run nsys profile --trace=cuda,nvtx on the job and judge the report"}
	// Nothing on the GPU shows whether more work was waiting to be sent.
	needHostView = Missing{"the host's side", "look at the job's CPU use or request queue, or profile it with nsys profile --trace=cuda,osrt"}
)

func adviseReadings(missing []Missing) []Advice {
	if len(missing) == 0 {
		return nil
	}
	advice := Advice{Priority: 2, Title: "Get the readings that would tell", Explanation: "These readings cannot tell what limits the GPU."}
	for _, m := range missing {
		advice.Actions = append(advice.Actions, "For "+m.Reading+": "+m.How)
	}
	return []Advice{advice}
}

// TooBrief is the diagnosis of a stretch that holds no whole sample.
func TooBrief() Diagnosis {
	return Diagnosis{Verdict: Unknown, Confidence: unsure, Detail: "It never lasted from one sample to the next.",
		Missing: []Missing{{"samples", "name a longer stretch, or profile the job with nsys and NVTX ranges"}}}
}
