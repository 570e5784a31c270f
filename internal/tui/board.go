package tui

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/live"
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

// board turns the source's states into frames.
type board struct {
	config Config
	fresh  chan struct{}
	skip   chan struct{}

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
	config := monitor.Config{Window: b.config.Window, Subscribers: []func(monitor.State){b.take}}
	switch replay := b.config.Replay; {
	case replay == nil:
		config.Sources = []monitor.Source{&live.NVML{Options: b.config.NVML, Interval: refresh, Host: &live.Host{}}}
	case replay.Player != nil:
		replay.Player.Skip = b.skip
		config.Sources = []monitor.Source{replay.Player}
	default:
		rows := make([]row, len(replay.Reports))
		for i, track := range replay.Tracks {
			rows[i] = wholeRow(track, replay.Reports[i])
		}
		b.publish(rows, live.Position{}, nil)
	}
	return config
}

func (b *board) take(state monitor.State) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if state.Err != nil {
		b.latest.err = state.Err
		signal(b.fresh)
		return
	}
	round := state.GPUs
	position, _ := state.Detail.(live.Position)
	if position.At < b.latest.at { // the replay starts over
		clear(b.known)
	}
	rows, known := make([]row, len(round)), make(map[string]row, len(round))
	for i, g := range round {
		id := g.Device.ID()
		rows[i] = newRow(g, b.known[id].samples, b.peaks[id])
		known[id], b.peaks[id] = rows[i], rows[i].peaks
	}
	b.known = known
	var notes []string
	if b.config.Notes != nil {
		notes = b.config.Notes(state)
	}
	b.publish(rows, position, notes)
}

func (b *board) publish(rows []row, position live.Position, notes []string) {
	b.latest = frame{
		at: position.At, length: position.Length, source: report.Source{Kind: "live GPUs", Notes: notes},
		rows: selected(b.config.GPUs, rows, func(r row) int { return r.device.Index }),
	}
	for _, r := range rows {
		b.latest.present = append(b.latest.present, r.device.Index)
	}
	signal(b.fresh)
}

// next waits for a new frame.
func (b *board) next(ctx context.Context) frame {
	select {
	case <-b.fresh:
	case <-ctx.Done():
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.latest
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
