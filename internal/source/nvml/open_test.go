package nvml

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

func TestOpenNamesTheCauseAndWorksOnceItIsGone(t *testing.T) {
	play(t, standin.Scenario(t, "t4")+"trace", func(r *rig) {
		for line, words := range map[string]string{
			"fail nvmlInit_v2 DRIVER_NOT_LOADED":       "modprobe nvidia",
			"fail nvmlInit_v2 LIB_RM_VERSION_MISMATCH": "differ in version",
			"fail nvmlInit_v2 NO_PERMISSION":           "no permission",
			"fail nvmlInit_v2 UNKNOWN":                 "container",
			"fail nvmlInit_v2 TIMEOUT":                 "error 10",
			"gpus 0":                                   "lists no GPUs",
		} {
			r.set(0, line)
			_, first := Open(r.t.Context(), Options{Timeout: patient})
			_, second := Open(r.t.Context(), Options{Timeout: patient})
			require.ErrorContains(t, first, words)
			assert.EqualError(t, second, first.Error())
		}
		assert.Equal(t, 2, r.driver.Calls()["nvmlShutdown"], "one for each Init that succeeded")

		r.set(0)
		assertReadings(t, readings{gpu.Busy: 98}, r.sample(0))
	})
}

func TestALibraryThatAppearsLaterIsPickedUp(t *testing.T) {
	play(t, standin.Scenario(t, "t4"), func(r *rig) {
		options := Options{LibraryPath: filepath.Join(t.TempDir(), "libnvidia-ml.so.1"), Timeout: patient}
		_, err := Open(r.t.Context(), options)
		require.ErrorContains(t, err, "install the NVIDIA driver")

		require.NoError(t, os.WriteFile(options.LibraryPath, []byte("not a library"), 0o600))
		_, err = Open(r.t.Context(), options)
		require.ErrorContains(t, err, options.LibraryPath)

		require.NoError(t, os.Rename(r.driver.Library, options.LibraryPath))
		r.open(options)
		assertReadings(t, readings{gpu.Busy: 98}, r.sample(0))

		_, err = Open(r.t.Context(), Options{Timeout: patient})
		assert.ErrorContains(t, err, "already uses "+options.LibraryPath)
	})
}

func TestAnInitThatHangsIsNotRepeatedAndServesOnceItEnds(t *testing.T) {
	play(t, standin.Scenario(t, "t4")+"trace", func(r *rig) {
		r.set(0, "hang nvmlInit_v2")
		for range 3 {
			_, err := Open(r.t.Context(), Options{Timeout: impatient / 2})
			require.ErrorIs(t, err, errStuck)
		}

		r.set(0)
		r.eventually(library.system.idle)
		assertReadings(t, readings{gpu.Busy: 98}, r.sample(0))
		assert.Equal(t, 1, r.driver.Calls()["nvmlInit_v2"])
	})
}

func TestTwoSourcesShareTheLibrary(t *testing.T) {
	play(t, standin.Scenario(t, "h100")+"gpus 2\ntrace", func(r *rig) {
		other, err := Open(r.t.Context(), Options{Timeout: patient})
		require.NoError(t, err)
		polled := make(chan struct{})
		go func() {
			defer close(polled)
			defer other.Close()
			for second := range 20 {
				_, err := other.Poll(t.Context(), timeAt(float64(second)))
				assert.NoError(t, err)
			}
		}()
		r.open(Options{Timeout: patient})
		for second := range 20 {
			r.sample(float64(second))
		}
		<-polled

		assertReadings(t, readings{gpu.Power: 612}, r.sample(21))
		assert.Zero(t, r.driver.Calls()["nvmlShutdown"])
	})
}

// A call that goes around the guard, or names another symbol than it uses, ends
// the process in the subtest that omits its function.
func TestAnyFunctionCanBeMissing(t *testing.T) {
	essential := map[string]bool{"nvmlInit_v2": true, "nvmlShutdown": true, "nvmlDeviceGetCount_v2": true, "nvmlDeviceGetHandleByIndex_v2": true}
	// These are reached only where the newer function is missing too.
	newer := map[string]string{
		"nvmlDeviceGetMemoryInfo":                   "nvmlDeviceGetMemoryInfo_v2",
		"nvmlDeviceGetTemperature":                  "nvmlDeviceGetTemperatureV",
		"nvmlDeviceGetCurrentClocksThrottleReasons": "nvmlDeviceGetCurrentClocksEventReasons",
	}
	everything := standin.Scenario(t, "h100") + "gpus 3\ngpu 1 gpm 0\ngpu 2 mig_mode 1\nmig 0 instance 1 0\nmig 0 memory_total 9\nmig 0 memory_used 1\ntrace\n"
	exercise := func(r *rig) {
		f := r.follow()
		f.pollAll(0, 2, 1)
		for _, o := range f.rounds[1][:3] {
			require.NoError(r.t, o.Err)
			assert.True(r.t, o.Sample.Has(gpu.Power) || o.Sample.Has(gpu.Energy))
		}
		r.source.Close()
	}

	functions := standin.Functions(t)
	t.Run("none", func(t *testing.T) {
		play(t, everything, func(r *rig) {
			exercise(r)
			for _, function := range functions {
				assert.Equal(t, newer[function] == "", r.driver.Calls()[function] > 0, "whether %s is called", function)
			}
		})
	})
	for _, function := range functions {
		t.Run(function, func(t *testing.T) {
			play(t, everything+"omit "+function+" "+newer[function], func(r *rig) {
				if essential[function] {
					_, err := Open(r.t.Context(), Options{Timeout: patient})
					assert.ErrorContains(t, err, "is not the NVML library, as it lacks "+function)
					return
				}
				exercise(r)
				assert.Zero(t, r.driver.Calls()[function])
			})
		})
	}
}

func TestAnOldDriverIsReadThroughTheOlderFunctions(t *testing.T) {
	omit := "omit nvmlDeviceGetMemoryInfo_v2 nvmlDeviceGetCurrentClocksEventReasons"
	play(t, standin.Scenario(t, "t4")+omit, func(r *rig) {
		s := r.sample(0)

		assertReadings(t, readings{gpu.MemoryUsed: (9216 + 430) * gpu.MiB, gpu.Temperature: 67, gpu.EventPowerCap: 100}, s)
		assertAbsent(t, s, gpu.MemoryReserved)
	})
}
