package nvidiagpureceiver

import (
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/xpdata/xhash"

	"github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver/internal/metadata"
)

// aggregate drops the attributes that the user does not want, and merges the points that are
// then alike. The generated builder would do so before owners and start times are added. It
// also keeps conditional attributes, rounds an average of integers down and lets counters fall.
func aggregate(out *dynamicMetrics, settings map[string]metricSettings, counters *mergedCounters) {
	for _, metric := range out.list.All() {
		s := settings[metric.Name()]
		points, isNumber := numberPoints(metric)
		if len(s.dropped) == 0 || !isNumber {
			continue
		}
		isCounter := metric.Type() == pmetric.MetricTypeSum && metric.Sum().IsMonotonic()
		for _, series := range merge(metric.Name(), points, s.dropped) {
			value, start := combine(s.strategy, series.values), series.start
			if isCounter {
				value, start = counters.advance(series, s.strategy, out.now)
			}
			series.point.SetStartTimestamp(start)
			if series.point.ValueType() == pmetric.NumberDataPointValueTypeInt && s.strategy != metadata.AggregationStrategyAvg {
				series.point.SetIntValue(int64(value))
			} else {
				series.point.SetDoubleValue(value)
			}
		}
	}
	counters.endScrape(out.now)
}

// mergedSeries is one point that stands for several, its parts.
type mergedSeries struct {
	key    uint64
	point  pmetric.NumberDataPoint
	start  pcommon.Timestamp // the earliest of the parts'
	parts  []partID
	values []float64 // of the parts
}

// partID holds the start time, as a counter that starts again is a new one.
type partID struct {
	key   uint64
	start pcommon.Timestamp
}

// merge removes all but the first of the points that are alike without the dropped attributes.
func merge(name string, points pmetric.NumberDataPointSlice, dropped []string) map[uint64]*mergedSeries {
	keyOf := func(point pmetric.NumberDataPoint) uint64 {
		return xhash.Hash64(xhash.WithString(name), xhash.WithMap(point.Attributes()))
	}
	merged := map[uint64]*mergedSeries{}
	points.RemoveIf(func(point pmetric.NumberDataPoint) bool {
		part := partID{keyOf(point), point.StartTimestamp()}
		point.Attributes().RemoveIf(func(key string, _ pcommon.Value) bool { return slices.Contains(dropped, key) })
		key := keyOf(point)
		series, known := merged[key]
		if !known {
			series = &mergedSeries{key: key, point: point, start: part.start}
			merged[key] = series
		}
		series.start = min(series.start, part.start)
		series.parts = append(series.parts, part)
		series.values = append(series.values, point.DoubleValue()+float64(point.IntValue())) // the one that is not set is 0
		return known
	})
	return merged
}

func combine(strategy string, values []float64) float64 {
	switch strategy {
	case metadata.AggregationStrategyMin:
		return slices.Min(values)
	case metadata.AggregationStrategyMax:
		return slices.Max(values)
	}
	var sum float64
	for _, value := range values {
		sum += value
	}
	if strategy == metadata.AggregationStrategyAvg {
		return sum / float64(len(values))
	}
	return sum
}
