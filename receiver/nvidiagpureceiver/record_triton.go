package nvidiagpureceiver

import (
	"cmp"
	"math"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/inference"
)

// recordTriton emits Triton's own families under our names, its names or both.
// Those of backends and models have only their own.
func recordTriton(out *dynamicMetrics, sources []monitor.State, names []string, settings map[string]metricSettings) {
	ours, theirs := slices.Contains(names, ownNames), slices.Contains(names, tritonNames)
	for _, source := range sources {
		server, answered := source.Detail.(*live.ServerState)
		if !answered {
			continue
		}
		for _, f := range server.Families {
			typed, known := tritonFamilies()[f.GetName()]
			if known && ours && settings[typed.name].enabled {
				recordFamily(out, source.Server, server, f, typed, true)
			}
			// A custom family must not pass for one of ours.
			if (theirs || (ours && !known)) && !strings.HasPrefix(f.GetName(), "gpuwhy_") && !strings.HasPrefix(f.GetName(), "hw_") {
				recordFamily(out, source.Server, server, f, asSpelt(f), false)
			}
		}
	}
}

// asSpelt keeps a name through the Prometheus exporter.
func asSpelt(f *dto.MetricFamily) family {
	spelt := family{name: f.GetName(), help: f.GetHelp(), scale: 1}
	typed, builtIn := tritonFamilies()[f.GetName()]
	// A server may give no types. If the type depended on which answered first, the exporter would hold a series under both.
	if builtIn && typed.kind == counter || !builtIn && f.GetType() == dto.MetricType_COUNTER {
		if survivesAsCounter(f.GetName()) {
			spelt.kind = counter
		} else {
			spelt.kind = upDown
		}
	}
	if !builtIn {
		spelt.labels = map[string]string{"namespace": ownLabels["namespace"]}
	}
	return spelt
}

func (f family) typeFor(source dto.MetricType) pmetric.MetricType {
	switch {
	case source == dto.MetricType_SUMMARY:
		return pmetric.MetricTypeSummary
	case source == dto.MetricType_HISTOGRAM:
		return pmetric.MetricTypeHistogram
	case f.kind == gauge:
		return pmetric.MetricTypeGauge
	}
	return pmetric.MetricTypeSum
}

func (f family) define(metric pmetric.Metric, t pmetric.MetricType) {
	metric.SetUnit(f.unit)
	metric.SetDescription(f.help)
	setType(metric, t, f.kind == counter)
}

// The receiver and the exporter set these labels themselves.
var takenLabels = []string{"server", "job", "instance"}

func recordFamily(out *dynamicMetrics, serverName string, server *live.ServerState, from *dto.MetricFamily, to family, dropUnread bool) {
	t := to.typeFor(from.GetType())
	for _, series := range from.GetMetric() {
		if dropUnread && server.Unread(from.GetName(), series) {
			continue
		}
		metric := out.metric(to.name, func(metric pmetric.Metric) { to.define(metric, t) })
		if plain := t == pmetric.MetricTypeGauge || to.kind == upDown; metric.Type() != t && (!plain || !showsAsGauge(metric)) {
			// Another server gives the name another type, and Prometheus allows one.
			return
		}
		point := appendPoint(metric)
		point.SetTimestamp(out.now)
		if start, ok := server.Starts[series]; ok && t != pmetric.MetricTypeGauge {
			point.SetStartTimestamp(min(out.now, pcommon.NewTimestampFromTime(start)))
		}
		point.Attributes().EnsureCapacity(1 + len(series.GetLabel()))
		point.Attributes().PutStr("server", serverName)
		for _, label := range series.GetLabel() {
			name := cmp.Or(to.labels[label.GetName()], label.GetName())
			if slices.Contains(takenLabels, name) {
				name = "exported_" + name
			}
			point.Attributes().PutStr(name, label.GetValue())
		}
		switch p := point.(type) {
		case pmetric.NumberDataPoint:
			p.SetDoubleValue(inference.Value(series) * to.scale)
		case pmetric.SummaryDataPoint:
			fillSummary(p, series.GetSummary(), to.scale)
		case pmetric.HistogramDataPoint:
			fillHistogram(p, series.GetHistogram(), to.scale)
		}
	}
}

func showsAsGauge(metric pmetric.Metric) bool {
	return metric.Type() == pmetric.MetricTypeGauge || (metric.Type() == pmetric.MetricTypeSum && !metric.Sum().IsMonotonic())
}

func fillSummary(point pmetric.SummaryDataPoint, summary *dto.Summary, scale float64) {
	point.SetCount(summary.GetSampleCount())
	point.SetSum(summary.GetSampleSum() * scale)
	for _, q := range summary.GetQuantile() {
		if !math.IsNaN(q.GetValue()) { // no request lately
			quantile := point.QuantileValues().AppendEmpty()
			quantile.SetQuantile(q.GetQuantile())
			quantile.SetValue(q.GetValue() * scale)
		}
	}
}

// fillHistogram turns Prometheus's running counts into each bucket's own.
func fillHistogram(point pmetric.HistogramDataPoint, histogram *dto.Histogram, scale float64) {
	var below uint64
	byBound := func(a, b *dto.Bucket) int { return cmp.Compare(a.GetUpperBound(), b.GetUpperBound()) }
	for _, bucket := range slices.SortedFunc(slices.Values(histogram.GetBucket()), byBound) {
		if upTo := max(below, bucket.GetCumulativeCount()); !math.IsInf(bucket.GetUpperBound(), 1) {
			point.ExplicitBounds().Append(bucket.GetUpperBound() * scale)
			point.BucketCounts().Append(upTo - below)
			below = upTo
		}
	}
	point.SetCount(max(below, histogram.GetSampleCount()))
	point.BucketCounts().Append(point.Count() - below)
	point.SetSum(histogram.GetSampleSum() * scale)
}
