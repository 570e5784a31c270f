package diagnose_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	judged "github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/simulate"
)

// watched is the time from a track's first sample to its last, and one more step.
func watched(track gpu.Track) float64 {
	samples := track.Samples
	return samples[len(samples)-1].Time.Sub(samples[0].Time).Seconds() * float64(len(samples)) / float64(len(samples)-1)
}

func TestTheUsesAddUpToTheTimeWatched(t *testing.T) {
	onEveryRecording(t, func(t *testing.T, name string, recording *gpu.Recording) {
		for i, a := range assessAll(recording) {
			assert.InEpsilon(t, watched(recording.Tracks[i]), a.Time.Total(), 0.015, name)
			var phases diagnose.Account
			for _, p := range a.Phases {
				phases = phases.Plus(p.Time)
			}
			assert.InDeltaSlice(t, a.Time[:], phases[:], 1e-6, name)
			assert.GreaterOrEqual(t, slices.Min(a.Time[:]), 0.0, name)
		}
	})
}

// booked plays a recording through a live judge, and adds up each GPU's bookings.
func booked(recording *gpu.Recording) (uses map[string]diagnose.Account, verdicts map[diagnose.Verdict]float64) {
	judge := newLive(diagnose.DefaultWindow)
	for round := range recording.Rounds() {
		judge.Preview(round)
	}
	for round := range recording.Rounds() {
		judge.Observe(round)
	}
	judge.Finish()
	uses, verdicts = map[string]diagnose.Account{}, map[diagnose.Verdict]float64{}
	for _, b := range judge.TakeBookings() {
		uses[b.Device.ID()] = uses[b.Device.ID()].Plus(b.Time)
		verdicts[b.Verdict] += b.Time.Total()
	}
	return uses, verdicts
}

func TestLiveTotalsEqualTheReports(t *testing.T) {
	onEveryRecording(t, func(t *testing.T, name string, recording *gpu.Recording) {
		live, _ := booked(recording)
		for i, a := range assessAll(recording) {
			total := live[recording.Tracks[i].Device.ID()]
			assert.InDeltaSlice(t, a.Time[:], total[:], 1e-6, name)
		}
	})
}

// unevenJob starts and ends in work, and waits for up to three minutes at a time.
func unevenJob(seed uint64) (log *gpu.Recording, waiting float64) {
	random := rand.New(rand.NewPCG(seed, 0))
	longestWork, longestWait := 5+random.IntN(30), 40+random.IntN(140)
	var busy []bool
	for turn := range 2*(8+random.IntN(30)) + 1 {
		seconds := 5 + random.IntN(longestWork)
		if turn%2 == 1 {
			seconds = 2 + random.IntN(longestWait)
			waiting += float64(seconds)
		}
		busy = append(busy, slices.Repeat([]bool{turn%2 == 0}, seconds)...)
	}
	return logOf(len(busy), func(second int) readings {
		if busy[second] {
			return sound
		}
		return resting
	}), waiting / float64(len(busy))
}

func TestAJobWithUnevenWaitsIsStarved(t *testing.T) {
	for seed := range runs(40) {
		log, waiting := unevenJob(seed)
		a := assessAll(log)[0]
		assert.Equal(t, diagnose.DataStarved, a.Verdict, seed)
		assert.InDelta(t, waiting, a.Time.Share(diagnose.Waiting), 0.03, seed)
		assert.NotContains(t, fmt.Sprint(a.Recommendations), "well used", seed)

		_, live := booked(log)
		assert.Greater(t, live[diagnose.DataStarved], 0.85*a.Time.Total(), "seed %d: %v", seed, live)
	}
}

// repeated plays a recording again and again, without holding more than one copy.
func repeated(recording *gpu.Recording, times int) []diagnose.Assessment {
	judge := diagnose.NewJudge(diagnose.Options{})
	rounds := recording.Rounds()
	for round := range rounds {
		judge.Preview(round)
	}
	length := time.Duration(watched(recording.Tracks[0]) * float64(time.Second))
	for pass := range times {
		for round := range rounds {
			for i := range round {
				round[i].Sample.Time = round[i].Sample.Time.Add(time.Duration(pass) * length)
			}
			judge.Observe(round)
		}
	}
	return judged.InOrder(judge.Finish(), recording.Tracks)
}

// fromWorkToWork cuts off the rest at both ends.
func fromWorkToWork(recording *gpu.Recording) *gpu.Recording {
	first := recording.Tracks[0].Samples
	works := func(s gpu.Sample) bool { return s.Value(gpu.Busy) >= 30 }
	from, to := slices.IndexFunc(first, works), len(first)
	if from < 0 {
		return nil
	}
	for !works(first[to-1]) {
		to--
	}
	return rewritten(recording, func(samples []gpu.Sample) []gpu.Sample { return samples[from:min(to, len(samples))] })
}

func TestRepeatingALogChangesNothing(t *testing.T) {
	check := func(t *testing.T, name string, recording *gpu.Recording) {
		recording = fromWorkToWork(recording)
		if recording == nil || len(recording.Tracks[0].Samples) < 10 {
			return
		}
		after := repeated(recording, 100)
		for i, before := range assessAll(recording) {
			if slices.Contains(before.Rules, "one_gap") || slices.Contains(before.Rules, "brief_bursts") {
				continue // the gap is no longer alone, or two requests join into a longer burst
			}
			assert.Equal(t, before.Verdict, after[i].Verdict, name)
			for _, use := range diagnose.Uses {
				assert.InDelta(t, before.Time[use]/before.Time.Total(), after[i].Time[use]/after[i].Time.Total(), 0.02, "%s: %s", name, use)
			}
		}
	}
	t.Run("synthetic", func(t *testing.T) {
		for i, c := range simulate.Cases(1) {
			if i%len(simulate.Cards) == i/len(simulate.Cards)%len(simulate.Cards) {
				check(t, c.Name, c.Recording)
			}
		}
	})
	t.Run("corpus", func(t *testing.T) {
		for _, log := range labelledLogs(t) {
			check(t, log.name, log.recording)
		}
	})
	t.Run("a period", func(t *testing.T) {
		for _, times := range []int{1, 100} {
			a := repeated(logOf(600, func(second int) readings { return turns(sound, 6, resting, 4)(second + 3) }), times)[0]
			require.Equal(t, []string{diagnose.UtilizationDips}, names(a.Patterns))
			assert.Equal(t, 10*time.Second, a.Patterns[0].Period)
			assert.Contains(t, a.Detail, "41% of the time, in gaps that come about every 10 s")
		}
	})
}

func TestFortySecondsInAWeekOfEightGPUsAreAPhase(t *testing.T) {
	t.Parallel()
	const week, step, length = 7 * 24 * 3600, 2, 40
	incidents := map[int]struct {
		at       int
		readings readings
		verdict  diagnose.Verdict
	}{
		1: {123_456, spin, diagnose.Stalled}, 4: {300_002, hot, diagnose.ThermalThrottled},
		6: {555_554, capped, diagnose.PowerLimited}, 7: {week - length, spin, diagnose.Stalled},
	}
	working, saving := sound.at(0), resting.at(0)
	judge, round := diagnose.NewJudge(diagnose.Options{}), make([]gpu.Observation, 8)
	for second := 0; second < week; second += step {
		for i := range round {
			sample := working
			if x, ok := incidents[i]; ok && second >= x.at && second < x.at+length {
				sample = x.readings.at(0)
			} else if second%500 >= 200 && second%500 < 230 { // checkpoints make more phases than are kept
				sample = saving
			}
			sample.Time = simulate.Start.Add(time.Duration(second) * time.Second)
			round[i] = gpu.Observation{Device: gpu.Device{Index: i}, Sample: sample}
		}
		judge.Observe(round)
	}
	all := judge.Finish()
	for index, x := range incidents {
		a := all[gpu.Device{Index: index}.ID()]
		assert.Equal(t, diagnose.ComputeBound, a.Verdict)
		assert.Equal(t, index == 7, a.EndsInStall)
		assert.LessOrEqual(t, len(a.Phases), 256)
		i := slices.IndexFunc(a.Phases, func(p diagnose.Phase) bool { return p.Verdict == x.verdict })
		require.GreaterOrEqual(t, i, 0, "GPU %d", index)
		assert.InDelta(t, x.at, a.Phases[i].Start.Sub(simulate.Start).Seconds(), 6)
		assert.InDelta(t, length, a.Phases[i].Duration.Seconds(), 8)
	}
}

var quotedWait = regexp.MustCompile(`waits (?:for (?:the|its) host )?(\d+%) of the time`)

func TestEveryFigureForWaitingIsTheAccounts(t *testing.T) {
	quotes := 0
	onEveryRecording(t, func(t *testing.T, name string, recording *gpu.Recording) {
		for _, a := range assessAll(recording) {
			for _, quote := range quotedWait.FindAllStringSubmatch(fmt.Sprint(a.Detail, a.Recommendations), -1) {
				quotes++
				assert.Equal(t, fmt.Sprintf("%.0f%%", 100*a.Time.Share(diagnose.Waiting)), quote[1], name)
			}
			if a.Cost.Waiting != nil {
				lost := a.Time.Share(diagnose.Waiting) + a.Time.Share(diagnose.Copying) + a.Time.Share(diagnose.Peers)
				assert.InDelta(t, lost, *a.Cost.Waiting, 0.0005, name)
			}
		}
	})
	assert.Positive(t, quotes)
}

func TestOneOddSampleDecidesNothing(t *testing.T) {
	odd := []readings{resting, spin, hot, capped, sound, sound.with(readings{gpu.SMClock: 2100}), sound.with(readings{gpu.Power: 2000})}
	for _, usual := range []readings{sound, sound.without(gpu.MaxSMClock), sound.without(gpu.PowerLimit), resting, spin, capped} {
		want := assess(120, steady(usual)).Verdict
		for i, r := range odd {
			for _, at := range []int{0, 61, 119} {
				a := assess(120, func(second int) readings {
					if second == at {
						return r.without(slices.DeleteFunc(slices.Collect(maps.Keys(r)), func(k gpu.Reading) bool { _, ok := usual[k]; return ok })...)
					}
					return usual
				})
				assert.Equal(t, want, a.Verdict, "odd sample %d at %d s", i, at)
			}
		}
	}
}

func TestMoreLoadNeverReadsAsLess(t *testing.T) {
	order := []diagnose.Verdict{diagnose.MemoryBandwidthBound, diagnose.Balanced, diagnose.ComputeBound}
	for _, name := range []string{"NVIDIA GeForce RTX 4090", "NVIDIA A100"} {
		rank := 0
		for tensor := 0.0; tensor <= 100; tensor++ {
			next := slices.Index(order, assessCard(name, readings{gpu.Busy: 100, gpu.SMActive: 95, gpu.DRAMActive: 60, gpu.TensorActive: tensor}).Verdict)
			assert.GreaterOrEqual(t, next, rank, "%s at %g", name, tensor)
			rank = next
		}
	}
	working := 0.0
	for busy := 0.0; busy <= 100; busy++ {
		next := assess(60, steady(sound.with(readings{gpu.Busy: busy}))).Time[diagnose.Working]
		assert.GreaterOrEqual(t, next, working, busy)
		working = next
	}
}

func TestComfortNeedsCountersAndFewLosses(t *testing.T) {
	counted := sound.with(readings{gpu.SMActive: 95, gpu.TensorActive: 80, gpu.DRAMActive: 20})
	for name, c := range map[string]struct {
		course  course
		comfort bool
	}{
		"counters":            {steady(counted), true},
		"utilisation alone":   {steady(sound), false},
		"a fifth is waiting":  {turns(counted, 8, resting, 2), false},
		"mostly held":         {turns(counted, 100, resting, 400), false},
		"both, by the driver": {steady(sound.with(readings{gpu.MemoryBusy: 60})), false},
	} {
		a := assess(1000, c.course)
		said := fmt.Sprint(a.Detail, a.Recommendations)
		assert.Equal(t, c.comfort, regexp.MustCompile(`(?i)well used|little to gain`).MatchString(said), name)
	}
}

func TestHolesAndFailuresHaveTheirOwnUses(t *testing.T) {
	judge := diagnose.NewJudge(diagnose.Options{})
	for second := range 400 {
		o := gpu.Observation{Sample: sound.at(time.Duration(second) * time.Second)}
		switch {
		case second >= 100 && second < 150:
			continue
		case second == 200 || (second >= 300 && second < 330):
			o = gpu.Observation{Sample: gpu.Sample{Time: o.Sample.Time}, Err: errors.New("GPU is lost")}
		}
		judge.Observe([]gpu.Observation{o})
	}
	a := judge.Finish()["gpu-0"]
	assert.InDelta(t, 51, a.Time[diagnose.Unseen], 2)
	assert.InDelta(t, 30, a.Time[diagnose.Broken], 2)
	assert.InDelta(t, 400, a.Time.Total(), 1e-6)
}
