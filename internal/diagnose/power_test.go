package diagnose_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/simulate"
)

func drawing(watts float64) readings { return sound.with(readings{gpu.Power: watts}) }

func TestPowerIsTheWitnessThatUtilisationLacks(t *testing.T) {
	for name, c := range map[string]struct {
		readings readings
		want     diagnose.Verdict
	}{
		"near the limit":                   {drawing(340), diagnose.ComputeBound},
		"at half of it":                    {drawing(210), diagnose.Underutilized},
		"at a third, with no memory busy":  {drawing(130).with(readings{gpu.Busy: 90}).without(gpu.MemoryBusy), diagnose.Underutilized},
		"at half, with no memory busy":     {drawing(210).without(gpu.MemoryBusy), diagnose.Unknown},
		"even gaps between small kernels":  {drawing(110).with(readings{gpu.Busy: 55, gpu.MemoryBusy: 8}), diagnose.Underutilized},
		"even gaps between large ones":     {drawing(230).with(readings{gpu.Busy: 55, gpu.MemoryBusy: 15}), diagnose.DataStarved},
		"memory often busy, with no limit": {drawing(250).with(readings{gpu.MemoryBusy: 58}).without(gpu.PowerLimit), diagnose.MemoryBandwidthBound},
		"against the highest limit":        {drawing(180).with(readings{gpu.PowerLimitMax: 400}).without(gpu.PowerLimit), diagnose.Underutilized},
	} {
		a := assess(120, steady(c.readings))
		assert.Equal(t, c.want, a.Verdict, name)
		assert.NotRegexp(t, "(?i)well used|little to gain", fmt.Sprint(a.Detail, a.Recommendations), name)
	}
}

func TestALogWithNoLimitTakesItFromTheCardsName(t *testing.T) {
	log := logOf(120, steady(drawing(150).without(gpu.PowerLimit, gpu.MaxSMClock)))
	log.Tracks[0].Device.Name = "NVIDIA A100-SXM4-80GB"
	a := assessAll(log)[0]
	assert.Equal(t, diagnose.Underutilized, a.Verdict)
	assert.Contains(t, a.Detail, "assumed to be this card's default, 400 W")
}

func TestRanksAtMiddlingPowerMayBeInCollectives(t *testing.T) {
	for _, a := range assessAll(logOf(120, steady(drawing(210)), steady(drawing(215)))) {
		assert.Equal(t, diagnose.Unknown, a.Verdict)
		assert.Contains(t, a.Detail, "Collectives and small kernels")
	}
}

func TestAThresholdDoesNotPartGPUsThatReadAlike(t *testing.T) {
	for _, reading := range []struct {
		gpu.Reading
		from, to, step float64
	}{{gpu.Power, 245, 275, 2}, {gpu.Busy, 70, 80, 1}, {gpu.MemoryBusy, 44, 54, 1}} {
		for first := reading.from; first <= reading.to; first += 2 * reading.step {
			var courses []course
			for i := range 4 {
				courses = append(courses, steady(sound.with(readings{reading.Reading: first + float64(i)*reading.step})))
			}
			log := logOf(40, courses...)
			for _, all := range [][]diagnose.Assessment{assessAll(log), follow(log, diagnose.DefaultWindow)[39]} {
				assert.Len(t, slices.CompactFunc(all, func(a, b diagnose.Assessment) bool { return a.Verdict == b.Verdict }), 1, "%s from %g", reading.Reading, first)
			}
		}
	}
	unlike := assessAll(logOf(40, partLoad(78), partLoad(60), partLoad(60)))
	assert.NotEqual(t, unlike[0].Verdict, unlike[1].Verdict)
}

func TestAnUnknownKindOfWorkStillSaysWhatItCan(t *testing.T) {
	a := assess(120, steady(drawing(395).without(gpu.MemoryBusy)))
	assert.Equal(t, diagnose.Unknown, a.Verdict)
	assert.Contains(t, a.Detail, "Almost no time is lost to waiting, and power is at the limit.")
}

func TestEachPowerLimitIsAPhasePricedByTheClockThatTheWorkSustains(t *testing.T) {
	// Heavy and light kernels take turns, and only the last limit leaves them room.
	under := func(limit, watts, heavy, light float64) course {
		at := func(clock float64) readings {
			return sound.with(readings{gpu.PowerLimit: limit, gpu.Power: watts, gpu.SMClock: clock}).without(gpu.MaxSMClock, gpu.EventPowerCap)
		}
		return turns(at(heavy), 5, at(light), 5)
	}
	a := assess(360, under(100, 100, 800, 1200).from(120, under(150, 149, 1400, 1800)).from(240, under(200, 186, 1700, 2300)))
	require.Len(t, a.Phases, 3)
	for i, want := range []struct{ limit, lost float64 }{{100, 0.5}, {150, 0.2}, {200, 0}} {
		assert.Equal(t, want.limit, a.Phases[i].PowerLimit)
		assert.InDelta(t, want.lost, *a.Phases[i].Cost.ClockToPower, 0.02, want.limit)
	}
	assert.Regexp(t, `at most (49|50|51)% less time`, a.Phases[0].Detail)

	bothTooLow := assess(240, under(100, 100, 800, 800).from(120, under(150, 150, 1000, 1000)))
	assert.Equal(t, diagnose.PowerLimited, bothTooLow.Phases[len(bothTooLow.Phases)-1].Verdict)
}

func TestOneInstantSaysWhatItShows(t *testing.T) {
	a := assess(1, steady(drawing(150).with(readings{gpu.SMClock: 400, gpu.EventPowerBrake: 100})))
	assert.Equal(t, diagnose.Unknown, a.Verdict)
	assert.Contains(t, a.Detail, "it is 99% busy at 150 of 400 W; the SM clock is 400 of 1400 MHz; the driver reports the power brake")
	assert.Contains(t, names(a.Faults), "power_brake")
	assert.Contains(t, missing(a), "more samples")
}

func TestCountersJudgeABriefRunAndMayMissSamples(t *testing.T) {
	counted := func(r readings, sm, pipes float64) readings {
		return r.with(readings{gpu.SMActive: sm, gpu.DRAMActive: 0, gpu.FP32Active: pipes}).without(gpu.PowerLimit)
	}
	log := logOf(130, steady(counted(resting, 0, 0)).from(100, steady(counted(sound, 99, 90))).from(120, steady(counted(resting, 0, 0))))
	for i := range log.Tracks[0].Samples {
		log.Tracks[0].Samples[i].Time = simulate.Start.Add(time.Duration(i) * 100 * time.Millisecond)
	}
	assert.Equal(t, diagnose.ComputeBound, assessAll(log)[0].Verdict)

	a := assess(120, turns(counted(spin, 100, 0), 2, spin.without(gpu.PowerLimit), 1))
	assert.Greater(t, a.Time.Share(diagnose.Peers), 0.95)
}
