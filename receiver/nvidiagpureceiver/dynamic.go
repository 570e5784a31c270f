package nvidiagpureceiver

import (
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
)

// dynamicMetrics adds metrics whose names are only known at run time, which mdatagen cannot.
type dynamicMetrics struct {
	list   pmetric.MetricSlice
	byName map[string]pmetric.Metric
	now    pcommon.Timestamp
}

func newDynamicMetrics(list pmetric.MetricSlice, now pcommon.Timestamp) *dynamicMetrics {
	d := &dynamicMetrics{list: list, byName: make(map[string]pmetric.Metric, list.Len()), now: now}
	for _, metric := range list.All() {
		d.byName[metric.Name()] = metric
	}
	return d
}

// metric returns the metric of that name, after calling define if it is new.
func (d *dynamicMetrics) metric(name string, define func(pmetric.Metric)) pmetric.Metric {
	metric, ok := d.byName[name]
	if !ok {
		metric = d.list.AppendEmpty()
		define(metric)
		metric.SetName(name)
		d.byName[name] = metric
	}
	return metric
}

// gauge adds a point. Its attributes are keys and values in turn.
func (d *dynamicMetrics) gauge(name, help string, value float64, attributes ...string) {
	point := d.metric(name, func(metric pmetric.Metric) {
		metric.SetDescription(help)
		metric.SetEmptyGauge()
	}).Gauge().DataPoints().AppendEmpty()
	d.fill(point, value, attributes)
}

// counter is gauge for a value that has only grown since start.
func (d *dynamicMetrics) counter(name, help string, start pcommon.Timestamp, value float64, attributes ...string) {
	point := d.metric(name, func(metric pmetric.Metric) {
		metric.SetDescription(help)
		setType(metric, pmetric.MetricTypeSum, survivesAsCounter(name))
	}).Sum().DataPoints().AppendEmpty()
	point.SetStartTimestamp(start)
	d.fill(point, value, attributes)
}

// survivesAsCounter reports whether the Prometheus exporter leaves the name of a
// monotonic sum alone. It moves or adds a "total", so any other is sent as non-monotonic.
func survivesAsCounter(name string) bool {
	words := strings.Split(name, "_")
	return slices.Index(words, "total") == len(words)-1
}

func (d *dynamicMetrics) fill(point pmetric.NumberDataPoint, value float64, attributes []string) {
	point.SetTimestamp(d.now)
	point.SetDoubleValue(value)
	for i := 0; i < len(attributes); i += 2 {
		point.Attributes().PutStr(attributes[i], attributes[i+1])
	}
}
