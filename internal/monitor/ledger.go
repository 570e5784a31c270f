package monitor

import (
	"maps"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// ledger gives a source's rounds to a judge, and adds the judge's bookings to each GPU's totals.
type ledger struct {
	window time.Duration
	judge  *diagnose.Judge
	totals map[string]*Totals // by id

	round       []gpu.Observation
	assessments []diagnose.Assessment
	now         time.Time
	parents     map[string]float64   // the share of each card that its MIG instances have
	xids        map[string][]gpu.XID // since GPUs was last called
	standIns    map[string]diagnose.Assessment
}

const (
	// The totals of this many GPUs that have left are kept, in case they come back.
	maxDeparted = 256
	// This bounds the XIDs of one GPU that wait to be published. All are counted.
	maxWaitingXIDs = 1 << 13
	// Seven sevenths fall short of one by less than this.
	rounding = 1e-9
)

func newLedger(window time.Duration) ledger {
	return ledger{
		window: window, judge: newLiveJudge(window),
		totals: map[string]*Totals{}, parents: map[string]float64{}, xids: map[string][]gpu.XID{},
	}
}

func newLiveJudge(window time.Duration) *diagnose.Judge {
	return diagnose.NewJudge(diagnose.Options{Window: window, Live: true})
}

// Preview shows the judge a round before its time.
func (l *ledger) Preview(round []gpu.Observation) { l.judge.Preview(round) }

// Inform lets a profile's counters judge the live GPU of the same id.
func (l *ledger) Inform(profile diagnose.Profile) { l.judge.Inform(profile) }

// StandIn puts assessments, by id, in place of the judge's until it is called with nil.
func (l *ledger) StandIn(assessments map[string]diagnose.Assessment) { l.standIns = assessments }

// Observe judges a round with every GPU of the source. The caller must not change it afterwards.
func (l *ledger) Observe(round []gpu.Observation) {
	l.round, l.assessments = round, nil
	if len(round) == 0 {
		return
	}
	var elapsed time.Duration
	if !l.now.IsZero() {
		elapsed = max(0, round[0].Sample.Time.Sub(l.now))
	}
	l.now = round[0].Sample.Time
	clear(l.parents)
	for i := range round {
		if d := round[i].Device; d.Parent != "" {
			l.parents[d.Parent] += d.Share()
		}
	}
	for i := range round {
		l.follow(&round[i], elapsed)
	}
	l.judge.Observe(round)
	l.assessments = l.judge.Current()
	l.Book(l.judge.TakeBookings())
	if len(l.totals) > len(round)+maxDeparted {
		maps.DeleteFunc(l.totals, func(id string, _ *Totals) bool {
			return !slices.ContainsFunc(round, func(o gpu.Observation) bool { return o.Device.ID() == id })
		})
	}
}

func (l *ledger) follow(o *gpu.Observation, elapsed time.Duration) {
	id := o.Device.ID()
	totals := l.totalsOf(id)
	totals.rounds++
	totals.countXIDs(o.XIDs)
	totals.countImpossible(o.Impossible)
	totals.Sums.add(&o.Sample, elapsed)
	if len(o.XIDs) > 0 && len(l.xids[id]) < maxWaitingXIDs {
		l.xids[id] = append(l.xids[id], o.XIDs...)
	}
	if _, isParent := l.parents[id]; isParent {
		totals.Time = nil
	} else if totals.Time == nil {
		totals.Time = map[diagnose.Verdict]time.Duration{}
	}
	totals.Accounts = follow(totals.Accounts, o, elapsed)
}

// Book adds time to the totals. Observe and Finish do so for live rounds.
func (l *ledger) Book(bookings []diagnose.Booking) {
	for _, b := range bookings {
		id := b.Device.ID()
		if a, ok := l.standIns[id]; ok {
			b.Verdict = a.Verdict
		}
		if taken, isParent := l.parents[id]; !isParent {
			l.totalsOf(id).book(b, l.now)
		} else if spare := 1 - taken; spare > rounding {
			l.totalsOf(id).bookSpare(b, spare, l.now)
		}
	}
}

func (l *ledger) totalsOf(id string) *Totals {
	if l.totals[id] == nil {
		l.totals[id] = new(Totals)
	}
	return l.totals[id]
}

// Finish books the gaps that are still open. The next round starts afresh, but for the totals.
func (l *ledger) Finish() {
	l.assessments = slices.Clone(l.assessments) // GPUs may still be called
	l.judge.Finish()
	l.Book(l.judge.TakeBookings())
	l.judge, l.now = newLiveJudge(l.window), time.Time{}
}

// GPUs joins the latest round to its assessments and totals, and to the XIDs since the last call.
func (l *ledger) GPUs() []GPU {
	gpus := make([]GPU, len(l.round))
	for i, o := range l.round {
		id := o.Device.ID()
		a, standsIn := l.standIns[id]
		if !standsIn {
			a = l.assessments[i]
		}
		o.XIDs = l.xids[id]
		gpus[i] = GPU{Observation: o, Assessment: a, Totals: *l.totals[id]}
	}
	clear(l.xids)
	return gpus
}

// JudgeProfile judges a whole profile. Its time counts only once it is given to Book.
func (l *ledger) JudgeProfile(profile *gpu.Recording) (gpus []GPU, bookings []diagnose.Booking) {
	for i, a := range assess.Recording(profile, l.window) {
		track := profile.Tracks[i]
		bookings = append(bookings, bookingsOf(track.Device, a)...)
		a.Phases = nil
		gpus = append(gpus, GPU{Observation: gpu.Observation{Device: track.Device}, Assessment: a, Counters: track.Counters, Trace: track.Trace})
	}
	return gpus, bookings
}

// bookingsOf divides a profile's account among the verdicts of its phases.
func bookingsOf(device gpu.Device, a diagnose.Assessment) []diagnose.Booking {
	var length time.Duration
	for _, phase := range a.Phases {
		length += phase.Duration
	}
	if length == 0 {
		return []diagnose.Booking{{Device: device, Time: a.Time, Verdict: a.Verdict}}
	}
	var bookings []diagnose.Booking
	for _, phase := range a.Phases {
		share := phase.Duration.Seconds() / length.Seconds()
		bookings = append(bookings, diagnose.Booking{Device: device, Time: a.Time.Times(share), Verdict: phase.Verdict})
	}
	return bookings
}

// TotalsOf returns all that was booked for a GPU so far.
func (l *ledger) TotalsOf(device gpu.Device) Totals { return *l.totalsOf(device.ID()) }
