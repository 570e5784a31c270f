package smilog

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// The columns that gpuwhy adds to nvidia-smi's start with this. Users keep
// recordings, so a column's name and unit never change.
const recordedPrefix = "gpuwhy."

var recordedReadings = [gpu.Readings]string{
	gpu.Busy: "busy_pct", gpu.MemoryBusy: "memory_busy_pct", gpu.EncoderBusy: "encoder_pct", gpu.DecoderBusy: "decoder_pct",
	gpu.MemoryUsed: "memory_used_bytes", gpu.MemoryFree: "memory_free_bytes",
	gpu.MemoryReserved: "memory_reserved_bytes", gpu.MemoryTotal: "memory_total_bytes",

	gpu.Power: "power_w", gpu.PowerLimit: "power_limit_w", gpu.PowerLimitDefault: "power_limit_default_w",
	gpu.PowerLimitMin: "power_limit_min_w", gpu.PowerLimitMax: "power_limit_max_w", gpu.Energy: "energy_j",

	gpu.Temperature: "temperature_c", gpu.MemoryTemperature: "memory_temperature_c", gpu.TemperatureTarget: "temperature_target_c",
	gpu.TemperatureSlowdown: "temperature_slowdown_c", gpu.TemperatureShutdown: "temperature_shutdown_c",

	gpu.SMClock: "sm_clock_mhz", gpu.GraphicsClock: "graphics_clock_mhz", gpu.MemoryClock: "memory_clock_mhz",
	gpu.MaxSMClock: "max_sm_clock_mhz", gpu.MaxGraphicsClock: "max_graphics_clock_mhz", gpu.MaxMemoryClock: "max_memory_clock_mhz",
	gpu.PState: "pstate", gpu.Fan: "fan_pct",

	gpu.EventIdle: "idle_event_pct", gpu.EventClockSetting: "clock_setting_event_pct", gpu.EventPowerCap: "power_cap_event_pct",
	gpu.EventHardSlowdown: "hw_slowdown_event_pct", gpu.EventSyncBoost: "sync_boost_event_pct", gpu.EventSoftThermal: "sw_thermal_event_pct",
	gpu.EventHardThermal: "hw_thermal_event_pct", gpu.EventPowerBrake: "power_brake_event_pct", gpu.EventDisplayClock: "display_clock_event_pct",
	gpu.PowerCapTime: "power_cap_s", gpu.SyncBoostTime: "sync_boost_s", gpu.SoftThermalTime: "sw_thermal_s",
	gpu.HardThermalTime: "hw_thermal_s", gpu.PowerBrakeTime: "power_brake_s",

	gpu.PCIeGen: "pcie_gen", gpu.PCIeWidth: "pcie_width", gpu.PCIeMaxGen: "pcie_max_gen", gpu.PCIeMaxWidth: "pcie_max_width",
	gpu.PCIeCardGen: "pcie_card_gen", gpu.PCIeReplays: "pcie_replays", gpu.PCIeReceive: "pcie_rx_bytes_per_s",
	gpu.PCIeTransmit: "pcie_tx_bytes_per_s", gpu.PCIeReceiveLoad: "pcie_rx_pct", gpu.PCIeTransmitLoad: "pcie_tx_pct",

	gpu.NVLinks: "nvlinks", gpu.NVLinksUp: "nvlinks_up", gpu.NVLinkErrors: "nvlink_errors",
	gpu.NVLinkReceive: "nvlink_rx_bytes_per_s", gpu.NVLinkTransmit: "nvlink_tx_bytes_per_s", gpu.NVLinkLoad: "nvlink_pct",

	gpu.ECCEnabled: "ecc_enabled", gpu.ECCCorrected: "ecc_corrected", gpu.ECCUncorrected: "ecc_uncorrected",
	gpu.RemappedCorrectable: "remapped_correctable", gpu.RemappedUncorrectable: "remapped_uncorrectable",
	gpu.RemapPending: "remap_pending", gpu.RemapFailed: "remap_failed", gpu.RetiredCorrectable: "retired_correctable",
	gpu.RetiredUncorrectable: "retired_uncorrectable", gpu.RetirementPending: "retirement_pending", gpu.RecoveryAction: "recovery_action",
	gpu.VGPULicensed: "vgpu_licensed",

	gpu.SMActive: "sm_active_pct", gpu.SMIssue: "sm_issue_pct", gpu.Occupancy: "occupancy_pct", gpu.TensorActive: "tensor_active_pct",
	gpu.FP64Active: "fp64_active_pct", gpu.FP32Active: "fp32_active_pct", gpu.FP16Active: "fp16_active_pct",
	gpu.IntegerActive: "integer_active_pct", gpu.DRAMActive: "dram_active_pct", gpu.GraphicsActive: "graphics_active_pct",
	// The rest come from a CUDA trace, which is not recorded.
}

// recordedDetail is a column that holds something other than a reading.
type recordedDetail struct {
	name  string
	write func(*gpu.Observation) string
	read  func(r *row, text string) bool
}

// The last one is never empty, so that a row that was cut short has too few fields or a wrong one.
var recordedDetails = []recordedDetail{
	deviceText("cuda", func(d *gpu.Device) *string { return &d.CUDA }),
	deviceText("parent_uuid", func(d *gpu.Device) *string { return &d.Parent }),
	{"mig_instance",
		// A spreadsheet would take 2/1 for a date.
		func(o *gpu.Observation) string { return strings.ReplaceAll(o.Device.Instance, "/", "_") },
		func(r *row, text string) bool { r.device.Instance = strings.ReplaceAll(text, "_", "/"); return true }},
	{"busy_trace_pct",
		func(o *gpu.Observation) string { return strings.Trim(fmt.Sprint(o.Sample.BusyTrace), "[]") },
		func(r *row, text string) (ok bool) { r.sample.BusyTrace, ok = parseList[float32](text, 100); return ok }},
	{"xids",
		func(o *gpu.Observation) (codes string) {
			for _, xid := range o.XIDs {
				codes += " " + strconv.Itoa(xid.Code)
			}
			return strings.TrimSpace(codes)
		},
		func(r *row, text string) (ok bool) { r.xids, ok = parseList[int](text, math.MaxUint32); return ok }},
	{"error",
		func(o *gpu.Observation) string {
			if o.Err == nil {
				return ""
			}
			return o.Err.Error()
		},
		func(r *row, text string) bool { r.failure = errors.New(text); return true }},
	deviceFlag("partitioned", func(d *gpu.Device) *bool { return &d.Partitioned }),
	deviceFlag("shared_memory", func(d *gpu.Device) *bool { return &d.SharedMemory }),
}

func deviceText(name string, field func(*gpu.Device) *string) recordedDetail {
	return recordedDetail{name,
		func(o *gpu.Observation) string { return *field(&o.Device) },
		func(r *row, text string) bool { *field(&r.device) = text; return true }}
}

func deviceFlag(name string, field func(*gpu.Device) *bool) recordedDetail {
	return recordedDetail{name,
		func(o *gpu.Observation) string { return strconv.FormatBool(*field(&o.Device)) },
		func(r *row, text string) bool {
			on, err := strconv.ParseBool(text)
			*field(&r.device) = on
			return err == nil
		}}
}

// maxListed is above the length of the driver's sample buffer, and the XIDs that one poll can bring.
const maxListed = 1024

func parseList[T int | float32](text string, most float64) (list []T, ok bool) {
	for word := range strings.FieldsSeq(text) {
		value, err := parseDigits(word, percent)
		if err != nil || !(value >= 0 && value <= most) || len(list) == maxListed {
			return nil, false
		}
		list = append(list, T(value))
	}
	return list, true
}

// Our own rows hold what the driver said, however odd.
var asRecorded = &quantity{count.units, -1e3, 1e20}

func withRecorded(columns map[string]column) map[string]column {
	for reading, name := range recordedReadings {
		if name != "" {
			columns[canonical(recordedPrefix+name)] = measure(gpu.Reading(reading), asRecorded)
		}
	}
	for i, d := range recordedDetails {
		columns[canonical(recordedPrefix+d.name)] = column{role: detail, detail: &recordedDetails[i]}
	}
	return columns
}
