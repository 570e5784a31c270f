package diagnose_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/simulate"
)

// announced lists the first GPU's verdicts, without repeats.
func announced(rounds [][]diagnose.Assessment) []diagnose.Verdict {
	var all []diagnose.Verdict
	for _, round := range rounds {
		all = append(all, round[0].Verdict)
	}
	return slices.Compact(all)
}

func TestLiveDoesNotFlapAtAThreshold(t *testing.T) {
	// Sweeping each reading across its range meets every threshold on it, wherever it is.
	for _, sweep := range []struct {
		base            readings
		reading         gpu.Reading
		from, to, noise float64
	}{
		{sound, gpu.Busy, 0, 100, 4},
		{sound, gpu.MemoryBusy, 0, 100, 4},
		{sound.with(readings{gpu.MemoryBusy: 10}), gpu.Power, 100, 400, 12},
		{sound.with(readings{gpu.MemoryBusy: 60}), gpu.Power, 100, 400, 12},
		{capped, gpu.SMClock, 900, 1400, 30},
		{sound.with(readings{gpu.SMActive: 95, gpu.TensorActive: 55}), gpu.DRAMActive, 10, 100, 4},
	} {
		random := rand.New(rand.NewPCG(1, 2))
		for step := range 41 {
			level := sweep.from + (sweep.to-sweep.from)*float64(step)/40
			log := logOf(300, func(int) readings {
				return sweep.base.with(readings{sweep.reading: min(sweep.to, max(0, level+sweep.noise*random.NormFloat64()))})
			})
			seen := announced(follow(log, diagnose.DefaultWindow)[30:])
			assert.LessOrEqual(t, len(seen), 2, "reading %d at %g: %v", sweep.reading, level, seen)
		}
	}
}

func TestLiveFollowsAChangeWithinAWindow(t *testing.T) {
	partLoad := simulate.Training
	partLoad.Busy = 0.4
	states := []struct {
		verdict diagnose.Verdict
		work    simulate.Workload
	}{
		{diagnose.Idle, simulate.Steady(simulate.LoadedModel)},
		{diagnose.ComputeBound, simulate.Steady(simulate.Training)},
		{diagnose.MemoryBandwidthBound, simulate.Steady(simulate.Decoding)},
		{diagnose.DataStarved, simulate.Bursts(simulate.Training, 2, 3)},
		{diagnose.DataStarved, simulate.Steady(partLoad)},
		{diagnose.Stalled, simulate.Steady(simulate.Spinning)},
		{diagnose.TransferBound, simulate.Steady(simulate.Copying)},
	}
	for _, card := range []simulate.Card{simulate.A100, simulate.H100} {
		for i, from := range states {
			for j, to := range states {
				recording := simulate.Record(1, 200*time.Second, time.Second, simulate.GPU{Card: card, Work: from.work.Then(100, to.work)})
				rounds, name := follow(recording, diagnose.DefaultWindow), fmt.Sprintf("%s, state %d to %d", card.Name, i, j)
				assert.Equal(t, []diagnose.Verdict{from.verdict}, announced(rounds[30:100]), name)
				assert.Equal(t, []diagnose.Verdict{to.verdict}, announced(rounds[130:]), name)
				assert.LessOrEqual(t, len(announced(rounds[99:])), 2, "%s: %v", name, announced(rounds[99:]))
			}
		}
	}
}

func TestLiveAgreesWithTheRecording(t *testing.T) {
	for _, c := range simulate.Cases(1) {
		if c.Verdict == diagnose.LightLoad {
			continue // idle between its requests
		}
		rounds := follow(c.Recording, diagnose.DefaultWindow)
		assert.Equal(t, []diagnose.Verdict{c.Verdict}, announced(rounds[len(rounds)/2:]), c.Name)
	}
}

func TestLiveAtAnyPace(t *testing.T) {
	for _, c := range []struct{ interval, window time.Duration }{
		{100 * time.Millisecond, 2 * time.Second}, {100 * time.Millisecond, 30 * time.Second},
		{time.Second, 2 * time.Second}, {5 * time.Second, 30 * time.Second}, {30 * time.Second, 30 * time.Second},
	} {
		// A window holds ten samples at least.
		window := max(c.window, 10*c.interval)
		work := simulate.Steady(simulate.Training).Then(2*window.Seconds(), simulate.Steady(simulate.Decoding)).
			Then(4*window.Seconds(), simulate.Steady(simulate.LoadedModel))
		rounds := follow(simulate.Record(1, 8*window, c.interval, simulate.GPU{Card: simulate.A100, Work: work}), c.window)
		each := int(window / c.interval)
		assert.Equal(t, diagnose.ComputeBound, rounds[2][0].Verdict, "%v: the third sample gives a verdict", c)
		// The driver's own figures lag by a second.
		lag := int(time.Second / c.interval)
		assert.Equal(t, diagnose.MemoryBandwidthBound, rounds[3*each+lag][0].Verdict, c)
		assert.Equal(t, diagnose.Idle, rounds[5*each+lag][0].Verdict, c)
	}
}

func TestLiveHealthRecovers(t *testing.T) {
	rounds := follow(logOf(120, turns(hot, 60, sound, 60)), diagnose.DefaultWindow)
	assert.Equal(t, 75, rounds[59][0].Health.Score)
	assert.Equal(t, 100, rounds[90][0].Health.Score)
	assert.Empty(t, rounds[90][0].Faults)
}

// feeder gives Live one GPU's observations, a second apart.
type feeder struct {
	live    *diagnose.Judge
	elapsed time.Duration
}

func (f *feeder) feed(rounds int, r readings, o gpu.Observation) (last diagnose.Assessment) {
	if f.live == nil {
		f.live = newLive(diagnose.DefaultWindow)
	}
	for range rounds {
		f.elapsed += time.Second
		o.Sample = r.at(f.elapsed)
		last = observe(f.live, o)[0]
	}
	return last
}

func TestAnUnreadableGPUIsNotHealthy(t *testing.T) {
	for name, failure := range map[string]gpu.Observation{"an error": {Err: errors.New("GPU is lost")}, "no readings": {}} {
		t.Run(name, func(t *testing.T) {
			var f feeder
			assert.Zero(t, f.feed(1, nil, failure).Health.Score, "unreadable from the start")
			f.feed(40, sound, gpu.Observation{})
			assert.Equal(t, diagnose.ComputeBound, f.feed(2, nil, failure).Verdict, "a short failure is passed over")

			lost := f.feed(1, nil, failure)
			assert.Equal(t, diagnose.Unknown, lost.Verdict)
			assert.Equal(t, "F", lost.Health.Grade)
			assert.Equal(t, []string{"unreadable"}, names(lost.Faults))

			back := f.feed(3, resting, gpu.Observation{})
			assert.Equal(t, diagnose.Idle, back.Verdict)
			assert.Equal(t, 100, back.Health.Score)
		})
	}
}

func TestAnXIDCostsHealthForAWhile(t *testing.T) {
	var f feeder
	hit := f.feed(1, sound, gpu.Observation{XIDs: []gpu.XID{{Code: 31}, {Code: 48}}})
	assert.Equal(t, 40, hit.Health.Score)
	assert.Contains(t, hit.Faults[0].Detail, "XID 48")
	assert.Equal(t, 40, f.feed(int(diagnose.History.Seconds()), sound, gpu.Observation{}).Health.Score)
	assert.Equal(t, 100, f.feed(1, sound, gpu.Observation{}).Health.Score)
}

func TestAFaultUnderASteadyVerdictShowsWithinSeconds(t *testing.T) {
	const seconds = 5
	for _, window := range []time.Duration{diagnose.DefaultWindow, 10 * time.Minute} {
		for calm := 60; calm < 72; calm++ {
			f := feeder{live: newLive(window)}
			require.Empty(t, f.feed(calm, sound.with(readings{gpu.ECCUncorrected: 0}), gpu.Observation{}).Faults)
			hit := f.feed(seconds, sound.with(readings{gpu.ECCUncorrected: 1}), gpu.Observation{})
			assert.Equal(t, []string{"ecc_uncorrected"}, names(hit.Faults), "after %d s with a window of %s", calm, window)
		}
	}
}

func TestLiveSurvivesAClockSetBack(t *testing.T) {
	var f feeder
	f.feed(100, sound, gpu.Observation{})
	f.elapsed -= time.Hour
	assert.Equal(t, diagnose.Idle, f.feed(30, resting, gpu.Observation{}).Verdict)
}

func TestLiveNamesAStragglerAndLetsItGo(t *testing.T) {
	slow := sound.with(readings{gpu.SMClock: 1100})
	rounds := follow(logOf(200, steady(sound), turns(slow, 100, sound, 100)), diagnose.DefaultWindow)
	assert.Empty(t, rounds[10][1].Outliers, "a lag has to last")
	require.Len(t, rounds[60][1].Outliers, 1)
	assert.Empty(t, rounds[60][0].Outliers)
	assert.Empty(t, rounds[160][1].Outliers)
}

func TestLiveFindsPatterns(t *testing.T) {
	for _, c := range simulate.PatternCases(1) {
		rounds := follow(c.Recording, diagnose.DefaultWindow)
		found := slices.ContainsFunc(rounds, func(round []diagnose.Assessment) bool { return slices.Contains(names(round[0].Patterns), c.Pattern) })
		assert.True(t, found, c.Name)
	}
}

func TestLiveHealthyFleetsRaiseNoAlarm(t *testing.T) {
	alarms, fleets := 0, runs(105)
	for seed := range fleets {
		fleet, _ := simulate.Fleet(seed, fleetSize(seed), simulate.NoOddity)
		all := slices.Concat(follow(fleet, diagnose.DefaultWindow)...)
		if i := slices.IndexFunc(all, func(a diagnose.Assessment) bool { return lags(a) || len(a.Patterns) > 0 }); i >= 0 {
			t.Log(seed, all[i].Outliers, all[i].Patterns)
			alarms++
		}
	}
	t.Logf("%d of %d fleets", alarms, fleets)
	assert.Less(t, float64(alarms)/float64(fleets), 0.01)
}

func TestLiveMemoryIsBounded(t *testing.T) {
	heap := func() float64 {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	var f feeder
	f.feed(1000, sound, gpu.Observation{})
	before := heap()
	f.feed(5000, sound, gpu.Observation{})
	for i := range 2000 { // GPUs that come and go
		f.feed(1, sound, gpu.Observation{Device: gpu.Device{Index: i}})
	}
	f.feed(5000, sound, gpu.Observation{})
	assert.Less(t, heap()-before, 300e3)
	runtime.KeepAlive(f)
}

func BenchmarkLiveObserve(b *testing.B) {
	gpus := slices.Repeat([]simulate.GPU{{Card: simulate.H100, Work: simulate.Steady(simulate.Training)}}, 8)
	recording := simulate.Record(1, diagnose.History, time.Second, gpus...)
	for _, track := range recording.Tracks {
		for i := range track.Samples { // the driver also gives finer steps and error counts
			s := &track.Samples[i]
			s.BusyTrace = slices.Repeat([]float32{float32(s.Value(gpu.Busy))}, 6)
			for _, counter := range []gpu.Reading{gpu.ECCCorrected, gpu.PCIeReplays, gpu.NVLinkErrors} {
				s.Set(counter, 0)
			}
		}
	}
	live, next, rounds := newLive(diagnose.DefaultWindow), 0, len(recording.Tracks[0].Samples)
	observeNext := func() {
		now, round := simulate.Start.Add(time.Duration(next)*time.Second), roundOf(recording, next%rounds)
		for i := range round {
			round[i].Sample.Time = now
		}
		observe(live, round...)
		next++
	}
	for range rounds {
		observeNext()
	}
	b.ReportAllocs()
	for b.Loop() {
		observeNext()
	}
}
