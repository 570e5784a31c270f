package diagnose

import (
	"cmp"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// need is something that would settle a verdict: readings that a log could have had, or another kind of evidence.
type need struct {
	Missing
	readings []gpu.Reading
	// ofLogs marks what gpuwhy asks the driver for itself, so that a live GPU which lacks it cannot give it.
	ofLogs bool
}

func columns(how string, readings ...gpu.Reading) *need {
	return &need{Missing{How: how}, readings, true}
}

func other(what, how string) *need { return &need{Missing: Missing{what, how}} }

var (
	needUtilization  = columns(", or u to dmon -s", gpu.Busy)
	needMemoryBusy   = columns(", or u to dmon -s", gpu.MemoryBusy)
	needMemoryUsed   = columns(", or m to dmon -s", gpu.MemoryUsed)
	needPower        = columns("", gpu.Power, gpu.PowerLimit)
	needTemperatures = columns("", gpu.Temperature, gpu.MemoryTemperature)
	needMemoryHeat   = columns("; most GeForce cards do not report it", gpu.MemoryTemperature)
	needClocks       = columns("", gpu.SMClock, gpu.MaxSMClock)
	needReasons      = columns("", gpu.EventHardSlowdown)

	needLinks     = &need{Missing{"PCIe traffic", "log with nvidia-smi dmon -s pucmt, or run gpuwhy on the machine itself"}, nil, true}
	needProcesses = &need{Missing{"the processes on each GPU",
		"run gpuwhy on the machine itself, or see nvidia-smi --query-compute-apps=gpu_uuid,pid --format=csv"}, nil, true}

	needTime        = other("more samples", "watch the GPU for 30 s or more")
	needLonger      = other("a longer look", "watch the GPU for a few minutes, to see whether the stops recur")
	needCounters    = other("hardware counters", "run nsys profile --gpu-metrics-devices=all on the job and judge the report")
	needMIGCounters = other("hardware counters of each MIG instance",
		"from Hopper on, gpuwhy reads them on the machine itself; on an A100 or A30, run nsys profile --trace=cuda on the job and judge the report")
	needTrace   = other("a CUDA trace", "run nsys profile --trace=cuda,nvtx on the job, or torch.profiler in it, and judge the file")
	needKernels = other("a trace of the job's kernels", "see that the profiler covers the steps, and that the program got as far as running one")
	// Nothing on the GPU shows whether more work was waiting to be sent.
	needHostView = other("the host's side", "look at the job's CPU use or request queue, or profile it with nsys profile --trace=cuda,osrt")
)

// columnOf is the name to ask --query-gpu for.
func columnOf(r gpu.Reading) string {
	switch r {
	case gpu.PowerLimit:
		return "enforced.power.limit" // laptops have no other, and a BMC's cap shows only here
	case gpu.EventHardSlowdown:
		return "clocks_throttle_reasons.active"
	}
	first, _, _ := strings.Cut(r.Spec().Query, " ")
	return cmp.Or(first, r.String())
}

// canAskFor is false of a reading that the source has, or has asked the driver for in vain.
func (e *evidence) canAskFor(r gpu.Reading) bool {
	return e.card.Origin.Kind != gpu.FromDriver && !e.card.Origin.Columns.Has(r) && !e.all.Has(r) && e.card.sensors[r] == nil && !e.card.lapses.had(r)
}

// askFor keeps what this user can get.
func (e *evidence) askFor(needs []*need) (missing []Missing) {
	for _, n := range needs {
		var names []string
		for _, r := range n.readings {
			if e.canAskFor(r) {
				names = append(names, columnOf(r))
			}
		}
		switch {
		case n == needTime && e.card.Origin.Kind == gpu.FromDCGM:
			missing = append(missing, Missing{n.Reading, "ask Prometheus for ten minutes or more, with gpuwhy job or gpuwhy fleet, or save a scrape every 30 s into one file"})
		case e.card.Origin.Kind == gpu.FromDCGM && (n.ofLogs || n == needCounters || n == needMIGCounters):
			missing = append(missing, e.askDCGM(n)...)
		case n.ofLogs && e.card.Origin.Kind == gpu.FromDriver:
		case n == needCounters && e.card.generation < volta && e.card.generation != 0: // nsys has none for these
		case n.readings == nil:
			missing = append(missing, n.Missing)
		case len(names) > 0:
			how := "add " + strings.Join(names, ",") + " to nvidia-smi's --query-gpu" + n.How
			if n == needPower && e.canAskFor(gpu.PowerLimit) {
				how += ", or give the limit with --power-limit"
			}
			missing = append(missing, Missing{strings.Join(names, " and "), how})
		}
	}
	return missing
}

// askDCGM names the fields that dcgm-exporter serves only when told to.
func (e *evidence) askDCGM(n *need) []Missing {
	readings, what := n.readings, n.Reading
	if !n.ofLogs {
		readings = []gpu.Reading{gpu.GraphicsActive, gpu.DRAMActive, gpu.TensorActive, gpu.SMActive, gpu.FP32Active}
	}
	var fields, names []string
	for _, r := range readings {
		field, _, _ := strings.Cut(r.Spec().DCGM, " ")
		if r == gpu.EventHardSlowdown {
			field = "DEV_CLOCKS_EVENT_REASONS"
		}
		if field != "" && e.canAskFor(r) {
			fields, names = append(fields, "DCGM_FI_"+field), append(names, columnOf(r))
		}
	}
	if len(fields) == 0 {
		return nil
	}
	return []Missing{{cmp.Or(what, strings.Join(names, " and ")), "add " + strings.Join(fields, ", ") + " to dcgm-exporter's file of counters"}}
}

// askForUnknown always leaves a next step: a profile needs nothing of the driver's readings.
func (e *evidence) askForUnknown(needs []*need) []Missing {
	if missing := e.askFor(needs); len(missing) > 0 || len(needs) == 0 {
		return missing
	}
	return e.askFor([]*need{needCounters, needTrace})[:1]
}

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
