package nvml

import (
	"math"
	"slices"
	"time"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// sampler reads one GPU or MIG instance, for as long as its handle is good.
type sampler struct {
	device    gpu.Device
	handle    ml.Device
	counters  *gpm
	processes *processList
	probes    probeSet

	listing    *probe  // of the processes
	memoryUsed float64 // at the last poll
}

// A process that comes or goes moves at least its CUDA context, which is larger than this.
const processFootprint = 64 * gpu.MiB

func newSampler(device gpu.Device, h ml.Device, counters *gpm, probes []*probe) *sampler {
	m := &sampler{device: device, handle: h, counters: counters, processes: newProcessList(h, device.Driver), memoryUsed: math.NaN()}
	m.listing = &probe{every: slowly, read: m.processes.read}
	m.probes = probeSet{append(probes, m.listing)}
	return m
}

func (m *sampler) observe(now time.Time) gpu.Observation {
	sample, err := m.probes.sample(now)
	if err != nil {
		return gpu.Observation{Device: m.device, Sample: sample, Err: err}
	}
	impossible := sample.DropImpossible()
	used := sample.Value(gpu.MemoryUsed)
	if math.Abs(used-m.memoryUsed) >= processFootprint {
		m.listing.schedule = schedule{}
	}
	m.memoryUsed = used
	return gpu.Observation{Device: m.device, Sample: sample, Processes: slices.Clone(m.processes.latest), Impossible: impossible}
}

func (m *sampler) close() { m.counters.free() }
