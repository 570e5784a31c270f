package gpu

import (
	"maps"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSampleBehavesLikeAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	var sample Sample
	want := map[Reading]float64{}
	for range 200 {
		r, value := Reading(random.IntN(int(readingCount))), random.Float64()
		sample.Set(r, value)
		want[r] = value
		require.Equal(t, want, maps.Collect(sample.All()))
	}
}

func TestAMissingReadingIsNotZero(t *testing.T) {
	var sample Sample
	sample.Set(Power, math.NaN())
	sample.Set(Busy, 0)

	assert.False(t, sample.Has(Power))
	assert.True(t, math.IsNaN(sample.Value(Power)))
	assert.Zero(t, sample.Value(Power, Busy))
}

func TestALongTrackIsBoundedAndKeepsItsDutyCycle(t *testing.T) {
	builder := NewTrackBuilder(Device{}, 2000)
	for i := range 100_000 {
		sample := Sample{Time: time.Unix(int64(i), 0)}
		sample.SetFlag(Busy, i%4 == 0)
		builder.Add(sample)
	}
	samples := builder.Track().Samples
	busy := 0.0
	for _, sample := range samples {
		busy += sample.Value(Busy)
	}

	assert.LessOrEqual(t, len(samples), 2000)
	assert.InDelta(t, 0.25, busy/float64(len(samples)), 0.04)
	assert.Equal(t, []int64{0, 99_999}, []int64{samples[0].Time.Unix(), samples[len(samples)-1].Time.Unix()})
}
