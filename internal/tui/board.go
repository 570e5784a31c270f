package tui

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/input"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/report"
)

// frame is all that one screen shows. It is never changed once made.
type frame struct {
	rows    []row
	present []int // the indexes of all GPUs, selected or not
	source  report.Source
	// at and length place a replay in its log.
	at, length time.Duration
	// err says why the source is down.
	err error
}

// board turns the monitor's rounds into frames.
type board struct {
	config  Config
	monitor *monitor.Monitor
	fresh   chan struct{}
	skip    chan struct{}

	mutex  sync.Mutex
	latest frame
	known  map[string]row // the last round, by id
	// peaks outlives a round, for a GPU that comes back.
	peaks map[string]gpu.Sample
}

// Presses of the key that may wait while a skip plays.
const waitingSkips = 10

func newBoard(config Config) *board {
	return &board{config: config, fresh: make(chan struct{}, 1), skip: make(chan struct{}, waitingSkips), peaks: map[string]gpu.Sample{}}
}

func (b *board) sources() monitor.Config {
	sources := monitor.Config{Window: b.config.Window}
	switch replay := b.config.Replay; {
	case replay == nil:
		sources.NVML = &monitor.NVMLConfig{Options: b.config.NVML, Interval: refresh, OnRound: func(round []monitor.GPU) { b.take(round, 0, 0) }}
	case replay.File.Kind == input.Profile: // it can be over in milliseconds, so it is shown whole
		rows := make([]row, len(replay.Reports))
		for i, track := range replay.File.Tracks {
			rows[i] = wholeRow(track, replay.Reports[i])
		}
		b.publish(rows, 0, 0)
	default:
		sources.Playback = &monitor.PlaybackConfig{File: replay.File, OnRound: b.take, Skip: b.skip}
	}
	return sources
}

func (b *board) take(round []monitor.GPU, at, length time.Duration) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if at < b.latest.at { // the replay starts over
		clear(b.known)
	}
	rows, known := make([]row, len(round)), make(map[string]row, len(round))
	for i, g := range round {
		id := g.Device.ID()
		rows[i] = newRow(g, b.known[id].samples, b.peaks[id])
		known[id], b.peaks[id] = rows[i], rows[i].peaks
	}
	b.known = known
	b.publish(rows, at, length)
}

func (b *board) publish(rows []row, at, length time.Duration) {
	b.latest = frame{at: at, length: length, rows: selected(b.config.GPUs, rows, func(r row) int { return r.device.Index })}
	for _, r := range rows {
		b.latest.present = append(b.latest.present, r.device.Index)
	}
	signal(b.fresh)
}

// next returns at a new round, or else soon enough to show that the source is down.
func (b *board) next(ctx context.Context) frame {
	select {
	case <-b.fresh:
	case <-time.After(2 * refresh):
	case <-ctx.Done():
	}
	b.mutex.Lock()
	f := b.latest
	b.mutex.Unlock()
	f.source.Kind = "live GPUs"
	for _, source := range b.monitor.Snapshot() {
		if f.err = source.Err; b.config.Notes != nil {
			f.source.Notes = b.config.Notes(source)
		}
	}
	return f
}

// selected passes over an index that is gone, so that the others stay in view.
func selected[T any](indexes []int, items []T, indexOf func(T) int) []T {
	if len(indexes) == 0 {
		return items
	}
	kept := slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !slices.Contains(indexes, indexOf(item)) })
	slices.SortStableFunc(kept, func(a, b T) int { return slices.Index(indexes, indexOf(a)) - slices.Index(indexes, indexOf(b)) })
	return kept
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
