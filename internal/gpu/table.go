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
	// TraceOnly marks a reading that only a trace gives. Recordings have no column for it.
	TraceOnly bool
}

var specs = [readingCount]Spec{
	Busy:        {Name: "busy_pct", Unit: Percent, Query: "utilization.gpu", Dmon: "sm"},
	MemoryBusy:  {Name: "memory_busy_pct", Unit: Percent, Query: "utilization.memory", Dmon: "mem"},
	EncoderBusy: {Name: "encoder_pct", Unit: Percent, Query: "utilization.encoder", Dmon: "enc"},
	DecoderBusy: {Name: "decoder_pct", Unit: Percent, Query: "utilization.decoder", Dmon: "dec"},

	MemoryUsed:     {Name: "memory_used_bytes", Unit: Bytes, Query: "memory.used", Dmon: "fb"},
	MemoryFree:     {Name: "memory_free_bytes", Unit: Bytes, Query: "memory.free"},
	MemoryReserved: {Name: "memory_reserved_bytes", Unit: Bytes, Query: "memory.reserved"},
	MemoryTotal:    {Name: "memory_total_bytes", Unit: Bytes, Query: "memory.total"},

	Power:             {Name: "power_w", Unit: Watts, Query: "power.draw power.draw.average power.draw.instant", Dmon: "pwr"},
	PowerLimit:        {Name: "power_limit_w", Unit: Watts, Query: "power.limit enforced.power.limit"},
	PowerLimitDefault: {Name: "power_limit_default_w", Unit: Watts, Query: "power.default_limit"},
	PowerLimitMin:     {Name: "power_limit_min_w", Unit: Watts, Query: "power.min_limit"},
	PowerLimitMax:     {Name: "power_limit_max_w", Unit: Watts, Query: "power.max_limit"},
	Energy:            {Name: "energy_j", Unit: Joules},

	Temperature:         {Name: "temperature_c", Unit: Celsius, Query: "temperature.gpu", Dmon: "gtemp temp"},
	MemoryTemperature:   {Name: "memory_temperature_c", Unit: Celsius, Query: "temperature.memory", Dmon: "mtemp"},
	TemperatureTarget:   {Name: "temperature_target_c", Unit: Celsius},
	TemperatureSlowdown: {Name: "temperature_slowdown_c", Unit: Celsius},
	TemperatureShutdown: {Name: "temperature_shutdown_c", Unit: Celsius},

	SMClock:          {Name: "sm_clock_mhz", Unit: MHz, Query: "clocks.sm clocks.current.sm", Dmon: "pclk"},
	GraphicsClock:    {Name: "graphics_clock_mhz", Unit: MHz, Query: "clocks.gr clocks.current.graphics"},
	MemoryClock:      {Name: "memory_clock_mhz", Unit: MHz, Query: "clocks.mem clocks.current.memory", Dmon: "mclk"},
	MaxSMClock:       {Name: "max_sm_clock_mhz", Unit: MHz, Query: "clocks.max.sm"},
	MaxGraphicsClock: {Name: "max_graphics_clock_mhz", Unit: MHz, Query: "clocks.max.gr clocks.max.graphics"},
	MaxMemoryClock:   {Name: "max_memory_clock_mhz", Unit: MHz, Query: "clocks.max.mem clocks.max.memory"},
	PState:           {Name: "pstate", Unit: Count, Query: "pstate"},
	Fan:              {Name: "fan_pct", Unit: FanPercent, Query: "fan.speed"},

	EventIdle:         {Name: "idle_event_pct", Unit: Percent},
	EventClockSetting: {Name: "clock_setting_event_pct", Unit: Percent},
	EventPowerCap:     {Name: "power_cap_event_pct", Unit: Percent, Dmon: "pviol"},
	EventHardSlowdown: {Name: "hw_slowdown_event_pct", Unit: Percent},
	EventSyncBoost:    {Name: "sync_boost_event_pct", Unit: Percent},
	EventSoftThermal:  {Name: "sw_thermal_event_pct", Unit: Percent, Dmon: "tviol"},
	EventHardThermal:  {Name: "hw_thermal_event_pct", Unit: Percent},
	EventPowerBrake:   {Name: "power_brake_event_pct", Unit: Percent},
	EventDisplayClock: {Name: "display_clock_event_pct", Unit: Percent},

	PowerCapTime:    {Name: "power_cap_s", Unit: Seconds},
	SyncBoostTime:   {Name: "sync_boost_s", Unit: Seconds},
	SoftThermalTime: {Name: "sw_thermal_s", Unit: Seconds},
	HardThermalTime: {Name: "hw_thermal_s", Unit: Seconds},
	PowerBrakeTime:  {Name: "power_brake_s", Unit: Seconds},

	PCIeGen:          {Name: "pcie_gen", Unit: Count, Query: "pcie.link.gen.current pcie.link.gen.gpucurrent"},
	PCIeWidth:        {Name: "pcie_width", Unit: Count, Query: "pcie.link.width.current"},
	PCIeMaxGen:       {Name: "pcie_max_gen", Unit: Count, Query: "pcie.link.gen.max"},
	PCIeMaxWidth:     {Name: "pcie_max_width", Unit: Count, Query: "pcie.link.width.max"},
	PCIeCardGen:      {Name: "pcie_card_gen", Unit: Count, Query: "pcie.link.gen.gpumax"},
	PCIeReplays:      {Name: "pcie_replays", Unit: Count, Dmon: "pci"},
	PCIeReceive:      {Name: "pcie_rx_bytes_per_s", Unit: BytesPerSecond, Dmon: "rxpci"},
	PCIeTransmit:     {Name: "pcie_tx_bytes_per_s", Unit: BytesPerSecond, Dmon: "txpci"},
	PCIeReceiveLoad:  {Name: "pcie_rx_pct", Unit: Percent},
	PCIeTransmitLoad: {Name: "pcie_tx_pct", Unit: Percent},

	NVLinks:        {Name: "nvlinks", Unit: Count},
	NVLinksUp:      {Name: "nvlinks_up", Unit: Count},
	NVLinkErrors:   {Name: "nvlink_errors", Unit: Count},
	NVLinkReceive:  {Name: "nvlink_rx_bytes_per_s", Unit: BytesPerSecond},
	NVLinkTransmit: {Name: "nvlink_tx_bytes_per_s", Unit: BytesPerSecond},
	NVLinkLoad:     {Name: "nvlink_pct", Unit: Percent},

	ECCEnabled:            {Name: "ecc_enabled", Unit: Flag},
	ECCCorrected:          {Name: "ecc_corrected", Unit: Count, Query: "ecc.errors.corrected.volatile.total", Dmon: "sbecc"},
	ECCUncorrected:        {Name: "ecc_uncorrected", Unit: Count, Query: "ecc.errors.uncorrected.volatile.total", Dmon: "dbecc"},
	RemappedCorrectable:   {Name: "remapped_correctable", Unit: Count},
	RemappedUncorrectable: {Name: "remapped_uncorrectable", Unit: Count},
	RemapPending:          {Name: "remap_pending", Unit: Flag},
	RemapFailed:           {Name: "remap_failed", Unit: Flag},
	RetiredCorrectable:    {Name: "retired_correctable", Unit: Count},
	RetiredUncorrectable:  {Name: "retired_uncorrectable", Unit: Count},
	RetirementPending:     {Name: "retirement_pending", Unit: Flag},
	RecoveryAction:        {Name: "recovery_action", Unit: Count},
	VGPULicensed:          {Name: "vgpu_licensed", Unit: Flag},

	SMActive:       {Name: "sm_active_pct", Unit: Percent},
	SMIssue:        {Name: "sm_issue_pct", Unit: Percent},
	Occupancy:      {Name: "occupancy_pct", Unit: Percent},
	TensorActive:   {Name: "tensor_active_pct", Unit: Percent},
	FP64Active:     {Name: "fp64_active_pct", Unit: Percent},
	FP32Active:     {Name: "fp32_active_pct", Unit: Percent},
	FP16Active:     {Name: "fp16_active_pct", Unit: Percent},
	IntegerActive:  {Name: "integer_active_pct", Unit: Percent},
	GraphicsActive: {Name: "graphics_active_pct", Unit: Percent},
	DRAMActive:     {Name: "dram_active_pct", Unit: Percent},

	CopyWait:       {Name: "copy_wait_pct", Unit: Percent, TraceOnly: true},
	PagingWait:     {Name: "paging_wait_pct", Unit: Percent, TraceOnly: true},
	CollectiveWait: {Name: "collective_wait_pct", Unit: Percent, TraceOnly: true},
	KernelFill:     {Name: "kernel_fill_pct", Unit: Percent, TraceOnly: true},
	KernelRate:     {Name: "kernels_per_s", Unit: PerSecond, TraceOnly: true},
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
