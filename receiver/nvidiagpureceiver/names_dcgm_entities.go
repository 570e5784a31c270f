package nvidiagpureceiver

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
)

// dcgmEntity is what dcgm-exporter gives series to: a whole GPU or, in its place,
// each of its MIG GPU instances. It has no label for a compute instance.
type dcgmEntity struct {
	card *monitor.GPU
	// instance and profile are empty for a whole GPU.
	instance, profile string
	sample            gpu.Sample
	owners            []gpu.Owner
}

// instanceReadings are a GPU instance's own. All others are its card's, and repeat on each instance.
var instanceReadings = []gpu.Reading{
	gpu.MemoryUsed, gpu.MemoryFree, gpu.MemoryReserved, gpu.MemoryTotal, gpu.GraphicsActive,
	gpu.SMActive, gpu.Occupancy, gpu.TensorActive, gpu.FP64Active, gpu.FP32Active, gpu.FP16Active, gpu.DRAMActive,
}

// migProfile finds the 3g.20gb in a name such as "NVIDIA A100 MIG 1c.3g.20gb".
var migProfile = regexp.MustCompile(`\b\d+g\.\S+$`)

func dcgmEntities(gpus []monitor.GPU) []*dcgmEntity {
	var entities []*dcgmEntity
	for i := range gpus {
		card := &gpus[i]
		if card.Device.Instance != "" {
			continue
		}
		instances := gpuInstances(card, gpus)
		if entities = append(entities, instances...); instances == nil {
			entities = append(entities, &dcgmEntity{card: card, sample: card.Sample, owners: card.Owners})
		}
	}
	return entities
}

func gpuInstances(card *monitor.GPU, gpus []monitor.GPU) []*dcgmEntity {
	var instances []*dcgmEntity
	for i := range gpus {
		g := &gpus[i]
		if g.Device.Instance == "" || g.Device.Index != card.Device.Index {
			continue
		}
		id, _, _ := strings.Cut(g.Device.Instance, "/")
		at := slices.IndexFunc(instances, func(e *dcgmEntity) bool { return e.instance == id })
		if at < 0 {
			at = len(instances)
			instances = append(instances, &dcgmEntity{card: card, instance: id, profile: migProfile.FindString(g.Device.Name), sample: cardReadings(card)})
		}
		// Compute instances share their GPU instance's memory and counters, so any that answers will do.
		e, own := instances[at], g.Sample.Only(instanceReadings...)
		own.Set(gpu.GraphicsActive, g.Sample.Value(gpu.Busy)) // an instance's Busy is that counter
		e.sample.Merge(&own)
		e.owners = append(e.owners, g.Owners...)
	}
	return instances
}

func cardReadings(card *monitor.GPU) (s gpu.Sample) {
	for reading, value := range card.Sample.All() {
		if !slices.Contains(instanceReadings, reading) {
			s.Set(reading, value)
		}
	}
	return s
}

// labelSets follows dcgm-exporter's defaults for a shared GPU: a set for each
// Slurm job, but only one for all its pods, which names one of them.
func (e *dcgmEntity) labelSets(host string) [][]string {
	d, index := e.card.Device, strconv.Itoa(e.card.Device.Index)
	device := withValues(
		"gpu", index, "UUID", d.UUID, "pci_bus_id", d.BusID, "device", "nvidia"+index, "modelName", d.Name,
		"GPU_I_PROFILE", e.profile, "GPU_I_ID", e.instance, "Hostname", host, "hostname", host,
		"DCGM_FI_DRIVER_VERSION", d.Driver, "DCGM_FI_SYSTEM_DRIVER_VERSION", d.Driver)
	if len(e.owners) == 0 {
		return [][]string{device}
	}
	var sets [][]string
	jobs := map[string]bool{}
	for _, o := range e.owners {
		if !jobs[o.SlurmJob] {
			jobs[o.SlurmJob] = true
			sets = append(sets, slices.Concat(device, withValues("namespace", o.Namespace, "pod", o.Pod, "container", o.Container, "hpc_job", o.SlurmJob)))
		}
	}
	return sets
}

// withValues takes keys and values in turn, and leaves out the pairs whose value is empty.
func withValues(pairs ...string) (kept []string) {
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			kept = append(kept, pair...)
		}
	}
	return kept
}
