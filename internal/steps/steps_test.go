package steps

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func runOf(count int, seconds func(step int) float64) gpu.Steps {
	all := gpu.Steps{Untimed: 1}
	for i := range count {
		took := time.Duration(seconds(i) * float64(time.Second))
		all.Add(gpu.StepGroup{Count: 1, Time: took, Picked: took, Samples: 32}, gpu.MaxStepGroups)
	}
	return all
}

func stalling(every int) func(int) float64 {
	return func(step int) float64 {
		if step%every == every-1 {
			return 1.1
		}
		return 0.1
	}
}

func TestTheWarmUpIsLeftOut(t *testing.T) {
	for name, c := range map[string]struct {
		slow   map[int]float64
		warmUp int
	}{
		"none but the first": {nil, 2},
		"slow first steps":   {map[int]float64{0: 30, 1: 2, 2: 0.2}, 4},
		"a late compiler":    {map[int]float64{6: 30}, 8},
	} {
		s := Summarize(runOf(100, func(step int) float64 { return max(0.1, c.slow[step]) }))
		assert.Equal(t, []int{101, c.warmUp}, []int{s.Count, s.WarmUp}, name)
		assert.InDeltaSlice(t, []float64{0.1, 0.1, 0, 320}, []float64{s.Mean, s.Median, s.Deviation, s.SamplesPerSecond}, 1e-6, name)
		assert.True(t, math.IsNaN(s.TokensPerSecond), name)
	}
}

func TestStallsCountInTheMeanOfALongRunToo(t *testing.T) {
	for _, count := range []int{801, 50 * gpu.MaxStepGroups} {
		all := runOf(count, stalling(8))
		s := Summarize(all)
		assert.LessOrEqual(t, len(all.Groups), gpu.MaxStepGroups)
		assert.Equal(t, count+1, s.Count)
		assert.InEpsilonSlice(t, []float64{0.225, 0.1, 1.1, 0.331}, []float64{s.Mean, s.Median, s.P95, s.Deviation}, 0.05, count)
	}
}

func TestAFewStepsGiveNoRatio(t *testing.T) {
	for count := range fewestSteps + 1 {
		_, known := Compare(Summarize(runOf(count, stalling(100))), Summarize(runOf(100, stalling(100))))
		assert.False(t, known, count)
	}
}

// machine is a job whose steps take a time with noise that lasts, and with stalls.
type machine struct {
	steps              int
	noise, correlation float64
	stallEvery         int
	stallChance        float64
	// clear is a gain that must show.
	clear float64
}

func (m machine) run(random *rand.Rand, speed float64) Summary {
	level, phase, ofRun := random.NormFloat64(), random.IntN(1000), math.Exp(0.01*random.NormFloat64())
	return Summarize(runOf(m.steps, func(step int) float64 {
		level = m.correlation*level + math.Sqrt(1-m.correlation*m.correlation)*random.NormFloat64()
		seconds := 0.1 * math.Exp(m.noise*level)
		if (m.stallEvery > 0 && (step+phase)%m.stallEvery == 0) || random.Float64() < m.stallChance {
			seconds++
		}
		return seconds * ofRun / speed
	}))
}

func TestTheRangeHoldsTheTruthAndShowsAClearGain(t *testing.T) {
	const pairs = 300
	for name, m := range map[string]machine{
		"quiet":               {steps: 200, noise: 0.02, clear: 1.1},
		"noisy":               {steps: 200, noise: 0.3, clear: 1.4},
		"brief":               {steps: 12, noise: 0.1, clear: 1.6},
		"noise that lasts":    {steps: 200, noise: 0.2, correlation: 0.9, clear: 2},
		"a slow drift":        {steps: 1000, noise: 0.2, correlation: 0.99, clear: 2},
		"stalls every 8th":    {steps: 200, noise: 0.05, stallEvery: 8, clear: 1.15},
		"stalls every 50th":   {steps: 120, noise: 0.05, stallEvery: 50, clear: 2},
		"stalls now and then": {steps: 300, noise: 0.05, stallChance: 0.03, clear: 2},
	} {
		random := rand.New(rand.NewPCG(1, 2))
		same, faster := 0.0, 0.0
		for range pairs {
			before := m.run(random, 1)
			again, known := Compare(before, m.run(random, 1))
			require.True(t, known)
			if again.Low <= 1 && again.High >= 1 {
				same++
			}
			if gain, _ := Compare(before, m.run(random, m.clear)); gain.Low > 1 {
				faster++
			}
		}
		t.Logf("%s: no change in %.1f%%, a gain of %g seen in %.1f%%", name, 100*same/pairs, m.clear, 100*faster/pairs)
		assert.GreaterOrEqual(t, same/pairs, 0.97, name)
		assert.GreaterOrEqual(t, faster/pairs, 0.95, name)
	}
}

func TestBriefDurationsNeedALargerDifference(t *testing.T) {
	assert.Less(t, CompareDurations(1200*time.Millisecond, time.Second).Low, 1.0)
	assert.Greater(t, CompareDurations(120*time.Second, 100*time.Second).Low, 1.0)
}
