package report

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func TestSpeed(t *testing.T) {
	jobOf := func(end gpu.JobEnd, steps int, each time.Duration, samples float64) *gpu.Job {
		job := &gpu.Job{End: end, Duration: 1000 * each}
		for range steps {
			job.Steps.Add(gpu.StepGroup{Count: 1, Time: each, Picked: each, Samples: samples}, gpu.MaxStepGroups)
		}
		return job
	}
	const ms = time.Millisecond
	before := jobOf(gpu.Finished, 50, 290*ms, 32)
	uneven, unsure := jobOf(gpu.Finished, 50, 290*ms, 32), jobOf(gpu.Finished, 50, 290*ms, 32)
	uneven.Steps.Groups[40].Time *= 10
	unsure.Steps.Groups[40].Time *= 30
	for name, c := range map[string]struct {
		after          *gpu.Job
		change, detail string
		notes          []string
	}{
		"faster":  {jobOf(gpu.Finished, 50, 100*ms, 32), Faster, "2.9 times as fast (2.8 to 3.0), by step time", nil},
		"same":    {jobOf(gpu.Finished, 50, 285*ms, 32), SameSpeed, "no change (0.97 to 1.07 times as fast), by step time", nil},
		"cut off": {jobOf(gpu.Killed, 9, 100*ms, 0), Faster, "by step time", []string{"The second run was stopped by a signal."}},
		"larger batches": {
			jobOf(gpu.Finished, 50, 580*ms, 128), Slower, "slower, 0.50 times as fast",
			[]string{"A step now has 4.00 times as many samples. By samples per second the job is 2.00 times as fast."},
		},
		"uneven":    {uneven, SameSpeed, "no change", []string{"The steps are too uneven to show a small change; record longer runs, or use a quieter machine."}},
		"unsure":    {unsure, UnknownSpeed, "unsure: ", []string{"The steps are too uneven to tell that from chance; record more of them."}},
		"few steps": {jobOf(gpu.Finished, 2, 145*ms, 32), Faster, "2.0 times as fast (1.8 to 2.2), by the job's duration", nil},
		"failed":    {jobOf(gpu.Failed, 0, ms, 0), UnknownSpeed, "unknown", []string{"The second run failed."}},
		"no run":    {nil, UnknownSpeed, "unknown", nil},
	} {
		comparisons, err := Compare(OfJob(before, []GPU{{}}, false), OfJob(c.after, []GPU{{}}, false))
		require.NoError(t, err)
		speed := comparisons[0].Speed
		assert.Equal(t, c.change, speed.Change, name)
		assert.Equal(t, c.detail == "unknown", speed.Ratio == nil, name)
		assert.ElementsMatch(t, c.notes, speed.Notes, name)
		assert.Contains(t, OfComparisons(comparisons).Sections[0].Heading, c.detail, name)
	}
}
