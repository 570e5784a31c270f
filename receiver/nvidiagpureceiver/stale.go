package nvidiagpureceiver

import (
	"hash/maphash"
	"unique"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
)

// staleMarker ends a series as soon as it goes away. Left alone, the Prometheus
// exporter would serve its last value for five minutes.
type staleMarker struct {
	seed  maphash.Seed
	sent  map[uint64]sentSeries
	round int
}

// sentSeries is what it takes to name a series again. It is a copy, as the
// pipeline owns the metrics once they are sent.
type sentSeries struct {
	shape      *pmetric.Metric // with no points, and shared
	attributes []unique.Handle[sentAttribute]
	start      pcommon.Timestamp
	round      int // in which it was last sent
}

// sentAttribute is kept once for all series, as a model has dozens with the same ones.
type sentAttribute struct {
	key   string
	value any // a text or a number
}

func (s *staleMarker) mark(out *dynamicMetrics) {
	if s.round++; s.sent == nil {
		s.seed, s.sent = maphash.MakeSeed(), map[uint64]sentSeries{}
	}
	for _, metric := range out.list.All() {
		name := maphash.String(s.seed, metric.Name())
		var shape *pmetric.Metric
		for point := range pointsOf(metric) {
			key := s.key(name, point.Attributes())
			series, known := s.sent[key]
			if !known {
				if shape == nil {
					shape = new(pmetric.NewMetric())
					copyShape(metric, *shape)
				}
				series = sentSeries{shape: shape, attributes: keepAttributes(point.Attributes())}
			}
			series.start, series.round = point.StartTimestamp(), s.round
			s.sent[key] = series
		}
	}
	for key, series := range s.sent {
		if series.round == s.round {
			continue
		}
		delete(s.sent, key)
		point := appendPoint(out.metric(series.shape.Name(), func(metric pmetric.Metric) { copyShape(*series.shape, metric) }))
		for _, a := range series.attributes {
			_ = point.Attributes().PutEmpty(a.Value().key).FromRaw(a.Value().value) // it came from AsRaw
		}
		point.SetStartTimestamp(series.start)
		point.SetTimestamp(out.now)
		point.SetFlags(pmetric.DefaultDataPointFlags.WithNoRecordedValue(true))
	}
}

func keepAttributes(attributes pcommon.Map) []unique.Handle[sentAttribute] {
	kept := make([]unique.Handle[sentAttribute], 0, attributes.Len())
	for key, value := range attributes.All() {
		kept = append(kept, unique.Make(sentAttribute{key, value.AsRaw()}))
	}
	return kept
}

// key adds the attributes' hashes, so that their order does not matter.
func (s *staleMarker) key(name uint64, attributes pcommon.Map) (key uint64) {
	for attribute, value := range attributes.All() {
		key += maphash.Comparable(s.seed, [2]string{attribute, value.AsString()})
	}
	return key + name
}
