// Package fleet works out, from the series in a Prometheus, what a fleet's GPU time went to and whose it was.
package fleet

import (
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Owner is who is charged. The zero value is nobody.
type Owner struct {
	// Name is NAMESPACE/WORKLOAD, NAMESPACE/POD or slurm/ID.
	Name                               string
	Namespace, SlurmUser, SlurmAccount string
	// Replicated marks a server's pods, which do not wait for each other.
	Replicated bool
}

// Entry is some time of one GPU and one owner. Its seconds are those of a whole card.
type Entry struct {
	Device gpu.Device
	Owner  Owner
	Start  time.Time
	Time   diagnose.Account
	// Verdict is the one that the time mostly had.
	Verdict diagnose.Verdict
	// Underused is the part of the working seconds whose kernels left most of the chip unused.
	Underused float64
	// Uncarved marks the part of a card that no MIG instance has.
	Uncarved bool
	// Straggler is the GPU that held the job back, which may be this one.
	Straggler *Straggler
}

// Key is what the ledger's sums are kept by.
type Key struct {
	Owner Owner
	Model string
	Use   diagnose.Use
	Blame Blame
}

// Blame names the GPU that a loss is due to. It is the zero value for a loss that is the owner's or the scheduler's.
type Blame struct {
	Node string
	GPU  int
	// Verdict is that of a GPU whose clock is held down.
	Verdict diagnose.Verdict
	// Lag is set where the GPU holds its job back.
	Lag  Lag
	Some bool
}

// Ledger has every second of every card, from when that was first seen.
type Ledger struct {
	Coverage
	Seconds map[Key]float64
	// Underused holds an estimate of the working seconds that left most of the chip unused.
	Underused map[Key]float64
	// Uncarved is the unallocated seconds that are slices which no MIG instance has.
	Uncarved float64
	// These have the latest time at which a GPU was broken, and the latest at which such a GPU worked.
	broken, worked map[Blame]time.Time
	// Cards counts them by model.
	Cards map[string]int
	Nodes int
}

// Coverage says what was read.
type Coverage struct {
	// From and To bound the samples that were found.
	From, To time.Time
	// Own and DCGM say whose series gave some of the time.
	Own, DCGM bool
	// Owned says that a series of the latter named an owner.
	Owned bool
	Notes []string
}

// card has the seconds that were seen of one card.
type card struct {
	host, model string
	first, last time.Time
	seconds     float64
}

func cardID(d gpu.Device) string {
	if d.Parent != "" {
		return d.Parent
	}
	return d.ID()
}

func newLedger() Ledger {
	return Ledger{Seconds: map[Key]float64{}, Underused: map[Key]float64{}, Cards: map[string]int{}, broken: map[Blame]time.Time{}, worked: map[Blame]time.Time{}}
}

// IsBack reports whether a GPU that was broken has worked since.
func (l *Ledger) IsBack(node string, index int) bool {
	card := Blame{Node: node, GPU: index}
	return l.worked[card].After(l.broken[card])
}

func (l *Ledger) add(e *Entry) {
	model, card := e.Device.Model(), Blame{Node: e.Device.Host, GPU: e.Device.Index}
	if e.Time[diagnose.Broken] > 0 && e.Start.After(l.broken[card]) {
		l.broken[card] = e.Start
	} else if _, broke := l.broken[card]; broke && e.Time[diagnose.Working] > 0 && e.Start.After(l.worked[card]) {
		l.worked[card] = e.Start
	}
	if e.Uncarved {
		l.Uncarved += e.Time[diagnose.Free]
	}
	for _, use := range diagnose.Uses {
		if e.Time[use] > 0 {
			l.Seconds[Key{e.Owner, model, use, e.blameFor(use)}] += e.Time[use]
		}
	}
	if e.Underused > 0 {
		l.Underused[Key{Owner: e.Owner, Model: model, Use: diagnose.Working}] += e.Underused
	}
}

func (e *Entry) blameFor(use diagnose.Use) Blame {
	switch s := e.Straggler; {
	case s != nil && (use == diagnose.Peers || (use == s.Lag.use() && s.Device.ID() == e.Device.ID())):
		return Blame{s.Device.Host, s.Device.Index, s.Verdict, s.Lag, true}
	case s != nil && use == diagnose.Throttled && s.Lag == SlowClock && s.Device.Host == e.Device.Host: // a whole node may be slow
		return Blame{s.Device.Host, e.Device.Index, s.Verdict, s.Lag, true}
	case use == diagnose.Throttled && e.Verdict.IsOfTheClock():
		return Blame{Node: e.Device.Host, GPU: e.Device.Index, Verdict: e.Verdict, Some: true}
	case use == diagnose.Throttled || use == diagnose.Broken:
		return Blame{Node: e.Device.Host, GPU: e.Device.Index, Some: true}
	}
	return Blame{}
}
