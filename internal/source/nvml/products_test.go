package nvml

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

const firstUUID = "GPU-00000000-0000-0000-0000-000000000000"

func TestT4GivesExactlyItsReadings(t *testing.T) {
	play(t, standin.Scenario(t, "t4"), func(r *rig) {
		r.poll(0)
		o := r.poll(1)[0]

		assert.Equal(t, gpu.Device{UUID: firstUUID, Name: "Tesla T4", BusID: "00000000:10:00.0", Driver: "535.183.01", CUDA: "12.2",
			Origin: gpu.Origin{Kind: gpu.FromDriver}}, o.Device)
		want := readings{
			gpu.Busy: 99, gpu.MemoryBusy: 48, gpu.EncoderBusy: 0, gpu.DecoderBusy: 0,
			gpu.MemoryUsed: 9216 * gpu.MiB, gpu.MemoryFree: 5714 * gpu.MiB, gpu.MemoryReserved: 430 * gpu.MiB, gpu.MemoryTotal: 15360 * gpu.MiB,
			gpu.Power: 70.2, gpu.PowerLimit: 70, gpu.PowerLimitDefault: 70, gpu.PowerLimitMin: 60, gpu.PowerLimitMax: 70, gpu.Energy: 812069.6,
			gpu.Temperature: 68, gpu.TemperatureTarget: 85, gpu.TemperatureSlowdown: 93, gpu.TemperatureShutdown: 96,
			gpu.SMClock: 1050, gpu.GraphicsClock: 1050, gpu.MemoryClock: 5000, gpu.PState: 0,
			gpu.MaxSMClock: 1590, gpu.MaxGraphicsClock: 1590, gpu.MaxMemoryClock: 5001,
			gpu.EventIdle: 0, gpu.EventClockSetting: 0, gpu.EventPowerCap: 95, gpu.EventHardSlowdown: 0, gpu.EventSyncBoost: 0,
			gpu.EventSoftThermal: 0, gpu.EventHardThermal: 0, gpu.EventPowerBrake: 0, gpu.EventDisplayClock: 0,
			gpu.PowerCapTime: 5400.95, gpu.SyncBoostTime: 0, gpu.SoftThermalTime: 0,
			gpu.PCIeGen: 3, gpu.PCIeWidth: 16, gpu.PCIeMaxGen: 3, gpu.PCIeMaxWidth: 16, gpu.PCIeCardGen: 3,
			gpu.PCIeReplays: 0, gpu.PCIeReceive: 420e6, gpu.PCIeTransmit: 35e6,
			gpu.ECCEnabled: 1, gpu.ECCCorrected: 0, gpu.ECCUncorrected: 0,
			gpu.RetiredCorrectable: 0, gpu.RetiredUncorrectable: 0, gpu.RetirementPending: 0, gpu.VGPULicensed: 0, gpu.VGPUUnlicensed: 0, gpu.PowerLimitSet: 70,
		}
		assertReadings(t, want, &o.Sample)
		assert.Len(t, maps.Collect(o.Sample.All()), len(want))
		assert.Equal(t, []gpu.Process{{PID: 5100001, Memory: new(9200.0 * gpu.MiB), Busy: new(97.0)}}, o.Processes)
	})
}

func TestA30HasRowRemappingAndNoBridge(t *testing.T) {
	play(t, standin.Scenario(t, "a30"), func(r *rig) {
		s := r.sample(0, "remapped_correctable 3", "remapped_uncorrectable 2", "remap_pending 1", "recovery_action 4", "ecc_corrected 7", "ecc_uncorrected 1")

		assertReadings(t, readings{
			gpu.MemoryTemperature: 57, gpu.NVLinks: 4, gpu.NVLinksUp: 0, gpu.RecoveryAction: 4, gpu.ECCCorrected: 7, gpu.ECCUncorrected: 1,
			gpu.RemappedCorrectable: 3, gpu.RemappedUncorrectable: 2, gpu.RemapPending: 1, gpu.RemapFailed: 0,
		}, s)
		assertAbsent(t, s, gpu.Fan, gpu.SMActive, gpu.RetiredCorrectable, gpu.NVLinkErrors, gpu.HardThermalTime)
	})
}

func TestH100HasCountersAndLimitsFromMargins(t *testing.T) {
	play(t, standin.Scenario(t, "h100")+"trace", func(r *rig) {
		assertAbsent(t, r.sample(0), gpu.SMActive, gpu.PCIeReceive)

		assertReadings(t, readings{
			gpu.SMActive: 94.5, gpu.Occupancy: 31, gpu.TensorActive: 73, gpu.DRAMActive: 34.5,
			gpu.FP64Active: 0, gpu.FP32Active: 6, gpu.FP16Active: 2, gpu.IntegerActive: 4, gpu.GraphicsActive: 99.5,
			gpu.PCIeReceive: 1200e6, gpu.PCIeTransmit: 150e6, gpu.NVLinkReceive: 24000 * gpu.MiB, gpu.NVLinkTransmit: 23000 * gpu.MiB,
			gpu.NVLinks: 18, gpu.NVLinksUp: 18, gpu.NVLinkErrors: 0,
			gpu.TemperatureTarget: 87, gpu.TemperatureSlowdown: 89, gpu.TemperatureShutdown: 95,
		}, r.sample(2))
		assertReadings(t, readings{gpu.SMActive: 93}, r.sample(3))
		assert.Zero(t, r.driver.Calls()["nvmlDeviceGetPcieThroughput"])
	})
}

func TestAVGPUsLicenseIsReadOnceAMinute(t *testing.T) {
	play(t, standin.Scenario(t, "t4")+"licensing 1", func(r *rig) {
		assertReadings(t, readings{gpu.VGPULicensed: 0, gpu.VGPUUnlicensed: 1}, r.sample(0))
		assertReadings(t, readings{gpu.VGPULicensed: 0}, r.sample(59, "licensed 1"))
		assertReadings(t, readings{gpu.VGPULicensed: 1, gpu.VGPUUnlicensed: 0}, r.sample(60, "licensed 1"))
	})
}

func TestGB10UsesHostMemoryAndNoFillers(t *testing.T) {
	for name, lines := range map[string]string{
		"memory unsupported":      "name NVIDIA Future",
		"memory with host totals": "memory_total 1\nmemory_used 1\npower_limit 0\nmemory_clock 0\nmemory_temperature 0",
	} {
		t.Run(name, func(t *testing.T) {
			play(t, standin.Scenario(t, "gb10")+lines, func(r *rig) {
				o := r.poll(0)[0]
				s := &o.Sample

				assert.True(t, o.Device.SharedMemory)
				assert.Equal(t, "0000000F:01:00.0", o.Device.BusID)
				assertReadings(t, readings{gpu.Busy: 95, gpu.Power: 44, gpu.MemoryTotal: s.Value(gpu.MemoryUsed) + s.Value(gpu.MemoryFree)}, s)
				assert.Greater(t, s.Value(gpu.MemoryTotal), 64.0*gpu.MiB)
				assertAbsent(t, s, gpu.MemoryBusy, gpu.PowerLimit, gpu.MemoryClock, gpu.MemoryTemperature, gpu.Fan,
					gpu.PCIeGen, gpu.PCIeWidth, gpu.PCIeMaxGen, gpu.PCIeMaxWidth, gpu.PCIeCardGen, gpu.PCIeReplays)
			})
		})
	}
}

func TestHostMemoryCountsTheCacheAsFree(t *testing.T) {
	var s, torn gpu.Sample
	setHostMemory(&s, "MemTotal:       4096 kB\nMemFree:         512 kB\nMemAvailable:   3072 kB\n")
	setHostMemory(&torn, "MemTotal:       4096 kB\n")

	assertReadings(t, readings{gpu.MemoryTotal: 4 * gpu.MiB, gpu.MemoryUsed: gpu.MiB, gpu.MemoryFree: 3 * gpu.MiB}, &s)
	assert.True(t, torn.Empty())
}

func TestGeForceHasAFanAndATargetTemperature(t *testing.T) {
	play(t, standin.Scenario(t, "geforce"), func(r *rig) {
		o := r.poll(0)[0]

		assertReadings(t, readings{gpu.Fan: 46, gpu.TemperatureTarget: 84, gpu.PState: 2, gpu.Temperature: 63}, &o.Sample)
		assertAbsent(t, &o.Sample, gpu.ECCEnabled, gpu.ECCCorrected, gpu.RemapFailed, gpu.NVLinks, gpu.MemoryTemperature)
		assert.Len(t, o.Processes, 2)
	})
}
