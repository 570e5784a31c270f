package inference

import (
	"hash/maphash"
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Starts tells since when each cumulative series has counted. Triton does not say.
type Starts struct {
	previous *Capture
	series   map[uint64]seriesStart // by seriesKey
}

type seriesStart struct {
	at    time.Time
	total float64
}

// Of takes the next capture. A series that is new or was reset began after the capture before.
func (s *Starts) Of(c *Capture) map[*dto.Metric]time.Time {
	fresh := c.Time
	if s.previous != nil {
		fresh = s.previous.Time.Add(time.Millisecond)
	}
	starts, current := make(map[*dto.Metric]time.Time, len(s.series)), make(map[uint64]seriesStart, len(s.series))
	restarts := s.restartedModels(c)
	for _, family := range c.Families {
		if family.GetType() == dto.MetricType_GAUGE {
			continue
		}
		for _, series := range family.GetMetric() {
			key := seriesKey(family, series)
			total := Value(series) + float64(series.GetSummary().GetSampleCount()+series.GetHistogram().GetSampleCount())
			b, known := s.series[key]
			if !known || total < b.total || (len(restarts) > 0 && family.GetName() != FailureFamily && restarts[ModelOf(series)]) {
				b.at = fresh
			}
			starts[series], current[key] = b.at, seriesStart{b.at, total}
		}
	}
	s.previous, s.series = c, current
	return starts
}

func (s *Starts) restartedModels(c *Capture) map[gpu.ModelID]bool {
	if s.previous == nil {
		return nil
	}
	restarts := map[gpu.ModelID]bool{}
	for id, after := range c.models {
		if before := s.previous.models[id]; before != nil && restarted(before, after) {
			restarts[id] = true
		}
	}
	return restarts
}

var seriesSeed = maphash.MakeSeed()

// seriesKey is a hash, as the series' text would be kept for each of them.
func seriesKey(family *dto.MetricFamily, series *dto.Metric) uint64 {
	key := maphash.String(seriesSeed, family.GetName())
	for _, pair := range series.GetLabel() {
		key += maphash.Comparable(seriesSeed, [2]string{pair.GetName(), pair.GetValue()})
	}
	return key
}
