package nvml

import (
	"slices"
	"sync"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// roster is the process's, so that a GPU is still missed after NVML has started anew.
var roster gpuRoster

// gpuRoster holds every whole GPU that has given its UUID.
type gpuRoster struct {
	mu      sync.Mutex
	devices []gpu.Device
}

// update takes the GPUs that the driver lists, and returns those that it lists no longer.
// A listed one that cannot say who it is gets the identity last seen at its place.
func (r *gpuRoster) update(listed []*gpu.Observation) (gone []gpu.Device) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, o := range listed {
		if o.Device.UUID != "" {
			r.remember(o.Device)
		}
	}
	// Latest first, as several may have had one index.
	for _, known := range slices.Backward(r.devices) {
		if slices.ContainsFunc(listed, func(o *gpu.Observation) bool { return o.Device.UUID == known.UUID }) {
			continue
		}
		if i := slices.IndexFunc(listed, func(o *gpu.Observation) bool { return mayBe(o, known) }); i >= 0 {
			listed[i].Device = known
		} else {
			gone = append(gone, known)
		}
	}
	slices.SortFunc(gone, gpu.Device.Compare)
	return gone
}

// remember takes a new card at a known address for the old one's replacement.
func (r *gpuRoster) remember(device gpu.Device) {
	i := slices.IndexFunc(r.devices, func(d gpu.Device) bool { return d.UUID == device.UUID })
	if i < 0 && device.BusID != "" {
		i = slices.IndexFunc(r.devices, func(d gpu.Device) bool { return d.BusID == device.BusID && d.Index == device.Index })
	}
	if i < 0 {
		r.devices = append(r.devices, device)
		return
	}
	r.devices[i] = device
}

func mayBe(o *gpu.Observation, known gpu.Device) bool {
	switch {
	case o.Err == nil || o.Device.UUID != "":
		return false
	case o.Device.BusID != "":
		return o.Device.BusID == known.BusID
	}
	return o.Device.Index == known.Index
}
