package nvml

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

func TestProcessesAreNotListedWhereTheDriverWouldOverrunTheList(t *testing.T) {
	for driver, want := range map[string]int{"525.147.05": 3, "535.54.03": 0, "535.86.10": 0, "535.104.05": 3, "unknown": 3} {
		t.Run(driver, func(t *testing.T) {
			play(t, "power 50\nprocess 5100001 10\nprocess 5100002 20\nprocess 5100003 30\ndriver "+driver, func(r *rig) {
				o := r.poll(0)[0]
				require.NoError(t, o.Err)
				assert.Len(t, o.Processes, want)
				assert.Equal(t, want == 0, o.Processes == nil, "whether the list is unknown")
			})
		})
	}
}

func TestAProcessThatFellIdleDoesNotGetItsOldLoadBack(t *testing.T) {
	play(t, "power 50\nprocess 5100001 10\nat 0-101 process 5100001 10 90", func(r *rig) {
		busyAt := func(second float64) *float64 { return r.poll(second)[0].Processes[0].Busy }
		assert.Equal(t, new(90.0), busyAt(96))
		assert.Equal(t, new(90.0), busyAt(101))
		assert.Nil(t, busyAt(106))
		assert.Nil(t, busyAt(111))
		assert.Equal(t, new(90.0), busyAt(50), "after the clock has stepped back")
	})
}

func TestFieldsWithNoTimestampStillGiveRates(t *testing.T) {
	play(t, "field_timestamps 0\nreasons 4\npower_cap_time +0.25/s\nnvlinks 12\nnvlink_received +600/s", func(r *rig) {
		r.poll(0)
		assertReadings(t, readings{gpu.EventPowerCap: 25, gpu.NVLinkReceive: 600 * gpu.MiB}, r.sample(2))
	})
}

func TestPCIeTrafficIsAskedForWhereGPMRefusesIt(t *testing.T) {
	play(t, standin.Scenario(t, "h100")+"gpm_pcie 0", func(r *rig) {
		r.poll(0)
		assertReadings(t, readings{gpu.Occupancy: 31, gpu.PCIeReceive: 1200e6, gpu.PCIeTransmit: 150e6}, r.sample(1))
	})
}
