// Package gpu is the vocabulary that sources and the diagnosis share: devices,
// samples and events. Every reading is optional and has one unit.
package gpu

// Reading names one quantity that a source may know about a GPU.
type Reading uint8

// The readings. Each has a row in the table in table.go, which gives its unit.
// A new one goes last, since this is also the order of a recording's columns.
const (
	Busy       Reading = iota // time with at least one kernel running
	MemoryBusy                // time with device memory being read or written
	EncoderBusy
	DecoderBusy

	MemoryUsed
	MemoryFree
	MemoryReserved
	MemoryTotal

	Power
	PowerLimit // as enforced
	PowerLimitDefault
	PowerLimitMin
	PowerLimitMax
	Energy // since the driver loaded

	Temperature
	MemoryTemperature
	TemperatureTarget   // at which the driver starts to lower the clocks
	TemperatureSlowdown // at which the hardware halves them
	TemperatureShutdown

	SMClock
	GraphicsClock
	MemoryClock
	MaxSMClock
	MaxGraphicsClock
	MaxMemoryClock
	PState // 0 is the fastest
	Fan    // of the rated speed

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
	PCIeWidth    // lanes
	PCIeMaxGen   // of card and slot together
	PCIeMaxWidth // of card and slot together
	PCIeCardGen  // of the card alone
	PCIeReplays
	PCIeReceive // into the GPU
	PCIeTransmit
	PCIeReceiveLoad // of the link's capacity
	PCIeTransmitLoad

	NVLinks
	NVLinksUp
	NVLinkErrors
	NVLinkReceive
	NVLinkTransmit
	NVLinkLoad // of capacity, in the busier direction

	ECCEnabled
	ECCCorrected          // since the driver loaded
	ECCUncorrected        // since the driver loaded
	RemappedCorrectable   // rows
	RemappedUncorrectable // rows
	RemapPending
	RemapFailed
	RetiredCorrectable   // pages
	RetiredUncorrectable // pages
	RetirementPending
	RecoveryAction // the driver's code; 0 is none
	VGPULicensed   // 0 where there is nothing to license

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
	CopyWait       // time with a copy over a link and no kernel
	PagingWait     // time with unified memory being evicted
	CollectiveWait // time with a collective and no other kernel
	KernelFill     // of the SMs, those that the running kernels have blocks for
	KernelRate     // launches

	PowerLimitSet  // as requested with nvidia-smi -pl; a BMC or a laptop may enforce less
	PCIeSlotWidth  // the lanes of the port that the card sits in
	VGPUUnlicensed // 1 where a vGPU needs a licence and has none

	// What the GPU's job does on its host, since the previous sample.
	HostCPU        // cores that the job uses
	HostCores      // that it may run on
	HostFreeCores  // of those, with nothing to run and within its quota
	HostMainThread // of a core, for the thread that feeds the GPU
	HostWorkerCPU  // cores that its other processes and threads use
	HostWorkerLoad // of a core, for each of those that are at work
	HostRunQueue   // its tasks that wait for a core
	HostQuota      // its cgroup's
	HostThrottled  // of the quota's periods
	HostBlocked    // its tasks that wait for I/O
	HostRead       // from local storage
	HostWrite
	HostMajorFaults
	HostIOPressure // time with a task of its cgroup, or else the machine, held up
	HostMemoryPressure
	HostFarNode // it runs on another NUMA node than the GPU's

	BusyPeak // the highest glimpse of Busy at about this time, where Busy is a long mean

	readingCount
)

// Counters lists the hardware counters.
var Counters = []Reading{SMActive, SMIssue, Occupancy, TensorActive, FP64Active, FP32Active, FP16Active, IntegerActive, GraphicsActive, DRAMActive}

// Readings is the number of readings.
const Readings = int(readingCount)
