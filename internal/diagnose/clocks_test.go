package diagnose_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func assessCard(name string, r readings) diagnose.Assessment {
	log := logOf(90, steady(r))
	log.Tracks[0].Device.Name = name
	return assessAll(log)[0]
}

func TestTheFullClockGoesByTheKindOfCard(t *testing.T) {
	r := capped.with(readings{gpu.MaxSMClock: 2040, gpu.SMClock: 1600})
	for name, want := range map[string]diagnose.Verdict{
		"NVIDIA L4": diagnose.PowerLimited, "NVIDIA L40S": diagnose.PowerLimited,
		"NVIDIA GeForce RTX 3090": diagnose.ComputeBound, "NVIDIA RTX A6000": diagnose.ComputeBound, "": diagnose.ComputeBound,
	} {
		assert.Equal(t, want, assessCard(name, r).Verdict, name)
	}
}

func TestOnlyRealClocksAreQuoted(t *testing.T) {
	locked := assessCard("A100", sound.with(readings{gpu.SMClock: 1150, gpu.Power: 220}))
	assert.Equal(t, diagnose.ClockLimited, locked.Verdict)
	assert.Contains(t, locked.Detail, "1150 of 1400 MHz")

	estimated := assessCard("GeForce RTX 4090", sound.with(readings{gpu.MaxSMClock: 3000, gpu.SMClock: 1920}))
	assert.Equal(t, diagnose.ClockLimited, estimated.Verdict)
	assert.Contains(t, estimated.Detail, "1920 MHz, where such a card is assumed to reach 2400")

	unsure := assessCard("A100", sound.with(readings{gpu.SMClock: 1230, gpu.Power: 200}))
	assert.Equal(t, diagnose.Unknown, unsure.Verdict)
	assert.Contains(t, unsure.Detail, "1230 of 1400 MHz")
}

func TestTheLowestBoostOfAnyCardGivesNoCeiling(t *testing.T) {
	r := capped.without(gpu.MaxSMClock)
	a := assessAll(logOf(90, turns(r.with(readings{gpu.SMClock: 1250}), 15, r, 75)))[0]
	assert.Equal(t, diagnose.PowerLimited, a.Verdict)
	assert.NotContains(t, a.Detail, "at most")
	assert.Contains(t, a.Detail, "would otherwise reach is not known")
}

func TestAnEstimateDoesNotOverruleTheHeatFlag(t *testing.T) {
	a := assessCard("GeForce RTX 4090", hot.with(readings{gpu.MaxSMClock: 3120, gpu.SMClock: 2550}))
	assert.Equal(t, diagnose.ThermalThrottled, a.Verdict)
	assert.Less(t, a.Confidence, 0.8)
	assert.Nil(t, a.Cost.ClockToHeat)
	assert.Equal(t, diagnose.ComputeBound, assessCard("A100", hot.with(readings{gpu.SMClock: 1400})).Verdict, "a stated clock does")
}

func TestAThrottleCostsForTheTimeThatItIsOn(t *testing.T) {
	deep := hot.with(readings{gpu.SMClock: 560})
	for seconds, want := range map[int]float64{2: 0.12, 4: 0.24, 7: 0.42} {
		a := assess(300, turns(sound, 10-seconds, deep, seconds))
		assert.Equal(t, diagnose.ThermalThrottled, a.Verdict, seconds)
		assert.InDelta(t, want, *a.Cost.ClockToHeat, 0.01, seconds)
	}
	assert.Equal(t, diagnose.PowerLimited, assess(300, turns(capped, 8, hot, 2)).Verdict, "a brief heat flag under a cap")
}

func TestHotMemoryWithNoSensorCostsHealth(t *testing.T) {
	a := assess(90, steady(hot.with(readings{gpu.Temperature: 60})))
	assert.Equal(t, diagnose.ThermalThrottled, a.Verdict)
	assert.Equal(t, []string{"thermal_slowdown"}, names(a.Faults))
	assert.Equal(t, []string{"temperature.memory"}, missing(a))
	assert.Empty(t, assess(90, steady(capped.with(readings{gpu.Temperature: 60, gpu.EventSoftThermal: 100}))).Faults, "the cap explains the clock")
}
