package nvidiagpureceiver

import (
	"hash/maphash"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
)

// staleMarker ends a series as soon as it goes away. Left alone, the Prometheus
// exporter would serve its last value for five minutes.
type staleMarker struct {
	seed  maphash.Seed
	sent  map[uint64]*sentSeries
	round int
}

// sentSeries is what it takes to name a series again. It is a copy, as the
// pipeline owns the metrics once they are sent.
type sentSeries struct {
	shape      pmetric.Metric // with no points
	attributes pcommon.Map
	start      pcommon.Timestamp
	round      int // in which it was last sent
}

func (s *staleMarker) mark(out *dynamicMetrics) {
	if s.round++; s.sent == nil {
		s.seed, s.sent = maphash.MakeSeed(), map[uint64]*sentSeries{}
	}
	for _, metric := range out.list.All() {
		name := maphash.String(s.seed, metric.Name())
		for point := range pointsOf(metric) {
			key := s.key(name, point.Attributes())
			series := s.sent[key]
			if series == nil {
				series = &sentSeries{shape: pmetric.NewMetric(), attributes: pcommon.NewMap()}
				s.sent[key] = series
				copyShape(metric, series.shape)
				point.Attributes().CopyTo(series.attributes)
			}
			series.start, series.round = point.StartTimestamp(), s.round
		}
	}
	for key, series := range s.sent {
		if series.round == s.round {
			continue
		}
		delete(s.sent, key)
		point := appendPoint(out.metric(series.shape.Name(), func(metric pmetric.Metric) { copyShape(series.shape, metric) }))
		series.attributes.CopyTo(point.Attributes())
		point.SetStartTimestamp(series.start)
		point.SetTimestamp(out.now)
		point.SetFlags(pmetric.DefaultDataPointFlags.WithNoRecordedValue(true))
	}
}

// key adds the attributes' hashes, so that their order does not matter.
func (s *staleMarker) key(name uint64, attributes pcommon.Map) (key uint64) {
	for attribute, value := range attributes.All() {
		key += maphash.Comparable(s.seed, [2]string{attribute, value.AsString()})
	}
	return key + name
}
