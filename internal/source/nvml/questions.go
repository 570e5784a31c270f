package nvml

import (
	"time"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Topic names readings that a GPU has or lacks together. The names show in gpuwhy doctor's JSON.
type Topic string

// The topics.
const (
	Utilization        Topic = "utilization"
	UtilizationSamples Topic = "utilization_samples"
	MemoryUtilization  Topic = "memory_utilization"
	MemoryUse          Topic = "memory"
	Counters           Topic = "gpm_counters"
	Power              Topic = "power"
	PowerLimit         Topic = "power_limit"
	Energy             Topic = "energy"
	Temperature        Topic = "temperature"
	MemoryTemperature  Topic = "memory_temperature"
	ThermalLimits      Topic = "thermal_limits"
	Fan                Topic = "fan"
	Clocks             Topic = "clocks"
	MaxClocks          Topic = "max_clocks"
	PerformanceState   Topic = "performance_state"
	ClockEvents        Topic = "clock_events"
	ClockEventTimes    Topic = "clock_event_times"
	PCIeLink           Topic = "pcie_link"
	PCIeTraffic        Topic = "pcie_traffic"
	PCIeReplays        Topic = "pcie_replays"
	NVLinkState        Topic = "nvlink_state"
	NVLinkTraffic      Topic = "nvlink_traffic"
	ECCErrors          Topic = "ecc_errors"
	MemoryRepairs      Topic = "memory_repairs"
	RecoveryAction     Topic = "recovery_action"
	VGPULicense        Topic = "vgpu_license"
	XIDEvents          Topic = "xid_events"
	Processes          Topic = "processes"
)

// question is answered by the first of its readers that works.
type question struct {
	topic Topic
	// proof holds the readings of which at least one must be returned. With none, success is enough.
	proof   []gpu.Reading
	readers []reader
}

func about(topic Topic, read reader, proof ...gpu.Reading) question {
	return question{topic, proof, []reader{read}}
}

func (q question) or(read reader) question {
	q.readers = append(q.readers, read)
	return q
}

// ask prefers any other failure to "not supported", as the other may have a remedy.
func (q question) ask() Outcome {
	outcome := Outcome{Status: NotSupported}
	for _, read := range q.readers {
		sample := gpu.Sample{Time: time.Now()}
		latest := outcomeOf(read(&sample))
		switch proof := sample.Only(q.proof...); {
		case !proof.Empty() || latest.Status == Works && q.proof == nil:
			return Outcome{Status: Works}
		case latest.endsDevice():
			return latest
		case latest.Status == Works:
			latest.Status = NoValue
		}
		if outcome.Status == NotSupported || latest.Status == NoValue {
			outcome = latest
		}
	}
	return outcome
}

// questions returns those for the GPU, and then those for each of its instances.
func (c *card) questions() [][]question {
	all := [][]question{gpuQuestions(c.whole)}
	for _, m := range c.instances {
		all = append(all, []question{
			about(MemoryUse, memory(m.handle, false), gpu.MemoryUsed),
			about(Counters, m.counters.readOrExplain, gpu.SMActive),
			about(Processes, m.processes.read),
		})
	}
	return all
}

// gpuQuestions mirrors gpuProbes. A test checks that the two agree.
func gpuQuestions(m *sampler) []question {
	h, shared := m.handle, m.device.SharedMemory
	whole := func(topic Topic, r gpu.Reading, symbol string, call func() (uint32, ml.Return)) question {
		return about(topic, positive(r, 1, symbol, call), r)
	}
	pcie := func(q question) question {
		if shared {
			q.readers = []reader{func(*gpu.Sample) ml.Return { return notAsked }}
		}
		return q
	}
	traffic := about(PCIeTraffic,
		number(gpu.PCIeReceive, 1, "nvmlDeviceGetPcieThroughput", with(h.GetPcieThroughput, ml.PCIE_UTIL_RX_BYTES)), gpu.PCIeReceive)
	return []question{
		about(Utilization, utilisation(h, shared), gpu.Busy),
		about(UtilizationSamples, func(*gpu.Sample) ml.Return {
			_, ret := readSampleBuffer(h)
			return ret
		}),
		about(MemoryUtilization, utilisation(h, shared), gpu.MemoryBusy),
		about(MemoryUse, memory(h, shared), gpu.MemoryUsed),
		about(Counters, m.counters.readOrExplain, gpu.SMActive),
		whole(Power, gpu.Power, "nvmlDeviceGetPowerUsage", h.GetPowerUsage),
		whole(PowerLimit, gpu.PowerLimit, "nvmlDeviceGetEnforcedPowerLimit", h.GetEnforcedPowerLimit),
		about(Energy, number(gpu.Energy, milli, "nvmlDeviceGetTotalEnergyConsumption", h.GetTotalEnergyConsumption), gpu.Energy),
		about(Temperature, temperature(h), gpu.Temperature),
		about(MemoryTemperature, fields(h, memoryTemperature), gpu.MemoryTemperature),
		about(ThermalLimits, statedLimits(h), gpu.TemperatureTarget, gpu.TemperatureSlowdown).or(func(s *gpu.Sample) ml.Return {
			_ = temperature(h)(s) // without it there is no value
			return limitsFromMargin(h)(s)
		}),
		about(Fan, number(gpu.Fan, 1, "nvmlDeviceGetFanSpeed", h.GetFanSpeed), gpu.Fan),
		whole(Clocks, gpu.SMClock, "nvmlDeviceGetClockInfo", with(h.GetClockInfo, ml.CLOCK_SM)),
		whole(MaxClocks, gpu.MaxSMClock, "nvmlDeviceGetMaxClockInfo", with(h.GetMaxClockInfo, ml.CLOCK_SM)),
		about(PerformanceState, performanceState(h), gpu.PState),
		about(ClockEvents, clockEventMask(h), gpu.EventIdle),
		about(ClockEventTimes, fields(h, clockEventCounters(m.device.Driver)...), gpu.PowerCapTime, gpu.SoftThermalTime),
		pcie(about(PCIeLink, positive(gpu.PCIeWidth, 1, "nvmlDeviceGetCurrPcieLinkWidth", h.GetCurrPcieLinkWidth), gpu.PCIeWidth)),
		pcie(traffic.or(m.counters.recall)),
		pcie(about(PCIeReplays, number(gpu.PCIeReplays, 1, "nvmlDeviceGetPcieReplayCounter", h.GetPcieReplayCounter), gpu.PCIeReplays)),
		about(NVLinkState, nvlinkHealth(h), gpu.NVLinks),
		about(NVLinkTraffic, fields(h, nvlinkTraffic()...), gpu.NVLinkReceive).or(m.counters.recall),
		about(ECCErrors, eccErrors(h, gpu.ECCUncorrected, ml.MEMORY_ERROR_TYPE_UNCORRECTED), gpu.ECCUncorrected),
		about(MemoryRepairs, remappedRows(h), gpu.RemapFailed, gpu.RetirementPending).
			or(fields(h, plainField(ml.FI_DEV_RETIRED_PENDING, gpu.RetirementPending))),
		about(RecoveryAction, fields(h, plainField(ml.FI_DEV_GET_GPU_RECOVERY_ACTION, gpu.RecoveryAction)), gpu.RecoveryAction),
		about(VGPULicense, vgpuLicense(h), gpu.VGPULicensed),
		about(XIDEvents, tryEvents(h)),
		about(Processes, m.processes.read),
	}
}

// readOrExplain also returns the refusal of the first metric, which read passes over.
func (g *gpm) readOrExplain(s *gpu.Sample) ml.Return {
	if ret := g.read(s); ret != ml.SUCCESS {
		return ret
	}
	return g.request.metrics[0].ret
}

// recall gives the counters of the last read again, as another could come too soon after it.
func (g *gpm) recall(s *gpu.Sample) ml.Return {
	if !g.working() {
		return ml.ERROR_NOT_SUPPORTED
	}
	if g.request.count == 0 {
		return notAsked // yet
	}
	g.store(s)
	return ml.ERROR_NOT_SUPPORTED // of whatever that left out
}

func tryEvents(h ml.Device) reader {
	return func(*gpu.Sample) ml.Return {
		set, ret := subscribe(h)
		if ret != ml.SUCCESS {
			return ret
		}
		defer invokeFree("nvmlEventSetFree", set.Free)
		if _, ret = getOf("nvmlEventSetWait_v2", set.Wait, 0); ret == ml.ERROR_TIMEOUT { // no event so far
			return ml.SUCCESS
		}
		return ret
	}
}
