package gpu

import (
	"iter"
	"math/bits"
)

// ReadingSet is a set of readings. The zero value is empty.
type ReadingSet [2]uint64

// Add puts a reading in the set.
func (s *ReadingSet) Add(r Reading) { s[r/64] |= 1 << (r % 64) }

// Has reports whether the reading is in the set.
func (s ReadingSet) Has(r Reading) bool { return s[r/64]&(1<<(r%64)) != 0 }

// Join puts the readings of another set in this one.
func (s *ReadingSet) Join(other ReadingSet) { s[0], s[1] = s[0]|other[0], s[1]|other[1] }

// All yields the readings in order.
func (s ReadingSet) All() iter.Seq[Reading] {
	return func(yield func(Reading) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(Reading(64*i + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

const (
	// A share that is the quotient of two counters, read one after the other, overshoots by up to this many points.
	overshoot = 15
	// A spike may draw this many times the highest limit that a card allows, and more against one that may have been lowered.
	overHighestLimit, overAnyLimit = 2, 4
	highestCoreClock               = 5000
)

// DropImpossible takes the readings that no hardware can give out of the sample, and returns which they were.
func (s *Sample) DropImpossible() (dropped ReadingSet) {
	for r, value := range s.All() {
		switch unit := &specs[r].Unit; {
		case unit.Plausible(value):
		case *unit == Percent && value > 0 && value <= unit.Max+overshoot:
			s.Set(r, unit.Max)
		default:
			dropped.Add(r)
		}
	}
	for r := range dropped.All() {
		s.Remove(r)
	}
	dropped.Join(s.DropOverLimits())
	return dropped
}

// DropOverLimits is DropImpossible for a sample whose readings are known to be within their units' ranges.
func (s *Sample) DropOverLimits() (dropped ReadingSet) {
	mostPower := overHighestLimit * s.Value(PowerLimitMax, PowerLimitDefault)
	if !(mostPower > 0) {
		mostPower = overAnyLimit * s.Value(PowerLimit)
	}
	if power := s.Value(Power); mostPower > 0 && power > mostPower && !(power <= overHighestLimit*s.Value(PowerLimit)) {
		dropped.Add(Power)
	}
	if total := s.Value(MemoryTotal); total > 0 && s.Value(MemoryUsed) > (1+overshoot/100.0)*total {
		dropped.Add(MemoryUsed)
	}
	for _, clock := range [...]Reading{SMClock, GraphicsClock} {
		if s.Value(clock) > highestCoreClock {
			dropped.Add(clock)
		}
	}
	for r := range dropped.All() {
		s.Remove(r)
	}
	return dropped
}
