package report

import (
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// NVSonarTypes lists the nine verdicts that NVSonar has too, under the same names.
var NVSonarTypes = []diagnose.Verdict{
	diagnose.Idle, diagnose.DataStarved, diagnose.ComputeBound, diagnose.MemoryBandwidthBound, diagnose.MemoryCapacityBound,
	diagnose.Balanced, diagnose.PowerLimited, diagnose.ThermalThrottled, diagnose.Unknown,
}

// NVSonarType returns the nearest of NVSonarTypes. docs/exporter.md has the table.
func NVSonarType(verdict diagnose.Verdict) diagnose.Verdict {
	switch verdict {
	case diagnose.LightLoad: // in use, and nothing limits it
		return diagnose.Balanced
	case diagnose.Underutilized, diagnose.TransferBound, diagnose.Stalled: // the chip waits for launches, copies or other GPUs
		return diagnose.DataStarved
	case diagnose.ClockLimited: // either of its throttled types would name a wrong cause
		return diagnose.Unknown
	}
	return verdict
}

// ReasonsIn returns the clock-event reasons of one sample, with NVSonar's names and severities.
func ReasonsIn(sample gpu.Sample) []Reason { return newThrottle(readings{sample}).Reasons }
