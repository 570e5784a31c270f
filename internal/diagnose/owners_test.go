package diagnose_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func ownedAt(second, index int, pod string, busy, clock float64) gpu.Observation {
	o := gpu.Observation{Device: gpu.Device{Index: index}, Sample: gpu.Sample{Time: time.Unix(int64(second), 0)}}
	if pod != "" {
		o.Owners = []gpu.Owner{{Pod: pod, Container: string(rune('a' + index))}}
	}
	for r, value := range map[gpu.Reading]float64{gpu.Busy: busy, gpu.MemoryBusy: 0.4 * busy, gpu.MemoryUsed: 30e9, gpu.MemoryTotal: 80e9,
		gpu.Power: 60 + 5*busy, gpu.PowerLimit: 700, gpu.SMClock: clock, gpu.MaxSMClock: 1980} {
		o.Sample.Set(r, value)
	}
	return o
}

func TestOnlyGPUsOfOneJobAreCompared(t *testing.T) {
	for slowOnesPod, straggles := range map[string]bool{"train": true, "other": false, "": false} {
		live := newLive(diagnose.DefaultWindow)
		var latest []diagnose.Assessment
		for s := range 90 {
			round := []gpu.Observation{ownedAt(s, 0, "train", 99, 1980), ownedAt(s, 1, "train", 99, 1980), ownedAt(s, 2, slowOnesPod, 99, 1300)}
			latest = observe(live, round...)
		}
		assert.Equal(t, straggles, len(latest[2].Outliers) > 0, slowOnesPod)
	}
}

func TestANewOwnerDoesNotInheritTheVerdict(t *testing.T) {
	live := newLive(diagnose.DefaultWindow)
	verdictAfter := func(o gpu.Observation) diagnose.Verdict { return observe(live, o)[0].Verdict }
	for s := range 60 {
		verdictAfter(ownedAt(s, 0, "first", 99, 1980))
	}
	seen := map[diagnose.Verdict]int{}
	for s := 60; s < 70; s++ {
		seen[verdictAfter(ownedAt(s, 0, "second", 0, 1980))]++
	}
	assert.Equal(t, map[diagnose.Verdict]int{diagnose.Idle: 10}, seen)
}

func TestANewOwnerDoesNotInheritAStraggler(t *testing.T) {
	live := newLive(diagnose.DefaultWindow)
	for s := range 120 {
		pod, clock := "first", 1300.0
		if s >= 90 {
			pod, clock = "second", 1980
		}
		round := []gpu.Observation{ownedAt(s, 0, pod, 99, 1980), ownedAt(s, 1, pod, 99, 1980), ownedAt(s, 2, pod, 99, clock)}
		if outliers := observe(live, round...)[2].Outliers; s >= 89 {
			assert.Equal(t, pod == "first", len(outliers) > 0, "second %d", s)
		}
	}
}
