package nvml

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// processList follows the processes that hold one device.
type processList struct {
	handle ml.Device
	latest []gpu.Process // nil if the last try failed

	overruns bool
	lacks    map[string]bool // functions that this device does not support
	lastSeen uint64
	asked    time.Time // by the wall clock, which stamps the samples
}

func newProcessList(h ml.Device, driver string) *processList {
	return &processList{handle: h, overruns: overrunsProcessLists(driver), lacks: map[string]bool{}}
}

// overrunsProcessLists is true of R535 before 535.104, whose entries are 8 bytes longer than
// in every other driver. It would write past go-nvml's list, into this process's heap.
func overrunsProcessLists(driver string) bool {
	var release int
	_, err := fmt.Sscanf(driver, "535.%d", &release)
	return err == nil && release < 104
}

func (l *processList) read(s *gpu.Sample) ml.Return {
	l.latest = nil
	if l.overruns {
		return ml.ERROR_ARGUMENT_VERSION_MISMATCH
	}
	held, ret := get("nvmlDeviceGetComputeRunningProcesses_v3", l.handle.GetComputeRunningProcesses)
	if ret != ml.SUCCESS {
		return ret
	}
	held = slices.Concat(held,
		optionalList(l, "nvmlDeviceGetGraphicsRunningProcesses_v3", l.handle.GetGraphicsRunningProcesses),
		optionalList(l, "nvmlDeviceGetMPSComputeRunningProcesses_v3", l.handle.GetMPSComputeRunningProcesses))

	// A process can be in several lists. The entry that knows its memory is kept.
	slices.SortFunc(held, func(a, b ml.ProcessInfo) int {
		return cmp.Or(cmp.Compare(a.Pid, b.Pid), cmp.Compare(int64(b.UsedGpuMemory), int64(a.UsedGpuMemory)))
	})
	held = slices.CompactFunc(held, func(a, b ml.ProcessInfo) bool { return a.Pid == b.Pid })

	l.latest = make([]gpu.Process, len(held))
	if len(held) == 0 {
		return ret
	}
	busy := l.meanBusy(s.Time.Round(0))
	for i, info := range held {
		l.latest[i] = gpu.Process{PID: int(info.Pid), Name: processName(int(info.Pid)), Busy: busy[info.Pid]}
		if gpu.Bytes.Plausible(float64(info.UsedGpuMemory)) { // all ones stands for unknown
			l.latest[i].Memory = new(float64(info.UsedGpuMemory))
		}
	}
	return ret
}

func optionalList[T any](l *processList, symbol string, call func() ([]T, ml.Return)) []T {
	if l.lacks[symbol] {
		return nil
	}
	list, ret := get(symbol, call)
	if ret != ml.SUCCESS {
		l.lacks[symbol] = unsupported(ret)
		return nil
	}
	return list
}

// meanBusy leaves out a process with no samples. It may be idle, or have
// another PID in this list: the driver does not always translate namespaces.
func (l *processList) meanBusy(now time.Time) map[uint32]*float64 {
	// 0 asks for the whole buffer, old load included, so it is only for a clock that has stepped back.
	if now.Before(l.asked) {
		l.lastSeen = 0
	}
	l.asked = now
	samples := optionalList(l, "nvmlDeviceGetProcessUtilization", with(l.handle.GetProcessUtilization, l.lastSeen))
	counts := map[uint32]float64{}
	means := map[uint32]*float64{}
	for _, sample := range samples {
		if sample.SmUtil > 100 {
			continue
		}
		if counts[sample.Pid]++; means[sample.Pid] == nil {
			means[sample.Pid] = new(float64)
		}
		*means[sample.Pid] += (float64(sample.SmUtil) - *means[sample.Pid]) / counts[sample.Pid]
		l.lastSeen = max(l.lastSeen, sample.TimeStamp)
	}
	return means
}

// processName is the kernel's short name. The command line, which can hold
// secrets and whose reading can block, is never opened.
func processName(pid int) string {
	name, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/comm")
	if err != nil {
		return ""
	}
	return strings.ToValidUTF8(strings.TrimSpace(string(name)), "")
}
