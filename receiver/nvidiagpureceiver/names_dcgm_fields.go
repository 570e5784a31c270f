package nvidiagpureceiver

import (
	"math"
	"strings"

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
	dcgmRescaled(gpu.SMClock, gauge, "The SM clock", inMHz, inHertz),
	dcgmRescaled(gpu.MemoryClock, gauge, "The memory clock", inMHz, inHertz),
	dcgmReading(gpu.Temperature, gauge, "The temperature of the chip", inCelsius),
	dcgmReading(gpu.MemoryTemperature, gauge, "The temperature of the memory", inCelsius),
	dcgmReading(gpu.Power, gauge, "The power drawn", inWatts),
	dcgmRescaled(gpu.Energy, counter, "The energy used since the driver loaded", inMillijoules, inJoules),
	dcgmReading(gpu.PCIeReplays, counter, "PCIe packets that were sent again", plainNumber),

	timeShare(gpu.Busy, "a kernel running"),
	timeShare(gpu.MemoryBusy, "memory being read or written"),
	timeShare(gpu.EncoderBusy, "the video encoder at work"),
	timeShare(gpu.DecoderBusy, "the video decoder at work"),

	memorySize(gpu.MemoryFree, "Memory that is free"),
	memorySize(gpu.MemoryUsed, "Memory in use"),
	memorySize(gpu.MemoryReserved, "Memory that the driver reserves"),
	memorySize(gpu.MemoryTotal, "The size of the memory"),

	{nvlinkBothWays, gauge, "Traffic over all NVLinks in both directions",
		dcgmSpelling{"DEV_NVLINK_BANDWIDTH_TOTAL", inThousandKiB}, dcgmSpelling{"DEV_NVLINK_THROUGHPUT_BYTES_PER_SECOND", inBytesPerSecond}},
	dcgmReading(gpu.VGPULicensed, gauge, "1 for a vGPU that holds a license", plainNumber),
	dcgmReading(gpu.RemappedCorrectable, counter, "Memory rows replaced after correctable errors", plainNumber),
	dcgmReading(gpu.RemappedUncorrectable, counter, "Memory rows replaced after uncorrectable errors", plainNumber),
	dcgmReading(gpu.RemapFailed, gauge, "1 if a bad memory row could not be replaced", plainNumber),

	activity(gpu.GraphicsActive, "the graphics and compute engine"),
	activity(gpu.TensorActive, "the tensor cores"),
	activity(gpu.DRAMActive, "the memory interface"),
	dcgmReading(gpu.PCIeTransmit, gauge, "PCIe traffic out of the GPU", inBytesPerSecond),
	dcgmReading(gpu.PCIeReceive, gauge, "PCIe traffic into the GPU", inBytesPerSecond),

	// These are often added to the defaults.
	activity(gpu.SMActive, "the SMs"),
	dcgmReading(gpu.Occupancy, gauge, "The share of the SMs' warp slots in use", inRatio),
	activity(gpu.FP64Active, "the FP64 units"),
	activity(gpu.FP32Active, "the FP32 units"),
	activity(gpu.FP16Active, "the FP16 units"),
	dcgmReading(gpu.NVLinkTransmit, gauge, "NVLink traffic out of the GPU", inBytesPerSecond),
	dcgmReading(gpu.NVLinkReceive, gauge, "NVLink traffic into the GPU", inBytesPerSecond),

	{reasonMask, gauge, "The driver's bit mask of reasons for lowering the clocks",
		dcgmSpelling{"DEV_CLOCK_THROTTLE_REASONS", plainNumber}, dcgmSpelling{"DEV_CLOCKS_EVENT_REASONS", plainNumber}},
	heldDown(gpu.PowerCapTime, "the power cap"),
	heldDown(gpu.SoftThermalTime, "heat"),
	heldDown(gpu.SyncBoostTime, "sync boost"),

	dcgmReading(gpu.ECCCorrected, counter, "Corrected memory errors since the driver loaded", plainNumber),
	dcgmReading(gpu.ECCUncorrected, counter, "Uncorrected memory errors since the driver loaded", plainNumber),
	dcgmReading(gpu.RemapPending, gauge, "1 if a memory row will be replaced at the next reset", plainNumber),
	dcgmReading(gpu.RetiredCorrectable, counter, "Memory pages retired after correctable errors", plainNumber),
	dcgmReading(gpu.RetiredUncorrectable, counter, "Memory pages retired after uncorrectable errors", plainNumber),
	dcgmReading(gpu.RetirementPending, gauge, "1 if a memory page will be retired at the next reset", plainNumber),
}

var dcgmXID = dcgmField{
	kind: gauge, help: "The code of the latest XID since the collector started, or 0",
	old: dcgmSpelling{name: "DEV_XID_ERRORS"}, new: dcgmSpelling{name: "DEV_XID_ERROR"},
}

// dcgmRescaled is a reading whose unit changed in 4.9. Its names come from the table of readings.
func dcgmRescaled(r gpu.Reading, kind numberKind, help string, oldUnit, newUnit dcgmUnit) dcgmField {
	names := strings.Fields(r.Spec().DCGM)
	return dcgmField{valueOf(r), kind, help, dcgmSpelling{names[0], oldUnit}, dcgmSpelling{names[len(names)-1], newUnit}}
}

func dcgmReading(r gpu.Reading, kind numberKind, help string, unit dcgmUnit) dcgmField {
	return dcgmRescaled(r, kind, help, unit, unit)
}

func activity(r gpu.Reading, part string) dcgmField {
	return dcgmReading(r, gauge, "The activity of "+part, inRatio)
}

func timeShare(r gpu.Reading, state string) dcgmField {
	return dcgmRescaled(r, gauge, "The share of time with "+state, inPercent, inRatio)
}

func memorySize(r gpu.Reading, help string) dcgmField {
	return dcgmRescaled(r, gauge, help, inMiB, inBytes)
}

func heldDown(r gpu.Reading, cause string) dcgmField {
	return dcgmRescaled(r, counter, "The time for which "+cause+" held the clocks down", inNanoseconds, inSeconds)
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
