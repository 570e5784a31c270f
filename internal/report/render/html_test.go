package render

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/report"
)

// sampled reports on a GPU with a sample a second, without judging it.
func sampled(index, count int, fill func(i int, s *gpu.Sample), processes ...gpu.Process) report.GPU {
	track := gpu.Track{Device: gpu.Device{Index: index}, Samples: make([]gpu.Sample, count)}
	for i := range track.Samples {
		track.Samples[i].Time = time.Unix(int64(i), 0)
		fill(i, &track.Samples[i])
	}
	return report.New(report.Source{Kind: "synthetic"}, track, diagnose.Assessment{Diagnosis: diagnose.Diagnosis{Verdict: diagnose.Unknown}}, processes)
}

func timelineOf(g report.GPU) *timeline {
	s := g.Subject()
	return newTimeline(s, newTimeAxis([]*report.Subject{s}, 600))
}

func TestOneSampleInManyStillShows(t *testing.T) {
	g := sampled(0, 60000, func(i int, s *gpu.Sample) { s.Set(gpu.Busy, 50+map[int]float64{20000: 50, 40000: -50}[i]) })
	busy := timelineOf(g).Busy
	assert.Equal(t, "M0 50h200V0h1V50h399V50h-199V100h-1V50h-400Z", busy.Range)
}

func TestThePageOfManyNoisyGPUsIsBoundedAndChartsTheStraggler(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	gpus := make([]report.GPU, 64)
	for i := range gpus {
		gpus[i] = sampled(i, 1000, func(_ int, s *gpu.Sample) {
			for _, r := range []gpu.Reading{gpu.Busy, gpu.MemoryBusy, gpu.Power, gpu.Temperature, gpu.SMClock, gpu.MemoryUsed} {
				s.Set(r, 100*random.Float64())
			}
		})
	}
	gpus[63].Outliers = []report.Outlier{{Severity: "critical"}}
	page := written(t, HTML, gpus...)
	assert.Less(t, len(page), 1<<20)
	assert.Equal(t, chartedGPUs, strings.Count(page, "<b>Power</b>"))
	assert.Contains(t, page[strings.Index(page, `id="gpu-63"`):], "<b>Power</b>")
}

func TestAPageNeedsNoReadings(t *testing.T) {
	nothing := func(int, *gpu.Sample) {}
	page := written(t, HTML, sampled(0, 0, nothing), sampled(1, 1, nothing, gpu.Process{PID: 7, Name: "<b>train"}))
	assert.NotContains(t, page, "NaN")
	assert.NotContains(t, page, `class="chart"`)
	assert.Contains(t, page, "&lt;b&gt;train")
}

func TestAStallBetweenTwoDrawnSamplesStillHasABand(t *testing.T) {
	g := sampled(0, 60000, func(_ int, s *gpu.Sample) { s.Set(gpu.Busy, 99) })
	g.Phases = []report.Phase{
		{Seconds: 30000.2, Bottleneck: "balanced"}, {Start: 30000.2, Seconds: 0.5, Bottleneck: "stalled"},
		{Start: 30000.7, Seconds: 29999.3, Bottleneck: "balanced"},
	}
	bands := timelineOf(g).Bands
	require.Len(t, bands, 3)
	assert.Equal(t, []any{"stalled", 300, 301}, []any{bands[1].Name, bands[1].first, bands[1].end})
}

func TestThePageCanDrawEveryPaint(t *testing.T) {
	for name, p := range paints {
		assert.Contains(t, styleSheet, "."+p.Hue+" { fill:", name)
		assert.Equal(t, p.Texture == "", p.Path() == "", name)
	}
}
