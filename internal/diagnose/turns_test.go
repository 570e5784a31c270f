package diagnose_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func partLoad(busy float64) course {
	return steady(sound.with(readings{gpu.Busy: busy, gpu.MemoryBusy: busy / 2}))
}

// withProcesses judges a log in which each GPU runs the process with the given PID.
func withProcesses(log *gpu.Recording, pids []int) diagnose.Assessment {
	judge := diagnose.NewJudge(diagnose.Options{Window: 30 * time.Second})
	for round := range log.Rounds() {
		for i, pid := range pids {
			round[i].Processes = []gpu.Process{{PID: 1, Memory: new(4e6)}, {PID: pid, Memory: new(4e10)}}
		}
		judge.Observe(round)
	}
	return judge.Finish()[log.Tracks[0].Device.ID()]
}

func TestGPUsThatTakeTurns(t *testing.T) {
	alternating := func(seconds int) []course {
		return []course{turns(sound, seconds, resting, seconds), turns(resting, seconds, sound, seconds)}
	}
	for name, c := range map[string]struct {
		courses   []course
		pids      []int
		witnessed bool
	}{
		"two":                     {slices.Repeat([]course{partLoad(48)}, 2), nil, false},
		"eight":                   {slices.Repeat([]course{partLoad(12)}, 8), nil, false},
		"beside other work":       {[]course{partLoad(45), partLoad(50), steady(sound), steady(resting)}, nil, false},
		"with a short last shard": {[]course{partLoad(30), partLoad(30), partLoad(30), partLoad(5)}, nil, false},
		"in one process":          {slices.Repeat([]course{partLoad(23)}, 4), []int{7, 7, 7, 7}, true},
		"in opposed rhythms":      {alternating(1), nil, true},
		"slow pipeline stages":    {alternating(8), []int{7, 8}, true},
	} {
		a := withProcesses(logOf(300, c.courses...), c.pids)
		assert.Equal(t, diagnose.Underutilized, a.Verdict, name)
		assert.Equal(t, diagnose.TakesTurns, a.Cause, name)
		assert.Equal(t, c.witnessed, a.Confidence > 0.5, name)
		assert.Greater(t, a.Time.Share(diagnose.Peers), 0.4, name)
		assert.Contains(t, a.Recommendations[0].Actions[0], "tensor parallelism", name)
		assert.NotContains(t, actions(a), "DataLoader", name)
		if !c.witnessed {
			assert.Contains(t, a.Detail, "read the same", name)
		}
	}
}

func TestWhatOnlyLooksLikeTurns(t *testing.T) {
	for name, c := range map[string]struct {
		courses []course
		pids    []int
	}{
		"ranks that work together": {slices.Repeat([]course{turns(sound, 2, resting, 2)}, 2), nil},
		"clearly more than one":    {slices.Repeat([]course{partLoad(45)}, 4), nil},
		"steadily a little more":   {slices.Repeat([]course{partLoad(58)}, 2), nil},
		"clearly less":             {slices.Repeat([]course{partLoad(25)}, 2), nil},
		"a process each":           {slices.Repeat([]course{partLoad(48)}, 2), []int{7, 8}},
		"a job beside a trickle":   {[]course{partLoad(70), partLoad(8)}, nil},
	} {
		a := withProcesses(logOf(300, c.courses...), c.pids)
		assert.Equal(t, diagnose.DataStarved, a.Verdict, name)
		assert.Zero(t, a.Time[diagnose.Peers], name)
	}
}
