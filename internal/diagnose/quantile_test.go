package diagnose

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestQuantileAgreesWithSorting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var points []point
		var repeated []float64
		for range 1 + random.IntN(40) {
			value, weight := float64(random.IntN(12)), 1+random.IntN(3)
			points = append(points, point{value, float64(weight)})
			repeated = append(repeated, slices.Repeat([]float64{value}, weight)...)
		}
		slices.Sort(repeated)
		assert.Equal(t, repeated[0], quantileOf(points, 0))
		assert.Equal(t, repeated[(len(repeated)-1)/2], quantileOf(points, 0.5))
		assert.Equal(t, repeated[len(repeated)-1], quantileOf(points, 1))
	}
	assert.False(t, known(quantileOf(nil, 0.5)))
}
