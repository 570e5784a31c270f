package job

import (
	"fmt"
	"math"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func at(second float64) time.Time { return time.Unix(1e9, 0).Add(time.Duration(second * 1e9)) }

func take(w *Watch, second int, readings map[gpu.Reading]float64) {
	s := gpu.Sample{Time: at(float64(second))}
	for r, value := range readings {
		s.Set(r, value)
	}
	w.Take(s.Time, []gpu.Observation{{Sample: s}})
}

func TestEnergy(t *testing.T) {
	none := math.NaN()
	for name, c := range map[string]struct {
		counter     []float64
		power, want float64
	}{
		"from the counter":        {[]float64{1000, 1100, 1400}, 7, 400},
		"from power":              {[]float64{none, none, none}, 250, 500},
		"over a counter's reset":  {[]float64{1000, 1100, 5}, 250, 350},
		"with neither, it is NaN": {[]float64{none, none}, none, none},
	} {
		w := NewWatch(at(0))
		for second, joules := range c.counter {
			take(w, second, map[gpu.Reading]float64{gpu.Busy: 90, gpu.Energy: joules, gpu.Power: c.power})
		}
		assert.Equal(t, fmt.Sprint(c.want), fmt.Sprint(w.Finish(at(3)).GPUs[0].Usage.Joules()), name)
	}
}

func TestALongJobKeepsItsPeakAndItsTime(t *testing.T) {
	const seconds = 5 * gpu.MaxSamplesEach
	w := NewWatch(at(0))
	for second := range seconds {
		take(w, second, map[gpu.Reading]float64{gpu.Busy: 0, gpu.Temperature: 40 + 50*float64(max(0, 1-(second-777)*(second-777)))})
	}
	g := w.Finish(at(seconds)).GPUs[0]
	assert.LessOrEqual(t, len(g.Samples), gpu.MaxSamplesEach)
	assert.Equal(t, 90.0, g.Usage.Peak(gpu.Temperature))
	require.Len(t, g.Phases, 1)
	assert.InEpsilon(t, seconds, g.Phases[0].Duration.Seconds(), 0.01)
}

func TestAPhaseIsJudgedOnItsOwnSamples(t *testing.T) {
	w := NewWatch(at(0))
	// In each ten seconds the GPU rests for four. The sample after a change still tells of the time before.
	for second := range 200 {
		busy := 100.0
		if second%10 > 6 || second%10 == 0 {
			busy = 0
		}
		take(w, second, map[gpu.Reading]float64{gpu.Busy: busy, gpu.MemoryBusy: 0.95 * busy, gpu.Power: 50 + 2*busy, gpu.PowerLimit: 300})
		switch now := at(float64(second) + 0.5); second % 10 {
		case 0:
			w.Enter(now, "step")
		case 5:
			w.Leave(now, "step")
			w.Enter(now, "save")
		case 9:
			w.Leave(now, "save")
			w.Leave(now, "never entered")
		}
	}
	phases := w.Finish(at(200)).Phases
	require.Len(t, phases, 2)
	assert.Equal(t, []any{"step", 20, 100 * time.Second}, []any{phases[0].Name, phases[0].Entries, phases[0].Duration})
	assert.Equal(t, diagnose.MemoryBandwidthBound, phases[0].Assessments[0].Verdict)
	assert.Equal(t, diagnose.Idle, phases[1].Assessments[0].Verdict)
}

func TestRoundsThatComeLateReachThePhaseOfTheirTime(t *testing.T) {
	w := NewWatch(at(0))
	w.Enter(at(0), "rest")
	w.Leave(at(10), "rest")
	w.Enter(at(10), "work")
	for second := range 21 {
		busy := float64(100 * (second / 11))
		take(w, second, map[gpu.Reading]float64{gpu.Busy: busy, gpu.MemoryBusy: 0.95 * busy, gpu.Power: 50 + 2*busy, gpu.PowerLimit: 300})
	}
	phases := w.Finish(at(20)).Phases
	require.Len(t, phases, 2)
	assert.Equal(t, diagnose.Idle, phases[0].Assessments[0].Verdict)
	assert.Equal(t, diagnose.MemoryBandwidthBound, phases[1].Assessments[0].Verdict)
}

func TestTooManyNamesAreNoted(t *testing.T) {
	w := NewWatch(at(0))
	for i := range MaxPhases + 1 {
		w.Enter(at(0), fmt.Sprint(i))
	}
	result := w.Finish(at(1))
	assert.Len(t, result.Phases, MaxPhases)
	assert.Contains(t, result.Notes[0], "first 256 names")
}

func TestDescends(t *testing.T) {
	assert.True(t, Descends(os.Getpid(), os.Getppid()))
	assert.False(t, Descends(os.Getppid(), os.Getpid()))
}
