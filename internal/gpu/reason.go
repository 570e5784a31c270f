package gpu

// Reason is one of the driver's reasons for lowering the clocks.
type Reason struct {
	Name  string // nvidia-smi's spelling
	Bit   uint64
	Share Reading
}

// Reasons lists the clock-event reasons in the order of their bits, which is also that of their readings.
var Reasons = []Reason{
	{"gpu_idle", 0x1, EventIdle},
	{"applications_clocks_setting", 0x2, EventClockSetting},
	{"sw_power_cap", 0x4, EventPowerCap},
	{"hw_slowdown", 0x8, EventHardSlowdown},
	{"sync_boost", 0x10, EventSyncBoost},
	{"sw_thermal_slowdown", 0x20, EventSoftThermal},
	{"hw_thermal_slowdown", 0x40, EventHardThermal},
	{"hw_power_brake_slowdown", 0x80, EventPowerBrake},
	{"display_clock_setting", 0x100, EventDisplayClock},
}

// ReasonTimes maps a reason's share to the driver's counter of time under that reason, where it has one.
var ReasonTimes = map[Reading]Reading{
	EventPowerCap:    PowerCapTime,
	EventSyncBoost:   SyncBoostTime,
	EventSoftThermal: SoftThermalTime,
	EventHardThermal: HardThermalTime,
	EventPowerBrake:  PowerBrakeTime,
}

// SetReasons stores the driver's mask of clock-event reasons.
func (s *Sample) SetReasons(mask uint64) {
	if s.present[0]>>EventIdle == 0 && s.present[1] == 0 { // a log's usual order, which spares the search for each place
		for bit := range len(Reasons) {
			s.values = append(s.values, float64(100*(mask>>bit&1)))
		}
		s.present[0] |= (1<<len(Reasons) - 1) << EventIdle
		return
	}
	for _, reason := range Reasons {
		share := 0.0
		if mask&reason.Bit != 0 {
			share = 100
		}
		s.Set(reason.Share, share)
	}
}
