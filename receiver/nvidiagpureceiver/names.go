package nvidiagpureceiver

import (
	"maps"
	"slices"
	"strconv"

	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
)

const (
	ownNames    = "gpuwhy"
	tritonNames = "triton"

	// dcgm-exporter 4.9.0 renamed most of its metrics. The first of these has both generations.
	dcgmNames    = "dcgm"
	dcgmOldNames = "dcgm_4_8"
	dcgmNewNames = "dcgm_4_9"
)

// otherNames emits the same values as other tools spell them. Their metrics have
// no unit, as the Prometheus exporter would append it to the name.
var otherNames = map[string]func(*dynamicMetrics, []monitor.State){
	"nsys_exporter": recordNsysExporter,
	"nvsonar":       recordNVSonar,
}

func nameSets() []string {
	return slices.Concat([]string{ownNames, dcgmNames, dcgmOldNames, dcgmNewNames}, slices.Sorted(maps.Keys(otherNames)), []string{tritonNames})
}

func recordNsysExporter(out *dynamicMetrics, sources []monitor.State) {
	for _, source := range sources {
		means, _ := source.Detail.(live.Means)
		for _, mean := range means {
			d := mean.Device
			out.gauge(mean.Series, mean.Help, mean.Value, "gpu", strconv.Itoa(d.Index), "modelName", d.Name, "pci_bus_id", d.BusID, "UUID", d.UUID)
		}
	}
}
