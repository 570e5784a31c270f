package gpu

import (
	"iter"
	"slices"
	"time"
)

const (
	// A GPU is gone once it has missed this many rounds and this much time. Fewer may be incomplete lines.
	goneRounds, goneAfter = 5, 10 * time.Second
	// In a sparse log, fewer rounds will do.
	sparseGoneRounds, longAway = 3, time.Minute
	// A GPU with fewer rows was only looked at, and not logged.
	loggedRows = 3
	// At most so many observations wait until it is known whether a GPU is gone.
	maxWaiting = 1 << 13
)

var errRowsStop = NewFailure("its rows stop, while those of the other GPUs go on", FailureKind(ErrGone))

// WithGone completes a log's rounds. A GPU whose rows stop while its host's others go on
// gets an Err that wraps ErrGone, from the first round that it misses until it is back.
func WithGone(rounds iter.Seq[[]Observation]) iter.Seq[[]Observation] {
	return func(yield func([]Observation) bool) {
		a := absences{byKey: map[deviceKey]*loggedGPU{}, hosts: map[string]*loggedHost{}}
		for round := range rounds {
			decided := a.take(round)
			if decided == a.round && len(a.waiting) == 0 && len(a.added) == 0 {
				if !yield(round) {
					return
				}
				continue
			}
			a.hold(round)
			if !a.release(decided, yield) {
				return
			}
		}
		a.release(a.round, yield)
	}
}

type deviceKey struct {
	host, uuid string
	index      int
}

type loggedHost struct {
	// round is the latest in which one of its GPUs was read, at that time. oldest is the earliest first row of those.
	round  int
	at     time.Time
	oldest int
}

type loggedGPU struct {
	Device
	host              *loggedHost
	rows, first, last int // the last two count rounds
	seen              time.Time
	step              time.Duration
	gone              bool
	missed            []missedRound
}

type missedRound struct {
	round int
	at    time.Time
}

type absences struct {
	gpus  []*loggedGPU
	byKey map[deviceKey]*loggedGPU
	hosts map[string]*loggedHost
	round int // counts from 1

	// waiting holds the rounds up to the latest, and added what that one gains.
	waiting [][]Observation
	added   []Observation
}

// take returns the last round that no later one can add to.
func (a *absences) take(round []Observation) (decided int) {
	a.round, a.added = a.round+1, a.added[:0]
	for i := range round {
		if o := &round[i]; o.Device.Instance == "" {
			a.gpuAt(i, &o.Device).see(o, a.round)
		}
	}
	decided = a.round
	for _, g := range a.gpus {
		if g.last == a.round || g.rows < loggedRows {
			continue
		}
		// GPUs that came after it left are another job's, or another logger's.
		if g.host.round == a.round && g.host.oldest <= g.last {
			a.miss(g)
		}
		if len(g.missed) > 0 && a.round-g.missed[len(g.missed)-1].round < goneRounds {
			decided = min(decided, g.missed[0].round-1)
		}
	}
	return max(decided, a.round-maxWaiting/max(1, len(a.gpus)))
}

func (a *absences) gpuAt(place int, d *Device) *loggedGPU {
	if place < len(a.gpus) { // most rounds list the GPUs as the first did
		if g := a.gpus[place]; g.Index == d.Index && g.UUID == d.UUID && g.Host == d.Host {
			return g
		}
	}
	key := deviceKey{uuid: d.UUID}
	if d.UUID == "" {
		key.host, key.index = d.Host, d.Index
	}
	g := a.byKey[key]
	if g == nil {
		if a.hosts[d.Host] == nil {
			a.hosts[d.Host] = &loggedHost{}
		}
		g = &loggedGPU{Device: *d, host: a.hosts[d.Host], first: a.round}
		a.byKey[key], a.gpus = g, append(a.gpus, g)
	}
	return g
}

func (g *loggedGPU) see(o *Observation, round int) {
	if g.rows > 0 && g.rows < loggedRows {
		g.step = o.Sample.Time.Sub(g.seen)
	}
	g.last, g.seen, g.gone, g.missed = round, o.Sample.Time, false, g.missed[:0]
	if o.Err != nil {
		return
	}
	g.rows++
	if h := g.host; h.round < round || g.first < h.oldest {
		h.round, h.at, h.oldest = round, o.Sample.Time, g.first
	}
}

func (a *absences) miss(g *loggedGPU) {
	if !g.host.at.After(g.seen) {
		return
	}
	if len(g.missed) < maxWaiting {
		g.missed = append(g.missed, missedRound{a.round, g.host.at})
	}
	needed, away := goneRounds, g.host.at.Sub(g.seen)
	if away >= longAway {
		needed = sparseGoneRounds
	}
	g.gone = g.gone || (len(g.missed) >= needed && away >= max(goneAfter, time.Duration(needed)*g.step))
	if !g.gone {
		return
	}
	for _, m := range g.missed {
		o := Observation{Device: g.Device, Sample: Sample{Time: m.at}, Err: errRowsStop}
		if place := len(a.waiting) - (a.round - m.round); m.round == a.round {
			a.added = append(a.added, o)
		} else if place >= 0 {
			a.waiting[place] = append(a.waiting[place], o)
		}
	}
	g.missed = g.missed[:0]
}

// hold copies the round, as the next one overwrites it.
func (a *absences) hold(round []Observation) {
	held := slices.Concat(round, a.added)
	for i := range round {
		held[i].Sample = round[i].Sample.Clone()
	}
	a.waiting = append(a.waiting, held)
}

// release reports whether yield wants more.
func (a *absences) release(decided int, yield func([]Observation) bool) bool {
	for ; len(a.waiting) > a.round-decided; a.waiting = a.waiting[1:] {
		if !yield(a.waiting[0]) {
			return false
		}
	}
	return true
}
