package diagnose

import (
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// division is what a GPU carries from block to block, to divide each into parts.
type division struct {
	tracker                  jobTracker
	recentBusy, unpacedPower mean
	steady                   bool // the load is a job's, though it has no bursts
	rested, restarting       bool // in the latest sample
	spin                     *run
	spinTraffic              mean // its memory busy %
	leftSpin                 bool // in the latest sample
	flushes                  flushes
	// The seconds under load in all, and since the clock last moved.
	loaded, clockStill, clock float64
}

func (g *followed) sumUpBlock() {
	g.pace.weigh(g.moments)
	g.block, g.witness = g.sumUp(func(m *moment) bool { return m.run == nil || m.run == noUtilizationRun }), witness{}
	g.recentBusy.follow(g.block.active.get(), g.block.active.weight)
}

func (g *followed) sumUp(include func(*moment) bool) sums {
	g.scratch = g.scratch[:0]
	for i := range g.moments {
		if m := &g.moments[i]; m.seconds > 0 && include(m) {
			g.scratch = append(g.scratch, m)
		}
	}
	return sumUp(g.scratch)
}

// divideBlock turns the block into parts, and has the rules judge all the parts whose standing is known.
func (g *followed) divideBlock() {
	if len(g.moments) == 0 {
		return
	}
	g.guard(g.followMoments)
	w := &g.witness
	w.recentBusy, w.rhythm, w.retries = g.recentBusy.value, g.patterns.dips.recurring(), g.flushes.repeat(g.watched)
	w.pid, w.sharers, w.demand, w.sparse = g.pid, g.sharers, g.demand, g.pace.isSparse()
	w.clockStill = g.clockStill > 0 && g.clockStill >= min(g.options.Window.Seconds()/2, 0.8*g.loaded)

	first := len(g.parts)
	for i := range g.moments {
		g.assignToPart(&g.moments[i], first)
	}
	for _, p := range g.parts[first:] {
		switch {
		case p.run == notReadRun || p.run == lostRun:
		case p.seconds == g.block.all.Seconds:
			p.sums = g.block
		default:
			p.sums = g.sumUp(func(m *moment) bool { return m.run != nil && p.matches(keyOf(m)) })
		}
	}
	g.undecided, g.moments = append(g.undecided, g.parts[first:]...), g.moments[:0]
	g.settle()
}

func (g *followed) followMoments() {
	// Noise at the threshold neither starts a steady job nor ends it.
	busy := g.block.active.value
	g.steady = busy >= steadyJob+noise || (busy >= steadyJob-noise && (g.steady || g.recentBusy.value >= steadyJob))
	power := g.block.working.Value(gpu.Power)
	if g.witness.spinsFor != nil {
		g.card.spinPower = power
	} else if g.witness.pacedBy == nil && g.block.level.value >= underLoadFrom {
		g.unpacedPower.follow(power, g.block.working.Seconds)
	}
	g.witness.unpacedPower = g.unpacedPower.get()
	g.tracker.window = g.window()
	g.health.closeIfDue(g.card, g.window(), g.options.Live)
	now := g.watched
	for i := range g.moments {
		m := &g.moments[i]
		now += m.hole + m.seconds
		if m.run == lostRun || m.hole > longestWait {
			g.tracker.end()
		}
		if m.run == lostRun || m.run == notReadRun {
			continue
		}
		g.health.note(g.card, &m.Sample)
		if m.seconds > 0 && !g.options.BookingsOnly {
			g.patterns.sparse = g.pace.isSparse()
			g.patterns.add(m, g.card, g.options.Live)
		}
		if m.seconds > 0 {
			g.followLoad(m, now)
		}
	}
	if g.health.open != nil {
		g.health.open.add(&g.block)
	}
}

func (g *followed) followLoad(m *moment, now float64) {
	if m.run != nil {
		return
	}
	// All of a trace is its job's: the reader has left out the set-up.
	proven := g.witness.holdsUp || (g.witness.turns != nil && m.active > 0) || m.Has(gpu.CopyWait) ||
		(m.active >= quietBelow && g.recentBusy.value >= quietBelow && hostFallsBehind(&g.block.all.Sample))
	restarted := g.restarting
	switch g.restarting = !restarted && g.pace.isSparse() && g.tracker.lacksMemory(m); {
	case g.restarting: // one sample may be all that shows of a process's end and the next one's start
		m.run = restingRun
	// A faint sample beside a burst is no steady work, but a part of the gap.
	case proven || m.peak >= burstFrom || (g.steady && m.active >= edgeShare*g.block.level.value):
		usual := g.tracker.burst.latest
		if m.run = g.tracker.works(m, proven); g.rested && m.run.samples == 1 {
			m.leadIn = 1 - m.active/100
		} else if restarted && usual > m.active {
			m.leadIn = 1 - m.active/usual
		}
		g.rested = false
	default:
		m.run, g.rested = g.tracker.rests(m, g.card.owners), true
	}
	g.flushes.add(memoryShare(&m.Sample), now)
	if m.active >= underLoadFrom {
		clock := smClock(&m.Sample)
		g.loaded, g.clockStill, g.clock = g.loaded+m.seconds, takeIf(clock == g.clock)*(g.clockStill+m.seconds), clock
	}

	g.followSpin(m)
}

func (g *followed) followSpin(m *moment) {
	traffic, counted := g.spinTraffic, &m.Sample
	if !m.Has(gpu.SMActive) {
		counted = &g.block.all.Sample // counters that take turns miss some samples
	}
	traffic.follow(m.Value(gpu.MemoryBusy), m.seconds)
	if !g.card.looksLikeSpin(m, countersOf(counted, m.busy), traffic.get(), g.witness.spinsFor != nil) {
		// One odd sample does not end a stall.
		if g.leftSpin || g.spin == nil || g.spin.standing != inJob {
			g.endSpin()
		}
		g.leftSpin = true
		return
	}
	if g.spin == nil {
		g.spin = &run{}
	}
	m.spin, g.spinTraffic, g.leftSpin = g.spin, traffic, false
	g.spin.seconds, g.spin.samples = g.spin.seconds+m.seconds, g.spin.samples+1
	if (g.spin.seconds >= stallSeconds && g.spin.samples >= fewestSamples) || g.witness.spinsFor != nil {
		g.spin.standing = inJob
	}
}

func (g *followed) endSpin() {
	if g.spin != nil && g.spin.standing == undecided {
		g.spin.standing = briefWork
	}
	g.spin, g.spinTraffic = nil, mean{}
}

// spinFillsLook is true of a spin that is all of a look too short for any other.
func (g *followed) spinFillsLook() bool {
	return g.spin != nil && !g.options.Profiled && g.spin.seconds >= 0.9*(g.watched-g.since)
}

func (g *followed) assignToPart(m *moment, first int) {
	if m.run == nil { // the judgement failed
		m.run = notReadRun
	}
	if m.hole > 0 {
		g.noteHole(m)
		g.addToPart(m, partKey{run: notReadRun}, m.hole, first)
	}
	if m.seconds > 0 {
		g.addToPart(m, keyOf(m), m.seconds, first)
	}
}

func (g *followed) addToPart(m *moment, key partKey, seconds float64, first int) {
	i := first + slices.IndexFunc(g.parts[first:], func(p *part) bool { return p.matches(key) })
	if i < first {
		i, g.parts = len(g.parts), append(g.parts, &part{partKey: key, witness: g.witness, start: m.Time, owners: g.card.owners})
		if key.run.isGap {
			g.parts[i].owners = key.run.owners
		}
	}
	p := g.parts[i]
	g.watched += seconds
	p.seconds, p.end = p.seconds+seconds, g.watched
	if key.run == m.run {
		p.leadIn += seconds * m.leadIn
	}
	if key.run.isGap && key.run.standing == inJob {
		p.wait = max(p.wait, key.run.seconds)
	}
}

// endJob decides all that is open, as when the owner leaves or the source ends.
func (g *followed) endJob() {
	if g.spinFillsLook() {
		g.spin.standing = inJob
	}
	if g.tracker.fills(g.watched - g.since) {
		g.tracker.work.standing = inJob
	}
	g.endSpin()
	g.tracker.end()
	g.settle()
}

func (g *followed) settle() {
	g.undecided = slices.DeleteFunc(g.undecided, func(p *part) bool {
		if !p.decided() {
			return false
		}
		g.judge(p, p.run.standing, p.spin != nil && p.spin.standing == inJob)
		p.settled = true
		if g.options.Live {
			g.unbooked = append(g.unbooked, p)
		}
		return true
	})
	if !g.options.Live {
		g.addToPhases()
	}
}

// judge has the rules share out a part's time. If one of them fails, the time is unseen.
func (g *followed) judge(p *part, standing standing, spins bool) {
	if !g.guard(func() {
		e := &g.evidence
		p.borrowed = nil
		e.gather(g.card, &p.sums, p.witness)
		if p.borrowed = g.borrowed.ifItDescribes(e, g.pace.last); p.borrowed != nil {
			e.counters = p.borrowed.counters
		}
		e.standing, e.spins, e.single, e.leadIn = standing, spins, p.run.samples == 1, p.leadIn/p.seconds
		p.shares = shareOut(e, p.seconds)
	}) {
		p.shares = shares{{rule: &notSampled, seconds: p.seconds}}
	}
	p.verdict = p.shares.lead("").rule.verdict
}
