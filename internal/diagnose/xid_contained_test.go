package diagnose_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// GpuwhyGPUUnhealthy pages at a health under 50.
func TestAContainedMemoryErrorLeavesAGPUInService(t *testing.T) {
	const erringFrom, end = 100, 1200
	for name, c := range map[string]struct {
		xids      map[int]int // by second
		inService bool
	}{
		"contained":                      {map[int]int{100: 94, 101: 63}, true},
		"the XID comes before the count": {map[int]int{90: 94}, true},
		"no XID":                         {nil, false},
		"a later one is not contained":   {map[int]int{100: 94, 200: 95}, false},
		"an earlier one is unexplained":  {map[int]int{250: 94}, false},
	} {
		judge := newLive(diagnose.DefaultWindow)
		for second := range end {
			errors := float64(min(1, second/erringFrom))
			o := gpu.Observation{Sample: sound.with(readings{gpu.ECCUncorrected: errors, gpu.RemapPending: errors}).at(time.Duration(second) * time.Second)}
			if code := c.xids[second]; code != 0 {
				o.XIDs = []gpu.XID{{Code: code}}
			}
			// While the XIDs are recent, and when they are forgotten.
			if a := observe(judge, o)[0]; second == 300 || second == end-1 {
				assert.Equal(t, c.inService, a.Health.Score >= 50, "%s, at %d s: %v", name, second, a.Health.Deductions)
				assert.Contains(t, names(a.Faults), "ecc_uncorrected", name)
			}
		}
	}
}
