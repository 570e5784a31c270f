package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
)

// Feed is one source's way into the monitor, for that source's goroutine alone.
// It outlives the source's failures, so that totals go on where they stopped.
type Feed struct {
	warnings
	ledger
	monitor *Monitor
	id      SourceID

	since       time.Time
	allFailures int64
	failures    int             // in a row
	published   map[string]*GPU // by id
}

func newFeed(m *Monitor, id SourceID) *Feed {
	return &Feed{
		warnings: newWarnings(m.logger.With(zap.String("source", string(id.Name)))),
		ledger:   newLedger(m.config.Window),
		monitor:  m, id: id, since: time.Now(),
	}
}

// Window is the time that a verdict is about.
func (f *Feed) Window() time.Duration { return f.window }

// Retrying reports whether the source has failed since it last published.
func (f *Feed) Retrying() bool { return f.failures > 0 }

// StateOf returns the latest of another source, which is empty until that has published.
func (f *Feed) StateOf(id SourceID) State {
	f.monitor.mutex.Lock()
	defer f.monitor.mutex.Unlock()
	return f.monitor.states[id]
}

// Sources lists all of the monitor's, also those that have yet to publish.
func (f *Feed) Sources() []SourceID {
	ids := make([]SourceID, len(f.monitor.config.Sources))
	for i, source := range f.monitor.config.Sources {
		ids[i] = source.ID()
	}
	return ids
}

var unpublished GPU

// Publish replaces the source's state, and says that it is up. The caller must not change it afterwards.
func (f *Feed) Publish(state State) {
	f.failures = 0
	if f.Warn("source", "", nil) {
		f.Logger.Info("The source is up", zap.String("server", f.id.Server))
	}
	var events []Event
	current := make(map[string]*GPU, len(state.GPUs))
	for i := range state.GPUs {
		g := &state.GPUs[i]
		id := g.Device.ID()
		events = append(events, changes(f.id.Name, cmp.Or(f.published[id], &unpublished), g)...)
		current[id] = g
	}
	for id, old := range f.published {
		// A GPU that has failed from the start gets its UUID only when it answers.
		hasItsLabel := func(g GPU) bool { return g.Device.Label() == old.Device.Label() }
		if _, still := current[id]; !still && !slices.ContainsFunc(state.GPUs, hasItsLabel) {
			f.Forget(old.Device.Label())
		}
	}
	f.published = current
	f.store(state, events)
}

// CountUnreadable counts each GPU that gave no readings as a failure, and logs when that starts and ends.
func (f *Feed) CountUnreadable(gpus []GPU) {
	for i := range gpus {
		label, err := gpus[i].Device.Label(), gpus[i].Err
		if err != nil {
			f.allFailures++
			err = fmt.Errorf("%s: %w", label, err)
		}
		if f.Warn(label, "A GPU cannot be read", err) {
			f.Logger.Info("A GPU can be read again", zap.String("gpu", label))
		}
	}
}

func (f *Feed) fail(err error) {
	f.failures++
	f.allFailures++
	f.Warn("source", "The source is down and will be retried", err)
	f.store(State{Err: err}, nil)
}

func (f *Feed) store(state State, events []Event) {
	state.SourceID, state.Failures, state.Since = f.id, f.allFailures, f.since
	f.monitor.store(state, events)
}

// withdraw makes the source one that has yet to answer, but for its totals.
func (f *Feed) withdraw() {
	f.failures = 0
	clear(f.causes)
	f.monitor.change(func() { delete(f.monitor.states, f.id) })
}
