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

// Inform lets a profile's counters judge the live GPU of the same id, until
// they expire and for as long as its work looks the same.
func (l *Live) Inform(p Profile) {
	g := l.gpus[p.Track.Device.ID()]
	if g == nil || len(g.history) == 0 {
		return
	}
	work := newStretch(p.Track.Samples).where(notQuiet)
	seen := g.history.between(p.From.Add(-duration(g.history.interval())), p.To).where(notQuiet)
	// A capture that caught the GPU at rest says nothing about its work.
	if c := countersOf(work); c.present() && len(seen) > 0 && work.seconds() >= fewestProfiledSeconds {
		e := gather(seen, setting{card: &g.card})
		g.profile = &borrowed{c, e.memoryBusy, e.power, p.Expires}
		l.lastTurn = time.Time{} // judge at the next sample
	}
}

const (
	fewestProfiledSeconds = 0.05
	// Steady work stays within this many points of memory utilisation, and this share of power.
	sameMemoryBusy = 12
	samePower      = 0.15
)

func (b *borrowed) describes(e *evidence) bool {
	return b != nil && known(greatest(b.memoryBusy, b.power)) &&
		!(math.Abs(e.memoryBusy-b.memoryBusy) > sameMemoryBusy) && !(math.Abs(e.power-b.power) > samePower*b.power)
}

// WantsCounters reports whether the GPU is busy, and hardware counters would settle its verdict.
func (d *Diagnosis) WantsCounters() bool {
	return d.Confidence < sure && slices.Contains(d.Missing, needCounters)
}

// From this confidence on, the readings rule the other verdicts out.
const sure = 0.8
