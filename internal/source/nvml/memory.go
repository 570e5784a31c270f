package nvml

import (
	"os"
	"strconv"
	"strings"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func memory(h ml.Device, shared bool) reader {
	if shared {
		return hostMemory
	}
	set := func(s *gpu.Sample, total, used, free uint64) {
		s.Set(gpu.MemoryUsed, float64(used))
		s.Set(gpu.MemoryFree, float64(free))
		s.Set(gpu.MemoryTotal, float64(total))
	}
	return either(
		func(s *gpu.Sample) ml.Return {
			info, ret := get("nvmlDeviceGetMemoryInfo_v2", h.GetMemoryInfo_v2)
			if ret == ml.SUCCESS && info.Total > 0 {
				set(s, info.Total, info.Used, info.Free)
				s.Set(gpu.MemoryReserved, float64(info.Reserved))
			}
			return ret
		},
		func(s *gpu.Sample) ml.Return {
			info, ret := get("nvmlDeviceGetMemoryInfo", h.GetMemoryInfo)
			if ret == ml.SUCCESS && info.Total > 0 {
				set(s, info.Total, info.Used, info.Free)
			}
			return ret
		},
	)
}

// sharesMemory knows the GB10 by name too, as some drivers answer for it with the host's totals.
func sharesMemory(h ml.Device, name string) bool {
	return strings.HasSuffix(name, "GB10") || memory(h, false)(&gpu.Sample{}) == ml.ERROR_NOT_SUPPORTED
}

func hostMemory(s *gpu.Sample) ml.Return {
	if meminfo, err := os.ReadFile("/proc/meminfo"); err == nil {
		setHostMemory(s, string(meminfo))
	}
	return notAsked
}

// setHostMemory counts the page cache as free, since the GPU can claim it.
func setHostMemory(s *gpu.Sample, meminfo string) {
	size := func(key string) (float64, bool) {
		_, rest, _ := strings.Cut(meminfo, key)
		digits, _, _ := strings.Cut(rest, "kB")
		kibibytes, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 64)
		return float64(kibibytes) * 1024, err == nil
	}
	total, hasTotal := size("MemTotal:")
	available, hasAvailable := size("MemAvailable:")
	if hasTotal && hasAvailable && available <= total {
		s.Set(gpu.MemoryUsed, total-available)
		s.Set(gpu.MemoryFree, available)
		s.Set(gpu.MemoryTotal, total)
	}
}

func eccErrors(h ml.Device, r gpu.Reading, kind ml.MemoryErrorType) reader {
	return number(r, 1, "nvmlDeviceGetTotalEccErrors", func() (uint64, ml.Return) {
		return h.GetTotalEccErrors(kind, ml.VOLATILE_ECC)
	})
}

func remappedRows(h ml.Device) reader {
	return func(s *gpu.Sample) ml.Return {
		return invoke("nvmlDeviceGetRemappedRows", func() ml.Return {
			correctable, uncorrectable, pending, failed, ret := h.GetRemappedRows()
			if ret == ml.SUCCESS {
				s.Set(gpu.RemappedCorrectable, float64(correctable))
				s.Set(gpu.RemappedUncorrectable, float64(uncorrectable))
				s.SetFlag(gpu.RemapPending, pending)
				s.SetFlag(gpu.RemapFailed, failed)
			}
			return ret
		})
	}
}
