package nvidiagpureceiver

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
)

func TestNVSonarsNamesCoverWholeLiveGPUsAndWhatWasRead(t *testing.T) {
	sources := oneGPU(func(g *monitor.GPU) { g.Verdict = diagnose.Stalled })
	instance := sources[0].GPUs[0]
	instance.Device.Instance = "1/0"
	sources[0].GPUs = append(sources[0].GPUs, instance)
	sources = append(sources, monitor.State{SourceID: monitor.SourceID{Name: live.NameReplay}, GPUs: sources[0].GPUs})

	metrics := scraperFor(t, "{names: [nvsonar]}").convert(sources)
	assert.Len(t, pointsNamed(metrics, "nvsonar_gpu_power_watts"), 1)
	assert.Equal(t, 1+9+2, metrics.DataPointCount(), "power, the types and the exporter's own")
	for _, point := range pointsNamed(metrics, "nvsonar_gpu_bottleneck") {
		assert.Equal(t, point.Attributes().AsRaw()["type"] == "data_starved", point.DoubleValue() == 1)
	}
}
