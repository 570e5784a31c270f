package diagnose

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Options says how a Judge is used.
type Options struct {
	// Window is the time that a current verdict is about.
	Window time.Duration
	// Live is for a source that may never end: the judge keeps current assessments and
	// bookings, and forgets GPUs that have left. Otherwise it keeps phases, for Finish.
	Live bool
	// BookingsOnly spares a live judge its assessments. Each booking then has the verdict of its own time.
	BookingsOnly bool
	// Profiled marks the profile of one program.
	Profiled bool
}

const (
	// The rules judge a block of samples at a time: long enough to even out
	// the driver's noise, and short enough to hold one kind of work.
	longestBlock    = 5 * time.Second
	blocksPerWindow = 6
	// These bound the memory: the rounds of a block, and the phases and undecided parts of all GPUs together.
	mostRounds, mostPhases, mostUndecided = 4096, 2048, 16_384
)

// Judge takes the rounds of one source in order of time, in bounded memory.
// Its only clock is the samples' own time. It is not safe for concurrent use.
type Judge struct {
	options Options
	byID    map[string]*followed
	gpus    []*followed
	latest  []*followed // those of the latest round

	// The open block is the same for all GPUs, so that they can be compared.
	blockStart, now time.Time
	rounds          int
	stampsRepeat    bool
	peers           []peer
	turns           map[turnGroup]*turns

	bookings []Booking
}

// NewJudge returns a judge that has seen nothing.
func NewJudge(options Options) *Judge {
	options.Window = cmp.Or(options.Window, DefaultWindow)
	return &Judge{options: options, byID: map[string]*followed{}}
}

// Preview shows the judge a round before its time, so that it knows the cards from the start.
func (j *Judge) Preview(round []gpu.Observation) {
	j.identify(round)
	for i, g := range j.latest {
		g.card.learn(&round[i].Sample)
	}
}

func (j *Judge) identify(round []gpu.Observation) {
	j.latest = slices.Grow(j.latest[:min(len(j.latest), len(round))], len(round))
	for i := range round {
		device := &round[i].Device
		if i == len(j.latest) {
			j.latest = append(j.latest, nil)
		} else if j.latest[i].card.Device == *device {
			continue
		}
		g := j.byID[device.ID()]
		if g == nil {
			g = newFollowed(&j.options)
			j.byID[device.ID()], j.gpus = g, append(j.gpus, g)
		}
		g.card.identify(device)
		j.latest[i] = g
	}
}

// Observe takes a round: at most one observation of each GPU, from about the same time.
// The caller may reuse the round and its samples afterwards.
func (j *Judge) Observe(round []gpu.Observation) {
	j.identify(round)
	if len(round) == 0 {
		return
	}
	now := round[0].Sample.Time
	changesOwners := false
	for i, g := range j.latest {
		changesOwners = changesOwners || !slices.Equal(g.card.owners, round[i].Owners)
	}
	// Samples with one stamp share its time, so they stay in one block.
	repeated := now.Equal(j.now)
	if j.rounds > 0 && (changesOwners || (j.stampsRepeat && !repeated && j.blockIsFull())) {
		j.closeBlock()
	}
	if j.rounds == 0 && (j.now.IsZero() || now.Before(j.now)) {
		j.blockStart = now
	}
	j.now, j.stampsRepeat = now, j.stampsRepeat || repeated

	closes, urgent := false, false
	for i, g := range j.latest {
		urgent = g.take(&round[i], j.rounds) || urgent
		// Neither borrowed counters nor a first verdict wait for a whole block.
		closes = g.borrowIfDue() || closes || (!j.options.Profiled && g.awaitsFirstVerdict())
	}
	j.rounds++
	if closes || j.rounds >= mostRounds || (!j.stampsRepeat && j.blockIsFull()) {
		j.closeBlock()
	} else if urgent && j.options.Live {
		j.assessAll()
	}
}

func (j *Judge) blockLength() time.Duration {
	if j.options.Profiled {
		return j.options.Window // a profile's counters have no noise, and its steps may be long
	}
	return min(longestBlock, j.options.Window/blocksPerWindow)
}

func (j *Judge) blockIsFull() bool {
	const jitter = 0.95
	return j.rounds >= fewestSamples && j.now.Sub(j.blockStart).Abs().Seconds() >= jitter*j.blockLength().Seconds()
}

func (j *Judge) closeBlock() {
	j.peers = j.peers[:0]
	for _, g := range j.gpus {
		g.sumUpBlock()
		if len(j.gpus) > 1 && g.block.active.weight > 0 {
			j.peers = append(j.peers, peerOf(g))
		}
	}
	j.compareGPUs()
	// An hour is long enough to see a second checkpoint, unless so many GPUs would take too much memory.
	patience := min(time.Hour.Seconds(), max(longestWait, mostUndecided/float64(len(j.gpus))*j.blockLength().Seconds()))
	for _, g := range j.gpus {
		g.tracker.lonePatience, g.phases.limit = patience, min(mostPhases/4, max(16, mostPhases/len(j.gpus)))
		g.divideBlock()
	}
	j.blockStart, j.rounds = j.now, 0
	if j.options.Live {
		j.assessAll()
		j.forgetAbsentGPUs()
	}
}

func (j *Judge) compareGPUs() {
	if len(j.gpus) < 2 {
		return
	}
	compareHardware(j.gpus)
	block := make([]*peer, len(j.peers))
	for i := range j.peers {
		block[i] = &j.peers[i]
	}
	if cause := recovered(func() {
		findAbsentRanks(block, j.gpus)
		if len(block) > 1 {
			compareBlock(block)
			j.turns = findTurns(block, j.turns)
		}
	}); cause != nil {
		for _, p := range block {
			p.fail(cause)
		}
	}
}

func (j *Judge) assessAll() {
	if j.options.BookingsOnly {
		for _, g := range j.gpus {
			j.bookings, g.parts = g.book(j.bookings), slices.Delete(g.parts, 0, len(g.parts))
		}
		return
	}
	all := make([]*Assessment, len(j.latest))
	for i, g := range j.latest {
		g.assessCurrent()
		all[i] = &g.assessment
	}
	for g, lead := range agree(j.latest) {
		g.guard(func() { g.standing = g.opinion.explain(lead, g.look()) })
		g.assessment.Diagnosis = g.standing
	}
	conclude(all)
	for _, g := range j.gpus {
		j.bookings = g.book(j.bookings)
	}
}

func agree(gpus []*followed) (changed map[*followed]*share) {
	if cause := recovered(func() { changed = commonVerdicts(gpus) }); cause != nil {
		for _, g := range gpus {
			g.fail(cause)
		}
	}
	return changed
}

func conclude(all []*Assessment) {
	markLoneECC(all)
	for _, a := range all {
		a.rankAdvice()
	}
}

func (j *Judge) forgetAbsentGPUs() {
	j.gpus = slices.DeleteFunc(j.gpus, func(g *followed) bool {
		if j.now.Sub(g.pace.last).Abs().Seconds() <= longestWait || slices.Contains(j.latest, g) {
			return false
		}
		g.endJob()
		j.bookings = g.book(j.bookings)
		delete(j.byID, g.card.ID())
		return true
	})
}

// Inform lets a profile's counters judge the live GPU of the same id, until they expire and for as long as
// its work looks the same. Without Options.Live, it comes between the preview of a profile and its rounds, and gives its trace.
func (j *Judge) Inform(p Profile) {
	switch g := j.byID[p.Track.Device.ID()]; {
	case g == nil:
	case j.options.Live:
		g.offered = &p
	default:
		g.card.trace = p.Track.Trace
	}
}

// Current returns the assessments over the latest window, in the order of the latest round. It needs Options.Live.
func (j *Judge) Current() []Assessment {
	all := make([]Assessment, len(j.latest))
	for i, g := range j.latest {
		all[i] = g.assessment
	}
	return all
}

// TakeBookings returns the time whose use has become known since the last call. It needs Options.Live.
// A gap is booked when it ends or grows long, so bookings may come late, and for an owner who has left.
func (j *Judge) TakeBookings() []Booking {
	bookings := j.bookings
	j.bookings = nil
	return bookings
}

// Finish ends the source, which books the gaps that are still open. Without Options.Live
// it returns the assessment of each GPU over all the time, by the device's id.
func (j *Judge) Finish() map[string]Assessment {
	if j.rounds > 0 {
		j.closeBlock()
	}
	var seen []*followed
	for _, g := range j.gpus {
		g.endJob()
		if j.options.Live {
			j.bookings = g.book(j.bookings)
		} else if g.pace.started {
			g.formOpinion()
			seen = append(seen, g)
		}
	}
	all, agreed := make([]*Assessment, len(seen)), agree(seen)
	for i, g := range seen {
		all[i] = g.assessOverall(agreed[g])
	}
	conclude(all)
	byID := make(map[string]Assessment, len(all))
	for i, a := range all {
		byID[seen[i].card.ID()] = *a
	}
	return byID
}
