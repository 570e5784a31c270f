// Package gpu is the vocabulary that sources and the diagnosis share: devices,
// samples and events. Every reading is optional and has one unit.
package gpu

// Reading names one quantity that a source may know about a GPU.
type Reading uint8

// Shares of time are percentages, 0 to 100.
const (
	Busy        Reading = iota // % of time with at least one kernel running
	MemoryBusy                 // % of time with device memory being read or written
	EncoderBusy                // %
	DecoderBusy                // %

	MemoryUsed     // bytes
	MemoryFree     // bytes
	MemoryReserved // bytes
	MemoryTotal    // bytes

	Power             // W
	PowerLimit        // W, as enforced
	PowerLimitDefault // W
	PowerLimitMin     // W
	PowerLimitMax     // W
	Energy            // J since the driver loaded

	Temperature         // °C
	MemoryTemperature   // °C
	TemperatureTarget   // °C at which the driver starts to lower the clocks
	TemperatureSlowdown // °C at which the hardware halves them
	TemperatureShutdown // °C

	SMClock          // MHz
	GraphicsClock    // MHz
	MemoryClock      // MHz
	MaxSMClock       // MHz
	MaxGraphicsClock // MHz
	MaxMemoryClock   // MHz
	PState           // 0 is the fastest
	Fan              // % of the rated speed

	// Clock-event reasons, as % of the sample's time. A flag reads 0 or 100.
	EventIdle
	EventClockSetting
	EventPowerCap
	EventHardSlowdown
	EventSyncBoost
	EventSoftThermal
	EventHardThermal
	EventPowerBrake
	EventDisplayClock

	// Seconds spent under a reason since the driver loaded.
	PowerCapTime
	SyncBoostTime
	SoftThermalTime
	HardThermalTime
	PowerBrakeTime

	PCIeGen
	PCIeWidth        // lanes
	PCIeMaxGen       // of card and slot together
	PCIeMaxWidth     // of card and slot together
	PCIeCardGen      // of the card alone
	PCIeReplays      // count
	PCIeReceive      // bytes/s into the GPU
	PCIeTransmit     // bytes/s
	PCIeReceiveLoad  // % of the link's capacity
	PCIeTransmitLoad // %

	NVLinks        // count
	NVLinksUp      // count
	NVLinkErrors   // count
	NVLinkReceive  // bytes/s
	NVLinkTransmit // bytes/s
	NVLinkLoad     // % of capacity, in the busier direction

	ECCEnabled            // 0 or 1
	ECCCorrected          // count since the driver loaded
	ECCUncorrected        // count since the driver loaded
	RemappedCorrectable   // rows
	RemappedUncorrectable // rows
	RemapPending          // 0 or 1
	RemapFailed           // 0 or 1
	RetiredCorrectable    // pages
	RetiredUncorrectable  // pages
	RetirementPending     // 0 or 1
	RecoveryAction        // the driver's code; 0 is none
	VGPULicensed          // 0 or 1; 0 where there is nothing to license

	// Hardware counters, as % of peak, from nsys or NVML's GPM.
	SMActive
	SMIssue
	Occupancy
	TensorActive
	FP64Active
	FP32Active
	FP16Active
	IntegerActive
	GraphicsActive // GPM's own measure of Busy, on a whole GPU
	DRAMActive

	// From a CUDA trace.
	CopyWait       // % of time with a copy over a link and no kernel
	PagingWait     // % of time with unified memory being evicted
	CollectiveWait // % of time with a collective and no other kernel
	KernelFill     // % of the SMs that the running kernels have blocks for
	KernelRate     // launches/s

	readingCount
)

// Readings is the number of readings.
const Readings = int(readingCount)

// MiB is the unit in which nvidia-smi and users speak of memory.
const MiB = 1 << 20
