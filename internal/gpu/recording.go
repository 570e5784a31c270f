package gpu

import (
	"math/rand/v2"
	"slices"
)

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

// Recording is a finished stretch of samples of one or more GPUs.
type Recording struct {
	Tracks []Track
	// Profiled marks a profile of one program. Its time outside the work is
	// set-up, where that of a monitor's log is a GPU with nothing to do.
	Profiled bool
	// Dated says that the samples' times are real dates, not just distances.
	Dated bool
	// Notes says what the reader skipped or assumed.
	Notes []string
}

// TrackBuilder collects a track of any length in bounded memory. Past its
// limit it keeps one sample in two, then one in four, and so on. It picks
// rather than averages, which would flatten bursts, and picks at random, so
// that it cannot fall in step with a periodic load.
type TrackBuilder struct {
	Device Device

	limit   int
	samples []Sample
	stride  int
	inGroup int // samples seen of the group that the last one kept stands for
	added   int
	random  *rand.Rand

	xids     []XID
	failures int
	failure  error
}

// SamplesEach shares a bounded memory among the tracks of a recording.
func SamplesEach(gpus int) int { return min(MaxSamplesEach, MaxSamplesAll/max(1, gpus)) &^ 1 }

// These bound the memory for a recording of any length.
const (
	MaxSamplesEach = 1 << 14
	MaxSamplesAll  = 1 << 16
	// Past this many XIDs only new codes are kept, up to as many again.
	maxXIDs = 256
)

// NewTrackBuilder returns a builder that holds at most limit samples, an even number.
func NewTrackBuilder(device Device, limit int) *TrackBuilder {
	return &TrackBuilder{Device: device, limit: limit, stride: 1, random: rand.New(rand.NewPCG(1, 1))}
}

// Observe takes what one poll learnt: its XIDs, and its sample or its failure.
func (b *TrackBuilder) Observe(o *Observation) {
	for _, xid := range o.XIDs {
		if len(b.xids) < maxXIDs || (len(b.xids) < 2*maxXIDs && !slices.ContainsFunc(b.xids, func(x XID) bool { return x.Code == xid.Code })) {
			b.xids = append(b.xids, xid)
		}
	}
	if b.failure = o.Err; o.Err != nil {
		b.failures++
		return
	}
	b.failures = 0
	b.Add(o.Sample)
}

// Add offers the next sample, and copies it if it is kept.
func (b *TrackBuilder) Add(sample Sample) {
	b.added++
	if b.inGroup == 0 {
		if len(b.samples) == b.limit {
			b.halve()
		}
		b.samples = append(b.samples, sample.Clone())
	} else if b.random.IntN(b.inGroup+1) == 0 {
		b.samples[len(b.samples)-1].copyFrom(&sample)
	}
	b.inGroup = (b.inGroup + 1) % b.stride
}

// Shrink lowers the limit, and frees what is over it.
func (b *TrackBuilder) Shrink(limit int) {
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

// Added is the number of samples offered.
func (b *TrackBuilder) Added() int { return b.added }

// Stride is the number of samples that each kept one stands for.
func (b *TrackBuilder) Stride() int { return b.stride }

// Track returns the kept samples in order of time.
func (b *TrackBuilder) Track() Track {
	slices.SortStableFunc(b.samples, func(x, y Sample) int { return x.Time.Compare(y.Time) })
	return Track{Device: b.Device, Samples: b.samples, XIDs: b.xids, Failures: b.failures, Failure: b.failure}
}
