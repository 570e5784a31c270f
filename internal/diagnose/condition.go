package diagnose

import (
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// errorCounts are the readings whose growth is a fault.
var errorCounts = [...]gpu.Reading{gpu.ECCCorrected, gpu.PCIeReplays, gpu.NVLinkErrors}

// rises is by how much each of errorCounts grew.
type rises [len(errorCounts)]float64

func (r *rises) join(other rises) {
	for i := range r {
		r[i] += other[i]
	}
}

// condition is what some time shows of the hardware. Conditions add up.
type condition struct {
	all, loaded        gpu.Means
	loadedSamples      int
	pcieGen, pcieWidth float64 // the highest under load
	worked             bool
	throttledHeat      mean // °C, while the driver gave heat as a reason
	// rises are over the given seconds.
	rises   rises
	seconds float64
}

func (c *condition) add(s *sums) {
	c.all.Join(&s.all)
	c.throttledHeat.join(s.throttledHeat)
	c.seconds, c.worked = c.seconds+s.all.Seconds, c.worked || s.level.value >= quietBelow
	if s.level.value >= underLoadFrom {
		c.loaded.Join(&s.working)
		c.loadedSamples, c.pcieGen, c.pcieWidth = c.loadedSamples+s.activeSamples, max(c.pcieGen, s.pcieGen), max(c.pcieWidth, s.pcieWidth)
	}
}

func (c *condition) join(other *condition) {
	c.all.Join(&other.all)
	c.throttledHeat.join(other.throttledHeat)
	c.loaded.Join(&other.loaded)
	c.loadedSamples, c.pcieGen, c.pcieWidth = c.loadedSamples+other.loadedSamples, max(c.pcieGen, other.pcieGen), max(c.pcieWidth, other.pcieWidth)
	c.rises.join(other.rises)
	c.seconds += other.seconds
}

// hardware is what the checks look at.
type hardware struct {
	*condition
	card *card
	// last holds the latest value of each reading.
	last *gpu.Sample
	// lately, if set, holds the readings of the latest window: one that has stopped vouches for nothing.
	lately *gpu.Sample
}

func (h *hardware) latest(r gpu.Reading) float64 { return h.last.Value(r) }
func (h *hardware) rise(r gpu.Reading) float64   { return h.rises[slices.Index(errorCounts[:], r)] }

// healthLog follows a GPU's condition, a window at a time.
type healthLog struct {
	last gpu.Sample
	open *condition
	// For a live GPU, past holds the latest windows. Otherwise it holds those with work,
	// joined in pairs as they grow many, and the last of them also has the errors that came after it.
	past    []*condition
	each    float64 // seconds that one of them holds
	earlier []Finding
}

func (l *healthLog) note(c *card, s *gpu.Sample) {
	if l.open == nil {
		l.open = new(condition)
	}
	for i, r := range errorCounts {
		// A counter that falls was reset.
		if count, ok := s.Get(r); ok && count > l.last.Value(r) {
			l.open.rises[i] += count - l.last.Value(r)
		}
	}
	l.last.Merge(s)
	// The driver may withdraw its request within a window.
	if s.Value(gpu.RecoveryAction) > 0 && !hasFinding(l.earlier, recoveryNeeded) {
		l.earlier = append(l.earlier, checkRecovery(&hardware{card: c, last: s})...)
	}
}

// closeIfDue comes before a block's samples, so that the open condition is never empty.
func (l *healthLog) closeIfDue(c *card, window float64, live bool) {
	ended := l.open
	if ended == nil || ended.seconds < window {
		return
	}
	l.open = nil
	if live {
		l.past = append(l.past, &condition{rises: ended.rises, seconds: ended.seconds})
		l.past = l.past[max(0, len(l.past)-int(max(1, History.Seconds()/ended.seconds))):]
		return
	}
	faults, _ := examine(&hardware{ended, c, &l.last, nil}, nil)
	for _, f := range faults {
		if f.points > 0 && !hasFinding(l.earlier, f.Name) {
			l.earlier = append(l.earlier, f)
		}
	}
	l.keep(ended)
}

func (l *healthLog) keep(ended *condition) {
	const most = 24
	switch last := len(l.past) - 1; {
	case !ended.worked && last >= 0:
		l.past[last].join(&condition{rises: ended.rises, seconds: ended.seconds})
	case !ended.worked:
	case last >= 0 && l.past[last].all.Seconds < l.each:
		l.past[last].join(ended)
	case len(l.past) < most:
		l.past = append(l.past, ended)
	default:
		for i := range most / 2 {
			l.past[i] = l.past[2*i]
			l.past[i].join(l.past[2*i+1])
		}
		l.past, l.each = append(l.past[:most/2], ended), l.past[0].all.Seconds
	}
}

func hasFinding(findings []Finding, name string) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Name == name })
}

// current scores the given parts, and the errors of the latest History.
func (l *healthLog) current(c *card, parts []*part, events []Finding) ([]Finding, *Health) {
	var now condition
	for _, p := range parts {
		now.add(&p.sums)
	}
	now.seconds = 0
	for _, past := range append(slices.Clip(l.past), l.open) {
		if past != nil {
			now.join(&condition{rises: past.rises, seconds: past.seconds})
		}
	}
	return examine(&hardware{&now, c, &l.last, nil}, events)
}

// overall scores the last third of the work, so that the score recovers from a
// fault that ended. Such a fault is still listed.
func (l *healthLog) overall(c *card, events []Finding) ([]Finding, *Health) {
	var recent condition
	var lately *gpu.Sample
	if l.open != nil && !l.open.all.Empty() {
		lately = &l.open.all.Sample
	}
	if l.open != nil {
		recent.join(l.open)
	}
	for _, past := range l.past[len(l.past)*2/3:] {
		recent.join(past)
	}
	faults, health := examine(&hardware{&recent, c, &l.last, lately}, events)
	for _, f := range l.earlier {
		if !hasFinding(faults, f.Name) {
			f.Severity, f.points, f.Detail = Info, 0, "For a while, but not at the end of the work: "+f.Detail
			faults = append(faults, f)
		}
	}
	return faults, health
}
