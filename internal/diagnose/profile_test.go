package diagnose_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/simulate"
)

var tensorWork = readings{gpu.Busy: 100, gpu.SMActive: 98, gpu.TensorActive: 80, gpu.DRAMActive: 20}

// informed follows a GPU for 300 s, with a capture from second 57 to 60 that expires at 200.
// The capture comes before the samples of its time, as it does when they are held back.
func informed(c course, captured readings, capturedGPU int) []diagnose.Assessment {
	at := func(second int) time.Time { return simulate.Start.Add(time.Duration(second) * time.Second) }
	live, log := newLive(diagnose.DefaultWindow), logOf(300, c)
	var all []diagnose.Assessment
	for second := range 300 {
		all = append(all, observe(live, roundOf(log, second)...)[0])
		if second == 55 {
			track := logOf(3, steady(captured)).Tracks[0]
			track.Device.Index = capturedGPU
			live.Inform(diagnose.Profile{Track: track, From: at(57), To: at(60), Expires: at(200)})
		}
	}
	return all
}

func TestACapturesCountersMakeAVerdictSureUntilTheyExpire(t *testing.T) {
	a := informed(steady(sound), tensorWork, 2)
	assert.Equal(t, []bool{true, false, true}, []bool{a[59].WantsCounters(), a[60].WantsCounters(), a[205].WantsCounters()})
	assert.Equal(t, diagnose.ComputeBound, a[65].Verdict)
	assert.GreaterOrEqual(t, a[65].Confidence, 0.8)
	assert.Contains(t, a[65].Detail, "nsys capture")
	assert.InDelta(t, a[59].Confidence, a[205].Confidence, 0)
}

func TestACapturesCountersCanOverturnAGuess(t *testing.T) {
	a := informed(steady(sound), tensorWork.with(readings{gpu.SMActive: 20, gpu.TensorActive: 5, gpu.DRAMActive: 5}), 2)
	assert.Equal(t, diagnose.Underutilized, a[95].Verdict)
}

func TestCountersOfOtherWorkAreNotUsed(t *testing.T) {
	for name, a := range map[string][]diagnose.Assessment{
		"another GPU":          informed(steady(sound), tensorWork, 5),
		"a capture at rest":    informed(steady(sound), readings{gpu.Busy: 0, gpu.SMActive: 0, gpu.DRAMActive: 0}, 2),
		"the next job":         informed(turns(sound, 70, sound.with(readings{gpu.MemoryBusy: 95}), 300), tensorWork, 2),
		"a job that came late": informed(turns(resting, 70, sound, 300), tensorWork, 2),
	} {
		assert.Less(t, a[150].Confidence, 0.8, name)
		assert.NotContains(t, a[150].Detail, "nsys capture", name)
	}
}

func TestAGPUAtRestOrThrottledWantsNoCounters(t *testing.T) {
	for _, r := range []readings{resting, hot} {
		a := assess(60, steady(r))
		assert.False(t, a.WantsCounters(), a.Verdict)
	}
}
