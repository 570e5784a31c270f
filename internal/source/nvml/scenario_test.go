package nvml

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

func TestOnARunningClock(t *testing.T) {
	t.Parallel()
	standin.Run(t, standin.Scenario(t, "h100")+"power_cap_time +0.5/s", func(*standin.Driver) {
		r := &rig{t: t}
		backlog, s := r.follow().backlog, new(gpu.Sample)
		r.eventually(func() bool {
			all, err := r.source.Poll(t.Context(), time.Now())
			require.NoError(t, err)
			for _, round := range append(backlog.Add(t.Context(), all), backlog.Flush(t.Context())...) {
				s = &round[0].Sample
			}
			return len(s.BusyTrace) > 0 && s.Has(gpu.Occupancy)
		})

		assertReadings(t, readings{gpu.Occupancy: 31}, s)
		assert.InDelta(t, 99.5, s.Value(gpu.Busy), 0.5)
		assert.InDelta(t, 50, s.Value(gpu.EventPowerCap), 1)
	})
}

func TestTheManualsScenarioPlays(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/development/testing.md")
	require.NoError(t, err)
	play(t, strings.Split(string(manual), "```")[1], func(r *rig) {
		all := r.poll(45)
		require.Len(t, all, 9)

		assertReadings(t, readings{gpu.Busy: 95, gpu.Energy: 5000 + 45*250}, &all[0].Sample)
		assert.Len(t, all[4].XIDs, 100)
		assertReadings(t, readings{gpu.MemoryTotal: 19968 * gpu.MiB}, &all[6].Sample)
		assert.ErrorContains(t, all[7].Err, "fallen off the bus")
		assertReadings(t, readings{gpu.Energy: 5000 + 60*250 + 10*90}, r.sample(70, "gpus 7"))
	})
}
