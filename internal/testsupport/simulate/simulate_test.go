package simulate

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func TestASeedGivesTheSameRecordings(t *testing.T) {
	first, again, other := Cases(1), Cases(1), Cases(2)
	assert.Equal(t, first, again)
	assert.NotEqual(t, first[0].Recording, other[0].Recording)
	assert.Contains(t, first[0].Recording.Notes[0], "Synthetic")
}

func TestTheGovernorKeepsTheCardInsideItsLimits(t *testing.T) {
	last := func(g GPU) gpu.Sample {
		g.Card, g.Work = A100, Steady(DenseMatmul)
		return Record(1, time.Minute, time.Second, g).Tracks[0].Samples[59]
	}
	capped := last(GPU{PowerLimit: 200})
	assert.InEpsilon(t, 200, capped.Value(gpu.Power), 0.05)
	assert.Less(t, capped.Value(gpu.SMClock), 0.8*A100.BoostClock)
	assert.Positive(t, capped.Value(gpu.EventPowerCap))

	hot := last(GPU{Cooling: always(2.5)})
	assert.InDelta(t, A100.ThrottleAt, hot.Value(gpu.Temperature), 2)
	assert.Less(t, hot.Value(gpu.Power), 0.7*A100.Limit)
	assert.Positive(t, hot.Value(gpu.EventSoftThermal))
}
