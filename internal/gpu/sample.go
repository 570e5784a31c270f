package gpu

import (
	"iter"
	"math"
	"math/bits"
	"slices"
	"time"
)

// Sample is what was read from one GPU at one time. It stores only the
// readings that it has, as a long log holds many samples of few columns.
// Copies share their storage: Clone one before changing it.
type Sample struct {
	Time time.Time
	// Span is the time that the sample stands for; zero means until the next.
	Span time.Duration
	// BusyTrace is Busy in finer, even steps since the previous sample.
	BusyTrace []float32

	present [2]uint64
	values  []float64 // in the order of the readings
}

// This fails to compile when there are more readings than present has bits.
const _ = uint(128 - readingCount)

func (s *Sample) slot(r Reading) int {
	before := uint64(1)<<(r%64) - 1
	if r < 64 {
		return bits.OnesCount64(s.present[0] & before)
	}
	return bits.OnesCount64(s.present[0]) + bits.OnesCount64(s.present[1]&before)
}

// Has reports whether the reading was taken.
func (s *Sample) Has(r Reading) bool { return s.present[r/64%2]&(1<<(r%64)) != 0 }

// Empty reports whether nothing was read.
func (s *Sample) Empty() bool { return len(s.values) == 0 }

// Get returns the reading and whether it was taken.
func (s *Sample) Get(r Reading) (float64, bool) {
	if !s.Has(r) {
		return 0, false
	}
	return s.values[s.slot(r)], true
}

// Value returns the first of the readings that was taken, or NaN, which fails
// every comparison and so never passes for a zero.
func (s *Sample) Value(readings ...Reading) float64 {
	for _, r := range readings {
		if s.Has(r) {
			return s.values[s.slot(r)]
		}
	}
	return math.NaN()
}

// Set stores a reading. NaN and the infinities count as not read.
func (s *Sample) Set(r Reading, value float64) {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return
	}
	switch slot := s.slot(r); {
	case s.Has(r):
		s.values[slot] = value
	case slot == len(s.values):
		s.values = append(s.values, value)
	default:
		s.values = slices.Insert(s.values, slot, value)
	}
	s.present[r/64] |= 1 << (r % 64)
}

// Remove makes a reading absent.
func (s *Sample) Remove(r Reading) {
	if s.Has(r) {
		s.values = slices.Delete(s.values, s.slot(r), s.slot(r)+1)
		s.present[r/64] &^= 1 << (r % 64)
	}
}

// SetFlag stores a reading that is 0 or 1.
func (s *Sample) SetFlag(r Reading, on bool) {
	if on {
		s.Set(r, 1)
	} else {
		s.Set(r, 0)
	}
}

// Reserve makes room for n more readings in one allocation.
func (s *Sample) Reserve(n int) { s.values = slices.Grow(s.values, n) }

// All yields the readings that were taken.
func (s *Sample) All() iter.Seq2[Reading, float64] {
	return func(yield func(Reading, float64) bool) {
		slot := 0
		for i, word := range s.present {
			for ; word != 0; word &= word - 1 {
				if !yield(Reading(64*i+bits.TrailingZeros64(word)), s.values[slot]) {
					return
				}
				slot++
			}
		}
	}
}

// Merge stores every reading of other.
func (s *Sample) Merge(other *Sample) {
	if s.present == other.present {
		copy(s.values, other.values)
		return
	}
	for r, value := range other.All() {
		s.Set(r, value)
	}
}

// Clone returns a copy that can be changed.
func (s *Sample) Clone() Sample {
	clone := *s
	clone.values = slices.Clone(s.values)
	return clone
}

// Reset empties the sample and keeps its storage.
func (s *Sample) Reset() { *s = Sample{values: s.values[:0]} }

// CopyFrom is Clone into the sample's own storage.
func (s *Sample) CopyFrom(other *Sample) {
	values := append(s.values[:0], other.values...)
	*s = *other
	s.values = values
}

// Only returns a copy with no readings but the given ones.
func (s *Sample) Only(readings ...Reading) Sample {
	kept := Sample{Time: s.Time, Span: s.Span, BusyTrace: s.BusyTrace}
	kept.Reserve(min(len(readings), len(s.values)))
	for _, r := range readings {
		kept.Set(r, s.Value(r))
	}
	return kept
}
