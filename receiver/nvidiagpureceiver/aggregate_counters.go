package nvidiagpureceiver

import (
	"maps"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

// Owners and models come and go without end, so they cannot all be remembered.
// A day covers a Triton server that is down and comes back with its counts.
const forgetPartAfter = 24 * time.Hour

// mergedCounters keeps a merged counter from falling when one of its parts goes or is
// reset, as when a job ends. Prometheus would read that as a reset, and count the rest again.
type mergedCounters struct {
	receiverStart pcommon.Timestamp
	lastScrape    pcommon.Timestamp
	byKey         map[uint64]*mergedCounter
}

type mergedCounter struct {
	value       float64
	start, sent pcommon.Timestamp
	parts       map[partID]lastValue
}

type lastValue struct {
	value float64
	at    pcommon.Timestamp
}

func newMergedCounters(receiverStart pcommon.Timestamp) *mergedCounters {
	return &mergedCounters{receiverStart: receiverStart, byKey: map[uint64]*mergedCounter{}}
}

// advance adds what the present parts have gained, and returns the counter's value and start time.
func (m *mergedCounters) advance(series *mergedSeries, strategy string, now pcommon.Timestamp) (float64, pcommon.Timestamp) {
	c := m.byKey[series.key]
	if c == nil {
		c = &mergedCounter{parts: map[partID]lastValue{}}
		m.byKey[series.key] = c
	}
	goesOn := c.sent == m.lastScrape
	before := make([]float64, len(series.parts))
	for i, part := range series.parts {
		last, known := c.parts[part]
		if last.value <= series.values[i] { // otherwise it was reset
			before[i] = last.value
		}
		goesOn = goesOn || known
		c.parts[part] = lastValue{series.values[i], now}
	}
	if c.sent == 0 || !goesOn {
		c.value, c.start = 0, series.start
	}
	c.value += combine(strategy, series.values) - combine(strategy, before)
	c.sent = now
	return c.value, c.start
}

// endScrape forgets the parts that are long gone. Those with the receiver's start time
// stay: they are the hardware's, so they are few, and one may come back at any time.
func (m *mergedCounters) endScrape(now pcommon.Timestamp) {
	m.lastScrape = now
	for key, c := range m.byKey {
		maps.DeleteFunc(c.parts, func(part partID, last lastValue) bool {
			return part.start != m.receiverStart && time.Duration(now-last.at) > forgetPartAfter
		})
		if len(c.parts) == 0 {
			delete(m.byKey, key)
		}
	}
}
