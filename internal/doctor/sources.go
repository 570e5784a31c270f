package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/source/inference"
	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
)

var (
	driverSource    = Check{Name: "nvml", title: "NVML", Adds: "every verdict on the live GPUs, their health and their processes"}
	gpmSource       = Check{Name: "gpm", title: "GPM counters", Adds: topics[nvml.Counters].adds}
	kernelLogSource = Check{
		Name: "kernel_log", title: "Kernel log",
		Adds: "XIDs since boot, which gpuwhy cannot look for without it, and those that NVML may not deliver: 79 (off the bus), 119 and 120 (GSP errors)",
	}
	nsysSource     = Check{Name: "nsys", title: "nsys", Adds: "reading .nsys-rep files, and traces that name the kernel or copy to blame"}
	countersSource = Check{Name: "nsys_counters", title: "nsys counters", Adds: "what GPM counters add, from Turing on and for each kernel"}
	cudaSource     = Check{Name: "libcuda", title: "libcuda", Adds: "gpuwhy benchmark; no verdict needs it"}
	serverSource   = Check{Name: "server", title: "Server", Adds: "a verdict for each model of vLLM, SGLang, llama.cpp or Triton: where its requests' time goes"}
	// tritonSource is the same check under its older name, which scripts look for.
	tritonSource = Check{Name: "triton", title: serverSource.title, Adds: serverSource.Adds}
)

const (
	nsysTimeout   = 30 * time.Second
	serverTimeout = 5 * time.Second
)

func checkDriver(devices []nvml.Surveyed, err error, machine host) Check {
	if err != nil {
		cause, remedy := splitDriverError(err)
		if !nvml.Absent(err) {
			return driverSource.is(nvml.OutcomeOf(err).Status, cause, remedy)
		}
		found, cure := machine.whyNoDriver()
		return driverSource.is(missing, cause+"; "+found, cmp.Or(cure, remedy))
	}
	gpus := wholeGPUs(devices)
	failing := slices.DeleteFunc(slices.Clone(gpus), func(d nvml.Surveyed) bool { return d.Err == nil })
	detail := fmt.Sprintf("driver %s; %d of %d GPUs can be read",
		cmp.Or(gpus[0].Device.Driver, "of unknown version"), len(gpus)-len(failing), len(gpus))
	if len(failing) == 0 {
		return driverSource.is(nvml.Works, detail, "")
	}
	status := partial
	if len(failing) == len(gpus) {
		status = nvml.OutcomeOf(failing[0].Err).Status
	}
	_, remedy := splitDriverError(failing[0].Err)
	return driverSource.is(status, detail, remedy)
}

func wholeGPUs(devices []nvml.Surveyed) []nvml.Surveyed {
	return slices.DeleteFunc(slices.Clone(devices), func(d nvml.Surveyed) bool { return d.Device.Instance != "" })
}

// checkGPM counts a GPU in MIG mode as having counters where it or an instance does.
func checkGPM(devices []nvml.Surveyed) Check {
	having := map[int]bool{}
	var lacking []Check
	for _, d := range devices {
		for _, reply := range d.Replies {
			switch {
			case reply.Topic != nvml.Counters:
			case reply.Status == nvml.Works:
				having[d.Device.Index] = true
			default:
				lacking = append(lacking, explain(reply, d.Device))
			}
		}
	}
	count := len(wholeGPUs(devices))
	detail := fmt.Sprintf("on %d of %d GPUs", len(having), count)
	switch {
	case len(having) == 0 && len(lacking) == 0:
		return gpmSource.is(nvml.NotAsked, "they come through NVML, on Hopper and later", "")
	case len(having) == 0:
		return gpmSource.is(lacking[0].Status, lacking[0].Detail, lacking[0].Remedy)
	case len(having) < count:
		return gpmSource.is(partial, detail, "")
	}
	return gpmSource.is(nvml.Works, detail, "")
}

func checkKernelLog(path string) Check {
	if path == "" {
		return kernelLogSource.is(nvml.NotAsked, "--kernel-log is empty", "")
	}
	err := nvml.CheckKernelLog(path)
	if err == nil {
		return kernelLogSource.is(nvml.Works, path, "")
	}
	detail := fmt.Sprintf("%s: %v", path, errors.Unwrap(err))
	switch {
	case errors.Is(err, fs.ErrPermission):
		return kernelLogSource.is(nvml.NoPermission, detail, "run as root or with CAP_SYSLOG; for a container, --device /dev/kmsg --cap-add SYSLOG")
	case errors.Is(err, fs.ErrNotExist):
		return kernelLogSource.is(missing, detail,
			"give a container --device /dev/kmsg --cap-add SYSLOG, or give --kernel-log a file that holds the kernel's messages")
	}
	return kernelLogSource.is(nvml.Failed, detail, "give --kernel-log /dev/kmsg, or a file that holds the kernel's messages")
}

func checkNsys(ctx context.Context, path string, machine host) []Check {
	tool := nsys.Tool{Path: path}
	unasked := countersSource.is(nvml.NotAsked, "they need nsys", "")
	if machine.keepsCountersForAdmins() {
		unasked.Detail += ", and the driver keeps them for root or CAP_SYS_ADMIN"
	}
	found, err := tool.Find()
	if err != nil {
		detail := "there is none on PATH"
		if path != "" {
			detail = "there is no program at " + path
		}
		return []Check{nsysSource.is(missing, detail, "install Nsight Systems and put nsys on PATH, or give its path with --nsys"), unasked}
	}
	ctx, cancel := context.WithTimeout(ctx, nsysTimeout)
	defer cancel()
	access, err := tool.CounterAccess(ctx)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return []Check{nsysSource.is(nvml.TimedOut, fmt.Sprintf("%s gave no answer within %s", found, nsysTimeout),
			"run nsys status -e by hand to see why"), unasked}
	case err != nil:
		cause, remedy := splitToolError(err)
		return []Check{nsysSource.is(nvml.Failed, found+": "+cause, remedy), unasked}
	}
	return []Check{nsysSource.is(nvml.Works, found, ""), checkCounters(access)}
}

func checkCounters(access nsys.CounterAccess) Check {
	offered := fmt.Sprintf("GPUs that nsys offers to sample: %d", access.GPUs)
	if access.Refusal == nil {
		return countersSource.is(nvml.Works, offered, "")
	}
	cause, remedy := splitToolError(access.Refusal)
	cause = strings.TrimPrefix(cause, nsys.ErrTool.Error()+": ")
	switch {
	case access.GPUs > 0:
		return countersSource.is(partial, offered+"; for the rest, "+cause, remedy)
	case access.Denied:
		return countersSource.is(nvml.NoPermission, cause, remedy)
	}
	return countersSource.is(nvml.Failed, cause, remedy)
}

func checkServer(ctx context.Context, source Check, endpoint inference.Endpoint) Check {
	capture, err := endpoint.Scrape(ctx, &http.Client{Timeout: serverTimeout}, inference.DefaultMaxBytes)
	if err != nil {
		cause, remedy := splitToolError(err)
		return source.is(nvml.Failed, cause, remedy)
	}
	return source.is(nvml.Works, fmt.Sprintf("%s, %s; models loaded: %d", endpoint.Name, cmp.Or(capture.Engine, "Triton"), capture.ModelCount()), "")
}
