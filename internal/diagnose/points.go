package diagnose

import (
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// point is the few readings of a sample in which patterns show. Minutes of them are kept.
type point struct {
	seconds, active, clock, heat, power, memory, memoryBusy, slowed, capped float32
}

func pointOf(m *moment) point {
	read := func(r gpu.Reading) float32 { return float32(m.Value(r)) }
	return point{
		float32(m.seconds), float32(m.active), float32(smClock(&m.Sample)), read(gpu.Temperature), read(gpu.Power),
		read(gpu.MemoryUsed), read(gpu.MemoryBusy), float32(slowdownFlag(&m.Sample)), read(gpu.EventPowerCap),
	}
}

// join makes one point of two, with the floor of their memory.
func (p *point) join(next *point) {
	p.seconds += next.seconds
	p.active += (next.active - p.active) * next.seconds / p.seconds
	p.memory = min(p.memory, next.memory)
}

// measure takes one number from a point. Where that is absent, the point does not count.
type measure func(*point) float64

func activeOf(p *point) float64     { return float64(p.active) }
func clockOf(p *point) float64      { return float64(p.clock) }
func heatOf(p *point) float64       { return float64(p.heat) }
func powerOf(p *point) float64      { return float64(p.power) }
func memoryOf(p *point) float64     { return float64(p.memory) }
func memoryBusyOf(p *point) float64 { return float64(p.memoryBusy) }
func slowedOf(p *point) float64     { return float64(p.slowed) }
func cappedOf(p *point) float64     { return float64(p.capped) }

func where(of measure, counts func(*point) bool) measure {
	return func(p *point) float64 {
		if !counts(p) {
			return absent
		}
		return of(p)
	}
}

// Under this busy %, clocks, reasons and the PCIe link change by design.
const underLoadFrom = 70

func underLoad(of measure) measure {
	return where(of, func(p *point) bool { return p.active >= underLoadFrom })
}

type points []point

func (s points) seconds() float64 {
	total := 0.0
	for i := range s {
		total += float64(s[i].seconds)
	}
	return total
}

// last returns the points of the final seconds.
func (s points) last(seconds float64) points {
	from := len(s)
	for from > 0 && seconds > float64(s[from-1].seconds)/2 {
		from--
		seconds -= float64(s[from].seconds)
	}
	return s[from:]
}

// cut parts the points into at most n pieces of about the same time.
func (s points) cut(n int) []points {
	pieces := make([]points, 0, n)
	each, elapsed, from := s.seconds()/float64(n), 0.0, 0
	for i := range s {
		seconds := float64(s[i].seconds)
		elapsed += seconds
		if i == len(s)-1 || (len(pieces) < n-1 && elapsed+seconds/2 > each*float64(len(pieces)+1)) {
			pieces, from = append(pieces, s[from:i+1]), i+1
		}
	}
	return pieces
}

func (s points) sum(of measure) (sum, seconds float64) {
	for i := range s {
		if v := of(&s[i]); known(v) {
			sum, seconds = sum+v*float64(s[i].seconds), seconds+float64(s[i].seconds)
		}
	}
	return sum, seconds
}

func (s points) secondsOf(of measure) float64 {
	_, seconds := s.sum(of)
	return seconds
}

func (s points) mean(of measure) float64 {
	sum, seconds := s.sum(of)
	return sum / seconds
}

func (s points) sorted(of measure) []float64 {
	values := make([]float64, 0, len(s))
	for i := range s {
		if v := of(&s[i]); known(v) {
			values = append(values, v)
		}
	}
	slices.Sort(values)
	return values
}

func quantile(sorted []float64, q float64) float64 {
	if len(sorted) == 0 {
		return absent
	}
	return sorted[int(q*float64(len(sorted)-1)+0.5)]
}

func (s points) quantile(of measure, q float64) float64 { return quantile(s.sorted(of), q) }
func (s points) median(of measure) float64              { return s.quantile(of, 0.5) }

// spread is the distance from the lowest value to the highest.
func (s points) spread(of measure) float64 {
	high, low := absent, absent
	for i := range s {
		v := of(&s[i])
		high, low = greatest(high, v), -greatest(-low, -v)
	}
	return high - low
}

// swings counts the passages from at or under low to at or over high, and gives the mean seconds between them.
func (s points) swings(of measure, low, high float64) (count int, period float64) {
	var now, first, latest float64
	wasLow := false
	for i := range s {
		now += float64(s[i].seconds)
		switch v := of(&s[i]); {
		case v <= low:
			wasLow = true
		case v >= high && wasLow:
			if count == 0 {
				first = now
			}
			count, wasLow, latest = count+1, false, now
		}
	}
	return count, (latest - first) / float64(count-1)
}
