package nvml

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

// live takes the source through the states as the monitor would, with a count of the GPUs in each.
func (r *rig) live(states ...string) {
	for i, state := range states {
		second := float64(i) * rediscoverEvery.Seconds()
		r.set(second, state)
		for range 2 {
			if r.source == nil {
				if r.source, _ = Open(r.t.Context(), Options{Timeout: patient}); r.source == nil {
					break
				}
				r.t.Cleanup(r.source.Close)
			}
			if _, err := r.source.Poll(r.t.Context(), timeAt(second)); err == nil {
				break
			}
			r.source.Close()
			r.source = nil
		}
	}
}

func TestOnlyWhatARestartCuresAsksForOne(t *testing.T) {
	const (
		one, two = "", "gpus 2\n"
		absent   = "fail * DRIVER_NOT_LOADED"
		mismatch = "fail * LIB_RM_VERSION_MISMATCH"
		unknown  = "fail * UNKNOWN"
	)
	for name, c := range map[string]struct {
		states []string
		cause  string
	}{
		"upgraded":                        {[]string{one, absent, mismatch}, "differ in version"},
		"upgraded between two polls":      {[]string{one, mismatch}, "differ in version"},
		"upgraded before the first read":  {[]string{absent, mismatch}, "differ in version"},
		"access lost":                     {[]string{one, unknown}, "lost its GPUs"},
		"access lost, seen on reconnect":  {[]string{one, absent, unknown}, "lost its GPUs"},
		"access lost to every GPU":        {[]string{two, two + "gpu 0-1 " + unknown}, "lost its GPUs"},
		"access denied":                   {[]string{one, "gpu 0 fail * OPERATING_SYSTEM"}, "device rules"},
		"permission withdrawn":            {[]string{one, "fail * NO_PERMISSION"}, "no permission"},
		"mismatch from the start":         {states: []string{mismatch, mismatch}},
		"no access from the start":        {states: []string{unknown, unknown}},
		"no GPU readable from the start":  {states: []string{two + "gpu 0-1 " + unknown, two + "gpu 0-1 " + unknown}},
		"no access once the driver comes": {states: []string{absent, unknown}},
		"driver unloaded":                 {states: []string{one, absent}},
		"no GPUs left":                    {states: []string{one, "gpus 0"}},
		"every GPU lost":                  {states: []string{two, two + "gpu 0-1 fail * GPU_IS_LOST"}},
		"one GPU of two broken":           {states: []string{two, two + "gpu 0 " + unknown}},
		"the only GPU broken":             {states: []string{one, "gpu 0 " + unknown}},
		"a fault that passed":             {states: []string{one, unknown, one}},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, standin.Scenario(t, "t4"), func(r *rig) {
				r.live(c.states...)
				if c.cause == "" {
					assert.NoError(t, NeedsRestart(0))
					return
				}
				assert.ErrorContains(t, NeedsRestart(0), c.cause)
				assert.NoError(t, NeedsRestart(time.Hour), "it has not lasted")
			})
		})
	}
}

func TestAMismatchFromTheStartAsksForARestartOnceTheLibraryIsReplaced(t *testing.T) {
	play(t, standin.Scenario(t, "t4")+"fail * LIB_RM_VERSION_MISMATCH", func(r *rig) {
		r.live("")
		require.NoError(t, NeedsRestart(0))

		require.NoError(t, os.Remove(r.driver.Library))
		r.live("")
		assert.ErrorContains(t, NeedsRestart(0), "differ in version")
	})
}
