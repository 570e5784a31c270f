package diagnose

import (
	"math"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Profile is a capture of one GPU's hardware counters, taken while the GPU was also followed live.
type Profile struct {
	Track gpu.Track
	// From and To bound the capture on the clock of the live samples.
	From, To time.Time
	Expires  time.Time
}

// borrowed is a profile's counters, with how the driver saw the same work.
type borrowed struct {
	counters
	memoryBusy, power float64
	expires           time.Time
}

const (
	// A capture that caught less work than this many seconds says nothing about it.
	fewestProfiledSeconds = 0.05
	// Steady work stays within this many points of memory utilisation, and this share of power.
	sameMemoryBusy, samePower = 12, 0.15
)

// borrowIfDue waits for the driver's samples of the capture's time, which a source may hold back for some seconds.
func (g *followed) borrowIfDue() bool {
	p := g.offered
	if p == nil || g.pace.last.Before(p.To) {
		return false
	}
	g.offered = nil
	return g.borrow(p)
}

// borrow reports whether the profile has counters of work that the driver saw too.
func (g *followed) borrow(p *Profile) bool {
	var work gpu.Means
	for i, seconds := range Spans(p.Track.Samples) {
		if s := &p.Track.Samples[i]; kernelBusy(s) >= quietBelow && s.Has(gpu.SMActive) {
			work.Add(s, seconds)
		}
	}
	seen, unweighed := slices.Clone(g.patterns.recent), g.pace.usual
	for i := range g.moments {
		seen = append(seen, pointOf(&g.moments[i]))
		seen[len(seen)-1].seconds = float32(unweighed)
	}
	seen = seen.last(g.pace.last.Sub(p.From).Seconds() + 2*g.pace.usual)
	seen = seen[:len(seen)-len(seen.last(g.pace.last.Sub(p.To).Seconds()))]
	level := seen.quantile(activeOf, 1)
	working := func(p *point) bool { return activeOf(p) >= max(quietBelow, edgeShare*level) }
	b := &borrowed{countersOf(&work.Sample, work.Value(gpu.Busy)), seen.mean(where(memoryBusyOf, working)), seen.mean(where(powerOf, working)), p.Expires}
	if !b.present() || work.Seconds < fewestProfiledSeconds || !known(greatest(b.memoryBusy, b.power)) {
		return false
	}
	g.borrowed = b
	return true
}

// ifItDescribes returns the counters if the evidence has none, and is of the same work.
func (b *borrowed) ifItDescribes(e *evidence, now time.Time) *borrowed {
	if b == nil || e.counters.present() || !now.Before(b.expires) || e.level < quietBelow ||
		math.Abs(e.memoryBusy-b.memoryBusy) > sameMemoryBusy || math.Abs(e.power-b.power) > samePower*b.power {
		return nil
	}
	return b
}

// WantsCounters reports whether the GPU is busy, and hardware counters would settle its verdict.
func (d *Diagnosis) WantsCounters() bool {
	return d.Confidence < sure && slices.Contains(d.Missing, needCounters.Missing)
}
