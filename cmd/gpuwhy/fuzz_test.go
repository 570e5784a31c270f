package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// FuzzFlags gives one text to each flag that we parse. What a flag prints must read back the same, as run hands flags on.
func FuzzFlags(f *testing.F) {
	for _, seed := range []string{"0,1, 2,,1", "ALL", "-1", "critical, Health-Below-75", "2.5", "1e300", "NaN", "3s", "[::1]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var gpus, sameGPUs selection
		if gpus.Set(text) == nil {
			require.NoError(t, sameGPUs.Set(gpus.String()))
			require.Equal(t, gpus, sameGPUs)
		}
		var failOn conditions
		if failOn.Set(text) == nil {
			require.Subset(t, conditionNames(), failOn.names)
			require.True(t, failOn.healthBelow <= 100 && (len(failOn.names) > 0 || failOn.healthBelow > 0))
		}
		var interval, sameInterval secondsOrDuration
		if interval.Set(text) == nil {
			require.GreaterOrEqual(t, time.Duration(interval), 100*time.Millisecond)
			require.NoError(t, sameInterval.Set(interval.String()))
			require.Equal(t, interval, sameInterval)
		}
	})
}
