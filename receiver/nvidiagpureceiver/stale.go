package nvidiagpureceiver

import (
	"hash/maphash"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
)

// staleMarker ends a series as soon as it goes away. Left alone, the Prometheus
// exporter would serve its last value for five minutes.
type staleMarker struct {
	seed     maphash.Seed
	previous map[uint64]sentSeries
}

// sentSeries is what it takes to name a series again. It is a copy, as the
// pipeline owns the metrics once they are sent.
type sentSeries struct {
	shape      pmetric.Metric // with no points
	attributes pcommon.Map
	start      pcommon.Timestamp
}

func (s *staleMarker) mark(out *dynamicMetrics) {
	if s.previous == nil {
		s.seed = maphash.MakeSeed()
	}
	current := make(map[uint64]sentSeries, len(s.previous))
	for _, metric := range out.list.All() {
		for point := range pointsOf(metric) {
			key := s.key(metric.Name(), point.Attributes())
			series, known := s.previous[key]
			if !known {
				series = sentSeries{shape: pmetric.NewMetric(), attributes: pcommon.NewMap()}
				copyShape(metric, series.shape)
				point.Attributes().CopyTo(series.attributes)
			}
			series.start = point.StartTimestamp()
			current[key] = series
		}
	}
	for key, series := range s.previous {
		if _, still := current[key]; still {
			continue
		}
		point := appendPoint(out.metric(series.shape.Name(), func(metric pmetric.Metric) { copyShape(series.shape, metric) }))
		series.attributes.CopyTo(point.Attributes())
		point.SetStartTimestamp(series.start)
		point.SetTimestamp(out.now)
		point.SetFlags(pmetric.DefaultDataPointFlags.WithNoRecordedValue(true))
	}
	s.previous = current
}

// key adds the attributes' hashes, so that their order does not matter.
func (s *staleMarker) key(name string, attributes pcommon.Map) (key uint64) {
	for attribute, value := range attributes.All() {
		key += maphash.Comparable(s.seed, [3]string{name, attribute, value.AsString()})
	}
	return key + maphash.String(s.seed, name)
}
