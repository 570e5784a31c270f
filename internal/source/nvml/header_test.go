package nvml

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

// go-nvml carries an edited copy of the header. Here its structs, ids and versions meet those of the CUDA toolkit's.
func TestAStandInBuiltOnNVIDIAsOwnHeaderIsRead(t *testing.T) {
	include := os.Getenv("GPUWHY_NVML_INCLUDE")
	if include == "" {
		testtools.Missing(t, "GPUWHY_NVML_INCLUDE")
	}
	const more = "hard_thermal_time 3\nrecovery_action 2\nlicensing 1\nlicensed 1\nprocess 5100009 8 1\nat 1 xid 48\n"
	play(t, standin.Scenario(t, "h100")+more, func(r *rig) {
		r.driver.RecompileAgainst(include)
		f := r.follow()
		f.pollAll(0, 1, 1)
		f.samples()
		o := f.rounds[1][0]

		assertReadings(t, readings{
			gpu.MemoryUsed: 62464 * gpu.MiB, gpu.Temperature: 64, gpu.TemperatureSlowdown: 89, gpu.Occupancy: 31,
			gpu.NVLinkReceive: 24000 * gpu.MiB, gpu.NVLinks: 18, gpu.HardThermalTime: 3, gpu.RecoveryAction: 2, gpu.VGPULicensed: 1,
		}, &o.Sample)
		assert.Len(t, o.Sample.BusyTrace, 6)
		assert.Equal(t, "00000000:10:00.0", o.Device.BusID)
		assert.Equal(t, []int{48}, codesOf(o))
		require.Len(t, o.Processes, 2)
		assert.Equal(t, gpu.Process{PID: 5100009, Memory: new(8.0 * gpu.MiB), Busy: new(1.0)}, o.Processes[1])
	})
}
