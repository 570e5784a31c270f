// Package monitor keeps the sources running and their GPUs judged, for the
// receiver and the CLI alike. A reader takes the latest results and never waits
// on a source.
package monitor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

// Config says what to watch. A source that is nil is off.
type Config struct {
	Window time.Duration
	NVML   *NVMLConfig
	Replay *ReplayConfig
	Nsys   *NsysConfig
	Triton *TritonConfig

	// ControlDir, if set, is where an operator can ask for the GPUs to be let go of.
	ControlDir string

	// Playback takes the place of Replay for a log that was read already.
	Playback *PlaybackConfig
	// OnPanic, if set, runs before a panic in a source's loop ends the process.
	OnPanic func()
}

// Monitor runs each source in a goroutine of its own.
type Monitor struct {
	window  time.Duration
	logger  *zap.Logger
	cancel  context.CancelFunc
	running sync.WaitGroup
	onPanic func()

	mutex   sync.Mutex
	sources map[SourceID]Source
	events  eventQueue

	pods atomic.Pointer[kubeletAnswer]

	// Between NVML's source and the profiler. Neither ever waits for the other.
	unsure   chan struct{}
	profiles chan []diagnose.Profile
	// From NVML's source to the keeper, which never keeps it waiting.
	polled chan struct{}
}

// Start begins to watch. No source's failure is an error: it shows as Source.Err and is retried.
func Start(config Config, logger *zap.Logger) *Monitor {
	ctx, cancel := context.WithCancel(context.Background())
	m := &Monitor{window: config.Window, logger: logger, cancel: cancel, onPanic: config.OnPanic, sources: map[SourceID]Source{},
		unsure: make(chan struct{}), profiles: make(chan []diagnose.Profile, 1), polled: make(chan struct{})}
	var holders []supervised // of the GPUs
	if c := config.NVML; c != nil {
		holders = append(holders, supervised{newFeed(m, SourceID{Name: NVML}), quickRetry, c.run})
		if c.Owners.KubeletSocket != "" {
			m.supervise(ctx, SourceID{Name: Kubelet}, quickRetry, c.Owners.askKubelet)
		}
	}
	if c := config.Replay; c != nil {
		m.supervise(ctx, SourceID{Name: Replay}, quickRetry, c.run)
	}
	if c := config.Playback; c != nil {
		m.supervise(ctx, SourceID{Name: Replay}, quickRetry, c.run)
	}
	if c := config.Nsys; c != nil && c.Path != "" {
		m.supervise(ctx, SourceID{Name: Nsys}, quickRetry, newShelf(c).run)
	} else if c != nil {
		holders = append(holders, supervised{newFeed(m, SourceID{Name: Nsys}), profileRetry, (&profiler{NsysConfig: c}).run})
	}
	m.keep(ctx, config.ControlDir, holders)
	if c := config.Triton; c != nil {
		for _, endpoint := range c.Endpoints {
			m.supervise(ctx, SourceID{Triton, endpoint.Name}, quickRetry, c.scraperOf(endpoint))
		}
	}
	return m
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

// Snapshot returns the sources that have answered or failed, by name.
func (m *Monitor) Snapshot() []Source {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return slices.SortedFunc(maps.Values(m.sources), func(a, b Source) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Server, b.Server)) })
}

// backOff doubles the wait after each failure in a row.
type backOff struct{ first, longest time.Duration }

var (
	quickRetry   = backOff{time.Second, 5 * time.Second}
	profileRetry = backOff{2 * time.Second, 5 * time.Minute}
)

func (b backOff) after(failures int) time.Duration {
	return min(b.longest, b.first<<min(failures-1, 20))
}

type supervised struct {
	feed  *feed
	retry backOff
	run   func(context.Context, *feed) error
}

func (m *Monitor) supervise(ctx context.Context, id SourceID, retry backOff, run func(context.Context, *feed) error) {
	s := supervised{newFeed(m, id), retry, run}
	m.running.Go(func() { s.supervise(ctx) })
}

// supervise runs the source again whenever it ends, until ctx does.
func (s supervised) supervise(ctx context.Context) {
	defer s.feed.monitor.announcePanic()
	for {
		err := s.run(ctx, s.feed)
		if ctx.Err() != nil {
			return
		}
		if s.feed.fail(err); !sleep(ctx, s.retry.after(s.feed.failures)) {
			return
		}
	}
}

func (m *Monitor) announcePanic() {
	if m.onPanic == nil {
		return
	}
	if cause := recover(); cause != nil {
		m.onPanic()
		panic(cause)
	}
}

// sleep reports whether it was left to finish.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
