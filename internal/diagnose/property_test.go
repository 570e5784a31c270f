package diagnose_test

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/simulate"
)

// runs is multiplied by GPUWHY_RUNS, for a longer search than a test run affords.
func runs(usual uint64) uint64 {
	factor, _ := strconv.ParseUint(os.Getenv("GPUWHY_RUNS"), 10, 16) // unset is 0
	return usual * max(1, factor)
}

// onEveryRecording checks a property on the simulated cases and on the real logs.
func onEveryRecording(t *testing.T, check func(t *testing.T, name string, recording *gpu.Recording)) {
	t.Run("synthetic", func(t *testing.T) {
		for seed := range runs(2) {
			for _, c := range simulate.Cases(seed) {
				check(t, fmt.Sprintf("%s, seed %d", c.Name, seed), c.Recording)
			}
		}
	})
	t.Run("corpus", func(t *testing.T) {
		for _, log := range labelledLogs(t) {
			check(t, log.name, log.recording)
		}
	})
}

func rewritten(recording *gpu.Recording, change func([]gpu.Sample) []gpu.Sample) *gpu.Recording {
	changed := &gpu.Recording{}
	for _, track := range recording.Tracks {
		changed.Tracks = append(changed.Tracks, gpu.Track{Device: track.Device, Samples: change(track.Samples)})
	}
	return changed
}

func verdicts(recording *gpu.Recording) []diagnose.Verdict {
	var all []diagnose.Verdict
	for _, a := range assessAll(recording) {
		all = append(all, a.Verdict)
	}
	return all
}

func TestSimulatedCasesGetTheirVerdict(t *testing.T) {
	seen := map[diagnose.Verdict]bool{}
	for seed := range runs(5) {
		for _, c := range simulate.Cases(seed) {
			a := assessAll(c.Recording)[0]
			assert.Equal(t, c.Verdict, a.Verdict, "%s, seed %d: %s", c.Name, seed, a.Detail)
			assert.NotEmpty(t, a.Evidence, c.Name)
			assert.NotContains(t, fmt.Sprint(a.Detail, a.Evidence, a.Recommendations), "NaN", c.Name)
			seen[a.Verdict] = true
		}
	}
	assert.Len(t, seen, len(diagnose.Verdicts))
}

func TestThinningKeepsTheVerdict(t *testing.T) {
	onEveryRecording(t, func(t *testing.T, name string, recording *gpu.Recording) {
		before := assessAll(recording)
		for _, stride := range []int{2, 3} {
			thinned := rewritten(recording, func(samples []gpu.Sample) (kept []gpu.Sample) {
				for group := range slices.Chunk(samples, stride) {
					kept = append(kept, group[0])
				}
				return kept
			})
			samples := thinned.Tracks[0].Samples
			if strings.Contains(name, "synthetic") && samples[1].Time.Sub(samples[0].Time) > 2*time.Second {
				continue // the samples would be further apart than the simulated jobs' bursts are long
			}
			for i, after := range assessAll(thinned) {
				// Too few samples cannot rank two verdicts that both hold.
				if workingSamples(thinned.Tracks[i]) < 40 && slices.Contains(before[i].Also, after.Verdict) {
					t.Logf("%s, one sample in %d: %s leads in place of %s", name, stride, after.Verdict, before[i].Verdict)
					continue
				}
				assert.Equal(t, before[i].Verdict, after.Verdict, "%s, one sample in %d", name, stride)
			}
		}
	})
}

func workingSamples(track gpu.Track) int {
	return len(slices.DeleteFunc(slices.Clone(track.Samples), func(s gpu.Sample) bool { return s.Value(gpu.Busy) == 0 }))
}

func TestAnIdleHeadAndTailKeepTheVerdict(t *testing.T) {
	onEveryRecording(t, func(t *testing.T, name string, recording *gpu.Recording) {
		want := verdicts(recording)
		for _, extra := range []int{7, 500} {
			padded := rewritten(recording, func(samples []gpu.Sample) []gpu.Sample {
				first, last := samples[0], samples[len(samples)-1]
				step := last.Time.Sub(first.Time) / time.Duration(len(samples)-1)
				idle := first.Only(gpu.MemoryTotal, gpu.PowerLimit, gpu.Temperature)
				idle.Set(gpu.Busy, 0)
				head, tail := slices.Repeat([]gpu.Sample{idle}, extra), slices.Repeat([]gpu.Sample{idle}, extra)
				for i := range extra {
					head[i].Time, tail[i].Time = first.Time.Add(time.Duration(i-extra)*step), last.Time.Add(time.Duration(i+1)*step)
				}
				return slices.Concat(head, samples, tail)
			})
			assert.Equal(t, want, verdicts(padded), "%s, %d idle samples", name, extra)
		}
	})
}

func TestRenumberingKeepsVerdictsAndStragglers(t *testing.T) {
	check := func(t *testing.T, name string, recording *gpu.Recording) {
		reversed := &gpu.Recording{Tracks: slices.Clone(recording.Tracks)}
		slices.Reverse(reversed.Tracks)
		for i := range reversed.Tracks {
			reversed.Tracks[i].Device.Index = 10 + i
		}
		after := assessAll(reversed)
		slices.Reverse(after)
		for i, before := range assessAll(recording) {
			assert.Equal(t, before.Verdict, after[i].Verdict, name)
			assert.Len(t, after[i].Outliers, len(before.Outliers), name)
		}
	}
	onEveryRecording(t, check)
	for seed := range runs(30) {
		fleet, _ := simulate.Fleet(seed, fleetSize(seed), simulate.Oddity(seed%3))
		check(t, fmt.Sprint("fleet ", seed), fleet)
	}
}

func TestDroppingAColumnNeverRaisesConfidence(t *testing.T) {
	var reasons []gpu.Reading
	for _, reason := range gpu.Reasons {
		reasons = append(reasons, reason.Share)
	}
	columns := [][]gpu.Reading{
		{gpu.Busy}, {gpu.MemoryBusy}, {gpu.MemoryUsed}, {gpu.MemoryTotal}, {gpu.Power}, {gpu.PowerLimit}, {gpu.Temperature},
		{gpu.SMClock, gpu.GraphicsClock}, {gpu.MaxSMClock}, reasons, {gpu.PCIeReceive, gpu.PCIeTransmit},
		{gpu.SMActive, gpu.TensorActive, gpu.DRAMActive}, {gpu.TensorActive},
	}
	onEveryRecording(t, func(t *testing.T, name string, recording *gpu.Recording) {
		before := assessAll(recording)
		for _, column := range columns {
			var kept []gpu.Reading
			for reading := range recording.Tracks[0].Samples[0].All() {
				if !slices.Contains(column, reading) {
					kept = append(kept, reading)
				}
			}
			poorer := rewritten(recording, func(samples []gpu.Sample) []gpu.Sample {
				samples = slices.Clone(samples)
				for i := range samples {
					samples[i] = samples[i].Only(kept...)
				}
				return samples
			})
			for i, after := range assessAll(poorer) {
				if after.Verdict == before[i].Verdict {
					assert.LessOrEqual(t, after.Confidence, before[i].Confidence, "%s without readings %v: %s", name, column, after.Detail)
				} else {
					assert.Less(t, after.Confidence, 0.8, "%s without readings %v is sure of another verdict: %s", name, column, after.Detail)
				}
			}
		}
	})
}

func fleetSize(seed uint64) int { return 2 + int(seed%7) }

// fleetRate is the share of fleets of 2 to 8 GPUs of which the test holds.
func fleetRate(t *testing.T, fleets uint64, oddity simulate.Oddity, holds func(all []diagnose.Assessment, odd int) bool) float64 {
	t.Helper()
	count := 0
	for seed := range fleets {
		fleet, odd := simulate.Fleet(seed, fleetSize(seed), oddity)
		if holds(assessAll(fleet), odd) {
			count++
		}
	}
	t.Logf("%d of %d fleets", count, fleets)
	return float64(count) / float64(fleets)
}

func lags(a diagnose.Assessment) bool { return len(a.Outliers) > 0 }

func TestHealthyFleetsRaiseNoAlarm(t *testing.T) {
	assert.Less(t, fleetRate(t, runs(420), simulate.NoOddity, func(all []diagnose.Assessment, _ int) bool {
		return slices.ContainsFunc(all, func(a diagnose.Assessment) bool { return lags(a) || len(a.Patterns) > 0 })
	}), 0.01)
}

func TestAGPUAFifthSlowIsTheOneNamed(t *testing.T) {
	for name, oddity := range map[string]simulate.Oddity{"clock": simulate.SlowClock, "host": simulate.SlowHost} {
		t.Run(name, func(t *testing.T) {
			assert.Greater(t, fleetRate(t, runs(140), oddity, func(all []diagnose.Assessment, odd int) bool {
				return lags(all[odd]) && !slices.ContainsFunc(slices.Delete(all, odd, odd+1), lags)
			}), 0.95)
		})
	}
}

func TestAGPUWithOtherWorkIsNoStraggler(t *testing.T) {
	for name, oddity := range map[string]simulate.Oddity{
		"unused": simulate.UnusedCard, "other model": simulate.OtherModel, "second job": simulate.SecondJob,
	} {
		t.Run(name, func(t *testing.T) {
			assert.Less(t, fleetRate(t, runs(105), oddity, func(all []diagnose.Assessment, _ int) bool {
				return slices.ContainsFunc(all, lags)
			}), 0.01)
		})
	}
}
