package kineto

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/trace"
)

const (
	// HowToRecord is the remedy for a file that is no trace.
	HowToRecord = "record one with torch.profiler.profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]), " +
		"and save it with export_chrome_trace()"
	howToShorten = "record a few steps only, with torch.profiler.schedule(wait=1, warmup=1, active=5)"
)

// A Refusal is of a sound file that holds no work of an NVIDIA GPU. In a folder it is passed over.
type Refusal struct {
	reason string
	// IsTrace marks a trace of PyTorch's, as against other JSON.
	IsTrace bool
}

func (r Refusal) Error() string { return r.reason }

// signs is what the events show of the profiler and the device.
type signs struct {
	ofAnyProfiler, ofKineto, ofOldProfiler, callsCUDA bool
	// otherDevice names a device that is not NVIDIA's.
	otherDevice string
	// unplaced says that some GPU work named no GPU.
	unplaced bool
}

const amdDevice = "an AMD GPU (ROCm)"

func (s *signs) note(e *event, kind category) {
	switch name := unquoted(e.name); {
	case kind == otherMaker:
		s.otherDevice = makerOfCategory(bytes.ToLower(unquoted(e.category)))
	case kind == cudaCall && bytes.HasPrefix(name, []byte("hip")):
		s.otherDevice = amdDevice
	case kind == cudaCall && bytes.HasPrefix(name, []byte("cu")):
		s.callsCUDA = true
	case kind == unused:
		s.ofAnyProfiler = s.ofAnyProfiler || e.phase != nil
		s.ofOldProfiler = s.ofOldProfiler || string(e.pid) == `"CPU functions"`
		s.ofKineto = s.ofKineto || string(e.tid) == `"PyTorch Profiler"`
		return
	}
	s.ofKineto = true
}

var otherMakersName = regexp.MustCompile(`(?i)\b(AMD|Radeon|Instinct|Intel|Ascend|MTIA)\b`)

// otherMakersDevice looks at the list of devices too, for a trace without calls.
func otherMakersDevice(file *document, s signs) string {
	if s.otherDevice != "" || s.callsCUDA {
		return s.otherDevice
	}
	for _, device := range &file.devices {
		if otherMakersName.MatchString(device.Name) || device.WarpSize == 64 {
			return fmt.Sprintf("another maker's GPU (%.60q)", strings.ReplaceAll(device.Name, ";", ""))
		}
	}
	return ""
}

func whyNotJudged(file *document, events *collector) error {
	noTrace := func(what string) error {
		return Refusal{reason: "it is " + what + "; for a trace of PyTorch's profiler, " + HowToRecord}
	}
	noWork := func(what string) error { return Refusal{reason: "it is a PyTorch trace " + what, IsTrace: true} }
	ofCUDA := events.callsCUDA && events.work > 0
	switch device := otherMakersDevice(file, events.signs); {
	case file.isExecutionTrace:
		return noTrace("a PyTorch execution trace, which holds the graph of operators and no times")
	case !file.hasEvents:
		return noTrace("JSON, and neither a PyTorch trace nor an nvidia-smi log")
	case events.ofOldProfiler:
		return noTrace("a trace of PyTorch's old autograd profiler, which does not time the kernels")
	case !events.ofKineto && !file.hasSchema && events.ofAnyProfiler:
		return noTrace("a Chrome trace of another profiler, such as JAX's or TensorFlow's, whose programs gpuwhy judges under nsys profile")
	case !events.ofKineto && !file.hasSchema:
		return noTrace("JSON with no events of a profiler, and so neither a PyTorch trace nor an nvidia-smi log")
	case device != "" && !ofCUDA:
		return noWork("of " + device + ", which is not NVIDIA's; gpuwhy judges NVIDIA's GPUs only")
	case events.unplaced:
		return fmt.Errorf("it has kernels or copies whose device is not a number below %d; use the trace as PyTorch wrote it", trace.MaxGPUs)
	case events.work > 0:
		return nil
	case events.untimed > 0:
		return errors.New("the profiler gave none of its kernels and copies a valid time; record again, or with a later PyTorch")
	case events.callsCUDA:
		return noWork("that holds CUDA calls but no GPU activity; profile steps that run kernels, and look for CUPTI's warnings in the job's output")
	}
	return noWork("that holds no GPU activity; add ProfilerActivity.CUDA to the profiler's activities, and run the job on a GPU")
}
