package nvidiagpureceiver

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
)

func namesIn(metrics pmetric.Metrics) (names []string) {
	for _, metric := range metrics.ResourceMetrics().At(0).ScopeMetrics().At(0).Metrics().All() {
		for range pointsOf(metric) {
			names = append(names, metric.Name())
		}
	}
	return names
}

func valuesBy(metrics pmetric.Metrics, name string, labels ...string) map[string]float64 {
	values := map[string]float64{}
	for _, point := range pointsNamed(metrics, name) {
		key := ""
		for _, label := range labels {
			value, _ := point.Attributes().AsRaw()[label].(string)
			key += "/" + value
		}
		values[key] += point.DoubleValue() // so that a repeated series shows
	}
	return values
}

func TestAGenerationOfDCGMsNamesCanBeChosenAndNoneComesTwice(t *testing.T) {
	sources := oneGPU(func(g *monitor.GPU) { g.Sample.Set(gpu.PCIeReceive, 1) })
	sources = append(sources, monitor.State{SourceID: monitor.SourceID{Name: live.NameReplay}, GPUs: sources[0].GPUs})
	old := []string{"DCGM_FI_DEV_POWER_USAGE", "DCGM_FI_DEV_XID_ERRORS"}
	recent := []string{"DCGM_FI_DEV_BOARD_POWER_WATTS", "DCGM_FI_DEV_XID_ERROR"}
	both := append(old, recent...)
	for names, want := range map[string][]string{"dcgm_4_8": old, "dcgm_4_9": recent, "dcgm": both, "dcgm_4_8, dcgm_4_9": both, "dcgm, dcgm_4_9": both} {
		assert.ElementsMatch(t, append(want, "DCGM_FI_PROF_PCIE_RX_BYTES"), namesIn(scraperFor(t, "{names: ["+names+"]}").convert(sources)), names)
	}
}

func TestDCGMsSeriesAreOfGPUInstancesInPlaceOfTheirCard(t *testing.T) {
	sources := oneGPU(func(g *monitor.GPU) {
		g.Device.Name, g.LastXID = "H100", 94
		g.Sample.Set(gpu.MemoryUsed, 900*gpu.MiB)
		g.Sample.Set(gpu.MemoryReserved, gpu.MiB)
		g.Sample.Set(gpu.TensorActive, 10)
	})
	add := func(instance, profile string, used, busy float64, pod string) {
		g := monitor.GPU{Observation: gpu.Observation{Device: gpu.Device{Index: 3, UUID: "MIG-" + instance, Parent: "GPU-a", Instance: instance, Name: "H100 MIG " + profile}}}
		g.Sample.Set(gpu.MemoryUsed, used*gpu.MiB)
		g.Sample.Set(gpu.Busy, busy)
		if pod != "" {
			g.Owners = []gpu.Owner{{Pod: pod}}
		}
		sources[0].GPUs = append(sources[0].GPUs, g)
	}
	add("2/0", "1c.3g.40gb", 600, 50, "")
	add("2/1", "2c.3g.40gb", 600, 50, "train")
	add("13/0", "1g.10gb+me", 300, 25, "")

	metrics := scraperFor(t, "{names: [dcgm]}").convert(sources)
	const large, small = "/GPU-a/H100/2/3g.40gb/train", "/GPU-a/H100/13/1g.10gb+me/"
	for name, want := range map[string]map[string]float64{
		"DEV_FB_USED": {large: 600, small: 300}, "PROF_GR_ENGINE_ACTIVE": {large: 0.5, small: 0.25},
		"DEV_POWER_USAGE": {large: 100, small: 100}, "DEV_XID_ERRORS": {large: 94, small: 94},
		"DEV_FB_RESERVED": {}, "PROF_PIPE_TENSOR_ACTIVE": {}, "DEV_GPU_UTIL": {},
	} {
		assert.Equal(t, want, valuesBy(metrics, "DCGM_FI_"+name, "UUID", "modelName", "GPU_I_ID", "GPU_I_PROFILE", "pod"), name)
	}
}

func TestASharedGPUHasDCGMsSeriesForEachJobAndForOnePod(t *testing.T) {
	for _, c := range []struct {
		owners []gpu.Owner
		want   map[string]float64
	}{
		{nil, map[string]float64{"////": 100}},
		{[]gpu.Owner{{Namespace: "ml", Pod: "a", Container: "main"}, {Namespace: "ml", Pod: "b", Container: "main"}}, map[string]float64{"/ml/a/main/": 100}},
		{[]gpu.Owner{{SlurmJob: "7"}, {SlurmJob: "8"}}, map[string]float64{"////7": 100, "////8": 100}},
	} {
		metrics := scraperFor(t, "{names: [dcgm]}").convert(oneGPU(func(g *monitor.GPU) { g.Owners = c.owners }))
		assert.Equal(t, c.want, valuesBy(metrics, "DCGM_FI_DEV_POWER_USAGE", "namespace", "pod", "container", "hpc_job"))
	}
}

func TestAGPUThatCannotBeReadIsNotSaidToHaveNoXID(t *testing.T) {
	lost := oneGPU(func(g *monitor.GPU) { g.Sample, g.Err = gpu.Sample{}, errors.New("lost") })
	assert.Empty(t, namesIn(scraperFor(t, "{names: [dcgm]}").convert(lost)))
}

func TestDCGMsCountersAreSumsThatKeepTheirNames(t *testing.T) {
	metrics := scraperFor(t, "{names: [dcgm]}").convert(oneGPU(func(g *monitor.GPU) { g.Sample.Set(gpu.Energy, 5) }))
	list := newDynamicMetrics(metrics.ResourceMetrics().At(0).ScopeMetrics().At(0).Metrics(), 0)
	for _, name := range []string{"DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", "DCGM_FI_DEV_GPU_ENERGY_JOULES_TOTAL"} {
		require.Equal(t, pmetric.MetricTypeSum, list.byName[name].Type())
		assert.False(t, list.byName[name].Sum().IsMonotonic())
	}
}
