package report

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// sampled reports on a GPU with a sample a second, without judging it.
func sampled(index, count int, fill func(i int, s *gpu.Sample), processes ...gpu.Process) GPU {
	track := gpu.Track{Device: gpu.Device{Index: index}, Samples: make([]gpu.Sample, count)}
	for i := range track.Samples {
		track.Samples[i].Time = time.Unix(int64(i), 0)
		fill(i, &track.Samples[i])
	}
	return New(Source{Kind: "synthetic"}, track, diagnose.Assessment{Diagnosis: diagnose.Diagnosis{Verdict: diagnose.Unknown}}, processes)
}

func pageOf(t *testing.T, gpus ...GPU) string {
	t.Helper()
	var page strings.Builder
	require.NoError(t, WriteHTML(&page, gpus))
	return page.String()
}

func TestOneSampleInManyStillShows(t *testing.T) {
	g := sampled(0, 60000, func(i int, s *gpu.Sample) { s.Set(gpu.Busy, 50+map[int]float64{20000: 50, 40000: -50}[i]) })
	busy := newTimeline(g, newTimeAxis([]GPU{g}, 600)).Busy
	assert.Equal(t, "M0 50h200V0h1V50h399V50h-199V100h-1V50h-400Z", busy.Range)
}

func TestThePageOfManyNoisyGPUsIsBoundedAndChartsTheStraggler(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	gpus := make([]GPU, 64)
	for i := range gpus {
		gpus[i] = sampled(i, 1000, func(_ int, s *gpu.Sample) {
			for _, r := range []gpu.Reading{gpu.Busy, gpu.MemoryBusy, gpu.Power, gpu.Temperature, gpu.SMClock, gpu.MemoryUsed} {
				s.Set(r, 100*random.Float64())
			}
		})
	}
	gpus[63].Outliers = []Outlier{{Severity: "critical"}}
	page := pageOf(t, gpus...)
	assert.Less(t, len(page), 1<<20)
	assert.Equal(t, chartedGPUs, strings.Count(page, "<b>Power</b>"))
	assert.Contains(t, page[strings.Index(page, `id="gpu-63"`):], "<b>Power</b>")
}

func TestAPageNeedsNoReadings(t *testing.T) {
	nothing := func(int, *gpu.Sample) {}
	page := pageOf(t, sampled(0, 0, nothing), sampled(1, 1, nothing, gpu.Process{PID: 7, Name: "<b>train"}))
	assert.NotContains(t, page, "NaN")
	assert.NotContains(t, page, `class="chart"`)
	assert.Contains(t, page, "&lt;b&gt;train")
}

func TestEveryVerdictHasALookOfItsOwn(t *testing.T) {
	for _, verdicts := range [][]diagnose.Verdict{diagnose.Verdicts, serving.Verdicts} {
		looks := map[[2]string]diagnose.Verdict{}
		for _, verdict := range verdicts {
			i := slices.IndexFunc(paints, func(p paint) bool { return p.Name == verdict })
			require.NotEqual(t, -1, i, verdict)
			look := [2]string{paints[i].Hue, paints[i].Texture}
			assert.Empty(t, looks[look], verdict)
			looks[look] = verdict
		}
	}
}
