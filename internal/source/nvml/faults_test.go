package nvml

import (
	"context"
	"os"
	"runtime"
	"testing"
	"time"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

func TestAGPUThatFailsKeepsItsNameAndRecovers(t *testing.T) {
	play(t, standin.Scenario(t, "a30")+"gpus 3", func(r *rig) {
		healthy := r.poll(0)[1].Device
		second := 0.0
		for code, words := range map[string]string{"GPU_IS_LOST": "fallen off the bus", "RESET_REQUIRED": "needs a reset", "UNKNOWN": "unknown error"} {
			for range 2 {
				second++
				all := r.poll(second, "gpu 1 fail * "+code)
				require.Len(t, all, 3)
				assert.ErrorContains(t, all[1].Err, words)
				assert.Equal(t, healthy, all[1].Device)
				assert.True(t, all[1].Sample.Empty())
				assert.Nil(t, all[1].Processes)
				assertReadings(t, readings{gpu.PowerLimit: 165, gpu.SMClock: 1440}, &all[2].Sample)
			}
			second++
			back := r.poll(second)[1]
			require.NoError(t, back.Err)
			assertReadings(t, readings{gpu.PowerLimit: 165, gpu.MaxSMClock: 1440}, &back.Sample)
		}
	})
}

func TestAGPUThatFailsFromTheStartIsListed(t *testing.T) {
	play(t, standin.Scenario(t, "a30")+"gpus 2", func(r *rig) {
		all := r.poll(0, "gpu 0 fail * NO_PERMISSION")
		assert.ErrorContains(t, all[0].Err, "no permission")
		assert.Equal(t, "gpu-0", all[0].Device.ID())
		assert.NoError(t, all[1].Err)

		assert.Equal(t, firstUUID, r.poll(1)[0].Device.ID())
	})
}

func TestAReadingThatFailsIsAbsentUntilItReturns(t *testing.T) {
	play(t, standin.Scenario(t, "a30"), func(r *rig) {
		assertAbsent(t, r.sample(0, "max_sm_clock UNKNOWN"), gpu.MaxSMClock)
		s := r.sample(5, "power NOT_SUPPORTED", "memory_temperature NOT_SUPPORTED", "power_limit UNKNOWN", "energy TIMEOUT")
		assertAbsent(t, s, gpu.Power, gpu.MemoryTemperature, gpu.PowerLimit, gpu.Energy)
		assertReadings(t, readings{gpu.MaxSMClock: 1440}, s)

		assertReadings(t, readings{gpu.Power: 41, gpu.MemoryTemperature: 57, gpu.PowerLimit: 165, gpu.Energy: 2150890}, r.sample(10))
	})
}

func TestAGPUThatHangsGetsNoMoreCallsAndStillDeliversXIDs(t *testing.T) {
	play(t, "gpus 2\npower 50\ntrace", func(r *rig) {
		const hang = "gpu 0 hang nvmlDeviceGetPowerUsage"
		r.poll(0)
		r.source.timeout = impatient
		r.poll(1, hang)
		r.source.timeout = patient // a poll that waited for the GPU again would outlast the test
		r.eventually(func() bool {
			return r.driver.Calls()["nvmlDeviceGetPowerUsage"] == 4 && library.gpus[1].readings.idle()
		})

		for second := 2.0; second < 5; second++ {
			all := r.poll(second, hang, "at 4 gpu 0 xid 119")
			assert.ErrorIs(t, all[0].Err, gpu.ErrNoAnswer)
			assert.Equal(t, firstUUID, all[0].Device.UUID)
			assert.Equal(t, second == 4, len(all[0].XIDs) == 1)
			assertReadings(t, readings{gpu.Power: 50}, &all[1].Sample)
		}
		assert.Equal(t, 4+3, r.driver.Calls()["nvmlDeviceGetPowerUsage"])

		r.set(5)
		r.eventually(library.gpus[0].readings.idle)
		assertReadings(t, readings{gpu.Power: 50}, r.sample(5))
	})
}

func TestThePollThatAGPUHangsInStillHasTheOthers(t *testing.T) {
	play(t, "gpus 16\npower 50", func(r *rig) {
		r.poll(0)
		r.source.timeout = 2 * time.Second
		all := r.poll(1, "gpu 0 hang nvmlDeviceGetPowerUsage")

		require.Len(t, all, 16)
		assert.ErrorIs(t, all[0].Err, gpu.ErrNoAnswer)
		for _, o := range all[1:] {
			assertReadings(t, readings{gpu.Power: 50}, &o.Sample)
		}
	})
}

func TestCloseAbandonsAStuckCallAndTheNextSourceAvoidsIt(t *testing.T) {
	play(t, "gpus 2\npower 50\ntrace\ngpu 0 hang nvmlDeviceGetPowerUsage", func(r *rig) {
		r.open(Options{Timeout: patient})
		r.source.timeout = 2 * impatient
		assert.Equal(t, firstUUID, r.poll(0)[0].Device.UUID)
		r.source.Close()

		r.open(Options{Timeout: patient})
		all := r.poll(1)
		assert.ErrorIs(t, all[0].Err, gpu.ErrNoAnswer)
		assert.NoError(t, all[1].Err)
		assert.Equal(t, 1, r.driver.Calls()["nvmlInit_v2"])
		assert.Zero(t, r.driver.Calls()["nvmlShutdown"])
	})
}

func TestCloseCutsAPollShort(t *testing.T) {
	play(t, "power 50\ntrace\nhang nvmlDeviceGetPowerUsage", func(r *rig) {
		r.open(Options{Timeout: 10 * patient})
		polled := make(chan error)
		go func() {
			_, err := r.source.Poll(t.Context(), epoch)
			polled <- err
		}()
		r.eventually(func() bool { return r.driver.Calls()["nvmlDeviceGetPowerUsage"] == 1 })
		r.source.Close()

		assert.ErrorIs(t, <-polled, context.Canceled)
		_, err := r.source.Poll(t.Context(), epoch)
		assert.ErrorIs(t, err, errClosed)
	})
}

func TestCloseLeavesNothingBehind(t *testing.T) {
	play(t, standin.Scenario(t, "h100")+"gpus 2\ntrace", func(r *rig) {
		descriptors := func() int {
			open, err := os.ReadDir("/proc/self/fd")
			require.NoError(t, err)
			return len(open)
		}
		cycle := func() {
			r.open(Options{Timeout: patient, KernelLog: r.driver.Library})
			r.poll(0)
			r.poll(1, "gpu 1 fail * GPU_IS_LOST")
			r.poll(2)
			r.source.Close()
		}
		goroutines := runtime.NumGoroutine()
		cycle()
		r.eventually(func() bool { return runtime.NumGoroutine() <= goroutines })
		open := descriptors()
		cycle()
		r.eventually(func() bool { return runtime.NumGoroutine() <= goroutines })

		assert.Equal(t, open, descriptors())
		calls := r.driver.Calls()
		assert.Equal(t, []int{2, 2}, []int{calls["nvmlInit_v2"], calls["nvmlShutdown"]})
		assert.Equal(t, []int{12, 12}, []int{calls["nvmlGpmSampleAlloc"], calls["nvmlGpmSampleFree"]})
		assert.Equal(t, calls["nvmlEventSetCreate"], calls["nvmlEventSetFree"])
	})
}

func TestADriverThatGoesAwayEndsThePollAndCanBeOpenedAgain(t *testing.T) {
	play(t, standin.Scenario(t, "a30")+"gpus 2", func(r *rig) {
		r.poll(0)
		for _, second := range []float64{1, 10} { // as the GPUs tell it, and as the count does
			_, err := r.tryPoll(second, "fail * DRIVER_NOT_LOADED")
			require.ErrorContains(t, err, "not loaded")
		}
		r.source.Close()

		r.set(11, "driver 580.95.05")
		r.open(Options{Timeout: patient})
		assert.Equal(t, "580.95.05", r.poll(11)[1].Device.Driver)
	})
}

func TestTheOnlyGPUBeingLostIsNotTheDriverBeingGone(t *testing.T) {
	play(t, standin.Scenario(t, "a30"), func(r *rig) {
		r.poll(0)
		assert.ErrorContains(t, r.poll(10, "fail * GPU_IS_LOST")[0].Err, "fallen off the bus")
	})
}

func TestAPanicInTheBindingIsAFailedCall(t *testing.T) {
	play(t, "power 50", func(r *rig) {
		r.poll(0)
		assert.Equal(t, ml.ERROR_UNKNOWN, invoke("nvmlDeviceGetProcessUtilization", func() ml.Return { panic("slice bounds out of range") }))
	})
}
