package fleet

import (
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

// rank is one GPU of a job, over one window.
type rank struct {
	diagnose.Rank
	// pooled has the windows before too. One window has too few glimpses to show a rank that is busy for most of the time.
	pooled    *diagnose.Rank
	owner     Owner
	entries   []heldEntry
	straggler *Straggler
}

// heldEntry is an Entry without what it shares with the others of its rank.
type heldEntry struct {
	Start     time.Time
	Time      diagnose.Account
	Verdict   diagnose.Verdict
	Underused float64
}

// Lag is the way in which a straggler is behind.
type Lag string

// The lags.
const (
	SlowClock Lag = diagnose.OutlierClock
	SlowHost  Lag = diagnose.OutlierUtilization
	Dead      Lag = diagnose.FindingUnreadable
)

// use is where the straggler's own loss is booked.
func (l Lag) use() diagnose.Use {
	return map[Lag]diagnose.Use{SlowClock: diagnose.Throttled, SlowHost: diagnose.Waiting, Dead: diagnose.Broken}[l]
}

// Straggler is the GPU that a job waits for.
type Straggler struct {
	*diagnose.Laggard
	Lag Lag
	// Verdict says what holds its clock down, where that is known.
	Verdict diagnose.Verdict
}

// chargeStraggler moves to peers the work that the ranks only seem to do, as they spin until the slowest arrives.
func chargeStraggler(ranks []*rank) {
	slices.SortFunc(ranks, func(a, b *rank) int { return a.Device.Compare(b.Device) })
	compared, pooled := make([]*diagnose.Rank, len(ranks)), make([]*diagnose.Rank, len(ranks))
	for i, r := range ranks {
		compared[i], pooled[i] = &r.Rank, r.pooled
	}
	slowest, inStep := diagnose.FindLaggard(compared)
	if slowest == nil {
		compared = pooled
		slowest, inStep = diagnose.FindLaggard(compared)
	}
	if slowest == nil {
		return
	}
	s := &Straggler{Laggard: slowest, Lag: Lag(slowest.Metric)}
	if s.Lag == SlowClock {
		s.Verdict = ranks[slices.Index(compared, slowest.Rank)].clockVerdict()
	}
	pace := slowest.Time.Share(diagnose.Working)
	for i, r := range ranks {
		if !inStep[i] {
			continue
		}
		spun := 0.0
		if own := r.Time.Share(diagnose.Working); own > pace && s.Lag != Dead {
			spun = 1 - pace/own
		}
		for j := range r.entries {
			e := &r.entries[j]
			moved := spun * e.Time[diagnose.Working]
			e.Time[diagnose.Working] -= moved
			e.Time[diagnose.Peers] += moved
			e.Underused *= 1 - spun
		}
		r.straggler = s
	}
}

func (r *rank) clockVerdict() (verdict diagnose.Verdict) {
	seconds := map[diagnose.Verdict]float64{}
	for _, e := range r.entries {
		if seconds[e.Verdict] += e.Time[diagnose.Throttled]; e.Verdict.IsOfTheClock() && (verdict == "" || seconds[e.Verdict] > seconds[verdict]) {
			verdict = e.Verdict
		}
	}
	return verdict
}
