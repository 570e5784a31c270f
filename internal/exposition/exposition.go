// Package exposition shows the receiver's metrics to Prometheus without a collector. It spells
// names with the library that the collector's Prometheus exporter uses, set as in otelcol-config.yaml.
package exposition

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/otlptranslator"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
)

// Latest is a prometheus.Collector of the gauges and sums that it was last given.
type Latest struct {
	metrics atomic.Pointer[pmetric.Metrics]
}

// Set replaces every series. The caller must not change the metrics afterwards.
func (l *Latest) Set(metrics pmetric.Metrics) { l.metrics.Store(&metrics) }

// Describe promises nothing, as series come and go.
func (*Latest) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (l *Latest) Collect(out chan<- prometheus.Metric) {
	metrics := l.metrics.Load()
	if metrics == nil {
		return
	}
	for _, resource := range metrics.ResourceMetrics().All() {
		for _, scope := range resource.ScopeMetrics().All() {
			for _, metric := range scope.Metrics().All() {
				collect(out, metric)
			}
		}
	}
}

func collect(out chan<- prometheus.Metric, metric pmetric.Metric) {
	var points pmetric.NumberDataPointSlice
	switch metric.Type() {
	case pmetric.MetricTypeGauge:
		points = metric.Gauge().DataPoints()
	case pmetric.MetricTypeSum:
		points = metric.Sum().DataPoints()
	default:
		return
	}
	for _, point := range points.All() {
		if point.Flags().NoRecordedValue() { // the series has ended
			continue
		}
		series, err := seriesOf(metric, point)
		if err != nil {
			series = prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		}
		out <- series
	}
}

func seriesOf(metric pmetric.Metric, point pmetric.NumberDataPoint) (prometheus.Metric, error) {
	name, err := Name(metric)
	if err != nil {
		return nil, err
	}
	labels, err := Labels(point.Attributes())
	if err != nil {
		return nil, err
	}
	description := prometheus.NewDesc(name, metric.Description(), nil, labels)
	value := point.DoubleValue() + float64(point.IntValue()) // the one that is not set is 0
	if typeOf(metric) == otlptranslator.MetricTypeMonotonicCounter {
		return prometheus.NewConstMetricWithCreatedTimestamp(description, prometheus.CounterValue, value, point.StartTimestamp().AsTime())
	}
	return prometheus.NewConstMetric(description, prometheus.GaugeValue, value)
}

// Name is the metric's name in Prometheus, with its unit and any "_total".
func Name(metric pmetric.Metric) (string, error) {
	namer := otlptranslator.NewMetricNamer("", otlptranslator.UnderscoreEscapingWithSuffixes)
	return namer.Build(otlptranslator.Metric{Name: metric.Name(), Unit: metric.Unit(), Type: typeOf(metric)})
}

// Labels is the attributes under their names in Prometheus.
func Labels(attributes pcommon.Map) (prometheus.Labels, error) {
	namer, labels := otlptranslator.LabelNamer{PreserveMultipleUnderscores: true}, prometheus.Labels{}
	for key, value := range attributes.All() {
		label, err := namer.Build(key)
		if err != nil {
			return nil, err
		}
		labels[label] = value.AsString()
	}
	return labels, nil
}

// typeOf tells apart the types that give a name a suffix.
func typeOf(metric pmetric.Metric) otlptranslator.MetricType {
	switch {
	case metric.Type() == pmetric.MetricTypeGauge:
		return otlptranslator.MetricTypeGauge
	case metric.Type() == pmetric.MetricTypeSum && metric.Sum().IsMonotonic():
		return otlptranslator.MetricTypeMonotonicCounter
	}
	return otlptranslator.MetricTypeUnknown
}
