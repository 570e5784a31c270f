package nvml

import (
	"slices"
	"time"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const milli = 1000

// gpuProbes is the table of what is read from a whole GPU. Order counts: the time counters refine
// the mask of reasons, and the thermal limits and NVLink's load are worked out from earlier readings.
func gpuProbes(h ml.Device, device gpu.Device, counters *gpm) []*probe {
	return slices.Concat(
		each(everyPoll,
			utilisation(h, device.SharedMemory),
			number(gpu.EncoderBusy, 1, "nvmlDeviceGetEncoderUtilization", first(h.GetEncoderUtilization)),
			number(gpu.DecoderBusy, 1, "nvmlDeviceGetDecoderUtilization", first(h.GetDecoderUtilization)),
			memory(h, device.SharedMemory),
			positive(gpu.Power, milli, "nvmlDeviceGetPowerUsage", h.GetPowerUsage),
			number(gpu.Energy, milli, "nvmlDeviceGetTotalEnergyConsumption", h.GetTotalEnergyConsumption),
			temperature(h),
			positive(gpu.SMClock, 1, "nvmlDeviceGetClockInfo", with(h.GetClockInfo, ml.CLOCK_SM)),
			positive(gpu.GraphicsClock, 1, "nvmlDeviceGetClockInfo", with(h.GetClockInfo, ml.CLOCK_GRAPHICS)),
			positive(gpu.MemoryClock, 1, "nvmlDeviceGetClockInfo", with(h.GetClockInfo, ml.CLOCK_MEM)),
			performanceState(h),
			clockEventMask(h),
			fields(h, slices.Concat(clockEventCounters(device.Driver), nvlinkTraffic(), []field{memoryTemperature})...),
		),
		each(gpmEvery, counters.read),
		each(slowly,
			positive(gpu.PowerLimit, milli, "nvmlDeviceGetEnforcedPowerLimit", h.GetEnforcedPowerLimit),
			positive(gpu.PowerLimitSet, milli, "nvmlDeviceGetPowerManagementLimit", h.GetPowerManagementLimit),
			number(gpu.Fan, 1, "nvmlDeviceGetFanSpeed", h.GetFanSpeed),
			eccErrors(h, gpu.ECCCorrected, ml.MEMORY_ERROR_TYPE_CORRECTED),
			eccErrors(h, gpu.ECCUncorrected, ml.MEMORY_ERROR_TYPE_UNCORRECTED),
			remappedRows(h),
			fields(h,
				plainField(ml.FI_DEV_RETIRED_SBE, gpu.RetiredCorrectable),
				plainField(ml.FI_DEV_RETIRED_DBE, gpu.RetiredUncorrectable),
				plainField(ml.FI_DEV_RETIRED_PENDING, gpu.RetirementPending),
				plainField(ml.FI_DEV_GET_GPU_RECOVERY_ACTION, gpu.RecoveryAction)),
		),
		each(nvlinkEvery, nvlinkHealth(h)),
		each(everyPoll, nvlinkLoad(h)),
		each(licenseEvery, vgpuLicense(h)),
		each(once,
			positive(gpu.PowerLimitDefault, milli, "nvmlDeviceGetPowerManagementDefaultLimit", h.GetPowerManagementDefaultLimit),
			powerLimitRange(h),
			statedLimits(h),
			positive(gpu.MaxSMClock, 1, "nvmlDeviceGetMaxClockInfo", with(h.GetMaxClockInfo, ml.CLOCK_SM)),
			positive(gpu.MaxGraphicsClock, 1, "nvmlDeviceGetMaxClockInfo", with(h.GetMaxClockInfo, ml.CLOCK_GRAPHICS)),
			positive(gpu.MaxMemoryClock, 1, "nvmlDeviceGetMaxClockInfo", with(h.GetMaxClockInfo, ml.CLOCK_MEM)),
			number(gpu.ECCEnabled, 1, "nvmlDeviceGetEccMode", first(h.GetEccMode)),
		),
		each(everyPoll, limitsFromMargin(h)),
		pcieProbes(h, device, counters),
	)
}

func pcieProbes(h ml.Device, device gpu.Device, counters *gpm) []*probe {
	if device.SharedMemory {
		return nil // the link that such a GPU reports carries nothing
	}
	// The call blocks for 20 ms, and for 222 ms on a link at rest, so a fast poll does not repeat it.
	const throughputEvery = 900 * time.Millisecond
	throughput := func(r gpu.Reading, direction ml.PcieUtilCounter) reader {
		read := number(r, 1.0/1000, "nvmlDeviceGetPcieThroughput", with(h.GetPcieThroughput, direction))
		return func(s *gpu.Sample) ml.Return {
			if counters.gives(r) {
				return notAsked
			}
			return read(s)
		}
	}
	return slices.Concat(
		// The link follows the load, so it is read together with it.
		each(everyPoll,
			positive(gpu.PCIeGen, 1, "nvmlDeviceGetCurrPcieLinkGeneration", h.GetCurrPcieLinkGeneration),
			positive(gpu.PCIeWidth, 1, "nvmlDeviceGetCurrPcieLinkWidth", h.GetCurrPcieLinkWidth),
		),
		each(throughputEvery, throughput(gpu.PCIeReceive, ml.PCIE_UTIL_RX_BYTES), throughput(gpu.PCIeTransmit, ml.PCIE_UTIL_TX_BYTES)),
		each(slowly, number(gpu.PCIeReplays, 1, "nvmlDeviceGetPcieReplayCounter", h.GetPcieReplayCounter)),
		each(once,
			positive(gpu.PCIeMaxGen, 1, "nvmlDeviceGetMaxPcieLinkGeneration", h.GetMaxPcieLinkGeneration),
			positive(gpu.PCIeMaxWidth, 1, "nvmlDeviceGetMaxPcieLinkWidth", h.GetMaxPcieLinkWidth),
			slotWidth(pciDevices, device.BusID),
			positive(gpu.PCIeCardGen, 1, "nvmlDeviceGetGpuMaxPcieLinkGeneration", h.GetGpuMaxPcieLinkGeneration),
		),
	)
}

func utilisation(h ml.Device, sharedMemory bool) reader {
	return func(s *gpu.Sample) ml.Return {
		rates, ret := get("nvmlDeviceGetUtilizationRates", h.GetUtilizationRates)
		if ret != ml.SUCCESS {
			return ret
		}
		s.Set(gpu.Busy, float64(rates.Gpu))
		if !sharedMemory { // there it stays 0 under any load
			s.Set(gpu.MemoryBusy, float64(rates.Memory))
		}
		return ret
	}
}

func performanceState(h ml.Device) reader {
	return func(s *gpu.Sample) ml.Return {
		state, ret := get("nvmlDeviceGetPerformanceState", h.GetPerformanceState)
		if ret == ml.SUCCESS && state != ml.PSTATE_UNKNOWN {
			s.Set(gpu.PState, float64(state))
		}
		return ret
	}
}

func powerLimitRange(h ml.Device) reader {
	return func(s *gpu.Sample) ml.Return {
		return invoke("nvmlDeviceGetPowerManagementLimitConstraints", func() ml.Return {
			lowest, highest, ret := h.GetPowerManagementLimitConstraints()
			if ret == ml.SUCCESS && highest > 0 {
				s.Set(gpu.PowerLimitMin, float64(lowest)/milli)
				s.Set(gpu.PowerLimitMax, float64(highest)/milli)
			}
			return ret
		})
	}
}
