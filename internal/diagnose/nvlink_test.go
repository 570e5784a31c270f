package diagnose_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func TestLinksThatAreDownByDesignAreNoFault(t *testing.T) {
	for name, c := range map[string]struct {
		device        gpu.Device
		before, after float64 // links up, of 18
		fault         bool
	}{
		"a module that lacks some":     {gpu.Device{Name: "NVIDIA H100 80GB HBM3"}, 12, 12, true},
		"a card with all its bridges":  {gpu.Device{Name: "NVIDIA H100 NVL"}, 12, 12, false},
		"a card with some bridges":     {gpu.Device{Name: "NVIDIA H100 PCIe"}, 10, 10, false},
		"a card that loses a link":     {gpu.Device{Name: "NVIDIA H100 NVL"}, 12, 11, true},
		"a module on which MIG starts": {gpu.Device{Name: "NVIDIA H100 80GB HBM3", Partitioned: true}, 18, 0, false},
	} {
		live := newLive(diagnose.DefaultWindow)
		var faults []diagnose.Finding
		for second, up := range []float64{c.before, c.before, c.after, c.after} {
			o := gpu.Observation{Device: c.device, Sample: ownedAt(10*second, 0, "", 99, 1980).Sample}
			o.Sample.Set(gpu.NVLinks, 18)
			o.Sample.Set(gpu.NVLinksUp, up)
			faults = observe(live, o)[0].Faults
		}
		assert.Equal(t, c.fault, slices.ContainsFunc(faults, func(f diagnose.Finding) bool { return f.Name == "nvlink_down" }), name)
	}
}
