package nvidiagpureceiver

import (
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	m "github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver/internal/metadata"
)

// recordHost gives the means that the verdict rests on: one poll of a task's state says little.
func (r *gpuRecorder) recordHost(g *monitor.GPU) {
	if !g.Sample.Has(gpu.HostCPU) {
		return
	}
	means := &g.Readings
	put(r, r.RecordGpuwhyHostCPUUsageDataPoint, means.Value(gpu.HostCPU))
	put(r, r.RecordGpuwhyHostCPULimitDataPoint, min(means.Value(gpu.HostQuota, gpu.HostCores), means.Value(gpu.HostCores, gpu.HostQuota)))
	put(r, r.RecordGpuwhyHostCPUThrottledDataPoint, means.Value(gpu.HostThrottled)/percent)
	put(r, r.RecordGpuwhyHostMainThreadUtilizationDataPoint, means.Value(gpu.HostMainThread)/percent)
	put1(r, r.RecordGpuwhyHostWaitingTasksDataPoint, means.Value(gpu.HostRunQueue), m.AttributeWaitsForCPU)
	put1(r, r.RecordGpuwhyHostWaitingTasksDataPoint, means.Value(gpu.HostBlocked), m.AttributeWaitsForIo)
}
