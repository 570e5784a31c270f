package diagnose_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// from changes a course from the given second on.
func (c course) from(second int, then course) course {
	return func(at int) readings {
		if at < second {
			return c(at)
		}
		return then(at)
	}
}

func TestWhetherTheWorkEndsInAStall(t *testing.T) {
	works, hangs, gone := steady(sound), steady(spin), steady(resting.with(readings{gpu.MemoryUsed: 0}))
	checkpoints := turns(sound, 180, spin, 20)
	for name, c := range map[string]struct {
		course course
		want   bool
	}{
		"a hang":                      {works.from(900, hangs), true},
		"with an odd sample":          {works.from(900, hangs).from(995, works).from(996, hangs), true},
		"with memory busy at 0 or 1%": {works.from(900, turns(spin, 2, spin.with(readings{gpu.MemoryBusy: 1}), 2)), true},
		"that is killed":              {works.from(800, hangs).from(950, gone), true},
		"after checkpoints":           {checkpoints.from(900, hangs), true},
		"one more checkpoint":         {checkpoints, false},
		"a last barrier":              {works.from(940, hangs).from(946, gone), false},
		"tiny kernels":                {works.from(900, hangs).from(901, steady(spin.with(readings{gpu.MemoryBusy: 1}))), false},
	} {
		assert.Equal(t, c.want, assess(1000, c.course).EndsInStall, name)
	}
}

func TestOneSparseSampleIsNoStall(t *testing.T) {
	var samples []gpu.Sample
	for minute := range 60 {
		samples = append(samples, turns(sound, 59, spin, 1)(minute).at(time.Duration(minute)*time.Minute))
	}
	a := assessAll(&gpu.Recording{Tracks: []gpu.Track{{Samples: samples}}})[0]
	assert.False(t, a.EndsInStall)
	assert.Zero(t, a.Time[diagnose.Peers])
}

func TestNoFigureIsNaN(t *testing.T) {
	states := []readings{sound, resting, capped, hot, spin, sound.with(readings{gpu.Busy: 8})}
	for seed := range runs(400) {
		random := rand.New(rand.NewPCG(seed, 4))
		var dropped []gpu.Reading
		for reading := range gpu.Reading(64) {
			if random.IntN(4) == 0 {
				dropped = append(dropped, reading)
			}
		}
		state := func() readings { return states[random.IntN(len(states))].without(dropped...) }
		pick := func() course { return turns(state(), 1+random.IntN(20), state(), random.IntN(40)) }
		for _, a := range assessAll(logOf(5+random.IntN(200), pick(), pick())) {
			require.NotContains(t, fmt.Sprint(a.Detail, a.Recommendations, a.Outliers), "NaN", seed)
			_, err := json.Marshal([]any{a.Cost, a.Evidence, a.Outliers, a.Time})
			require.NoError(t, err, seed)
		}
	}
}
