package monitor

import (
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// feed is one source's way into the monitor. It outlives the source's failures,
// so that totals go on where they stopped.
type feed struct {
	monitor *Monitor
	id      SourceID
	logger  *zap.Logger

	since       time.Time
	allFailures int64

	failures int               // in a row
	known    map[string]GPU    // as last published, by id
	said     map[string]string // the last warning on each subject
}

func newFeed(m *Monitor, id SourceID) *feed {
	return &feed{monitor: m, id: id, since: time.Now(), logger: m.logger.With(zap.String("source", string(id.Name))), said: map[string]string{}}
}

// warn logs a lasting trouble once, and reports whether an earlier one just ended.
func (f *feed) warn(subject, message string, err error) (ended bool) {
	before, troubled := f.said[subject]
	if err == nil {
		delete(f.said, subject)
		return troubled
	}
	if f.said[subject] = err.Error(); before != err.Error() {
		f.logger.Warn(message, zap.String("cause", err.Error()))
	}
	return false
}

func (f *feed) fail(err error) {
	f.failures++
	f.allFailures++
	f.warn("source", "The source is down and will be retried", err)
	f.store(Source{Err: err}, nil)
}

func (f *feed) publish(source Source) {
	if f.failures = 0; f.warn("source", "", nil) {
		f.logger.Info("The source is up", zap.String("server", f.id.Server))
	}
	var events []Event
	current := make(map[string]GPU, len(source.GPUs))
	for _, g := range source.GPUs {
		events = append(events, changes(f.id.Name, f.known[g.Device.ID()], g)...)
		current[g.Device.ID()] = g
	}
	for id, gone := range f.known {
		// A GPU that has failed from the start gets its UUID only when it answers.
		if _, still := current[id]; !still && !slices.ContainsFunc(source.GPUs, func(g GPU) bool { return g.Device.Label() == gone.Device.Label() }) {
			delete(f.said, gone.Device.Label())
		}
	}
	f.known = current
	f.store(source, events)
}

func (f *feed) store(source Source, events []Event) {
	source.SourceID, source.Failures, source.Since = f.id, f.allFailures, f.since
	f.monitor.mutex.Lock()
	defer f.monitor.mutex.Unlock()
	f.monitor.sources[f.id] = source
	f.monitor.events.push(events)
}

// withdraw makes the source one that has yet to answer, but for its totals.
func (f *feed) withdraw() {
	f.failures = 0
	clear(f.said)
	f.monitor.mutex.Lock()
	defer f.monitor.mutex.Unlock()
	delete(f.monitor.sources, f.id)
}

// A driver in trouble can give any number as an XID; real ones are fewer than this.
const maxXIDKinds = 32

// judged joins a round to its assessments, and charges the time since the last to their verdicts.
func (f *feed) judged(round []gpu.Observation, assessments []diagnose.Assessment, elapsed time.Duration) []GPU {
	parents := map[string]bool{}
	for _, o := range round {
		parents[o.Device.Parent] = true
	}
	gpus := make([]GPU, len(round))
	for i, o := range round {
		before := f.known[o.Device.ID()]
		g := GPU{Observation: o, Assessment: assessments[i], Totals: Totals{XIDCounts: before.XIDCounts}, LastXID: before.LastXID, rounds: before.rounds + 1}
		if !parents[o.Device.ID()] {
			g.Time = plus(before.Time, map[diagnose.Verdict]time.Duration{g.Verdict: elapsed})
			g.Accounts = charge(before.Accounts, &o, g.Verdict, elapsed)
		}
		for _, xid := range o.XIDs {
			g.LastXID = xid.Code
			if g.XIDCounts[xid.Code] > 0 || len(g.XIDCounts) < maxXIDKinds {
				g.XIDCounts = plus(g.XIDCounts, map[int]int64{xid.Code: 1})
			}
		}
		gpus[i] = g
	}
	return gpus
}

// plus leaves both maps alone: a published one may be in a reader's hands.
func plus[K comparable, V ~int64](a, b map[K]V) map[K]V {
	sum := make(map[K]V, len(a)+1)
	maps.Copy(sum, a)
	for key, value := range b {
		sum[key] += value
	}
	return sum
}
