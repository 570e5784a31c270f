package diagnose

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func TestAPanicInARuleFailsOneGPUVisibly(t *testing.T) {
	isSecond := func(e *evidence) float64 { return takeIf(e.card.Index == 1) }
	for name, faulty := range map[string]*rule{
		"in taking":     {from: kernels, take: func(e *evidence) float64 { return []float64{0}[e.card.Index] }},
		"in explaining": {from: kernels, use: Working, verdict: Balanced, take: isSecond, explain: func(*evidence) *claim { panic("no words") }},
	} {
		t.Run(name, func(t *testing.T) {
			sound := rules
			rules = slices.Concat([]*rule{faulty}, sound)
			t.Cleanup(func() { rules = sound })

			live, recorded := NewJudge(Options{Live: true}), NewJudge(Options{})
			for second := range 60 {
				sample := gpu.Sample{Time: time.Unix(int64(second), 0)}
				sample.Set(gpu.Busy, 99)
				sample.Set(gpu.MemoryBusy, 95)
				round := []gpu.Observation{{Sample: sample}, {Device: gpu.Device{Index: 1}, Sample: sample}}
				live.Observe(round)
				recorded.Observe(round)
			}
			whole := recorded.Finish()
			for _, all := range [][]Assessment{live.Current(), {whole["gpu-0"], whole["gpu-1"]}} {
				assert.Equal(t, MemoryBandwidthBound, all[0].Verdict)
				assert.Empty(t, all[0].Faults)
				assert.Equal(t, Unknown, all[1].Verdict)
				require.Len(t, all[1].Faults, 1)
				assert.Contains(t, all[1].Detail, "gpuwhy failed while judging this GPU")
				assert.Equal(t, "Report this fault in gpuwhy", all[1].Recommendations[0].Title)
			}
			assert.InDelta(t, 60, whole["gpu-1"].Time.Total(), 1e-6)
		})
	}
}

func TestEveryRuleHasItsOwnName(t *testing.T) {
	names := Rules()
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(names))), len(names))
}
