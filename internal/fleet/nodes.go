package fleet

import (
	"maps"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// node judges the samples of one machine, as a collector on it would.
type node struct {
	judge *diagnose.Judge
	last  time.Time
	// halted holds the GPUs whose last word was an XID that needs a reset.
	halted map[string]gpu.Observation
	// carved is the share of each partitioned card that its instances have.
	carved map[string]float64
}

type nodes map[string]*node

// judge takes each device's observations of one stretch of time.
func (all nodes) judge(devices [][]gpu.Observation, book func(diagnose.Booking)) {
	byHost := map[string][][]gpu.Observation{}
	for _, observations := range devices {
		host := observations[0].Device.Host
		byHost[host] = append(byHost[host], observations)
	}
	for _, host := range slices.Sorted(maps.Keys(byHost)) {
		if all[host] == nil {
			all[host] = &node{judge: diagnose.NewJudge(diagnose.Options{Live: true, BookingsOnly: true}), halted: map[string]gpu.Observation{}, carved: map[string]float64{}}
		}
		n := all[host]
		for round := range gpu.Rounds(byHost[host]) {
			n.observe(round)
			n.book(book)
		}
	}
}

// finishBefore books what is still open on the nodes that have been silent since then.
func (all nodes) finishBefore(end time.Time, book func(diagnose.Booking)) {
	for host, n := range all {
		if n.last.Before(end) {
			n.judge.Finish()
			n.book(book)
			delete(all, host)
		}
	}
}

func (n *node) observe(round []gpu.Observation) {
	n.last = round[0].Sample.Time
	for i := range round {
		switch o := &round[i]; {
		case o.LatchedXID > 0 && o.Device.Instance == "" && diagnose.NeedsReset(o.LatchedXID):
			n.halted[o.Device.ID()] = gpu.Observation{Device: o.Device, Owners: o.Owners, LatchedXID: o.LatchedXID}
		case len(n.halted) > 0:
			delete(n.halted, o.Device.ID())
		}
		if d := &round[i].Device; d.Partitioned {
			n.carved[d.ID()] = 0
		} else if d.Instance != "" {
			n.carved[d.Parent] += d.Share()
		}
	}
	// A GPU whose series end with such an XID, while its node's go on, is no gap.
	read := round
	for id, o := range n.halted {
		if slices.ContainsFunc(read, func(other gpu.Observation) bool {
			return other.Device.Index == o.Device.Index && cardID(other.Device) != id
		}) {
			delete(n.halted, id) // another card has its place
		} else if !slices.ContainsFunc(round, func(other gpu.Observation) bool { return other.Device.ID() == id }) {
			// It stays its job's while that keeps another of the node's GPUs.
			if !slices.ContainsFunc(read, func(other gpu.Observation) bool { return slices.Equal(other.Owners, o.Owners) }) {
				o.Owners = nil
				n.halted[id] = o
			}
			o.Sample.Time = n.last
			round = append(slices.Clip(round), o)
		}
	}
	n.judge.Observe(round)
}

// book weighs a MIG instance by its share, and gives the rest of its card to nobody.
func (n *node) book(book func(diagnose.Booking)) {
	for _, b := range n.judge.TakeBookings() {
		if b.Device.Partitioned {
			continue
		}
		if b.Time = b.Time.Times(b.Device.Share()); b.Device.Instance != "" {
			carved := max(n.carved[b.Device.Parent], b.Device.Share())
			rest := diagnose.Booking{Device: b.Device, Start: b.Start}
			rest.Device.Partitioned = true
			rest.Time[diagnose.Free] = (b.Time.Total() - b.Time[diagnose.Unseen]) * max(0, 1-carved) / carved
			book(rest)
		}
		book(b)
	}
}
