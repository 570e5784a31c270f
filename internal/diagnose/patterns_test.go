package diagnose_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/simulate"
)

func TestSimulatedPatternsAreFound(t *testing.T) {
	for seed := range runs(3) {
		for _, c := range simulate.PatternCases(seed) {
			assert.Contains(t, names(assessAll(c.Recording)[0].Patterns), c.Pattern, "%s, seed %d", c.Name, seed)
		}
	}
}

func TestPatternsAreInRealTimeAtAnyRate(t *testing.T) {
	braked := sound.with(readings{gpu.EventPowerBrake: 100, gpu.SMClock: 400})
	for _, c := range []struct {
		pattern          string
		course           course
		severity         diagnose.Severity
		period, timeLeft float64 // seconds
	}{
		{diagnose.UtilizationDips, turns(sound, 32, resting, 8), diagnose.Warning, 40, 0},
		{diagnose.ClockOscillation, turns(sound, 8, sound.with(readings{gpu.SMClock: 1050}), 8), diagnose.Warning, 16, 0},
		{diagnose.ThrottleCycling, turns(sound, 12, braked, 8), diagnose.Critical, 20, 0},
		{diagnose.TemperatureRising, changing(gpu.Temperature, func(s float64) float64 { return 60 + s/20 }), diagnose.Warning, 0, 170},
		{diagnose.MemoryCreep, changing(gpu.MemoryUsed, func(s float64) float64 { return (44_000 + 20*s) * gpu.MiB }), diagnose.Warning, 0, 1500},
		{diagnose.MemoryCreep, changing(gpu.MemoryUsed, func(s float64) float64 { return (20_000 + 100*s) * gpu.MiB }), diagnose.Critical, 0, 300},
	} {
		for _, interval := range []time.Duration{100 * time.Millisecond, time.Second, 4 * time.Second} {
			var samples []gpu.Sample
			for at := time.Duration(0); at < 5*time.Minute; at += interval {
				samples = append(samples, c.course(int(at.Seconds())).at(at))
			}
			patterns := assessAll(&gpu.Recording{Tracks: []gpu.Track{{Samples: samples}}})[0].Patterns
			i := slices.Index(names(patterns), c.pattern)
			require.GreaterOrEqual(t, i, 0, "%s every %s", c.pattern, interval)
			found := patterns[i]
			assert.Equal(t, c.severity, found.Severity, found.Detail)
			assert.InDelta(t, c.period, found.Period.Seconds(), c.period/10, found.Detail)
			assert.InDelta(t, c.timeLeft, found.TimeLeft.Seconds(), c.timeLeft/10, found.Detail)
			assert.NotEmpty(t, found.Advice().Actions)
		}
	}
}

func TestWhatOnlyLooksLikeAPattern(t *testing.T) {
	mib := func(of func(second float64) float64) course {
		return changing(gpu.MemoryUsed, func(s float64) float64 { return of(s) * gpu.MiB })
	}
	for name, c := range map[string]course{
		"memory warm-up":          mib(func(s float64) float64 { return min(60_000, 1500*s) }),
		"a cache that levels off": mib(func(s float64) float64 { return 70_000 - 30_000*math.Exp(-s/90) }),
		"a cache that has filled": mib(func(s float64) float64 { return 30_000 + 100*min(s, 200) }),
		"memory that saws":        mib(func(s float64) float64 { return 30_000 + 500*math.Mod(s, 45) }),
		"one step in memory":      mib(func(s float64) float64 { return 30_000 + 9000*math.Floor(s/160) }),
		"one step in heat":        changing(gpu.Temperature, func(s float64) float64 { return 66 + 20*math.Floor(s/165) }),
		"a heat sink warming up":  changing(gpu.Temperature, func(s float64) float64 { return 76 - 36*math.Exp(-s/120) }),
		"more heat from more power": func(second int) readings {
			return sound.with(readings{gpu.Power: 150 + 0.7*float64(second), gpu.Temperature: 55 + float64(second)/15})
		},
		"a cap flag that costs nothing": turns(sound, 3, sound.with(readings{gpu.EventPowerCap: 100, gpu.SMClock: 1385}), 3),
		"one change of clock":           turns(sound, 150, capped, 150),
		"one pause":                     turns(sound, 160, resting, 10),
	} {
		assert.Empty(t, assess(300, c).Patterns, name)
	}

	dozing := resting.with(readings{gpu.SMClock: 210})
	assert.Equal(t, []string{diagnose.UtilizationDips}, names(assess(300, turns(sound, 10, dozing, 5)).Patterns), "a clock that rests between bursts")
}

func TestALeakThatStartsLateIsFound(t *testing.T) {
	a := assess(1200, changing(gpu.MemoryUsed, func(s float64) float64 { return (30_000 + 20*max(0, s-800)) * gpu.MiB }))
	assert.Equal(t, []string{diagnose.MemoryCreep}, names(a.Patterns))
}

func TestALeakIsFollowedThroughPauses(t *testing.T) {
	growing := func(between readings) course {
		return func(second int) readings {
			held := readings{gpu.MemoryUsed: float64(30_000+2000*(second/300)) * gpu.MiB}
			if second%300 < 260 {
				return sound.with(held)
			}
			return resting.with(held).with(between)
		}
	}
	assert.Contains(t, names(assess(3000, growing(nil)).Patterns), diagnose.MemoryCreep)
	assert.Empty(t, assess(3000, growing(readings{gpu.MemoryUsed: 0})).Patterns, "ever larger runs of a sweep")
}

func TestCheckpointsMinutesApartAreDips(t *testing.T) {
	for _, c := range []struct{ work, stop int }{{88, 12}, {280, 20}, {260, 40}, {1600, 200}} {
		period := c.work + c.stop
		patterns := assess(6*period, turns(sound, c.work, resting, c.stop)).Patterns
		require.Equal(t, []string{diagnose.UtilizationDips}, names(patterns), c)
		assert.InDelta(t, period, patterns[0].Period.Seconds(), 1)
	}
	live := follow(logOf(600, turns(sound, 130, resting, 20)), diagnose.DefaultWindow)
	assert.Equal(t, []string{diagnose.UtilizationDips}, names(live[599][0].Patterns))

	uneven := assess(1500, func(second int) readings {
		if slices.Contains([]int{3, 10, 35, 46, 70}, second/20) {
			return resting
		}
		return sound
	})
	assert.Empty(t, uneven.Patterns, "stops with no period")
}
