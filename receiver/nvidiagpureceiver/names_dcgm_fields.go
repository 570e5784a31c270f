package nvidiagpureceiver

import (
	"math"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// dcgmField is one of DCGM's fields, as dcgm-exporter serves it up to 4.8 and from 4.9.
type dcgmField struct {
	value    func(*gpu.Sample) float64 // NaN is unread
	kind     numberKind
	help     string
	old, new dcgmSpelling
}

// dcgmSpelling is a name without its DCGM_FI_, and the unit that goes with it.
type dcgmSpelling struct {
	name string
	unit dcgmUnit
}

type dcgmUnit struct {
	words string
	// from converts from the reading's own unit; nil leaves it as it is.
	from func(float64) float64
}

var (
	plainNumber      = dcgmUnit{}
	inCelsius        = dcgmUnit{words: "degrees Celsius"}
	inWatts          = dcgmUnit{words: "watts"}
	inJoules         = dcgmUnit{words: "joules"}
	inSeconds        = dcgmUnit{words: "seconds"}
	inMHz            = dcgmUnit{words: "MHz"}
	inPercent        = dcgmUnit{words: "percent"}
	inBytes          = dcgmUnit{words: "bytes"}
	inBytesPerSecond = dcgmUnit{words: "bytes a second"}
	inHertz          = dcgmUnit{"hertz", func(clock float64) float64 { return clock * mhz }}
	inMillijoules    = dcgmUnit{"millijoules", func(joules float64) float64 { return math.Round(joules * 1e3) }}
	inNanoseconds    = dcgmUnit{"nanoseconds", func(seconds float64) float64 { return math.Round(seconds * 1e9) }}
	inRatio          = dcgmUnit{"fractions of 1", func(share float64) float64 { return share / percent }}
	inMiB            = dcgmUnit{"whole MiB", func(bytes float64) float64 { return math.Floor(bytes / gpu.MiB) }}
	inThousandKiB    = dcgmUnit{"thousands of KiB a second", func(rate float64) float64 { return math.Floor(rate / 1024 / 1000) }}
)

// dcgmFields starts with dcgm-exporter's defaults. XIDs are apart, in dcgmXID.
var dcgmFields = []dcgmField{
	{valueOf(gpu.SMClock), gauge, "The SM clock", dcgmSpelling{"DEV_SM_CLOCK", inMHz}, dcgmSpelling{"DEV_SM_CLOCK_HERTZ", inHertz}},
	{valueOf(gpu.MemoryClock), gauge, "The memory clock", dcgmSpelling{"DEV_MEM_CLOCK", inMHz}, dcgmSpelling{"DEV_MEMORY_CLOCK_HERTZ", inHertz}},
	renamed(gpu.Temperature, gauge, "The temperature of the chip", inCelsius, "DEV_GPU_TEMP", "DEV_GPU_TEMP_CELSIUS"),
	renamed(gpu.MemoryTemperature, gauge, "The temperature of the memory", inCelsius, "DEV_MEMORY_TEMP", "DEV_MEMORY_TEMP_CELSIUS"),
	renamed(gpu.Power, gauge, "The power drawn", inWatts, "DEV_POWER_USAGE", "DEV_BOARD_POWER_WATTS"),
	{valueOf(gpu.Energy), counter, "The energy used since the driver loaded",
		dcgmSpelling{"DEV_TOTAL_ENERGY_CONSUMPTION", inMillijoules}, dcgmSpelling{"DEV_GPU_ENERGY_JOULES_TOTAL", inJoules}},
	renamed(gpu.PCIeReplays, counter, "PCIe packets that were sent again", plainNumber, "DEV_PCIE_REPLAY_COUNTER", "DEV_PCIE_REPLAY_TOTAL"),

	timeShare(gpu.Busy, "a kernel running", "DEV_GPU_UTIL", "DEV_GPU_UTIL_RATIO"),
	timeShare(gpu.MemoryBusy, "memory being read or written", "DEV_MEM_COPY_UTIL", "DEV_MEMORY_UTIL_RATIO"),
	timeShare(gpu.EncoderBusy, "the video encoder at work", "DEV_ENC_UTIL", "DEV_ENC_UTIL_RATIO"),
	timeShare(gpu.DecoderBusy, "the video decoder at work", "DEV_DEC_UTIL", "DEV_DEC_UTIL_RATIO"),

	memorySize(gpu.MemoryFree, "Memory that is free", "DEV_FB_FREE", "DEV_FB_FREE_BYTES"),
	memorySize(gpu.MemoryUsed, "Memory in use", "DEV_FB_USED", "DEV_FB_USED_BYTES"),
	memorySize(gpu.MemoryReserved, "Memory that the driver reserves", "DEV_FB_RESERVED", "DEV_FB_RESERVED_BYTES"),
	memorySize(gpu.MemoryTotal, "The size of the memory", "DEV_FB_TOTAL", "DEV_FB_CAPACITY_BYTES"),

	{nvlinkBothWays, gauge, "Traffic over all NVLinks in both directions",
		dcgmSpelling{"DEV_NVLINK_BANDWIDTH_TOTAL", inThousandKiB}, dcgmSpelling{"DEV_NVLINK_THROUGHPUT_BYTES_PER_SECOND", inBytesPerSecond}},
	unchanged(gpu.VGPULicensed, gauge, "1 for a vGPU that holds a license", plainNumber, "DEV_VGPU_LICENSE_STATUS"),
	renamed(gpu.RemappedCorrectable, counter, "Memory rows replaced after correctable errors", plainNumber,
		"DEV_CORRECTABLE_REMAPPED_ROWS", "DEV_ROW_REMAP_CORRECTABLE_TOTAL"),
	renamed(gpu.RemappedUncorrectable, counter, "Memory rows replaced after uncorrectable errors", plainNumber,
		"DEV_UNCORRECTABLE_REMAPPED_ROWS", "DEV_ROW_REMAP_UNCORRECTABLE_TOTAL"),
	renamed(gpu.RemapFailed, gauge, "1 if a bad memory row could not be replaced", plainNumber, "DEV_ROW_REMAP_FAILURE", "DEV_ROW_REMAP_FAILED"),

	activity(gpu.GraphicsActive, "the graphics and compute engine", "PROF_GR_ENGINE_ACTIVE", "PROF_GR_ENGINE_UTIL_RATIO"),
	activity(gpu.TensorActive, "the tensor cores", "PROF_PIPE_TENSOR_ACTIVE", "PROF_TENSOR_UTIL_RATIO"),
	activity(gpu.DRAMActive, "the memory interface", "PROF_DRAM_ACTIVE", "PROF_DRAM_UTIL_RATIO"),
	unchanged(gpu.PCIeTransmit, gauge, "PCIe traffic out of the GPU", inBytesPerSecond, "PROF_PCIE_TX_BYTES"),
	unchanged(gpu.PCIeReceive, gauge, "PCIe traffic into the GPU", inBytesPerSecond, "PROF_PCIE_RX_BYTES"),

	// These are often added to the defaults.
	activity(gpu.SMActive, "the SMs", "PROF_SM_ACTIVE", "PROF_SM_UTIL_RATIO"),
	renamed(gpu.Occupancy, gauge, "The share of the SMs' warp slots in use", inRatio, "PROF_SM_OCCUPANCY", "PROF_SM_OCCUPANCY_RATIO"),
	activity(gpu.FP64Active, "the FP64 units", "PROF_PIPE_FP64_ACTIVE", "PROF_FP64_UTIL_RATIO"),
	activity(gpu.FP32Active, "the FP32 units", "PROF_PIPE_FP32_ACTIVE", "PROF_FP32_UTIL_RATIO"),
	activity(gpu.FP16Active, "the FP16 units", "PROF_PIPE_FP16_ACTIVE", "PROF_FP16_UTIL_RATIO"),
	unchanged(gpu.NVLinkTransmit, gauge, "NVLink traffic out of the GPU", inBytesPerSecond, "PROF_NVLINK_TX_BYTES"),
	unchanged(gpu.NVLinkReceive, gauge, "NVLink traffic into the GPU", inBytesPerSecond, "PROF_NVLINK_RX_BYTES"),

	{reasonMask, gauge, "The driver's bit mask of reasons for lowering the clocks",
		dcgmSpelling{"DEV_CLOCK_THROTTLE_REASONS", plainNumber}, dcgmSpelling{"DEV_CLOCKS_EVENT_REASONS", plainNumber}},
	heldDown(gpu.PowerCapTime, "the power cap", "DEV_POWER_VIOLATION", "DEV_GPU_POWER_THROTTLE_SECONDS_TOTAL"),
	heldDown(gpu.SoftThermalTime, "heat", "DEV_THERMAL_VIOLATION", "DEV_GPU_THERMAL_THROTTLE_SECONDS_TOTAL"),
	heldDown(gpu.SyncBoostTime, "sync boost", "DEV_SYNC_BOOST_VIOLATION", "DEV_GPU_SYNC_BOOST_THROTTLE_SECONDS_TOTAL"),

	unchanged(gpu.ECCCorrected, counter, "Corrected memory errors since the driver loaded", plainNumber, "DEV_ECC_SBE_VOL_TOTAL"),
	unchanged(gpu.ECCUncorrected, counter, "Uncorrected memory errors since the driver loaded", plainNumber, "DEV_ECC_DBE_VOL_TOTAL"),
	unchanged(gpu.RemapPending, gauge, "1 if a memory row will be replaced at the next reset", plainNumber, "DEV_ROW_REMAP_PENDING"),
	renamed(gpu.RetiredCorrectable, counter, "Memory pages retired after correctable errors", plainNumber, "DEV_RETIRED_SBE", "DEV_PAGE_RETIRED_SBE_TOTAL"),
	renamed(gpu.RetiredUncorrectable, counter, "Memory pages retired after uncorrectable errors", plainNumber, "DEV_RETIRED_DBE", "DEV_PAGE_RETIRED_DBE_TOTAL"),
	renamed(gpu.RetirementPending, gauge, "1 if a memory page will be retired at the next reset", plainNumber, "DEV_RETIRED_PENDING", "DEV_PAGE_RETIRED_PENDING"),
}

var dcgmXID = dcgmField{
	kind: gauge, help: "The code of the latest XID since the collector started, or 0",
	old: dcgmSpelling{name: "DEV_XID_ERRORS"}, new: dcgmSpelling{name: "DEV_XID_ERROR"},
}

func renamed(r gpu.Reading, kind numberKind, help string, unit dcgmUnit, oldName, newName string) dcgmField {
	return dcgmField{valueOf(r), kind, help, dcgmSpelling{oldName, unit}, dcgmSpelling{newName, unit}}
}

func unchanged(r gpu.Reading, kind numberKind, help string, unit dcgmUnit, name string) dcgmField {
	return renamed(r, kind, help, unit, name, name)
}

func activity(r gpu.Reading, part, oldName, newName string) dcgmField {
	return renamed(r, gauge, "The activity of "+part, inRatio, oldName, newName)
}

func timeShare(r gpu.Reading, state, oldName, newName string) dcgmField {
	return dcgmField{valueOf(r), gauge, "The share of time with " + state, dcgmSpelling{oldName, inPercent}, dcgmSpelling{newName, inRatio}}
}

func memorySize(r gpu.Reading, help, oldName, newName string) dcgmField {
	return dcgmField{valueOf(r), gauge, help, dcgmSpelling{oldName, inMiB}, dcgmSpelling{newName, inBytes}}
}

func heldDown(r gpu.Reading, cause, oldName, newName string) dcgmField {
	return dcgmField{valueOf(r), counter, "The time for which " + cause + " held the clocks down", dcgmSpelling{oldName, inNanoseconds}, dcgmSpelling{newName, inSeconds}}
}

func valueOf(r gpu.Reading) func(*gpu.Sample) float64 {
	return func(s *gpu.Sample) float64 { return s.Value(r) }
}

func nvlinkBothWays(s *gpu.Sample) float64 {
	return s.Value(gpu.NVLinkReceive) + s.Value(gpu.NVLinkTransmit)
}

// reasonMask has the bit of each reason that held at some time since the poll before.
func reasonMask(s *gpu.Sample) float64 {
	if !s.Has(gpu.EventIdle) { // only the driver's own mask gives this one
		return math.NaN()
	}
	var mask uint64
	for _, reason := range gpu.Reasons {
		if s.Value(reason.Share) > 0 {
			mask |= reason.Bit
		}
	}
	return float64(mask)
}
