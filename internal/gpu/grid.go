package gpu

import (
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

	step  int64
	slots map[int64]*Slot
}

// Slot is what a device's series hold for one round.
type Slot struct {
	Sample
	Owners []Owner
	// LatchedXID is Observation's, and Partitioned is Device's.
	LatchedXID  int
	Partitioned bool
}

// Row returns a device's row, which keeps the description that it was first given.
func (g *Grid) Row(device Device) *GridRow {
	if g.rows == nil {
		g.rows = map[string]*GridRow{}
	}
	id := device.ID()
	if g.rows[id] == nil {
		g.rows[id] = &GridRow{device, g.Step.Milliseconds(), map[int64]*Slot{}}
	}
	return g.rows[id]
}

// Rows lists the devices in order, each card before its MIG instances.
func (g *Grid) Rows() []*GridRow {
	return slices.SortedFunc(maps.Values(g.rows), func(a, b *GridRow) int { return a.Device.Compare(b.Device) })
}

// At returns the slot of a time in Unix milliseconds, and notes an owner there.
func (r *GridRow) At(milliseconds int64, owner *Owner) *Slot {
	slot := r.slots[milliseconds/r.step]
	if slot == nil {
		const usualReadings = 14
		slot = &Slot{Sample: Sample{Time: time.UnixMilli(milliseconds / r.step * r.step)}}
		slot.Reserve(usualReadings)
		r.slots[milliseconds/r.step] = slot
	}
	if owner != nil && !slices.Contains(slot.Owners, *owner) {
		slot.Owners = append(slot.Owners, *owner)
		slices.SortFunc(slot.Owners, Owner.Compare)
	}
	return slot
}

// Slots lists the row in order of time.
func (r *GridRow) Slots() []*Slot {
	return slices.SortedFunc(maps.Values(r.slots), func(a, b *Slot) int { return a.Time.Compare(b.Time) })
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
