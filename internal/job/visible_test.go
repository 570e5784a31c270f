package job

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func TestVisibleDevices(t *testing.T) {
	alike := []gpu.Device{{UUID: "GPU-aa", Name: "H100", BusID: "20"}, {Index: 1, UUID: "GPU-ab", Name: "H100", BusID: "10"}}
	mixed := []gpu.Device{alike[0], {Index: 1, UUID: "GPU-b", Name: "T4", BusID: "30"}}
	split := []gpu.Device{
		{UUID: "GPU-a", Name: "A100", BusID: "10", Partitioned: true},
		{UUID: "MIG-x", Parent: "GPU-a", Instance: "1/0"}, {UUID: "MIG-y", Parent: "GPU-a", Instance: "2/0"},
	}
	const uncertain = "?"
	for _, c := range []struct {
		Visible
		devices []gpu.Device
		want    string
	}{
		{Visible{Devices: "0"}, alike, "GPU-ab"},
		{Visible{Devices: "1, 0,"}, alike, "GPU-aa GPU-ab"},
		{Visible{Devices: "1,-1,0"}, alike, "GPU-aa"},
		{Visible{Devices: ""}, mixed, ""},
		{Visible{Devices: "-1"}, mixed, ""},
		{Visible{Devices: "7"}, alike, uncertain},
		{Visible{Devices: "all"}, alike, uncertain},
		{Visible{Devices: "1"}, mixed, uncertain},
		{Visible{Devices: "1", Order: "PCI_BUS_ID"}, mixed, "GPU-b"},
		{Visible{Devices: "GPU-b"}, mixed, "GPU-b"},
		{Visible{Devices: "GPU-a"}, mixed, "GPU-aa"},
		{Visible{Devices: "GPU-a"}, alike, uncertain},
		{Visible{Devices: "MIG-y"}, split, "MIG-y"},
		{Visible{Devices: "MIG-GPU-a/1/0"}, split, "MIG-x"},
		{Visible{Devices: "GPU-a"}, split, "GPU-a MIG-x MIG-y"},
		{Visible{Devices: "0", Order: "PCI_BUS_ID"}, split, uncertain},
	} {
		ids, certain := c.among(c.devices)
		if !certain {
			ids = []string{uncertain}
		}
		assert.Equal(t, c.want, strings.Join(ids, " "), c.Visible)
	}
}
