package nvidiagpureceiver

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/gpuwhy/gpuwhy/internal/exposition"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/inference"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/golden"
)

func TestGoldenMetrics(t *testing.T) {
	config := fmt.Sprintf("{names: [%s], nsys: {all_counters: true}}", strings.Join(nameSets(), ", "))
	scraper := scraperFor(t, config)
	scraper.monitor = &sharedMonitor{historian: new(historian)}
	metrics := scraper.convert(everything(t))
	golden.Check(t, "../../testdata/names/metrics.txt", asPrometheusShows(t, metrics))
}

// everything is a snapshot that gives every metric, with every label that it can have.
func everything(t *testing.T) []monitor.State {
	driver := filled[monitor.State]()
	driver.Name, driver.GPUs, driver.Detail = live.NameNVML, nil, live.KernelLog{}
	server := filled[live.ServerState]()
	server.Capture = everyTritonFamily(t)
	for i, device := range []gpu.Device{{Index: 0}, {Index: 1, Partitioned: true}, {Index: 1, Parent: "GPU-1", Instance: "1/0"}} {
		g := filled[monitor.GPU]()
		g.Device.UUID, g.Device.Name, g.Counters, g.Trace = fmt.Sprint("GPU-", i), "A 1g.5gb", nil, nil
		g.Device.Index, g.Device.Partitioned, g.Device.Parent, g.Device.Instance = device.Index, device.Partitioned, device.Parent, device.Instance
		g.Accounts[0].Opened = time.Now()
		for reading := range gpu.Readings {
			g.Sample.Set(gpu.Reading(reading), 50)
		}
		g.Readings = g.Sample
		driver.GPUs = append(driver.GPUs, g)
	}

	profiled := filled[monitor.GPU]()
	profiled.Counters = slices.Repeat(profiled.Counters, 3)
	profiled.Counters[0].Unit, profiled.Counters[1].Unit = "%", "MHz"
	profiled.Trace.Copies[0].Direction = gpu.HostToDevice
	// These two are the defaults of METRIC, which names the rest.
	means := live.Means{{Series: "sms_active", Device: profiled.Device}, {Series: "gr_active", Device: profiled.Device}}
	// Some series come only from a source that has nothing optional set.
	plain := monitor.State{SourceID: driver.SourceID}
	return []monitor.State{
		driver, plain,
		{SourceID: monitor.SourceID{Name: live.NameTriton, Server: "x"}, Detail: &server},
		{SourceID: monitor.SourceID{Name: live.NameReplay}, Detail: live.Position{}},
		{SourceID: monitor.SourceID{Name: live.NameNsys}, GPUs: []monitor.GPU{profiled}, Detail: means},
	}
}

// filled has a value in every exported field, so that a new field needs no change here.
func filled[T any]() (value T) {
	fill(reflect.ValueOf(&value).Elem())
	return value
}

func fill(v reflect.Value) {
	switch {
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field)
		}
	case !v.CanSet() || v.Type() == reflect.TypeFor[*inference.Capture]():
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case v.Kind() == reflect.Map:
		key := reflect.New(v.Type().Key()).Elem()
		fill(key)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, reflect.Zero(v.Type().Elem()))
	case v.Kind() == reflect.String:
		v.SetString("x")
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt() || v.CanUint() || v.CanFloat():
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

// everyTritonFamily has those of Triton's labels that we rename or judge by. Any other passes through.
func everyTritonFamily(t *testing.T) *inference.Capture {
	var text strings.Builder
	for name := range tritonFamilies() {
		labels := ""
		switch strings.Split(name, "_")[1] {
		case "inference", "cache", "model":
			labels = `gpu_uuid="GPU-0",model="m",namespace="n",version="1"`
		case "gpu", "energy":
			labels = `gpu_uuid="GPU-0"`
		}
		if kind := distributions.FindString(name); kind != "" {
			fmt.Fprintf(&text, "# TYPE %s %s\n%[1]s_count{%[3]s} 1\n%[1]s_sum{%[3]s} 1\n", name, kind, labels)
		} else if tritonFamilies()[name].kind == counter {
			fmt.Fprintf(&text, "# TYPE %s counter\n%[1]s{%s} 1\n", name, labels)
		} else {
			fmt.Fprintf(&text, "%s{%s} 1\n", name, labels)
		}
	}
	capture, err := inference.Parse(strings.NewReader(text.String()), inference.DefaultMaxBytes)
	require.NoError(t, err)
	return capture
}

var distributions = regexp.MustCompile(`summary|histogram`)

// asPrometheusShows spells the names as the collector's Prometheus exporter does. That exporter would bring
// three clouds' SDKs into go.mod, so a test of the built binaries holds the two spellings together.
func asPrometheusShows(t *testing.T, metrics pmetric.Metrics) golden.Names {
	names := golden.Names{}
	add := func(name string, attributes pcommon.Map) {
		labels, err := exposition.Labels(attributes)
		require.NoError(t, err)
		names.Add(name, append(slices.Collect(maps.Keys(labels)), "job", "instance")...)
	}
	resource := metrics.ResourceMetrics().At(0)
	for _, key := range []string{"service.name", "service.instance.id"} {
		require.True(t, resource.Resource().Attributes().Remove(key), "%s becomes the job or the instance", key)
	}
	add("target_info", resource.Resource().Attributes())
	for _, metric := range resource.ScopeMetrics().At(0).Metrics().All() {
		name, err := exposition.Name(metric)
		require.NoError(t, err)
		for point := range pointsOf(metric) {
			add(name, point.Attributes())
		}
	}
	return names
}
