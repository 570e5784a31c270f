package inference

import (
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
)

// Starts tells since when each cumulative series has counted. Triton does not say.
type Starts struct {
	previous *Capture
	series   map[string]seriesStart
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
	starts, current := map[*dto.Metric]time.Time{}, make(map[string]seriesStart, len(s.series))
	for _, family := range c.Families {
		if family.GetType() == dto.MetricType_GAUGE {
			continue
		}
		for _, series := range family.GetMetric() {
			key := seriesKey(family, series)
			total := Value(series) + float64(series.GetSummary().GetSampleCount()+series.GetHistogram().GetSampleCount())
			b, known := s.series[key]
			if !known || total < b.total || (family.GetName() != FailureFamily && s.modelRestarted(c, series)) {
				b.at = fresh
			}
			starts[series], current[key] = b.at, seriesStart{b.at, total}
		}
	}
	s.previous, s.series = c, current
	return starts
}

func (s *Starts) modelRestarted(c *Capture, series *dto.Metric) bool {
	id := ModelOf(series)
	before, after := s.previous.models[id], c.models[id]
	return before != nil && after != nil && restarted(before, after)
}

func seriesKey(family *dto.MetricFamily, series *dto.Metric) string {
	var key strings.Builder
	key.WriteString(family.GetName())
	for _, pair := range series.GetLabel() {
		key.WriteString("\xff" + pair.GetName() + "\xff" + pair.GetValue())
	}
	return key.String()
}
