package nvml

import (
	"slices"
	"time"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// gpmEvery keeps two samples well over the 100 ms apart that the driver asks for.
const gpmEvery = 200 * time.Millisecond

type gpmMetric struct {
	id      ml.GpmMetricId
	reading gpu.Reading
	scale   float64
}

var (
	chipMetrics = []gpmMetric{
		{ml.GPM_METRIC_SM_UTIL, gpu.SMActive, 1},
		{ml.GPM_METRIC_SM_OCCUPANCY, gpu.Occupancy, 1},
		{ml.GPM_METRIC_INTEGER_UTIL, gpu.IntegerActive, 1},
		{ml.GPM_METRIC_ANY_TENSOR_UTIL, gpu.TensorActive, 1},
		{ml.GPM_METRIC_DRAM_BW_UTIL, gpu.DRAMActive, 1},
		{ml.GPM_METRIC_FP64_UTIL, gpu.FP64Active, 1},
		{ml.GPM_METRIC_FP32_UTIL, gpu.FP32Active, 1},
		{ml.GPM_METRIC_FP16_UTIL, gpu.FP16Active, 1},
	}
	linkMetrics = []gpmMetric{
		{ml.GPM_METRIC_PCIE_RX_PER_SEC, gpu.PCIeReceive, gpu.MiB},
		{ml.GPM_METRIC_PCIE_TX_PER_SEC, gpu.PCIeTransmit, gpu.MiB},
		{ml.GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC, gpu.NVLinkReceive, gpu.MiB},
		{ml.GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC, gpu.NVLinkTransmit, gpu.MiB},
	}
	// With MIG on, this is the only measure of busy time.
	busyMetric     = []gpmMetric{{ml.GPM_METRIC_GRAPHICS_UTIL, gpu.Busy, 1}}
	graphicsMetric = []gpmMetric{{ml.GPM_METRIC_GRAPHICS_UTIL, gpu.GraphicsActive, 1}}
)

// gpm reads the hardware counters of Hopper and later. Each round's sample is
// the start of the next round's span, so no time goes unmeasured.
type gpm struct {
	parent  ml.Device
	fill    func(ml.GpmSample) ml.Return
	metrics []gpmMetric

	buffers []ml.GpmSample // the older, then the newer
	primed  bool           // the older holds a sample
	request *gpmRequest
}

func gpuGPM(h ml.Device, device gpu.Device) *gpm {
	g := &gpm{parent: h, metrics: slices.Concat(chipMetrics, graphicsMetric), fill: func(buffer ml.GpmSample) ml.Return {
		return invoke("nvmlGpmSampleGet", func() ml.Return { return h.GpmSampleGet(buffer) })
	}}
	if !device.SharedMemory {
		g.metrics = slices.Concat(g.metrics, linkMetrics)
	}
	return g
}

func instanceGPM(parent ml.Device, gpuInstance int) *gpm {
	return &gpm{parent: parent, metrics: slices.Concat(chipMetrics, busyMetric), fill: func(buffer ml.GpmSample) ml.Return {
		return invoke("nvmlGpmMigSampleGet", func() ml.Return { return parent.GpmMigSampleGet(gpuInstance, buffer) })
	}}
}

func (g *gpm) working() bool { return g.primed }

// gives reports whether the reading comes from here. Each metric can be refused on its own.
func (g *gpm) gives(r gpu.Reading) bool {
	i := slices.IndexFunc(g.metrics, func(metric gpmMetric) bool { return metric.reading == r })
	return g.primed && i >= 0 && g.request.metrics[i].ret == ml.SUCCESS
}

func (g *gpm) read(s *gpu.Sample) ml.Return {
	ret := g.allocate()
	if ret == ml.SUCCESS {
		ret = g.fill(g.buffers[1])
	}
	if ret == ml.SUCCESS && g.primed {
		ret = g.compare(s)
	}
	g.primed = ret == ml.SUCCESS
	if g.primed {
		slices.Reverse(g.buffers)
	}
	return ret
}

func (g *gpm) allocate() ml.Return {
	if g.request == nil {
		support, ret := get("nvmlGpmQueryDeviceSupport", g.parent.GpmQueryDeviceSupport)
		if ret != ml.SUCCESS {
			return ret
		}
		if support.IsSupportedDevice == 0 {
			return ml.ERROR_NOT_SUPPORTED
		}
		g.request = new(gpmRequest)
	}
	for len(g.buffers) < 2 {
		buffer, ret := get("nvmlGpmSampleAlloc", library.api.GpmSampleAlloc)
		if ret != ml.SUCCESS {
			return ret
		}
		g.buffers = append(g.buffers, buffer)
	}
	return ml.SUCCESS
}

func (g *gpm) compare(s *gpu.Sample) ml.Return {
	if ret := g.request.ask(g.metrics, g.buffers[0], g.buffers[1]); ret != ml.SUCCESS {
		return ret
	}
	g.store(s)
	return ml.SUCCESS
}

func (g *gpm) store(s *gpu.Sample) {
	for i, metric := range g.metrics {
		if answer := &g.request.metrics[i]; answer.ret == ml.SUCCESS && answer.value >= 0 {
			s.Set(metric.reading, answer.value*metric.scale)
		}
	}
}

func (g *gpm) free() {
	for _, buffer := range g.buffers {
		invokeFree("nvmlGpmSampleFree", buffer.Free)
	}
	g.buffers, g.primed = nil, false
}
