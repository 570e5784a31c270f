package doctor

import (
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
)

// Group is the GPUs, or the MIG instances, of one name that gave the same answers.
type Group struct {
	// Check has their name, and says whether they can be read at all.
	Check
	Devices  []Device `json:"devices"`
	Readings []Check  `json:"readings"`
}

// Device is a member of a group.
type Device struct {
	Index    int    `json:"index"`
	UUID     string `json:"uuid"`
	Instance string `json:"mig_instance,omitempty"`
}

func fold(devices []nvml.Surveyed) []Group {
	groups := []Group{}
	for _, d := range devices {
		own := newGroup(d)
		i := slices.IndexFunc(groups, func(g Group) bool { return g.Check == own.Check && slices.Equal(g.Readings, own.Readings) })
		if i < 0 {
			groups = append(groups, own)
		} else {
			groups[i].Devices = append(groups[i].Devices, own.Devices...)
		}
	}
	return groups
}

func newGroup(d nvml.Surveyed) Group {
	g := Group{
		Check:   Check{Name: d.Device.Name, Status: nvml.Works, Adds: "its verdict and its health"},
		Devices: []Device{{d.Device.Index, d.Device.UUID, d.Device.Instance}}, Readings: []Check{},
	}
	if d.Err != nil {
		cause, remedy := splitDriverError(d.Err)
		g.Check = g.is(nvml.OutcomeOf(d.Err).Status, cause, remedy)
	}
	for _, reply := range d.Replies {
		g.Readings = append(g.Readings, explain(reply, d.Device))
	}
	return g
}
