package nvml

// #cgo linux LDFLAGS: -Wl,--unresolved-symbols=ignore-in-object-files
// #cgo darwin LDFLAGS: -Wl,-undefined,dynamic_lookup
// int nvmlGpmMetricsGet(void *request);
import "C"

import (
	"reflect"
	"unsafe"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"
)

// gpmRequest is nvmlGpmMetricsGet_t. go-nvml's call allocates its 19 KB anew, copies them four
// times and checks their every pointer, which made half of the collector's garbage.
type gpmRequest struct {
	version, count uint32
	older, newer   uintptr
	metrics        [len(ml.GpmMetricsGetType{}.Metrics)]gpmAnswer
}

// gpmAnswer is nvmlGpmMetric_t.
type gpmAnswer struct {
	id    uint32
	ret   ml.Return
	value float64
	_     [3]uintptr // the driver's names for it
}

// This fails to compile when go-nvml's header gives a metric another size.
var _ [unsafe.Sizeof(ml.GpmMetric{})]byte = [unsafe.Sizeof(gpmAnswer{})]byte{}

// ask fills in the metrics over the time between two samples.
func (r *gpmRequest) ask(metrics []gpmMetric, older, newer ml.GpmSample) ml.Return {
	return invoke("nvmlGpmMetricsGet", func() ml.Return {
		r.version, r.count, r.older, r.newer = ml.GPM_METRICS_GET_VERSION, uint32(len(metrics)), addressOf(older), addressOf(newer)
		for i, metric := range metrics {
			r.metrics[i] = gpmAnswer{id: uint32(metric.id)}
		}
		return ml.Return(C.nvmlGpmMetricsGet(unsafe.Pointer(r)))
	})
}

// addressOf returns the driver's own handle, which go-nvml keeps in a type that it does not export.
func addressOf(sample ml.GpmSample) uintptr { return reflect.ValueOf(sample).Field(0).Pointer() }
