package nvidiagpureceiver

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
)

func TestAPauseEndsNoSeriesUntilTheGPUIsUnreadable(t *testing.T) {
	s := scraperFor(t, "{}")
	s.convert(oneGPU(func(*monitor.GPU) {}))
	paused := oneGPU(func(g *monitor.GPU) { g.Sample, g.Err = gpu.Sample{}, gpu.ErrNoAnswer })
	for range 2 {
		assert.InDelta(t, 100, pointsNamed(s.convert(paused), "hw.power")[0].DoubleValue(), 0)
	}
	require.Error(t, paused[0].GPUs[0].Err, "a published state stays as it is")

	paused[0].GPUs[0].Faults = []diagnose.Finding{{Name: diagnose.FindingUnreadable}}
	assert.True(t, pointsNamed(s.convert(paused), "hw.power")[0].Flags().NoRecordedValue())
}

func TestImpossibleReadingsHaveNoSeriesUntilThereIsOne(t *testing.T) {
	s := scraperFor(t, "{}")
	assert.Empty(t, pointsNamed(s.convert(oneGPU(func(*monitor.GPU) {})), "gpuwhy.impossible_readings"))
	points := pointsNamed(s.convert(oneGPU(func(g *monitor.GPU) { g.ImpossibleCounts = map[gpu.Reading]int64{gpu.Busy: 4} })), "gpuwhy.impossible_readings")
	require.Len(t, points, 1)
	assert.EqualValues(t, 4, points[0].IntValue())
	assert.Equal(t, "busy_pct", points[0].Attributes().AsRaw()["reading"])
}

func TestInvalidTextReachesNoLabel(t *testing.T) {
	sources := oneGPU(func(g *monitor.GPU) { g.Device.Name = "A\xff\xfe" })
	assert.Equal(t, "A\ufffd", pointsNamed(scraperFor(t, "{}").convert(sources), "hw.power")[0].Attributes().AsRaw()["hw.name"])

	record := newRecord(monitor.Event{Finding: &diagnose.Finding{Detail: "\xff"}, Advice: []diagnose.Advice{{Title: "\xff"}}})
	assert.Equal(t, "GPU 0: \ufffd", record.Body().Str())
	assert.Equal(t, "\ufffd", record.Attributes().AsRaw()["advice"].([]any)[0].(map[string]any)["title"])
}
