package diagnose_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

var fullLink = readings{gpu.PCIeGen: 4, gpu.PCIeMaxGen: 4, gpu.PCIeWidth: 16, gpu.PCIeMaxWidth: 16}

func showing(r readings) course { return steady(sound.with(fullLink).with(r)) }

func counting(reading gpu.Reading, perSecond float64) course {
	return changing(reading, func(second float64) float64 { return 5000 + perSecond*second })
}

func TestEachFaultHasItsDeduction(t *testing.T) {
	for _, c := range []struct {
		name   string
		course course
		points int
		grade  string
	}{
		{"hardware_thermal_slowdown", showing(readings{gpu.EventHardThermal: 100, gpu.EventHardSlowdown: 100}), 55, "D"},
		{"thermal_slowdown", steady(hot), 25, "B"},
		{"overheating", showing(readings{gpu.Temperature: 91}), 20, "B"},
		{"fan_stopped", showing(readings{gpu.Fan: 0, gpu.Temperature: 80}), 15, "B"},
		{"fan_at_limit", showing(readings{gpu.Fan: 98}), 0, "A"},
		{"power_brake", showing(readings{gpu.EventPowerBrake: 100, gpu.EventHardSlowdown: 100}), 55, "D"},
		{"hardware_slowdown", showing(readings{gpu.EventHardSlowdown: 100}), 45, "C"},
		{"clock_stuck_low", showing(readings{gpu.SMClock: 300}), 20, "B"},
		{"ecc_uncorrected", showing(readings{gpu.ECCUncorrected: 1}), 60, "D"},
		{"ecc_corrected_rising", counting(gpu.ECCCorrected, 1), 15, "B"},
		{"row_remap_failed", showing(readings{gpu.RemapFailed: 1}), 70, "D"},
		{"memory_repair_pending", showing(readings{gpu.RemapFailed: 0, gpu.RemapPending: 1}), 15, "B"},
		{"retired_pages_exhausted", showing(readings{gpu.RetirementPending: 0, gpu.RetiredCorrectable: 50, gpu.RetiredUncorrectable: 10}), 55, "D"},
		{"pcie_fewer_lanes", showing(readings{gpu.PCIeWidth: 8}), 0, "A"},
		{"pcie_degraded", showing(readings{gpu.PCIeWidth: 8, gpu.PCIeSlotWidth: 16}), 20, "B"},
		{"pcie_degraded", showing(readings{gpu.PCIeGen: 3}), 15, "B"},
		{"pcie_slot_slower", showing(readings{gpu.PCIeCardGen: 5}), 0, "A"},
		{"pcie_replays", counting(gpu.PCIeReplays, 2), 15, "B"},
		{"nvlink_down", showing(readings{gpu.NVLinks: 12, gpu.NVLinksUp: 10}), 25, "B"},
		{"nvlink_errors", counting(gpu.NVLinkErrors, 1), 15, "B"},
		{"recovery_needed", showing(readings{gpu.RecoveryAction: 1}), 60, "D"},
	} {
		a := assess(90, c.course)
		require.Equal(t, []string{c.name}, names(a.Faults))
		assert.Equal(t, 100-c.points, a.Health.Score, c.name)
		assert.Equal(t, c.grade, a.Health.Grade, c.name)
		assert.Contains(t, actions(a), a.Faults[0].Advice().Actions[0][:20], c.name)
		if c.points > 0 {
			assert.Equal(t, []diagnose.Deduction{{Finding: c.name, Points: c.points, Detail: a.Faults[0].Detail}}, a.Health.Deductions)
		}
	}
}

func TestDeductionsAddUpAndStopAtZero(t *testing.T) {
	health := assess(60, showing(readings{gpu.ECCUncorrected: 1, gpu.RemapFailed: 1})).Health
	assert.Zero(t, health.Score)
	assert.Equal(t, "F", health.Grade)
	assert.Len(t, health.Deductions, 2)
}

func TestWhatIsNoFault(t *testing.T) {
	for name, c := range map[string]course{
		"hard work":                  steady(capped.with(readings{gpu.Temperature: 75, gpu.MemoryUsed: 79_000 * gpu.MiB})),
		"a link that rests":          steady(resting.with(fullLink).with(readings{gpu.PCIeGen: 1, gpu.PCIeWidth: 8})),
		"old corrected errors":       counting(gpu.ECCCorrected, 0),
		"a counter that restarts":    changing(gpu.PCIeReplays, func(second float64) float64 { return max(0, 9000-200*second) }),
		"no NVLink bridge":           showing(readings{gpu.NVLinks: 4, gpu.NVLinksUp: 0}),
		"a fan that rests when cool": showing(readings{gpu.Fan: 0, gpu.Temperature: 45}),
		"a heat flag when cool":      showing(readings{gpu.EventSoftThermal: 100, gpu.Temperature: 45}),
	} {
		a := assess(90, c)
		assert.Empty(t, a.Faults, name)
		assert.Equal(t, 100, a.Health.Score, name)
	}
}

func TestHealthVouchesOnlyForWhatWasRead(t *testing.T) {
	assert.Nil(t, assess(60, steady(readings{gpu.Busy: 99})).Health)
	assert.Equal(t, []string{"memory errors", "PCIe link", "NVLink", "driver's advice"}, assess(60, steady(sound)).Health.Unchecked)
}

func TestAFaultThatEndedIsListedAndCostsNothing(t *testing.T) {
	a := assess(600, turns(hot, 120, sound, 480))
	assert.Equal(t, 100, a.Health.Score)
	require.Equal(t, []string{"thermal_slowdown"}, names(a.Faults))
	assert.Equal(t, diagnose.Info, a.Faults[0].Severity)
}

func TestAnErrorAfterTheWorkEndedStillCounts(t *testing.T) {
	a := assess(600, turns(sound.with(readings{gpu.ECCUncorrected: 0}), 60, resting.with(readings{gpu.ECCUncorrected: 2}), 540))
	assert.Equal(t, 40, a.Health.Score)
}

func TestXIDsAreRankedByTheirRemedy(t *testing.T) {
	for code, want := range map[int]struct {
		severity diagnose.Severity
		action   string
	}{
		13: {diagnose.Info, "compute-sanitizer"}, 94: {diagnose.Warning, "Restart the job"}, 119: {diagnose.Critical, "nvidia-smi -i 3 --gpu-reset"},
		79: {diagnose.Critical, "restart the machine"}, 54: {diagnose.Critical, "power cables"}, 999: {diagnose.Warning, "dmesg"},
	} {
		finding := diagnose.ExplainXID(gpu.Device{Index: 3}, gpu.XID{Code: code})
		assert.Equal(t, want.severity, finding.Severity, code)
		assert.Contains(t, finding.Advice().Actions[0], want.action, code)
	}
}
