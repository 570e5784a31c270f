package nsys

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/trace"
)

func FuzzMetricNamesAndSelectors(f *testing.F) {
	f.Add("SMs Active [Throughput %]", DefaultMetrics)
	f.Add("SM Active", "sm_ a%e, ,(")
	f.Add("Tensor Active / FP16 Active [", "\xff%")
	f.Add("GPC Clock Frequency [MHz]", `\E[`)
	f.Fuzz(func(t *testing.T, stored, list string) {
		metrics := []metric{newMetric(0, trace.ClipName(stored))}
		for _, item := range ParseSelector(list) {
			i, names := item.pick(metrics)
			require.Equal(t, i < 0, len(names) == 0)
			for _, name := range names {
				require.Regexp(t, `^[a-z0-9_]+$`, name)
			}
		}
	})
}
