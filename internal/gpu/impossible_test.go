package gpu_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func TestImpossibleReadingsAreDropped(t *testing.T) {
	type readings = map[gpu.Reading]float64
	for name, c := range map[string]struct {
		given, kept readings
	}{
		"out of range":          {readings{gpu.Busy: 686103, gpu.Temperature: 82505, gpu.Power: 70}, readings{gpu.Power: 70}},
		"a counter's overshoot": {readings{gpu.SMActive: 108}, readings{gpu.SMActive: 100}},
		"far over any limit":    {readings{gpu.Power: 593, gpu.PowerLimitMax: 175}, readings{gpu.PowerLimitMax: 175}},
		"a spike":               {readings{gpu.Power: 97, gpu.PowerLimitMax: 70}, readings{gpu.Power: 97, gpu.PowerLimitMax: 70}},
		"over a lowered limit":  {readings{gpu.Power: 91, gpu.PowerLimit: 30}, readings{gpu.Power: 91, gpu.PowerLimit: 30}},
		"more than all memory":  {readings{gpu.MemoryUsed: 9e10, gpu.MemoryTotal: 8e9}, readings{gpu.MemoryTotal: 8e9}},
	} {
		var s gpu.Sample
		for r, value := range c.given {
			s.Set(r, value)
		}
		dropped := slices.Collect(s.DropImpossible().All())
		assert.Equal(t, c.kept, maps.Collect(s.All()), name)
		assert.Len(t, dropped, len(c.given)-len(c.kept), name)
	}
}
