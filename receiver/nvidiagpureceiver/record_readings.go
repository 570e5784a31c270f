package nvidiagpureceiver

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	m "github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver/internal/metadata"
)

const (
	hwType  = "gpu"
	percent = 100
	mhz     = 1e6
	// A GPU shared by hundreds of processes must not make hundreds of series.
	maxProcesses = 16
)

var units = map[m.AttributeUnit]gpu.Reading{
	m.AttributeUnitSm: gpu.SMActive, m.AttributeUnitSmIssue: gpu.SMIssue, m.AttributeUnitOccupancy: gpu.Occupancy,
	m.AttributeUnitTensor: gpu.TensorActive, m.AttributeUnitFp64: gpu.FP64Active, m.AttributeUnitFp32: gpu.FP32Active,
	m.AttributeUnitFp16: gpu.FP16Active, m.AttributeUnitInteger: gpu.IntegerActive, m.AttributeUnitDram: gpu.DRAMActive,
}

func (r *gpuRecorder) recordReadings(g *monitor.GPU, means *gpu.Sample) {
	d := g.Device
	r.RecordGpuwhyGpuInfoDataPoint(r.now, 1, r.index, r.id, r.name, r.source, d.Driver, d.Parent, d.Instance, d.BusID)
	r.recordWork(means)
	r.recordMemory(&g.Sample)
	r.recordPowerAndHeat(means)
	r.recordClocks(&g.Sample)
	r.recordLinks(&g.Sample)
	r.recordProcesses(g.Processes)
	r.recordHost(g)
	put(r, r.RecordGpuwhyRecoveryActionDataPoint, g.Sample.Value(gpu.RecoveryAction))
	for code, count := range g.XIDCounts {
		put1(r, r.RecordGpuwhyXidErrorsDataPoint, float64(count), strconv.Itoa(code))
	}
	for reading, count := range g.ImpossibleCounts {
		put1(r, r.RecordGpuwhyImpossibleReadingsDataPoint, float64(count), reading.String())
	}
}

func (r *gpuRecorder) recordWork(s *gpu.Sample) {
	put1(r, r.RecordHwGpuUtilizationDataPoint, s.Value(gpu.Busy)/percent, m.AttributeHwGpuTaskGeneral)
	put1(r, r.RecordHwGpuUtilizationDataPoint, s.Value(gpu.EncoderBusy)/percent, m.AttributeHwGpuTaskEncoder)
	put1(r, r.RecordHwGpuUtilizationDataPoint, s.Value(gpu.DecoderBusy)/percent, m.AttributeHwGpuTaskDecoder)
	put(r, r.RecordGpuwhyMemoryActivityDataPoint, s.Value(gpu.MemoryBusy)/percent)
	for unit, reading := range units {
		put1(r, r.RecordGpuwhyUnitActivityDataPoint, s.Value(reading)/percent, unit)
	}
}

func (r *gpuRecorder) recordMemory(s *gpu.Sample) {
	put(r, r.RecordHwGpuMemoryLimitDataPoint, s.Value(gpu.MemoryTotal))
	put(r, r.RecordHwGpuMemoryUsageDataPoint, s.Value(gpu.MemoryUsed))
	if total := s.Value(gpu.MemoryTotal); total > 0 {
		put(r, r.RecordHwGpuMemoryUtilizationDataPoint, s.Value(gpu.MemoryUsed)/total)
	}
	put2(r, r.RecordHwErrorsDataPoint, s.Value(gpu.ECCCorrected), hwType, m.AttributeErrorTypeCorrected)
	put2(r, r.RecordHwErrorsDataPoint, s.Value(gpu.ECCUncorrected), hwType, m.AttributeErrorTypeUncorrected)
	put1(r, r.RecordGpuwhyMemoryRemappedRowsDataPoint, s.Value(gpu.RemappedCorrectable), m.AttributeErrorTypeCorrected)
	put1(r, r.RecordGpuwhyMemoryRemappedRowsDataPoint, s.Value(gpu.RemappedUncorrectable), m.AttributeErrorTypeUncorrected)
	put1(r, r.RecordGpuwhyMemoryRetiredPagesDataPoint, s.Value(gpu.RetiredCorrectable), m.AttributeErrorTypeCorrected)
	put1(r, r.RecordGpuwhyMemoryRetiredPagesDataPoint, s.Value(gpu.RetiredUncorrectable), m.AttributeErrorTypeUncorrected)
}

func (r *gpuRecorder) recordPowerAndHeat(s *gpu.Sample) {
	put1(r, r.RecordHwPowerDataPoint, s.Value(gpu.Power), hwType)
	put1(r, r.RecordHwEnergyDataPoint, s.Value(gpu.Energy), hwType)
	put1(r, r.RecordGpuwhyPowerLimitDataPoint, s.Value(gpu.PowerLimit), m.AttributeLimitEnforced)
	put1(r, r.RecordGpuwhyPowerLimitDataPoint, s.Value(gpu.PowerLimitDefault), m.AttributeLimitDefault)
	put1(r, r.RecordHwTemperatureDataPoint, s.Value(gpu.Temperature), m.AttributeHwSensorLocationCore)
	put1(r, r.RecordHwTemperatureDataPoint, s.Value(gpu.MemoryTemperature), m.AttributeHwSensorLocationMemory)
	put1(r, r.RecordHwTemperatureLimitDataPoint, s.Value(gpu.TemperatureTarget), m.AttributeHwLimitTypeMax)
	put1(r, r.RecordHwTemperatureLimitDataPoint, s.Value(gpu.TemperatureSlowdown), m.AttributeHwLimitTypeHighDegraded)
	put1(r, r.RecordHwTemperatureLimitDataPoint, s.Value(gpu.TemperatureShutdown), m.AttributeHwLimitTypeHighCritical)
	put(r, r.RecordHwFanSpeedRatioDataPoint, s.Value(gpu.Fan)/percent)
}

func (r *gpuRecorder) recordClocks(s *gpu.Sample) {
	put1(r, r.RecordGpuwhyClockFrequencyDataPoint, s.Value(gpu.SMClock)*mhz, m.AttributeClockSm)
	put1(r, r.RecordGpuwhyClockFrequencyDataPoint, s.Value(gpu.GraphicsClock)*mhz, m.AttributeClockGraphics)
	put1(r, r.RecordGpuwhyClockFrequencyDataPoint, s.Value(gpu.MemoryClock)*mhz, m.AttributeClockMemory)
	put1(r, r.RecordGpuwhyClockLimitDataPoint, s.Value(gpu.MaxSMClock)*mhz, m.AttributeClockSm)
	put1(r, r.RecordGpuwhyClockLimitDataPoint, s.Value(gpu.MaxGraphicsClock)*mhz, m.AttributeClockGraphics)
	put1(r, r.RecordGpuwhyClockLimitDataPoint, s.Value(gpu.MaxMemoryClock)*mhz, m.AttributeClockMemory)
	put(r, r.RecordGpuwhyPerformanceStateDataPoint, s.Value(gpu.PState))
	for _, reason := range gpu.Reasons {
		if share := s.Value(reason.Share); share > 0 {
			put1(r, r.RecordGpuwhyClockEventActivityDataPoint, share/percent, reason.Name)
		}
		if counter, ok := gpu.ReasonTimes[reason.Share]; ok {
			put1(r, r.RecordGpuwhyClockEventTimeDataPoint, s.Value(counter), reason.Name)
		}
	}
}

func (r *gpuRecorder) recordLinks(s *gpu.Sample) {
	put1(r, r.RecordGpuwhyPcieGenerationDataPoint, s.Value(gpu.PCIeGen), m.AttributeLinkCurrent)
	put1(r, r.RecordGpuwhyPcieGenerationDataPoint, s.Value(gpu.PCIeMaxGen), m.AttributeLinkMax)
	put1(r, r.RecordGpuwhyPcieWidthDataPoint, s.Value(gpu.PCIeWidth), m.AttributeLinkCurrent)
	put1(r, r.RecordGpuwhyPcieWidthDataPoint, s.Value(gpu.PCIeMaxWidth), m.AttributeLinkMax)
	put(r, r.RecordGpuwhyPcieReplaysDataPoint, s.Value(gpu.PCIeReplays))
	put1(r, r.RecordGpuwhyNvlinkLinksDataPoint, s.Value(gpu.NVLinksUp), m.AttributeStateUp)
	put1(r, r.RecordGpuwhyNvlinkLinksDataPoint, s.Value(gpu.NVLinks), m.AttributeStateTotal)
	put(r, r.RecordGpuwhyNvlinkErrorsDataPoint, s.Value(gpu.NVLinkErrors))
	put2(r, r.RecordGpuwhyLinkThroughputDataPoint, s.Value(gpu.PCIeReceive), m.AttributeBusPcie, m.AttributeNetworkIoDirectionReceive)
	put2(r, r.RecordGpuwhyLinkThroughputDataPoint, s.Value(gpu.PCIeTransmit), m.AttributeBusPcie, m.AttributeNetworkIoDirectionTransmit)
	put2(r, r.RecordGpuwhyLinkThroughputDataPoint, s.Value(gpu.NVLinkReceive), m.AttributeBusNvlink, m.AttributeNetworkIoDirectionReceive)
	put2(r, r.RecordGpuwhyLinkThroughputDataPoint, s.Value(gpu.NVLinkTransmit), m.AttributeBusNvlink, m.AttributeNetworkIoDirectionTransmit)
}

func (r *gpuRecorder) recordProcesses(processes []gpu.Process) {
	if processes == nil {
		return
	}
	put(r, r.RecordGpuwhyProcessesDataPoint, float64(len(processes)))
	largest := slices.SortedFunc(slices.Values(processes), func(a, b gpu.Process) int {
		return cmp.Or(cmp.Compare(orUnread(b.Memory), orUnread(a.Memory)), a.PID-b.PID)
	})
	for _, p := range largest[:min(maxProcesses, len(largest))] {
		put2(r, r.RecordGpuwhyProcessMemoryDataPoint, orUnread(p.Memory), int64(p.PID), p.Name)
		put2(r, r.RecordGpuwhyProcessUtilizationDataPoint, orUnread(p.Busy)/percent, int64(p.PID), p.Name)
	}
}
