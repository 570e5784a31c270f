package gpu

import (
	"iter"
	"slices"
	"time"
)

// StatedUTC is the zone of a time that is known to be UTC. time.UTC is that of a stamp which names no zone.
var StatedUTC = time.FixedZone("UTC", 0)

// Stream is a file's observations in order of time, as rounds. A round holds at most
// one observation of each GPU, and the next round overwrites it and its samples.
type Stream interface {
	// Head yields the first rounds, as many as are in memory. It may be called until Rounds is.
	Head() iter.Seq[[]Observation]
	// Rounds yields every round, from the first on.
	Rounds() iter.Seq[[]Observation]
	// End says what the file was like, or why it cannot be trusted. It follows the last round.
	End() (Summary, error)
}

// Summary is what is known of a file besides its readings.
type Summary struct {
	// Dated says that the samples' times are real dates, not just distances.
	Dated bool
	// Skipped counts the incomplete lines of a log.
	Skipped int
	// Notes says what the reader skipped or assumed.
	Notes []string
	// Job is nil but for a recorded run.
	Job *Job
}

// Track is the samples of one device, in order of time.
type Track struct {
	Device  Device
	Samples []Sample
	// Counters and Trace are what a profile holds besides the samples.
	Counters []CounterStats
	Trace    *Trace

	XIDs []XID
	// Outages holds the polls that gave no readings, in order of time.
	Outages []Outage
}

// Outage is a run of polls that gave no readings.
type Outage struct {
	// First and Last are the times of the polls. The others are taken to be evenly between them.
	First, Last time.Time
	Polls       int
	// Err is that of the last poll.
	Err error
}

// Recording holds the tracks of one or more GPUs in memory. It is a Stream that can be read again.
type Recording struct {
	Tracks []Track
	// Profiled marks a profile of one program. Its time outside the work is
	// set-up, where that of a monitor's log is a GPU with nothing to do.
	Profiled bool
	// Dated, Notes and Job are those of Summary.
	Dated bool
	Notes []string
	Job   *Job
}

// Length is the time from the first sample to the last.
func (r *Recording) Length() time.Duration {
	var times []time.Time
	for _, t := range r.Tracks {
		if n := len(t.Samples); n > 0 {
			times = append(times, t.Samples[0].Time, t.Samples[n-1].Time)
		}
	}
	if len(times) == 0 {
		return 0
	}
	return slices.MaxFunc(times, time.Time.Compare).Sub(slices.MinFunc(times, time.Time.Compare))
}

// Head is all of the recording.
func (r *Recording) Head() iter.Seq[[]Observation] { return r.Rounds() }

// End never fails.
func (r *Recording) End() (Summary, error) {
	return Summary{Dated: r.Dated, Notes: r.Notes, Job: r.Job}, nil
}

// Rounds merges the tracks by time. A round ends when a GPU comes again.
func (r *Recording) Rounds() iter.Seq[[]Observation] {
	type place struct {
		time   time.Time
		track  int
		sample *Sample
		err    error
	}
	var places []place
	polls := make([]int, len(r.Tracks))
	for t, track := range r.Tracks {
		before := len(places)
		for i := range track.Samples {
			places = append(places, place{time: track.Samples[i].Time, track: t, sample: &track.Samples[i]})
		}
		for _, o := range track.Outages {
			step := o.Last.Sub(o.First) / time.Duration(max(1, o.Polls-1))
			for i := range o.Polls {
				places = append(places, place{time: o.First.Add(time.Duration(i) * step), track: t, err: o.Err})
			}
		}
		polls[t] = len(places) - before
	}
	slices.SortStableFunc(places, func(a, b place) int { return a.time.Compare(b.time) })
	return func(yield func([]Observation) bool) {
		var round []Observation
		inRound, xidsGiven, left := make([]bool, len(r.Tracks)), make([]int, len(r.Tracks)), slices.Clone(polls)
		for _, p := range places {
			if inRound[p.track] {
				if !yield(round) {
					return
				}
				round = round[:0]
				clear(inRound)
			}
			track := &r.Tracks[p.track]
			o := Observation{Device: track.Device, Sample: Sample{Time: p.time}, XIDs: track.XIDs[xidsGiven[p.track]:], Err: p.err}
			if p.sample != nil {
				o.Sample = *p.sample
			}
			// A poll has the XIDs that had come by then, and the last has the rest.
			left[p.track]--
			if later := slices.IndexFunc(o.XIDs, func(x XID) bool { return x.Time.After(p.time) }); later >= 0 && left[p.track] > 0 {
				o.XIDs = o.XIDs[:later]
			}
			round, inRound[p.track] = append(round, o), true
			xidsGiven[p.track] += len(o.XIDs)
		}
		if len(round) > 0 {
			yield(round)
		}
	}
}
