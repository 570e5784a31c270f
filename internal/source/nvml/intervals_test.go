package nvml

import (
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
)

func TestTheSlowdownCountersAreFoundOnEveryDriver(t *testing.T) {
	const counters = "reasons 0\npower_cap_time 9 +0.4/s\nsoft_thermal_time +0.3/s\nhard_thermal_time +0.2/s\npower_brake_time +0.1/s\n"
	for driver, hasAll := range map[string]bool{
		"570.133.20": false, "575.57.08": true, "580.65.06": true, "580.76.05": false, "580.82.07": true, "590.48.01": true, "unknown": false,
	} {
		t.Run(driver, func(t *testing.T) {
			play(t, counters+"driver "+driver, func(r *rig) {
				r.poll(0)
				s := r.sample(2)
				assertReadings(t, readings{gpu.EventPowerCap: 40, gpu.PowerCapTime: 9.8, gpu.EventSoftThermal: 30}, s)
				if hasAll {
					assertReadings(t, readings{gpu.EventHardThermal: 20, gpu.HardThermalTime: 0.4, gpu.EventPowerBrake: 10}, s)
				} else {
					assertReadings(t, readings{gpu.EventHardThermal: 0, gpu.EventPowerBrake: 0}, s)
					assertAbsent(t, s, gpu.HardThermalTime, gpu.PowerBrakeTime)
				}
			})
		})
	}
}

func TestTheMaskStandsInForACounterThatMakesNoSense(t *testing.T) {
	const scenario = "reasons 0x44\npower_cap_time 50 +0.5/s\nat 2 power_cap_time 0 +0.25/s\nhard_thermal_time 7\nsoft_thermal_time +5/s\nat 4 soft_thermal_time +0.5/s"
	play(t, scenario, func(r *rig) {
		assertReadings(t, readings{gpu.EventPowerCap: 100}, r.sample(0))
		assertReadings(t, readings{gpu.EventPowerCap: 50, gpu.EventHardThermal: 100, gpu.EventSoftThermal: 0}, r.sample(1))
		assertReadings(t, readings{gpu.EventPowerCap: 100, gpu.PowerCapTime: 0}, r.sample(2))
		assertReadings(t, readings{gpu.EventPowerCap: 25}, r.sample(3))
		r.poll(4)
		s := r.sample(5)
		assertReadings(t, readings{gpu.EventSoftThermal: 0}, s)
		assertAbsent(t, s, gpu.SoftThermalTime)
	})
}

func TestNVLinkRatesSurviveAReset(t *testing.T) {
	play(t, "power 50\nnvlinks 12\nnvlink_received 9000 +600/s\nnvlink_sent +300/s\nat 3 nvlink_received 0 +100/s", func(r *rig) {
		assertAbsent(t, r.sample(0), gpu.NVLinkReceive)
		assertReadings(t, readings{gpu.NVLinkReceive: 600 * gpu.MiB, gpu.NVLinkTransmit: 300 * gpu.MiB}, r.sample(2))
		assertAbsent(t, r.sample(3), gpu.NVLinkReceive)
		assertReadings(t, readings{gpu.NVLinkReceive: 100 * gpu.MiB}, r.sample(4))
	})
}

func TestNVLinkStateAndErrors(t *testing.T) {
	play(t, "gpus 2\npower 50\nnvlinks 18\nat 10 nvlinks_up 16\ngpu 0 nvlink_errors 5 +2/s\ngpu 1 nvlink_recoveries 3", func(r *rig) {
		r.poll(0)
		all := r.poll(10)
		assertReadings(t, readings{gpu.NVLinks: 18, gpu.NVLinksUp: 16, gpu.NVLinkErrors: 25}, &all[0].Sample)
		assertReadings(t, readings{gpu.NVLinkErrors: 3}, &all[1].Sample)

		assertAbsent(t, r.sample(20, "fail nvmlDeviceGetNvLinkState UNKNOWN"), gpu.NVLinksUp)
	})
}

func TestTheClockStepsBack(t *testing.T) {
	play(t, standin.Scenario(t, "h100")+"power_cap_time +0.5/s", func(r *rig) {
		r.poll(1000)
		r.poll(1001)
		assertReadings(t, readings{gpu.PowerLimit: 500, gpu.EventPowerCap: 0}, r.sample(100, "power_limit 500"))
		r.poll(101)

		s := r.sample(102)
		assertReadings(t, readings{gpu.EventPowerCap: 50, gpu.Occupancy: 31}, s)
	})
}

func TestAFastPollKeepsGPMSamplesApart(t *testing.T) {
	play(t, standin.Scenario(t, "h100"), func(r *rig) {
		r.poll(0)
		for step := range 10 {
			assertReadings(t, readings{gpu.Occupancy: 31}, r.sample(1+0.05*float64(step)))
		}
	})
}

func TestProcessesAreMergedAndNamed(t *testing.T) {
	play(t, "power 50", func(r *rig) {
		self := strconv.Itoa(os.Getpid())
		o := r.poll(1, "process "+self, "graphics_process "+self+" 300 40", "mps_process 5100001", "process 5100002 0 0")[0]

		assert.Equal(t, []gpu.Process{
			{PID: os.Getpid(), Name: "nvml.test", Memory: new(300.0 * gpu.MiB), Busy: new(40.0)},
			{PID: 5100001},
			{PID: 5100002, Memory: new(0.0)},
		}, o.Processes)
		assert.Equal(t, []gpu.Process{}, r.poll(6)[0].Processes)
		assert.Nil(t, r.poll(11, "fail nvmlDeviceGetComputeRunningProcesses_v3 UNKNOWN")[0].Processes)
	})
}

func TestWhatCannotChangeIsNotAskedAgain(t *testing.T) {
	for name, mostPerPoll := range map[string]int{"t4": 21, "a30": 20, "h100": 23, "gb10": 14, "geforce": 21, "a100-mig": 23} {
		t.Run(name, func(t *testing.T) {
			play(t, standin.Scenario(t, name)+"latency * 0", func(r *rig) {
				const polls = 30
				r.poll(0)
				for second := 1.0; second <= polls; second++ {
					r.sample(second, "trace")
				}

				calls, total := r.driver.Calls(), 0
				for _, count := range calls {
					total += count
				}
				require.Equal(t, polls, calls["nvmlDeviceGetPowerUsage"])
				assert.LessOrEqual(t, total, mostPerPoll*polls, "%v", calls)
				for _, function := range []string{
					"nvmlDeviceGetName", "nvmlDeviceGetPciInfo_v3", "nvmlDeviceGetMaxClockInfo", "nvmlDeviceGetTemperatureThreshold",
					"nvmlDeviceGetPowerManagementDefaultLimit", "nvmlSystemGetDriverVersion", "nvmlGpmQueryDeviceSupport", "nvmlEventSetCreate",
				} {
					assert.Zero(t, calls[function], function)
				}
				assert.Equal(t, name == "geforce", calls["nvmlDeviceGetFanSpeed"] > 0, "whether a fan is asked for")
			})
		})
	}
}
