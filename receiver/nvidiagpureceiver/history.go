package nvidiagpureceiver

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/history"
	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
)

const historySamples = 256 // of each GPU, for one entry

// historian gathers NVML's rounds in memory and writes them from a goroutine of
// its own. While a write is stuck, the next entry only grows longer.
type historian struct {
	config HistoryConfig
	logger *zap.Logger
	quit   chan struct{}
	done   chan struct{}

	mutex   sync.Mutex
	pending map[string]*pendingEntry

	store   *history.Store // nil until opened, and after a failure
	failing atomic.Bool
}

type pendingEntry struct {
	samples  *gpu.TrackBuilder
	latest   monitor.GPU
	at       time.Time
	worst    *diagnose.Health
	verdicts map[diagnose.Verdict]int
}

// startHistorian subscribes to the live GPUs. It returns nil if the history is off.
func startHistorian(config HistoryConfig, watched *monitor.Config, logger *zap.Logger) *historian {
	if !config.enabled() {
		return nil
	}
	h := &historian{config: config, logger: logger, quit: make(chan struct{}), done: make(chan struct{}), pending: map[string]*pendingEntry{}}
	watched.Subscribers = append(watched.Subscribers, func(state monitor.State) {
		if state.Name == live.NameNVML {
			h.take(state.GPUs)
		}
	})
	go h.run()
	return h
}

func (h *historian) take(round []monitor.GPU) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, g := range round {
		p := h.pending[g.Device.ID()]
		if p == nil {
			p = &pendingEntry{samples: gpu.NewTrackBuilder(g.Device, historySamples), verdicts: map[diagnose.Verdict]int{}}
			h.pending[g.Device.ID()] = p
		}
		if p.latest, p.at = g, time.Now(); g.Err == nil {
			p.samples.Add(g.Sample)
		}
		if g.Health != nil && (p.worst == nil || g.Health.Score < p.worst.Score) {
			p.worst = g.Health
		}
		p.verdicts[g.Verdict]++
	}
}

// entries gives each GPU its worst health and its commonest verdict since the last call.
func (h *historian) entries() (entries []history.Entry) {
	h.mutex.Lock()
	pending := h.pending
	h.pending = map[string]*pendingEntry{}
	h.mutex.Unlock()
	for _, p := range pending {
		e := history.Entry{Time: p.at, Device: p.latest.Device, Samples: p.samples.Track().Samples, Assessment: p.latest.Assessment}
		e.Assessment.Health = p.worst
		for _, verdict := range diagnose.Verdicts {
			if p.verdicts[verdict] > p.verdicts[e.Assessment.Verdict] {
				e.Assessment.Verdict = verdict
			}
		}
		entries = append(entries, e)
	}
	return entries
}

func (h *historian) run() {
	defer close(h.done)
	defer h.closeStore()
	h.log(h.open()) // so that a bad path shows at the start
	ticker := time.NewTicker(h.config.Interval)
	defer ticker.Stop()
	for quit := false; !quit; {
		select {
		case <-ticker.C:
		case <-h.quit:
			quit = true
		}
		if entries := h.entries(); len(entries) > 0 {
			h.log(h.write(entries))
		}
	}
}

func (h *historian) open() (err error) {
	if h.store != nil {
		return nil
	}
	if h.store, err = history.Open(context.Background(), h.config.Path); err != nil {
		return err
	}
	return h.store.SetRetention(context.Background(), h.config.Retention)
}

func (h *historian) write(entries []history.Entry) error {
	if err := h.open(); err != nil {
		return err
	}
	return h.store.Add(context.Background(), entries...)
}

func (h *historian) closeStore() {
	if h.store != nil {
		_ = h.store.Close() // every write is on disk already
		h.store = nil
	}
}

// log speaks once of a run of failures, as a full disk fails each step in other words.
func (h *historian) log(err error) {
	if err != nil {
		h.closeStore() // the file may have been moved or replaced
	}
	switch wasFailing := h.failing.Swap(err != nil); {
	case err != nil && !wasFailing:
		h.logger.Warn("The history cannot be written and will be retried", zap.String("cause", err.Error()))
	case err == nil && wasFailing:
		h.logger.Info("The history is written again")
	}
}

// stop writes what is pending, if that can be done in the time left.
func (h *historian) stop(ctx context.Context) {
	if h == nil {
		return
	}
	close(h.quit)
	select {
	case <-h.done:
	case <-ctx.Done():
		h.logger.Warn("The history's last entries may not be written")
	}
}
