package nvidiagpureceiver

import (
	"math"
	"strconv"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver/internal/metadata"
)

// gpuRecorder holds the attributes that all of one GPU's points start with.
type gpuRecorder struct {
	*metadata.MetricsBuilder
	now                     pcommon.Timestamp
	index, id, name, source string
}

func newGPURecorder(builder *metadata.MetricsBuilder, now pcommon.Timestamp, source monitor.SourceName, d gpu.Device) *gpuRecorder {
	return &gpuRecorder{builder, now, strconv.Itoa(d.Index), d.ID(), d.Name, string(source)}
}

type number interface{ int64 | float64 }

// put, put1 and put2 record a point with that many attributes of its own, unless it is NaN: unread.
func put[V number](r *gpuRecorder, record func(pcommon.Timestamp, V, string, string, string, string), value float64) {
	if !math.IsNaN(value) {
		record(r.now, V(value), r.index, r.id, r.name, r.source)
	}
}

func put1[V number, A any](r *gpuRecorder, record func(pcommon.Timestamp, V, string, string, string, string, A), value float64, a A) {
	if !math.IsNaN(value) {
		record(r.now, V(value), r.index, r.id, r.name, r.source, a)
	}
}

func put2[V number, A, B any](r *gpuRecorder, record func(pcommon.Timestamp, V, string, string, string, string, A, B), value float64, a A, b B) {
	if !math.IsNaN(value) {
		record(r.now, V(value), r.index, r.id, r.name, r.source, a, b)
	}
}

func orUnread(value *float64) float64 {
	if value == nil {
		return math.NaN()
	}
	return *value
}
