package gpu

import "iter"

// Spec is a row of the table of readings.
type Spec struct {
	// Name is also the reading's column in a recording, so it never changes.
	Name string
	Unit Unit
	// Query and Dmon hold nvidia-smi's names for the reading, with spaces between them: those that
	// --query-gpu takes or prints, and dmon's. A clock-event reason's query name is in Reasons.
	Query, Dmon string
	// DCGM holds dcgm-exporter's name without its DCGM_FI_, and then the name from 4.9 on if that differs.
	DCGM string
	// Dcgmi holds the short name that dcgmi dmon prints.
	Dcgmi string
	// Unrecorded marks a reading that the driver never gives. Recordings have no column for it.
	Unrecorded bool
}

var specs = [readingCount]Spec{
	Busy: {
		Name: "busy_pct", Unit: Percent, Query: "utilization.gpu", Dmon: "sm",
		DCGM: "DEV_GPU_UTIL DEV_GPU_UTIL_RATIO", Dcgmi: "GPUTL",
	},
	MemoryBusy: {
		Name: "memory_busy_pct", Unit: Percent, Query: "utilization.memory", Dmon: "mem",
		DCGM: "DEV_MEM_COPY_UTIL DEV_MEMORY_UTIL_RATIO", Dcgmi: "MCUTL",
	},
	EncoderBusy: {
		Name: "encoder_pct", Unit: Percent, Query: "utilization.encoder", Dmon: "enc",
		DCGM: "DEV_ENC_UTIL DEV_ENC_UTIL_RATIO", Dcgmi: "ECUTL",
	},
	DecoderBusy: {
		Name: "decoder_pct", Unit: Percent, Query: "utilization.decoder", Dmon: "dec",
		DCGM: "DEV_DEC_UTIL DEV_DEC_UTIL_RATIO", Dcgmi: "DCUTL",
	},

	MemoryUsed: {
		Name: "memory_used_bytes", Unit: Bytes, Query: "memory.used", Dmon: "fb",
		DCGM: "DEV_FB_USED DEV_FB_USED_BYTES", Dcgmi: "FBUSD",
	},
	MemoryFree: {
		Name: "memory_free_bytes", Unit: Bytes, Query: "memory.free",
		DCGM: "DEV_FB_FREE DEV_FB_FREE_BYTES", Dcgmi: "FBFRE",
	},
	MemoryReserved: {
		Name: "memory_reserved_bytes", Unit: Bytes, Query: "memory.reserved",
		DCGM: "DEV_FB_RESERVED DEV_FB_RESERVED_BYTES", Dcgmi: "FBRSV",
	},
	MemoryTotal: {
		Name: "memory_total_bytes", Unit: Bytes, Query: "memory.total",
		DCGM: "DEV_FB_TOTAL DEV_FB_CAPACITY_BYTES", Dcgmi: "FBTTL",
	},

	Power: {
		Name: "power_w", Unit: Watts, Query: "power.draw power.draw.average power.draw.instant", Dmon: "pwr",
		DCGM: "DEV_POWER_USAGE DEV_BOARD_POWER_WATTS", Dcgmi: "POWER POWINST",
	},
	PowerLimit:        {Name: "power_limit_w", Unit: Watts, Query: "enforced.power.limit", DCGM: "DEV_ENFORCED_POWER_LIMIT", Dcgmi: "EPLMT"},
	PowerLimitDefault: {Name: "power_limit_default_w", Unit: Watts, Query: "power.default_limit", DCGM: "DEV_POWER_MGMT_LIMIT_DEF", Dcgmi: "PMDEF"},
	PowerLimitMin:     {Name: "power_limit_min_w", Unit: Watts, Query: "power.min_limit", Dcgmi: "PMMIN"},
	PowerLimitMax:     {Name: "power_limit_max_w", Unit: Watts, Query: "power.max_limit", Dcgmi: "PMMAX"},
	Energy: {
		Name: "energy_j", Unit: Joules,
		DCGM: "DEV_TOTAL_ENERGY_CONSUMPTION DEV_GPU_ENERGY_JOULES_TOTAL", Dcgmi: "TOTEC",
	},

	Temperature: {
		Name: "temperature_c", Unit: Celsius, Query: "temperature.gpu", Dmon: "gtemp temp",
		DCGM: "DEV_GPU_TEMP DEV_GPU_TEMP_CELSIUS", Dcgmi: "TMPTR",
	},
	MemoryTemperature: {
		Name: "memory_temperature_c", Unit: Celsius, Query: "temperature.memory", Dmon: "mtemp",
		DCGM: "DEV_MEMORY_TEMP DEV_MEMORY_TEMP_CELSIUS", Dcgmi: "MMTMP",
	},
	TemperatureTarget:   {Name: "temperature_target_c", Unit: Celsius},
	TemperatureSlowdown: {Name: "temperature_slowdown_c", Unit: Celsius, Dcgmi: "SDTMP"},
	TemperatureShutdown: {Name: "temperature_shutdown_c", Unit: Celsius, Dcgmi: "SHTMP"},

	SMClock: {
		Name: "sm_clock_mhz", Unit: MHz, Query: "clocks.sm clocks.current.sm", Dmon: "pclk",
		DCGM: "DEV_SM_CLOCK DEV_SM_CLOCK_HERTZ", Dcgmi: "SMCLK",
	},
	GraphicsClock: {Name: "graphics_clock_mhz", Unit: MHz, Query: "clocks.gr clocks.current.graphics"},
	MemoryClock: {
		Name: "memory_clock_mhz", Unit: MHz, Query: "clocks.mem clocks.current.memory", Dmon: "mclk",
		DCGM: "DEV_MEM_CLOCK DEV_MEMORY_CLOCK_HERTZ", Dcgmi: "MMCLK",
	},
	MaxSMClock:       {Name: "max_sm_clock_mhz", Unit: MHz, Query: "clocks.max.sm", DCGM: "DEV_MAX_SM_CLOCK", Dcgmi: "SMMAX"},
	MaxGraphicsClock: {Name: "max_graphics_clock_mhz", Unit: MHz, Query: "clocks.max.gr clocks.max.graphics"},
	MaxMemoryClock:   {Name: "max_memory_clock_mhz", Unit: MHz, Query: "clocks.max.mem clocks.max.memory", Dcgmi: "MMMAX"},
	PState:           {Name: "pstate", Unit: Count, Query: "pstate", Dcgmi: "PSTAT"},
	Fan:              {Name: "fan_pct", Unit: FanPercent, Query: "fan.speed", Dcgmi: "FANSP"},

	EventIdle:         {Name: "idle_event_pct", Unit: Percent},
	EventClockSetting: {Name: "clock_setting_event_pct", Unit: Percent},
	EventPowerCap:     {Name: "power_cap_event_pct", Unit: Percent, Dmon: "pviol"},
	EventHardSlowdown: {Name: "hw_slowdown_event_pct", Unit: Percent},
	EventSyncBoost:    {Name: "sync_boost_event_pct", Unit: Percent},
	EventSoftThermal:  {Name: "sw_thermal_event_pct", Unit: Percent, Dmon: "tviol"},
	EventHardThermal:  {Name: "hw_thermal_event_pct", Unit: Percent},
	EventPowerBrake:   {Name: "power_brake_event_pct", Unit: Percent},
	EventDisplayClock: {Name: "display_clock_event_pct", Unit: Percent},

	PowerCapTime: {Name: "power_cap_s", Unit: Seconds, DCGM: "DEV_POWER_VIOLATION DEV_GPU_POWER_THROTTLE_SECONDS_TOTAL"},
	SyncBoostTime: {
		Name: "sync_boost_s", Unit: Seconds,
		DCGM: "DEV_SYNC_BOOST_VIOLATION DEV_GPU_SYNC_BOOST_THROTTLE_SECONDS_TOTAL",
	},
	SoftThermalTime: {
		Name: "sw_thermal_s", Unit: Seconds,
		DCGM: "DEV_THERMAL_VIOLATION DEV_GPU_THERMAL_THROTTLE_SECONDS_TOTAL",
	},
	HardThermalTime: {Name: "hw_thermal_s", Unit: Seconds},
	PowerBrakeTime:  {Name: "power_brake_s", Unit: Seconds},

	PCIeGen:      {Name: "pcie_gen", Unit: Count, Query: "pcie.link.gen.current pcie.link.gen.gpucurrent", Dcgmi: "PCILG"},
	PCIeWidth:    {Name: "pcie_width", Unit: Count, Query: "pcie.link.width.current", Dcgmi: "PCILW"},
	PCIeMaxGen:   {Name: "pcie_max_gen", Unit: Count, Query: "pcie.link.gen.max"},
	PCIeMaxWidth: {Name: "pcie_max_width", Unit: Count, Query: "pcie.link.width.max"},
	PCIeCardGen:  {Name: "pcie_card_gen", Unit: Count, Query: "pcie.link.gen.gpumax"},
	PCIeReplays: {
		Name: "pcie_replays", Unit: Count, Dmon: "pci",
		DCGM: "DEV_PCIE_REPLAY_COUNTER DEV_PCIE_REPLAY_TOTAL", Dcgmi: "RPCTR",
	},
	PCIeReceive: {
		Name: "pcie_rx_bytes_per_s", Unit: BytesPerSecond, Dmon: "rxpci pcirx",
		DCGM: "PROF_PCIE_RX_BYTES", Dcgmi: "PCIRX",
	},
	PCIeTransmit: {
		Name: "pcie_tx_bytes_per_s", Unit: BytesPerSecond, Dmon: "txpci pcitx",
		DCGM: "PROF_PCIE_TX_BYTES", Dcgmi: "PCITX",
	},
	PCIeReceiveLoad:  {Name: "pcie_rx_pct", Unit: Percent},
	PCIeTransmitLoad: {Name: "pcie_tx_pct", Unit: Percent},

	NVLinks:      {Name: "nvlinks", Unit: Count},
	NVLinksUp:    {Name: "nvlinks_up", Unit: Count},
	NVLinkErrors: {Name: "nvlink_errors", Unit: Count},
	NVLinkReceive: {
		Name: "nvlink_rx_bytes_per_s", Unit: BytesPerSecond,
		DCGM: "PROF_NVLINK_RX_BYTES", Dmon: "nvlrx", Dcgmi: "NVLRX",
	},
	NVLinkTransmit: {
		Name: "nvlink_tx_bytes_per_s", Unit: BytesPerSecond,
		DCGM: "PROF_NVLINK_TX_BYTES", Dmon: "nvltx", Dcgmi: "NVLTX",
	},
	NVLinkLoad: {Name: "nvlink_pct", Unit: Percent},

	ECCEnabled: {Name: "ecc_enabled", Unit: Flag},
	ECCCorrected: {
		Name: "ecc_corrected", Unit: Count, Query: "ecc.errors.corrected.volatile.total", Dmon: "sbecc",
		DCGM: "DEV_ECC_SBE_VOL_TOTAL", Dcgmi: "ESVTL",
	},
	ECCUncorrected: {
		Name: "ecc_uncorrected", Unit: Count, Query: "ecc.errors.uncorrected.volatile.total", Dmon: "dbecc",
		DCGM: "DEV_ECC_DBE_VOL_TOTAL", Dcgmi: "EDVTL",
	},
	RemappedCorrectable: {
		Name: "remapped_correctable", Unit: Count,
		DCGM: "DEV_CORRECTABLE_REMAPPED_ROWS DEV_ROW_REMAP_CORRECTABLE_TOTAL",
	},
	RemappedUncorrectable: {
		Name: "remapped_uncorrectable", Unit: Count,
		DCGM: "DEV_UNCORRECTABLE_REMAPPED_ROWS DEV_ROW_REMAP_UNCORRECTABLE_TOTAL",
	},
	RemapPending:         {Name: "remap_pending", Unit: Flag, DCGM: "DEV_ROW_REMAP_PENDING"},
	RemapFailed:          {Name: "remap_failed", Unit: Flag, DCGM: "DEV_ROW_REMAP_FAILURE DEV_ROW_REMAP_FAILED"},
	RetiredCorrectable:   {Name: "retired_correctable", Unit: Count, DCGM: "DEV_RETIRED_SBE DEV_PAGE_RETIRED_SBE_TOTAL"},
	RetiredUncorrectable: {Name: "retired_uncorrectable", Unit: Count, DCGM: "DEV_RETIRED_DBE DEV_PAGE_RETIRED_DBE_TOTAL"},
	RetirementPending:    {Name: "retirement_pending", Unit: Flag, DCGM: "DEV_RETIRED_PENDING DEV_PAGE_RETIRED_PENDING"},
	RecoveryAction:       {Name: "recovery_action", Unit: Count, Query: "gpu_recovery_action reset_status.reset_required"},
	VGPULicensed:         {Name: "vgpu_licensed", Unit: Flag, DCGM: "DEV_VGPU_LICENSE_STATUS"},

	SMActive: {
		Name: "sm_active_pct", Unit: Percent,
		DCGM: "PROF_SM_ACTIVE PROF_SM_UTIL_RATIO", Dmon: "smutil", Dcgmi: "SMACT",
	},
	SMIssue: {Name: "sm_issue_pct", Unit: Percent},
	Occupancy: {
		Name: "occupancy_pct", Unit: Percent,
		DCGM: "PROF_SM_OCCUPANCY PROF_SM_OCCUPANCY_RATIO", Dmon: "smocc", Dcgmi: "SMOCC",
	},
	TensorActive: {
		Name: "tensor_active_pct", Unit: Percent,
		DCGM: "PROF_PIPE_TENSOR_ACTIVE PROF_TENSOR_UTIL_RATIO", Dmon: "mmaact", Dcgmi: "TENSO",
	},
	FP64Active: {
		Name: "fp64_active_pct", Unit: Percent,
		DCGM: "PROF_PIPE_FP64_ACTIVE PROF_FP64_UTIL_RATIO", Dmon: "fp64", Dcgmi: "FP64A",
	},
	FP32Active: {
		Name: "fp32_active_pct", Unit: Percent,
		DCGM: "PROF_PIPE_FP32_ACTIVE PROF_FP32_UTIL_RATIO", Dmon: "fp32", Dcgmi: "FP32A",
	},
	FP16Active: {
		Name: "fp16_active_pct", Unit: Percent,
		DCGM: "PROF_PIPE_FP16_ACTIVE PROF_FP16_UTIL_RATIO", Dmon: "fp16", Dcgmi: "FP16A",
	},
	IntegerActive: {Name: "integer_active_pct", Unit: Percent, Dmon: "intutil", Dcgmi: "INTAC"},
	GraphicsActive: {
		Name: "graphics_active_pct", Unit: Percent,
		DCGM: "PROF_GR_ENGINE_ACTIVE PROF_GR_ENGINE_UTIL_RATIO", Dmon: "gract", Dcgmi: "GRACT",
	},
	DRAMActive: {
		Name: "dram_active_pct", Unit: Percent,
		DCGM: "PROF_DRAM_ACTIVE PROF_DRAM_UTIL_RATIO", Dmon: "dram", Dcgmi: "DRAMA",
	},

	CopyWait:       {Name: "copy_wait_pct", Unit: Percent, Unrecorded: true},
	PagingWait:     {Name: "paging_wait_pct", Unit: Percent, Unrecorded: true},
	CollectiveWait: {Name: "collective_wait_pct", Unit: Percent, Unrecorded: true},
	KernelFill:     {Name: "kernel_fill_pct", Unit: Percent, Unrecorded: true},
	KernelRate:     {Name: "kernels_per_s", Unit: PerSecond, Unrecorded: true},

	PowerLimitSet:  {Name: "power_limit_set_w", Unit: Watts, Query: "power.limit", DCGM: "DEV_POWER_MGMT_LIMIT", Dcgmi: "PMLMT"},
	PCIeSlotWidth:  {Name: "pcie_slot_width", Unit: Count},
	VGPUUnlicensed: {Name: "vgpu_unlicensed", Unit: Flag},

	HostCPU:            {Name: "host_cpu_cores", Unit: Count},
	HostCores:          {Name: "host_allowed_cores", Unit: Count},
	HostFreeCores:      {Name: "host_free_cores", Unit: Count},
	HostMainThread:     {Name: "host_main_thread_pct", Unit: Percent},
	HostWorkerCPU:      {Name: "host_worker_cores", Unit: Count},
	HostWorkerLoad:     {Name: "host_worker_pct", Unit: Percent},
	HostRunQueue:       {Name: "host_runnable_tasks", Unit: Count},
	HostQuota:          {Name: "host_quota_cores", Unit: Count},
	HostThrottled:      {Name: "host_throttled_pct", Unit: Percent},
	HostBlocked:        {Name: "host_blocked_tasks", Unit: Count},
	HostRead:           {Name: "host_read_bytes_per_s", Unit: BytesPerSecond},
	HostWrite:          {Name: "host_write_bytes_per_s", Unit: BytesPerSecond},
	HostMajorFaults:    {Name: "host_major_faults_per_s", Unit: PerSecond},
	HostIOPressure:     {Name: "host_io_pressure_pct", Unit: Percent},
	HostMemoryPressure: {Name: "host_memory_pressure_pct", Unit: Percent},
	HostFarNode:        {Name: "host_far_node", Unit: Flag},

	BusyPeak: {Name: "busy_peak_pct", Unit: Percent, Unrecorded: true},
}

// Spec returns the reading's row of the table.
func (r Reading) Spec() Spec { return specs[r] }

func (r Reading) String() string { return specs[r].Name }

// Specs yields the table of readings in order.
func Specs() iter.Seq2[Reading, Spec] {
	return func(yield func(Reading, Spec) bool) {
		for r := range readingCount {
			if !yield(r, specs[r]) {
				return
			}
		}
	}
}
