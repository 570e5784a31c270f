package monitor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func TestSumsGiveTheMeanSinceTheLastLook(t *testing.T) {
	l := newLedger(time.Minute)
	poll := func(second int64, busy float64) GPU {
		o := gpu.Observation{Sample: gpu.Sample{Time: time.Unix(second, 0)}}
		o.Sample.Set(gpu.Busy, busy)
		o.Impossible = o.Sample.DropImpossible()
		l.Observe([]gpu.Observation{o})
		return l.GPUs()[0]
	}
	poll(1, 50)
	before := poll(2, 50)
	poll(5, 100)
	poll(6, 686103)
	now := poll(7, 0)
	var means gpu.Sample
	now.Sums.SetMeans(&means, &before.Sums)
	assert.InDelta(t, 75, means.Value(gpu.Busy), 0)
	assert.False(t, means.Has(gpu.Power))
	assert.Equal(t, map[gpu.Reading]int64{gpu.Busy: 1}, now.ImpossibleCounts)
	assert.Empty(t, before.ImpossibleCounts)
}

func TestAnXIDFromBeforeTheStartIsLoggedAndNotCounted(t *testing.T) {
	l, at := newLedger(time.Minute), time.Unix(1e6, 0)
	l.Observe([]gpu.Observation{{Sample: gpu.Sample{Time: at}, XIDs: []gpu.XID{
		{Time: at, Code: 145, Fatal: true}, {Time: at.Add(-time.Hour), Code: 79, BeforeStart: true},
	}}})
	g := l.GPUs()[0]
	assert.Equal(t, map[int]int64{145: 1}, g.XIDCounts)
	assert.Equal(t, 145, g.LastXID)
	events := changes("nvml", &GPU{}, &g)
	assert.Equal(t, diagnose.Critical, events[0].Finding.Severity)
	assert.Equal(t, diagnose.Warning, events[1].Finding.Severity)
	assert.Equal(t, time.Hour, events[1].Age)
}
