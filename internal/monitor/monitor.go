// Package monitor runs and retries sources, has their GPUs judged, and keeps the totals, for the
// receiver and the CLI alike. It knows no source by name, and a reader never waits on a source.
package monitor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
)

// Config says what to watch, and whom to tell.
type Config struct {
	Window  time.Duration
	Sources []Source
	// Subscribers get every state of every source, on that source's goroutine. They must not block.
	Subscribers []func(State)

	// ControlDir, if set, is where an operator can ask for the GPUs to be released.
	ControlDir string
	// OnPanic, if set, runs before a panic in a source's loop ends the process.
	OnPanic func()
}

// Monitor runs each source in a goroutine of its own.
type Monitor struct {
	config  Config
	logger  *zap.Logger
	cancel  context.CancelFunc
	running sync.WaitGroup

	mutex   sync.Mutex
	states  map[SourceID]State
	changed chan struct{}
	events  eventQueue
}

// Start begins to watch. No source's failure is an error: it shows as State.Err and is retried.
func Start(config Config, logger *zap.Logger) *Monitor {
	ctx, cancel := context.WithCancel(context.Background())
	m := newMonitor(config, logger)
	m.cancel = cancel
	var holders []heldFeed
	for _, source := range config.Sources {
		feed := newFeed(m, source.ID())
		if holder, holds := source.(Holder); holds && config.ControlDir != "" {
			holders = append(holders, heldFeed{holder, feed})
		} else {
			m.running.Go(func() { m.supervise(ctx, source, feed) })
		}
	}
	if len(holders) > 0 {
		m.running.Go(func() { newReleaser(m, holders).run(ctx) })
	}
	return m
}

func newMonitor(config Config, logger *zap.Logger) *Monitor {
	return &Monitor{config: config, logger: logger, states: map[SourceID]State{}, changed: make(chan struct{})}
}

// Stop ends the sources and waits for them, as long as the context allows.
func (m *Monitor) Stop(ctx context.Context) error {
	m.cancel()
	stopped := make(chan struct{})
	go func() {
		m.running.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Snapshot returns the states of the sources that have answered or failed, by name.
func (m *Monitor) Snapshot() []State {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return slices.SortedFunc(maps.Values(m.states), func(a, b State) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Server, b.Server))
	})
}

// Changed is closed at the next change of a state. Take it before the snapshot, so as to miss none.
func (m *Monitor) Changed() <-chan struct{} {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.changed
}

// Await returns the first snapshot that is enough, or the latest when the context ends.
// The subscribers have had all that it holds.
func (m *Monitor) Await(ctx context.Context, enough func([]State) bool) []State {
	for {
		ended, changed, states := ctx.Err() != nil, m.Changed(), m.Snapshot()
		if enough(states) || ended {
			return states
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (m *Monitor) store(state State, events []Event) {
	for _, subscriber := range m.config.Subscribers {
		subscriber(state)
	}
	m.change(func() {
		m.states[state.SourceID] = state
		m.events.push(events)
	})
}

func (m *Monitor) change(edit func()) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	edit()
	close(m.changed)
	m.changed = make(chan struct{})
}

// supervise runs the source again whenever it ends, until ctx does.
func (m *Monitor) supervise(ctx context.Context, source Source, feed *Feed) {
	defer m.announcePanic()
	backoff := defaultBackoff
	if costly, ok := source.(Costly); ok {
		backoff = costly.Backoff()
	}
	for {
		err := source.Run(ctx, feed)
		feed.Finish()
		if ctx.Err() != nil {
			return
		}
		feed.fail(err)
		if !Sleep(ctx, backoff.After(feed.failures)) {
			return
		}
	}
}

func (m *Monitor) announcePanic() {
	if m.config.OnPanic == nil {
		return
	}
	if cause := recover(); cause != nil {
		m.config.OnPanic()
		panic(cause)
	}
}
