package render

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/report"
)

func TestTheHostIsDrawnAgainstTheTighterOfItsLimits(t *testing.T) {
	samples := []gpu.Sample{{Time: time.Unix(0, 0)}, {Time: time.Unix(1, 0)}}
	for reading, value := range map[gpu.Reading]float64{gpu.HostCPU: 1.5, gpu.HostCores: 16, gpu.HostQuota: 2, gpu.HostBlocked: 1, gpu.HostWrite: 4096} {
		samples[1].Set(reading, value)
	}
	axis, drawn := timeAxis{clock: report.Clock{Start: samples[0].Time}, seconds: 2, columns: 10}, map[string]string{}
	for _, spec := range chartSpecs {
		if c, ok := spec.draw(samples, axis.place(samples), axis); ok {
			for _, l := range c.Lines {
				drawn[c.Title+": "+l.Name] = l.Summary
			}
		}
	}
	assert.Equal(t, map[string]string{"Host CPU: the job": "1.5", "Host CPU: allowed": "2", "Host waits: for I/O": "1"}, drawn)
}
