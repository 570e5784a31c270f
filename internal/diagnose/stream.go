package diagnose

import (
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
	// Profiled marks the profile of one program.
	Profiled bool
}

// Judge takes the rounds of one source in order of time, in bounded memory.
// Its only clock is the samples' own time. It is not safe for concurrent use.
type Judge struct {
	options  Options
	live     *Live
	current  []Assessment
	bookings []Booking
	last     time.Time
	tracks   []*gpu.TrackBuilder
	traces   map[string]*gpu.Trace
}

// NewJudge returns a judge that has seen nothing.
func NewJudge(options Options) *Judge {
	return &Judge{options: options, live: NewLive(options.Window), traces: map[string]*gpu.Trace{}}
}

// Preview shows the judge a round before its time, so that it knows the cards from the start.
func (j *Judge) Preview([]gpu.Observation) {}

// Observe takes a round: at most one observation of each GPU, from about the same time.
// The caller may reuse the round and its samples afterwards.
func (j *Judge) Observe(round []gpu.Observation) {
	if len(round) == 0 {
		return
	}
	if !j.options.Live {
		for i := range round {
			at := slices.IndexFunc(j.tracks, func(b *gpu.TrackBuilder) bool { return b.Device.ID() == round[i].Device.ID() })
			if at < 0 {
				at, j.tracks = len(j.tracks), append(j.tracks, gpu.NewTrackBuilder(round[i].Device, 2*gpu.SamplesEach(len(round))))
			}
			j.tracks[at].Observe(&round[i])
		}
		return
	}
	round = slices.Clone(round)
	for i := range round {
		round[i].Sample = round[i].Sample.Clone()
	}
	now, seconds := round[0].Sample.Time, 0.0
	if !j.last.IsZero() {
		seconds = max(0, now.Sub(j.last).Seconds())
	}
	j.current, j.last = j.live.Observe(now, round), now
	for i, o := range round {
		j.bookings = append(j.bookings, Booking{o.Device, o.Owners, Account{Working: seconds}, j.current[i].Verdict})
	}
}

// Inform lets a profile's counters judge the live GPU of the same id. Without Options.Live,
// it follows the rounds of a profile and gives what else that holds: its trace and counters.
func (j *Judge) Inform(p Profile) {
	j.traces[p.Track.Device.ID()] = p.Track.Trace
	j.live.Inform(p)
}

// Current returns the assessments over the latest window, in the order of the latest round. It needs Options.Live.
func (j *Judge) Current() []Assessment { return j.current }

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
	recording, all := gpu.Recording{Profiled: j.options.Profiled}, map[string]Assessment{}
	for _, b := range j.tracks {
		track := b.Track()
		track.Trace = j.traces[b.Device.ID()]
		recording.Tracks = append(recording.Tracks, track)
	}
	for i, a := range Recording(&recording, j.options.Window) {
		for _, p := range a.Phases {
			a.Time[Working] += p.Duration.Seconds()
		}
		all[recording.Tracks[i].Device.ID()] = a
	}
	return all
}
