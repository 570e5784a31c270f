package nvml

import (
	"slices"
	"time"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// meter reads one GPU or MIG instance, for as long as its handle is good.
type meter struct {
	device    gpu.Device
	handle    ml.Device
	counters  *gpm
	processes *processList
	probes    probeSet
}

func newMeter(device gpu.Device, h ml.Device, counters *gpm, probes []*probe) *meter {
	m := &meter{device: device, handle: h, counters: counters, processes: newProcessList(h)}
	m.probes = probeSet{append(probes, each(slowly, m.processes.read)...)}
	return m
}

func (m *meter) observe(now time.Time) gpu.Observation {
	sample, err := m.probes.sample(now)
	if err != nil {
		return gpu.Observation{Device: m.device, Sample: sample, Err: err}
	}
	return gpu.Observation{Device: m.device, Sample: sample, Processes: slices.Clone(m.processes.latest)}
}

func (m *meter) close() { m.counters.free() }
