package diagnose_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func TestLongWaitsThatRecurAreAJobs(t *testing.T) {
	for _, c := range []struct{ work, wait int }{{20, 29}, {20, 31}, {20, 40}, {60, 60}, {100, 200}} {
		a := assess(10*(c.work+c.wait), turns(sound, c.work, resting, c.wait))
		assert.Equal(t, diagnose.DataStarved, a.Verdict, c)
		assert.InDelta(t, float64(c.wait)/float64(c.work+c.wait), *a.Cost.Waiting, 0.04, c)
	}
	straddling := func(second int) readings {
		if at := second % 102; at < 20 || (at >= 47 && at < 67) { // waits of 27 and 35 s
			return sound
		}
		return resting
	}
	assert.Equal(t, diagnose.DataStarved, assess(1000, straddling).Verdict)
}

func TestRunsWithRestsBetweenGetTheVerdictOfTheirWork(t *testing.T) {
	uneven := func(second int) readings {
		for _, start := range []int{0, 60, 200, 270, 500, 555, 800} {
			if second >= start && second < start+20 {
				return sound
			}
		}
		return resting
	}
	for name, a := range map[string]diagnose.Assessment{
		"each run is a process": assess(1200, turns(sound, 20, resting.with(readings{gpu.MemoryUsed: 0}), 40)),
		"five runs":             assess(300, turns(sound, 20, resting, 40)),
		"at uneven times":       assess(900, uneven),
	} {
		assert.Equal(t, diagnose.ComputeBound, a.Verdict, name)
		assert.Less(t, *a.Cost.Waiting, 0.05, name)
	}
}

func TestLongWaitsThatDoNotLeadStillCost(t *testing.T) {
	for want, c := range map[float64]course{
		0.2:  turns(sound, 160, resting, 40),
		0.66: turns(sound.without(gpu.MemoryUsed), 20, resting.without(gpu.MemoryUsed), 40),
	} {
		a := assess(2000, c)
		assert.Equal(t, diagnose.ComputeBound, a.Verdict)
		assert.Contains(t, a.Also, diagnose.DataStarved)
		assert.InDelta(t, want, *a.Cost.Waiting, 0.02)
	}
}

func TestLiveHoldsThroughLongWaitsAndLetsGo(t *testing.T) {
	for _, c := range []struct{ work, wait int }{{20, 40}, {60, 60}} {
		cycling := turns(sound, c.work, resting, c.wait)
		for want, then := range map[diagnose.Verdict]readings{diagnose.Idle: resting, diagnose.ComputeBound: sound} {
			rounds := follow(logOf(1500, func(second int) readings {
				if second < 1200 {
					return cycling(second)
				}
				return then
			}), diagnose.DefaultWindow)
			assert.Equal(t, []diagnose.Verdict{diagnose.DataStarved}, announced(rounds[5*(c.work+c.wait)+1:1200]), c)
			assert.Equal(t, []diagnose.Verdict{want}, announced(rounds[1320:]), c)
		}
	}
}

func TestStopsTooFewToJudgeAreOwnedUpTo(t *testing.T) {
	bursts := turns(sound, 3, resting, 7)
	for name, a := range map[string]diagnose.Assessment{
		"recorded":      assess(30, bursts),
		"live for 5 s":  follow(logOf(5, bursts), diagnose.DefaultWindow)[4][0],
		"live for 25 s": follow(logOf(25, bursts), diagnose.DefaultWindow)[24][0],
	} {
		assert.Contains(t, a.Also, diagnose.DataStarved, name)
		assert.Less(t, a.Confidence, 0.5, name)
		assert.Contains(t, a.Detail, "This leaves out", name)
		assert.Greater(t, *a.Cost.Waiting, 0.35, name)
		assert.Equal(t, []string{"See whether the stops recur"}, titles(a), name)
	}
	assert.Empty(t, assess(300, turns(sound, 160, resting, 15)).Also, "one pause in a long job")
}

func TestALightLoadsFigureIncludesItsSilences(t *testing.T) {
	a := assess(500, turns(sound, 5, resting, 45))
	assert.Equal(t, diagnose.LightLoad, a.Verdict)
	assert.Contains(t, a.Detail, "busy 10% of the time")
	assert.Contains(t, a.Evidence, diagnose.Fact{Name: "gpu_utilization", Value: 9.9, Unit: "%"})
}
