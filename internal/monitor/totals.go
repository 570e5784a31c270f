package monitor

import (
	"maps"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Totals only grow. Their maps and slices are replaced and never changed, as a reader may hold them.
type Totals struct {
	// Time has whole seconds, also for a MIG instance. It is nil for a card whose instances have the verdicts.
	Time map[diagnose.Verdict]time.Duration
	// Uses is the same time by what it went to, in seconds of a whole card: a MIG instance
	// has its share, and its card the share that no instance has.
	Uses diagnose.Account
	// Accounts divides the recent part of that time among its owners.
	Accounts  []Account
	XIDCounts map[int]int64
	// LastXID is the code of the latest XID, or 0.
	LastXID int
	// ImpossibleCounts has the values that were dropped.
	ImpossibleCounts map[gpu.Reading]int64
	Sums             Sums

	rounds int // of a live GPU
}

// A driver in trouble can give any number as an XID; real ones are fewer than this.
const maxXIDKinds = 32

func (t *Totals) countXIDs(xids []gpu.XID) {
	// Each start of the collector would count these again.
	xids = slices.DeleteFunc(slices.Clone(xids), func(xid gpu.XID) bool { return xid.BeforeStart })
	if len(xids) == 0 {
		return
	}
	counts := map[int]int64{}
	maps.Copy(counts, t.XIDCounts)
	for _, xid := range xids {
		if counts[xid.Code] > 0 || len(counts) < maxXIDKinds {
			counts[xid.Code]++
		}
	}
	t.XIDCounts, t.LastXID = counts, xids[len(xids)-1].Code
}

func (t *Totals) countImpossible(readings gpu.ReadingSet) {
	if readings == (gpu.ReadingSet{}) {
		return
	}
	counts := map[gpu.Reading]int64{}
	maps.Copy(counts, t.ImpossibleCounts)
	for reading := range readings.All() {
		counts[reading]++
	}
	t.ImpossibleCounts = counts
}

// book adds a booking to the totals. Now dates an account that it opens.
func (t *Totals) book(b diagnose.Booking, now time.Time) {
	t.Time, t.Uses = plus(t.Time, b.Verdict, b.Duration()), t.Uses.Plus(b.Time.Times(b.Device.Share()))
	t.Accounts = charge(t.Accounts, b, now)
}

// bookSpare books the share of a card that none of its MIG instances has. Nobody can use it.
func (t *Totals) bookSpare(b diagnose.Booking, share float64, now time.Time) {
	broken := b.Time[diagnose.Broken]
	spare := diagnose.Account{diagnose.Free: max(0, b.Time.Total()-broken), diagnose.Broken: broken}.Times(share)
	accounts, places := open(t.Accounts, nil, now)
	nobody := &accounts[places[0]]
	nobody.Time, nobody.Uses = nil, nobody.Uses.Plus(spare)
	t.Uses, t.Accounts = t.Uses.Plus(spare), accounts
}

func plus(old map[diagnose.Verdict]time.Duration, verdict diagnose.Verdict, more time.Duration) map[diagnose.Verdict]time.Duration {
	sum := make(map[diagnose.Verdict]time.Duration, len(old)+1)
	maps.Copy(sum, old)
	sum[verdict] += more
	return sum
}
