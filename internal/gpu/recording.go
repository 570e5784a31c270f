package gpu

import (
	"iter"
	"slices"
	"time"
)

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
}

// Track is the samples of one device, in order of time.
type Track struct {
	Device  Device
	Samples []Sample
	// Counters and Trace are what a profile holds besides the samples.
	Counters []CounterStats
	Trace    *Trace

	XIDs []XID
	// Failures counts the polls at the end that gave no readings, and Failure says why.
	Failures int
	Failure  error
}

// Recording holds the tracks of one or more GPUs in memory. It is a Stream that can be read again.
type Recording struct {
	Tracks []Track
	// Profiled marks a profile of one program. Its time outside the work is
	// set-up, where that of a monitor's log is a GPU with nothing to do.
	Profiled bool
	// Dated and Notes are those of Summary.
	Dated bool
	Notes []string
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
func (r *Recording) End() (Summary, error) { return Summary{Dated: r.Dated, Notes: r.Notes}, nil }

// Rounds merges the tracks by time. A round ends when a GPU comes again.
func (r *Recording) Rounds() iter.Seq[[]Observation] {
	type place struct {
		time         time.Time
		track, index int
	}
	var places []place
	for t := range r.Tracks {
		for i := range len(r.Tracks[t].Samples) + r.Tracks[t].Failures {
			places = append(places, place{r.timeOf(&r.Tracks[t], i), t, i})
		}
	}
	slices.SortStableFunc(places, func(a, b place) int { return a.time.Compare(b.time) })
	return func(yield func([]Observation) bool) {
		var round []Observation
		inRound, xidsGiven := make([]bool, len(r.Tracks)), make([]int, len(r.Tracks))
		for _, p := range places {
			if inRound[p.track] {
				if !yield(round) {
					return
				}
				round = round[:0]
				clear(inRound)
			}
			o := r.Tracks[p.track].observation(p.index, p.time, xidsGiven[p.track])
			round, inRound[p.track] = append(round, o), true
			xidsGiven[p.track] += len(o.XIDs)
		}
		if len(round) > 0 {
			yield(round)
		}
	}
}

// timeOf puts the failed polls, whose times a track does not keep, a second apart after its last sample.
func (r *Recording) timeOf(t *Track, index int) time.Time {
	if index < len(t.Samples) {
		return t.Samples[index].Time
	}
	after := time.Duration(index-len(t.Samples)+1) * time.Second
	if len(t.Samples) > 0 {
		return t.Samples[len(t.Samples)-1].Time.Add(after)
	}
	if other := slices.IndexFunc(r.Tracks, func(t Track) bool { return len(t.Samples) > 0 }); other >= 0 {
		return r.Tracks[other].Samples[0].Time.Add(after)
	}
	return time.Unix(0, 0).Add(after)
}

// observation is one poll of the track, with the XIDs that had come by then, from the given one on.
func (t *Track) observation(index int, at time.Time, firstXID int) Observation {
	o := Observation{Device: t.Device, Sample: Sample{Time: at}, XIDs: t.XIDs[firstXID:]}
	if index < len(t.Samples) {
		o.Sample = t.Samples[index]
	} else {
		o.Err = t.Failure
	}
	later := slices.IndexFunc(o.XIDs, func(x XID) bool { return x.Time.After(at) })
	if isLast := index == len(t.Samples)+t.Failures-1; later >= 0 && !isLast {
		o.XIDs = o.XIDs[:later]
	}
	return o
}
