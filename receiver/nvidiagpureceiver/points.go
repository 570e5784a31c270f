package nvidiagpureceiver

import (
	"iter"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
)

// dataPoint is what the points of gauges, sums, histograms and summaries share.
type dataPoint interface {
	Attributes() pcommon.Map
	StartTimestamp() pcommon.Timestamp
	SetStartTimestamp(pcommon.Timestamp)
	SetTimestamp(pcommon.Timestamp)
	SetFlags(pmetric.DataPointFlags)
}

func pointsOf(metric pmetric.Metric) iter.Seq[dataPoint] {
	switch metric.Type() {
	case pmetric.MetricTypeSum:
		return asPoints(metric.Sum().DataPoints().All())
	case pmetric.MetricTypeHistogram:
		return asPoints(metric.Histogram().DataPoints().All())
	case pmetric.MetricTypeSummary:
		return asPoints(metric.Summary().DataPoints().All())
	default:
		return asPoints(metric.Gauge().DataPoints().All())
	}
}

func asPoints[P dataPoint](all iter.Seq2[int, P]) iter.Seq[dataPoint] {
	return func(yield func(dataPoint) bool) { all(func(_ int, point P) bool { return yield(point) }) }
}

func numberPoints(metric pmetric.Metric) (points pmetric.NumberDataPointSlice, ok bool) {
	switch metric.Type() {
	case pmetric.MetricTypeSum:
		return metric.Sum().DataPoints(), true
	case pmetric.MetricTypeGauge:
		return metric.Gauge().DataPoints(), true
	}
	return points, false
}

func appendPoint(metric pmetric.Metric) dataPoint {
	switch metric.Type() {
	case pmetric.MetricTypeSum:
		return metric.Sum().DataPoints().AppendEmpty()
	case pmetric.MetricTypeHistogram:
		return metric.Histogram().DataPoints().AppendEmpty()
	case pmetric.MetricTypeSummary:
		return metric.Summary().DataPoints().AppendEmpty()
	default:
		return metric.Gauge().DataPoints().AppendEmpty()
	}
}

func copyShape(from, to pmetric.Metric) {
	to.SetName(from.Name())
	to.SetDescription(from.Description())
	to.SetUnit(from.Unit())
	setType(to, from.Type(), from.Type() == pmetric.MetricTypeSum && from.Sum().IsMonotonic())
}

func setType(metric pmetric.Metric, t pmetric.MetricType, monotonic bool) {
	switch t {
	case pmetric.MetricTypeSum:
		metric.SetEmptySum().SetIsMonotonic(monotonic)
		metric.Sum().SetAggregationTemporality(pmetric.AggregationTemporalityCumulative)
	case pmetric.MetricTypeHistogram:
		metric.SetEmptyHistogram().SetAggregationTemporality(pmetric.AggregationTemporalityCumulative)
	case pmetric.MetricTypeSummary:
		metric.SetEmptySummary()
	default:
		metric.SetEmptyGauge()
	}
}
