package diagnose_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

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

func TestAGapIsHeldOnlyWhereSomethingShowsIt(t *testing.T) {
	unread := func(r readings) readings { return r.without(gpu.MemoryUsed) }
	loading := func(second int) readings {
		step := min(3, second/30)
		if second%30 < 6 || step == 3 {
			return sound.with(readings{gpu.MemoryUsed: float64(int(5000)<<step) * gpu.MiB})
		}
		return resting.with(readings{gpu.MemoryUsed: float64(int(5000)<<step) * gpu.MiB})
	}
	for name, c := range map[string]struct {
		assessment diagnose.Assessment
		free, held float64
	}{
		"each run is a process":        {assess(1200, turns(sound, 20, resting.with(readings{gpu.MemoryUsed: 0}), 40)), 800, 0},
		"no memory readings":           {assess(1200, turns(unread(sound), 20, unread(resting), 40)), 0, 800},
		"pauses of over 5 minutes":     {assess(2000, turns(sound, 100, resting, 400)), 0, 1600},
		"one gap alone":                {assess(600, turns(sound, 280, resting, 60)), 0, 60},
		"a start-up that fills memory": {assess(200, loading), 0, 72},
	} {
		a := c.assessment
		assert.Equal(t, diagnose.ComputeBound, a.Verdict, name)
		assert.Less(t, *a.Cost.Waiting, 0.02, name)
		assert.InDelta(t, c.free, a.Time[diagnose.Free], 1, name)
		assert.InDelta(t, c.held, a.Time[diagnose.Held], 1, name)
	}
}

func TestLongWaitsThatDoNotLeadStillCost(t *testing.T) {
	a := assess(2000, turns(sound, 160, resting, 40))
	assert.Equal(t, diagnose.ComputeBound, a.Verdict)
	assert.Contains(t, a.Also, diagnose.DataStarved)
	assert.InDelta(t, 0.2, *a.Cost.Waiting, 0.02)
}

func TestSparseSamplesOfAStarvedJobAreNoPauses(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var samples []gpu.Sample
	for i := range 3000 {
		r := resting
		if i < 2 || random.Float64() < 0.2 {
			r = sound
		}
		samples = append(samples, r.at(time.Duration(i)*time.Minute))
	}
	a := assessAll(&gpu.Recording{Tracks: []gpu.Track{{Samples: samples}}})[0]
	assert.Equal(t, diagnose.DataStarved, a.Verdict)
	assert.InDelta(t, 0.8, a.Time.Share(diagnose.Waiting), 0.03)
}

func TestAWaitWithNoWitnessLeadsWithTheCheck(t *testing.T) {
	a := assess(300, turns(sound, 4, resting, 6))
	assert.Empty(t, a.Cause)
	assert.Contains(t, a.Detail, "a server between requests")
	assert.NotContains(t, fmt.Sprint(a.Recommendations[0]), "DataLoader")
	assert.Contains(t, a.Recommendations[0].Actions[0], "top -H")
}

func TestLiveHoldsThroughLongWaitsAndLetsGo(t *testing.T) {
	for _, c := range []struct{ work, wait int }{{20, 40}, {60, 60}} {
		cycling := turns(sound, c.work, resting, c.wait)
		for want, then := range map[diagnose.Verdict]readings{diagnose.Idle: resting, diagnose.ComputeBound: sound} {
			rounds := follow(logOf(1600, func(second int) readings {
				if second < 1200 {
					return cycling(second)
				}
				return then
			}), diagnose.DefaultWindow)
			assert.Equal(t, []diagnose.Verdict{diagnose.DataStarved}, announced(rounds[2*(c.work+c.wait)+5:1200]), c)
			assert.Equal(t, []diagnose.Verdict{want}, announced(rounds[1200+3*c.wait+30:]), c)
			assert.Len(t, announced(rounds[1199:]), 2, c)
		}
	}
}

func TestStopsTooFewToJudgeAreOwnedUpTo(t *testing.T) {
	bursts := turns(sound, 3, resting, 7)
	for name, a := range map[string]diagnose.Assessment{
		"5 s":           assess(5, bursts),
		"13 s":          assess(13, bursts),
		"live for 13 s": follow(logOf(13, bursts), diagnose.DefaultWindow)[12][0],
		"one long stop": assess(200, turns(sound, 50, resting, 100)),
	} {
		assert.Less(t, a.Confidence, 0.5, name)
		assert.Contains(t, a.Detail, "This leaves out", name)
		assert.Equal(t, []string{"See whether the stops recur"}, titles(a), name)
	}
	assert.Empty(t, assess(300, turns(sound, 160, resting, 15)).Also, "one pause in a long job")
}

func TestALightLoadsFigureIncludesItsSilences(t *testing.T) {
	a := assess(500, turns(sound, 4, resting, 46))
	assert.Equal(t, diagnose.LightLoad, a.Verdict)
	assert.Contains(t, a.Detail, "busy 8% of the time")
	assert.Contains(t, a.Evidence, diagnose.Fact{Name: "gpu_utilization", Value: 7.9, Unit: "%"})
}

func TestAShortLookThatIsHalfWorkIsNoLightLoad(t *testing.T) {
	assert.NotEqual(t, diagnose.LightLoad, assess(6, turns(sound, 2, resting, 2)).Verdict)
}

func TestAShortLookAtBriefWorkAsksForALongerOne(t *testing.T) {
	requests := turns(sound, 2, resting, 35)
	short, long := assess(45, requests), assess(900, requests)
	assert.Equal(t, diagnose.LightLoad, short.Verdict)
	assert.Less(t, short.Confidence, 0.5)
	assert.Equal(t, []string{"Watch it for longer"}, titles(short))
	assert.Equal(t, []string{"Share the GPU or use a smaller one"}, titles(long))
}

func TestAJobThatEmptiesItsCacheStillWaits(t *testing.T) {
	holding := func(r readings, mib float64) readings { return r.with(readings{gpu.MemoryUsed: mib * gpu.MiB}) }
	cycling := turns(sound, 10, resting, 30)
	for name, c := range map[string]course{
		"down to its weights": turns(sound, 10, holding(resting, 9000), 30),
		"down to a context":   turns(sound, 10, holding(resting, 900), 30),
		"and refills it slowly": func(second int) readings {
			if at := second % 40; at < 10 {
				return holding(sound, float64(4000*(at+1)))
			}
			return holding(resting, 4000)
		},
		"one sample reads no memory": func(second int) readings {
			if second == 60 {
				return holding(resting, 0)
			}
			return cycling(second)
		},
	} {
		a := assess(170, c)
		assert.Equal(t, diagnose.DataStarved, a.Verdict, name)
		assert.InDelta(t, 120, a.Time[diagnose.Waiting], 2, name)
	}
	besideAnother := assess(1200, turns(holding(resting, 9000), 40, sound, 20))
	assert.Less(t, besideAnother.Time.Share(diagnose.Waiting), 0.02, "each run is a process, and another holds memory")
}

// randomTurns alternates work and rest for lengths that the functions draw, and ends in work.
func randomTurns(count int, work readings, workSeconds, restSeconds func() int) (all []readings, rest float64) {
	for range count {
		seconds := restSeconds()
		all = append(all, slices.Repeat([]readings{work}, workSeconds())...)
		all = append(all, slices.Repeat([]readings{resting}, seconds)...)
		rest += float64(seconds)
	}
	all = append(all, work, work, work)
	return all, rest / float64(len(all))
}

func TestUnevenWaitsCountWithShortStepsAndSparseSamples(t *testing.T) {
	for _, c := range []struct{ shortestStep, everySeconds int }{{2, 1}, {8, 15}, {8, 30}, {8, 60}} {
		for seed := range runs(5) {
			random := rand.New(rand.NewPCG(seed, 2))
			all, waiting := randomTurns(300*c.everySeconds, sound, func() int { return c.shortestStep + random.IntN(c.shortestStep+1) },
				func() int { return min(180, 1+int(10*math.Exp(random.NormFloat64()))) })
			var samples []gpu.Sample
			for second := 0; second < len(all); second += c.everySeconds {
				samples = append(samples, all[second].at(time.Duration(second)*time.Second))
			}
			a := assessAll(&gpu.Recording{Tracks: []gpu.Track{{Samples: samples}}})[0]
			assert.Equal(t, diagnose.DataStarved, a.Verdict, c)
			assert.InDelta(t, waiting, a.Time[diagnose.Waiting]/a.Time.Total(), 0.03, "%v, seed %d", c, seed)
		}
	}
}

func TestRequestsThatComeTogetherByChanceAreNoJob(t *testing.T) {
	for seed := range runs(20) {
		random := rand.New(rand.NewPCG(seed, 3))
		all, _ := randomTurns(100, sound.with(readings{gpu.Busy: 60}), func() int { return 1 }, func() int { return 1 + int(40*random.ExpFloat64()) })
		assert.Equal(t, diagnose.LightLoad, assess(len(all), func(second int) readings { return all[second] }).Verdict, seed)
	}
}

func TestMuchTimeOutsideTheJobIsSaid(t *testing.T) {
	noMemory := assess(2020, turns(sound.without(gpu.MemoryUsed), 20, resting.without(gpu.MemoryUsed), 180))
	assert.Less(t, noMemory.Confidence, 0.5)
	assert.Contains(t, noMemory.Detail, "This leaves out 30 min")
	assert.Contains(t, missing(noMemory), "memory.used")

	stopped := assess(1000, turns(sound, 100, resting, 900))
	assert.Contains(t, stopped.Detail, "For another 15 min it held memory and did no work.")
	assert.Contains(t, titles(stopped), "Release the GPU if nobody needs it")
}

func TestOnlyARhythmThatMakesUpTheWaitingIsQuoted(t *testing.T) {
	briefDips := turns(sound, 9, resting, 1)
	a := assess(3200, func(second int) readings {
		if second%500 >= 220 {
			return resting
		}
		return briefDips(second)
	})
	assert.Equal(t, diagnose.DataStarved, a.Verdict)
	assert.NotContains(t, a.Detail, "every 10 s")
}

func TestAPhaseAtAThresholdSidesWithTheWhole(t *testing.T) {
	a := assess(600, changing(gpu.Busy, func(second float64) float64 { return 74 + 3*min(1, second/100) }))
	assert.Equal(t, diagnose.ComputeBound, a.Verdict)
	assert.Equal(t, diagnose.ComputeBound, a.Phases[len(a.Phases)-1].Verdict)
}
