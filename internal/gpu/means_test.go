package gpu_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func TestMeansCountEachReadingOnlyWhereItWasRead(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	readings := []gpu.Reading{gpu.Busy, gpu.Power, gpu.DRAMActive}
	var whole gpu.Means
	var sums, seconds [3]float64
	for range 20 {
		var piece gpu.Means
		for range 1 + random.IntN(5) {
			var s gpu.Sample
			span := 0.1 + random.Float64()
			for i, r := range readings {
				if value := 100 * random.Float64(); random.IntN(4) > 0 {
					s.Set(r, value)
					sums[i], seconds[i] = sums[i]+value*span, seconds[i]+span
				}
			}
			piece.Add(&s, span)
		}
		whole.Join(&piece)
	}
	for i, r := range readings {
		assert.InDelta(t, sums[i]/seconds[i], whole.Value(r), 1e-9)
	}
	assert.False(t, whole.Has(gpu.Fan))
}
