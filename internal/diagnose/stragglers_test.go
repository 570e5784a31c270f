package diagnose_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func TestAStragglerIsNamedWithItsCause(t *testing.T) {
	for cause, c := range map[string]struct {
		odd, others readings
		metric      string
	}{
		"poor cooling":           {hot, sound, "gpu_clock"},
		"cooling of this card":   {sound.with(readings{gpu.Temperature: 84}), sound, "temperature"},
		"250 W against 400 W":    {capped.with(readings{gpu.Power: 250, gpu.PowerLimit: 250}), sound, "gpu_clock"},
		"needs more power":       {capped, sound, "gpu_clock"},
		"a clock setting":        {sound.with(readings{gpu.SMClock: 1100}), sound, "gpu_clock"},
		"slow input":             {sound.with(readings{gpu.Busy: 75}), sound, "gpu_utilization"},
		"x4 against x16":         {sound.with(readings{gpu.Busy: 75, gpu.PCIeWidth: 4}), sound.with(fullLink), "gpu_utilization"},
		"the power brake":        {sound.with(readings{gpu.SMClock: 350, gpu.EventPowerBrake: 100}), sound, "gpu_clock"},
		"another NUMA node":      {sound.with(readings{gpu.Busy: 35}), sound, "gpu_utilization"},
		"poor cooling of":        {hot.with(readings{gpu.MemoryUsed: 14_000 * gpu.MiB}), sound.with(readings{gpu.MemoryUsed: 12_000 * gpu.MiB}), "gpu_clock"},
		"a checkpoint":           {resting.with(readings{gpu.Busy: 5}), spin, "gpu_utilization"},
		"more work than":         {sound, spin, "power_draw"},
		"a slowdown on this":     {sound.without(gpu.SMClock).with(readings{gpu.Power: 200}), sound.without(gpu.SMClock), "power_draw"},
		"failing memory on this": {sound.with(readings{gpu.ECCUncorrected: 3}), sound.without(gpu.Temperature), "ecc_errors"},
	} {
		for _, size := range []int{2, 3, 8} {
			courses := slices.Repeat([]course{steady(c.others)}, size)
			courses[1] = steady(c.odd)
			all := assessAll(logOf(90, courses...))
			require.NotEmpty(t, all[1].Outliers, "%s among %d", cause, size)
			outlier := all[1].Outliers[0]
			assert.Equal(t, c.metric, outlier.Metric, cause)
			assert.Contains(t, outlier.Detail, cause)
			assert.GreaterOrEqual(t, max(outlier.ZScore, -outlier.ZScore), 3.0, cause)
			assert.False(t, slices.ContainsFunc(slices.Delete(all, 1, 2), lags), "%s among %d", cause, size)
		}
	}
}

func TestGPUsThatSpinPointAtTheQuietOne(t *testing.T) {
	logged := func(r readings) course { return steady(r.without(gpu.MemoryBusy, gpu.PowerLimit, gpu.SMClock)) }
	all := assessAll(logOf(60, logged(resting.with(readings{gpu.Busy: 5})), logged(spin), logged(spin)))
	assert.Equal(t, diagnose.DataStarved, all[0].Verdict)
	assert.Equal(t, diagnose.Stalled, all[1].Verdict)
	assert.Contains(t, actions(all[1]), "Look at GPU 2 first")
}

func TestTheRankThatNeverArrivesIsNamed(t *testing.T) {
	gone := resting.with(readings{gpu.Power: 25, gpu.SMClock: 210})
	all := assessAll(logOf(90, steady(spin), steady(gone), steady(spin)))
	assert.Equal(t, diagnose.DataStarved, all[1].Verdict)
	assert.True(t, lags(all[1]))
	assert.Contains(t, actions(all[0]), "Look at GPU 3 first")

	unused := assessAll(logOf(90, steady(spin), steady(gone.with(readings{gpu.MemoryUsed: 0}))))[1]
	assert.Equal(t, diagnose.Idle, unused.Verdict)
	assert.False(t, lags(unused))
}

func TestGPUsThatKeepPaceWithAStragglerPointAtIt(t *testing.T) {
	waiter := sound.with(readings{gpu.Busy: 100, gpu.MemoryBusy: 10, gpu.Power: 150})
	for _, c := range []struct {
		odd     readings
		verdict diagnose.Verdict
		waiting float64
	}{
		{waiter.with(readings{gpu.Busy: 25}), diagnose.DataStarved, 0.75},
		{waiter.with(readings{gpu.Busy: 68}), diagnose.DataStarved, 0.32},
		{waiter.with(readings{gpu.SMClock: 350, gpu.EventPowerBrake: 100}), diagnose.ClockLimited, 0.75},
	} {
		log := logOf(120, steady(c.odd), steady(waiter), steady(waiter))
		for _, all := range [][]diagnose.Assessment{assessAll(log), follow(log, diagnose.DefaultWindow)[119]} {
			assert.Equal(t, c.verdict, all[0].Verdict)
			require.Equal(t, diagnose.Stalled, all[1].Verdict)
			assert.InDelta(t, c.waiting, *all[1].Cost.Waiting, 0.01)
			assert.Contains(t, actions(all[1]), "Look at GPU 2 first")
			assert.NotContains(t, actions(all[1]), "batch size")
		}
	}
}

func TestWhatIsNoStraggler(t *testing.T) {
	for name, odd := range map[string]course{
		"a small difference":           steady(sound.with(readings{gpu.SMClock: 1320, gpu.Temperature: 77, gpu.Busy: 92})),
		"a difference that ends":       turns(capped, 20, sound, 160),
		"an unread temperature":        steady(sound.without(gpu.Temperature)),
		"a server that holds alike":    steady(resting),
		"a server with fewer requests": steady(sound.with(readings{gpu.Busy: 60, gpu.MemoryBusy: 18})),
		"other kernels":                steady(capped.with(readings{gpu.MemoryBusy: 90})),
	} {
		assert.False(t, slices.ContainsFunc(assessAll(logOf(180, steady(sound), odd, steady(sound))), lags), name)
	}
}

func TestALimitIsAdvisedOnlyAsFarAsTheCardGoes(t *testing.T) {
	low := capped.with(readings{gpu.Power: 250, gpu.PowerLimit: 250, gpu.PowerLimitMax: 300})
	advised := actions(assessAll(logOf(90, steady(low), steady(sound)))[0])
	assert.Contains(t, advised, "to the others': nvidia-smi -i 2 -pl 300")
	assert.NotContains(t, advised, "-pl 400")
}
