package gpu

import (
	"math/rand/v2"
	"slices"
)

// These bound the samples that are kept for drawing, whatever the length.
const (
	MaxSamplesEach = 1 << 13
	MaxSamplesAll  = 1 << 15
	// Past this many XIDs only new codes are kept, up to as many again.
	maxXIDs = 256
	// Past this many outages, the latest replaces the one before it.
	maxOutages = 256
)

// SamplesEach shares a bounded memory among the tracks of a recording.
func SamplesEach(gpus int) int { return min(MaxSamplesEach, MaxSamplesAll/max(1, gpus)) &^ 1 }

// Tracks collects the rounds of any number of GPUs in bounded memory. The zero value is ready.
type Tracks struct {
	byID     map[string]*TrackBuilder
	builders []*TrackBuilder
}

// Observe adds a round.
func (t *Tracks) Observe(round []Observation) {
	for i := range round {
		o := &round[i]
		// Most rounds list the GPUs as the first did, which spares a look-up.
		if i < len(t.builders) && t.builders[i].Device == o.Device {
			t.builders[i].Observe(o)
		} else {
			t.builderOf(o.Device).Observe(o)
		}
	}
}

func (t *Tracks) builderOf(device Device) *TrackBuilder {
	if b := t.byID[device.ID()]; b != nil {
		return b
	}
	if t.byID == nil {
		t.byID = map[string]*TrackBuilder{}
	}
	b := NewTrackBuilder(device, MaxSamplesEach)
	t.byID[device.ID()], t.builders = b, append(t.builders, b)
	for _, each := range t.builders {
		each.shrink(max(2, SamplesEach(len(t.builders))))
	}
	return b
}

// Of returns a GPU's track, which is empty if it was never seen.
func (t *Tracks) Of(device Device) Track {
	var track Track
	if b := t.byID[device.ID()]; b != nil {
		track = b.Track()
	}
	track.Device = device
	return track
}

// All returns the tracks in order of host and index.
func (t *Tracks) All() []Track {
	tracks := make([]Track, len(t.builders))
	for i, b := range t.builders {
		tracks[i] = b.Track()
	}
	slices.SortFunc(tracks, func(a, b Track) int { return a.Device.Compare(b.Device) })
	return tracks
}

// Thinned returns at most limit of the samples, in storage of their own if that is fewer. Under 2 it returns none.
func Thinned(samples []Sample, limit int) []Sample {
	if limit < 2 {
		return nil
	} else if len(samples) <= limit {
		return samples
	}
	b := NewTrackBuilder(Device{}, limit&^1)
	for _, sample := range samples {
		sample.Span = 0 // it now stands for the time until the next
		b.Add(sample)
	}
	return b.Track().Samples
}

// TrackBuilder collects a track of any length in bounded memory, for drawing and never for judging.
// Past its limit it keeps one sample in two, then one in four, and so on, and always the first and
// the last. It picks rather than averages, which would flatten bursts, and picks at random, so that
// it cannot fall in step with a periodic load.
type TrackBuilder struct {
	Device Device

	limit       int
	samples     []Sample
	first, last Sample
	stride      int
	inGroup     int // samples seen of the group that the last one kept stands for
	random      *rand.Rand

	xids    []XID
	outages []Outage
	failing bool
}

// NewTrackBuilder returns a builder that holds at most limit samples, an even number.
func NewTrackBuilder(device Device, limit int) *TrackBuilder {
	return &TrackBuilder{Device: device, limit: limit, stride: 1, random: rand.New(rand.NewPCG(1, 1))}
}

// Observe takes what one poll learnt: its XIDs, and its sample or its failure.
func (b *TrackBuilder) Observe(o *Observation) {
	for _, xid := range o.XIDs {
		isNew := !slices.ContainsFunc(b.xids, func(x XID) bool { return x.Code == xid.Code && x.Fatal == xid.Fatal })
		if len(b.xids) < maxXIDs || (len(b.xids) < 2*maxXIDs && isNew) {
			b.xids = append(b.xids, xid)
		}
	}
	if o.Err == nil {
		b.failing = false
		b.Add(o.Sample)
		return
	}
	if !b.failing {
		b.failing, b.outages = true, append(b.outages[:min(len(b.outages), maxOutages-1)], Outage{First: o.Sample.Time})
	}
	outage := &b.outages[len(b.outages)-1]
	outage.Last, outage.Polls, outage.Err = o.Sample.Time, outage.Polls+1, o.Err
}

// Add offers the next sample, and copies it if it is kept.
func (b *TrackBuilder) Add(sample Sample) {
	if len(b.samples) == 0 {
		b.first = sample.Clone()
	}
	b.last.CopyFrom(&sample)
	if b.inGroup == 0 {
		if len(b.samples) == b.limit {
			b.halve()
		}
		b.samples = append(b.samples, sample.Clone())
	} else if b.random.IntN(b.inGroup+1) == 0 {
		b.samples[len(b.samples)-1].CopyFrom(&sample)
	}
	b.inGroup = (b.inGroup + 1) & (b.stride - 1) // the stride is a power of two
}

// shrink lowers the limit, and frees what is over it.
func (b *TrackBuilder) shrink(limit int) {
	for b.limit = limit; len(b.samples) > limit; b.inGroup = 0 {
		b.halve()
		b.samples = slices.Clone(b.samples)
	}
}

func (b *TrackBuilder) halve() {
	half := len(b.samples) / 2
	for i := range half {
		b.samples[i] = b.samples[2*i+b.random.IntN(2)]
	}
	clear(b.samples[half:])
	b.samples = b.samples[:half]
	b.stride *= 2
}

// Track returns the kept samples in order of time.
func (b *TrackBuilder) Track() Track {
	if b.stride > 1 {
		b.samples[0], b.samples[len(b.samples)-1] = b.first.Clone(), b.last.Clone()
	}
	slices.SortStableFunc(b.samples, func(x, y Sample) int { return x.Time.Compare(y.Time) })
	return Track{Device: b.Device, Samples: b.samples, XIDs: b.xids, Outages: slices.Clone(b.outages)}
}
