package diagnose_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

func TestCostAndAdviceCoverEveryPhase(t *testing.T) {
	a := assess(900, turns(sound, 180, spin, 120))
	assert.Equal(t, diagnose.Stalled, a.Verdict)
	assert.Equal(t, []diagnose.Verdict{diagnose.ComputeBound}, a.Also)
	assert.InDelta(t, 0.4, *a.Cost.Waiting, 0.02)

	a = assess(600, turns(hot, 150, sound, 450))
	assert.InDelta(t, 0.3/4, *a.Cost.ClockToHeat, 0.005)
	assert.Equal(t, []diagnose.Verdict{diagnose.ThermalThrottled}, a.Also)
	assert.Equal(t, "Cool the GPU", titles(a)[0])
}

func TestAStallThatEndsTheWorkComesFirst(t *testing.T) {
	hang := turns(sound, 3000, spin, 120)
	for _, seconds := range []int{3120, 3300} { // with the job still there, and killed
		a := assess(seconds, func(second int) readings {
			if second >= 3120 {
				return resting
			}
			return hang(second)
		})
		assert.Equal(t, []diagnose.Verdict{diagnose.Stalled}, a.Also)
		assert.Contains(t, a.Detail, "ends in a stall of 2 min")
		assert.Equal(t, "Find what the GPU waits for", a.Recommendations[0].Title)
		assert.Equal(t, 1, a.Recommendations[0].Priority)
	}
	assert.Empty(t, assess(4000, hang).Also, "a short stall that it came out of")
}
