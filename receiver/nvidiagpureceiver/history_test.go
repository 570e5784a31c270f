package nvidiagpureceiver

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
)

func TestABadHistorySettingIsNamed(t *testing.T) {
	for yaml, message := range map[string]string{
		`{history: {interval: 600}}`:                                      "interval must be",
		`{history: {retention: 400}}`:                                     "retention must be",
		`{history: {path: a}, nvml: {enabled: false}, replay: {path: b}}`: "history needs nvml",
	} {
		_, err := load(t, yaml)
		assert.ErrorContains(t, err, message, yaml)
	}
}

func TestAnEntryHasTheWorstHealthAndTheCommonestVerdict(t *testing.T) {
	h := historian{pending: map[string]*pendingEntry{}}
	for i, verdict := range []diagnose.Verdict{diagnose.ComputeBound, diagnose.ThermalThrottled, diagnose.ComputeBound, diagnose.Idle} {
		var g monitor.GPU
		g.Verdict, g.Health = verdict, &diagnose.Health{Score: []int{100, 75, 100, 100}[i]}
		h.take([]monitor.GPU{g})
	}
	entries := h.entries()
	require.Len(t, entries, 1)
	assert.Equal(t, diagnose.ComputeBound, entries[0].Assessment.Verdict)
	assert.Equal(t, 75, entries[0].Assessment.Health.Score)
	assert.Empty(t, h.entries())
}
