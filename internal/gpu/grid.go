package gpu

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"
)

// Grid gathers readings that come one series at a time, as from Prometheus, into rounds.
type Grid struct {
	// Step is the length of a round. Of several readings in one, the last that is set stands.
	Step time.Duration

	rows map[string]*GridRow
}

// GridRow is one device of a Grid.
type GridRow struct {
	Device Device
	// Key is the same for that device in every Grid.
	Key string

	step   int64
	slots  map[int64]*Slot
	last   *Slot
	owners map[Owner][]Owner
}

// Slot is what a device's series hold for one round.
type Slot struct {
	Sample
	Owners []Owner
	// LatchedXID is Observation's, and Partitioned is Device's.
	LatchedXID  int
	Partitioned bool

	round int64
	// next is the slot that was last asked for after this one. The next series mostly has the same times.
	next *Slot
}

// Row returns a device's row, which keeps the description that it was first given.
func (g *Grid) Row(device Device) *GridRow {
	if g.rows == nil {
		g.rows = map[string]*GridRow{}
	}
	id := device.ID() + device.Profile // a MIG instance of another size may get the same id
	if g.rows[id] == nil {
		g.rows[id] = &GridRow{Device: device, Key: id, step: g.Step.Milliseconds(), slots: map[int64]*Slot{}, last: new(Slot), owners: map[Owner][]Owner{}}
	}
	return g.rows[id]
}

// Rows lists the devices in order, each card before its MIG instances.
func (g *Grid) Rows() []*GridRow {
	return slices.SortedFunc(maps.Values(g.rows), func(a, b *GridRow) int { return a.Device.Compare(b.Device) })
}

// At returns the slot of a time in Unix milliseconds.
func (r *GridRow) At(milliseconds int64) *Slot {
	round, slot := milliseconds/r.step, r.last.next
	if slot == nil || slot.round != round {
		slot = r.slots[round]
	}
	if slot == nil {
		const usualReadings = 14
		slot = &Slot{Sample: Sample{Time: time.UnixMilli(round * r.step)}, round: round}
		slot.Reserve(usualReadings)
		r.slots[round] = slot
	}
	r.last.next, r.last = slot, slot
	return slot
}

// AddOwners may keep the list itself, which must not change afterwards.
func (s *Slot) AddOwners(owners []Owner) {
	switch {
	case len(s.Owners) == 0:
		s.Owners = slices.Clip(owners)
	case len(owners) > 0 && &s.Owners[0] != &owners[0]:
		for _, owner := range owners {
			if !slices.Contains(s.Owners, owner) {
				s.Owners = append(s.Owners, owner)
				slices.SortFunc(s.Owners, Owner.Compare)
			}
		}
	}
}

// Owning returns the row's one list of just that owner, or none for the zero Owner. Slots that share it need no comparing.
func (r *GridRow) Owning(owner Owner) []Owner {
	if owner != (Owner{}) && r.owners[owner] == nil {
		r.owners[owner] = []Owner{owner}
	}
	return r.owners[owner]
}

// Slots lists the row in order of time.
func (r *GridRow) Slots() []*Slot {
	return slices.SortedFunc(maps.Values(r.slots), func(a, b *Slot) int { return cmp.Compare(a.round, b.round) })
}

// Observation is the slot as one.
func (s *Slot) Observation(device Device) Observation {
	device.Partitioned = s.Partitioned
	return Observation{Device: device, Sample: s.Sample, Owners: s.Owners, LatchedXID: s.LatchedXID}
}

// Rounds merges lists of observations, each of one device and in order of time.
func Rounds(devices [][]Observation) iter.Seq[[]Observation] {
	return func(yield func([]Observation) bool) {
		left := slices.Clone(devices)
		for round := []Observation(nil); ; round = round[:0] {
			if left = slices.DeleteFunc(left, func(list []Observation) bool { return len(list) == 0 }); len(left) == 0 {
				return
			}
			now := slices.MinFunc(left, func(a, b []Observation) int { return a[0].Sample.Time.Compare(b[0].Sample.Time) })[0].Sample.Time
			for i, list := range left {
				if list[0].Sample.Time.Equal(now) {
					round, left[i] = append(round, list[0]), list[1:]
				}
			}
			if !yield(round) {
				return
			}
		}
	}
}
