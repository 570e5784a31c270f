package nvml

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

func labels(observations []gpu.Observation) []string {
	var all []string
	for _, o := range observations {
		all = append(all, o.Device.Label())
	}
	return all
}

func TestGPUsComeAndGo(t *testing.T) {
	play(t, "power 50", func(r *rig) {
		require.Len(t, r.poll(0), 1)
		many := r.poll(10, "gpus 80", "gpu 79 power 79")
		require.Len(t, many, 80)
		assert.Equal(t, 79, many[79].Device.Index)
		assertReadings(t, readings{gpu.Power: 79}, &many[79].Sample)

		left := r.poll(20, "uuid GPU-other", "name Other", "power_default 300")
		require.Len(t, left, 80)
		assert.ErrorIs(t, left[1].Err, gpu.ErrGone)
		assert.Equal(t, []string{"GPU-other", "Other"}, []string{left[0].Device.UUID, left[0].Device.Name})
		assertReadings(t, readings{gpu.PowerLimitDefault: 300}, &left[0].Sample)

		_, err := r.tryPoll(30, "gpus 0")
		assert.ErrorIs(t, err, errNoGPUs)
	})
}

func TestAGPUThatLeavesTheListIsMissedUntilItIsBack(t *testing.T) {
	play(t, "gpus 3\npower 50", func(r *rig) {
		before := r.poll(0)
		middleLeft := []string{"gpus 2", "gpu 1 bus_id 0000:12:00.0", "gpu 1 uuid " + before[2].Device.UUID}
		for second := 1.0; second <= 2; second++ {
			all := r.poll(second, middleLeft...)
			require.Len(t, all, 3)
			assert.NoError(t, all[1].Err)
			assert.Equal(t, before[1].Device, all[2].Device)
			assert.ErrorIs(t, all[2].Err, gpu.ErrGone)

			r.source.Close()
			r.open(Options{Timeout: patient})
		}

		back := r.poll(3, "gpu 0 fail * GPU_IS_LOST")
		require.Len(t, back, 3, "a GPU that cannot say who it is has not left")
		assert.Equal(t, before[0].Device, back[0].Device)
		assert.NoError(t, back[1].Err)
		assert.NoError(t, back[2].Err)
	})
}

func TestMIGInstancesAreDevicesOfTheirOwn(t *testing.T) {
	play(t, standin.Scenario(t, "a100-mig")+"gpus 2\ngpu 1 mig_mode 0", func(r *rig) {
		all := r.poll(0)
		require.Equal(t, []string{"GPU 0", "GPU 0 MIG 2/0", "GPU 0 MIG 3/0", "GPU 0 MIG 9/0", "GPU 1"}, labels(all))

		assert.True(t, all[0].Device.Partitioned)
		assert.False(t, all[4].Device.Partitioned)
		assertReadings(t, readings{gpu.Power: 231}, &all[0].Sample)
		assertAbsent(t, &all[0].Sample, gpu.Busy, gpu.RemapFailed)
		assert.Equal(t, gpu.Device{
			UUID: "MIG-00000000-0000-0002-0000-000000000000", Name: "NVIDIA A100-SXM4-40GB MIG 3g.20gb",
			BusID: "00000000:10:00.0", Driver: "575.57.08", CUDA: "12.9", Parent: firstUUID, Instance: "2/0", Origin: gpu.Origin{Kind: gpu.FromDriver},
		}, all[1].Device)
		assertReadings(t, readings{gpu.MemoryUsed: 15360 * gpu.MiB, gpu.MemoryTotal: 19968 * gpu.MiB}, &all[1].Sample)
		assertAbsent(t, &all[1].Sample, gpu.Busy, gpu.Power)
		assert.Equal(t, []gpu.Process{{PID: 5100005, Memory: new(15320.0 * gpu.MiB)}}, all[1].Processes)
		assert.Equal(t, []gpu.Process{}, all[3].Processes)

		for second := 1.0; second < 3; second++ {
			lost := r.poll(second, "gpu 0 fail * GPU_IS_LOST")
			require.Equal(t, labels(all), labels(lost))
			assert.Error(t, lost[3].Err)
		}
	})
}

func TestMIGIsReconfigured(t *testing.T) {
	play(t, standin.Scenario(t, "a100-mig")+"busy 80", func(r *rig) {
		r.poll(0)
		assert.Equal(t, []string{"GPU 0", "GPU 0 MIG 2/0", "GPU 0 MIG 9/0"}, labels(r.poll(1, "mig 1 instance NOT_FOUND")))
		assert.Equal(t, []string{"GPU 0", "GPU 0 MIG 1/0", "GPU 0 MIG 3/0", "GPU 0 MIG 9/0"}, labels(r.poll(10, "mig 0 instance 1 0")))

		whole := r.poll(20, "mig_mode 0")
		require.Len(t, whole, 1)
		assert.False(t, whole[0].Device.Partitioned)
		assertReadings(t, readings{gpu.Busy: 80}, &whole[0].Sample)
	})
}

func TestGPMMeasuresEachMIGInstance(t *testing.T) {
	const counters = "gpm 1\nmig 0 gpm_busy 90\nmig 0 sm_active 70\nmig 1 gpm_busy 20\nmig 1 sm_active nan"
	play(t, standin.Scenario(t, "a100-mig")+counters, func(r *rig) {
		r.poll(0)
		all := r.poll(1)
		assertReadings(t, readings{gpu.Busy: 90, gpu.SMActive: 70}, &all[1].Sample)
		assertReadings(t, readings{gpu.Busy: 20}, &all[2].Sample)
		assertAbsent(t, &all[2].Sample, gpu.SMActive)

		all = r.poll(10, "mig 0 uuid MIG-with-the-same-ids")
		assertAbsent(t, &all[1].Sample, gpu.Busy)
		assertReadings(t, readings{gpu.Busy: 20}, &all[2].Sample)
	})
}
