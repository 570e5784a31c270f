package main

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// longestSilence is a little more than the judge needs to tell a GPU that hangs from a driver that pauses.
const longestSilence = 33 * time.Second

// watcher collects one look at the live GPUs, and knows when it is long enough.
type watcher struct {
	duration time.Duration
	wanted   selection
	// steadiness is nil for a look of fixed length.
	steadiness *assess.Steadiness

	look   assess.Look
	tracks gpu.Tracks
	latest []gpu.Observation
	start  time.Time
	// silentSince is zero while every wanted GPU answers.
	silentSince time.Time
	rounds      int
	steady      bool
	refusal     error
	enough      atomic.Bool
}

// poll ends the look. Past the duration it waits for a driver that does not answer, and for a few rounds.
func (w *watcher) poll(round []gpu.Observation) {
	now := round[0].Sample.Time
	if w.start.IsZero() {
		w.start, w.refusal = now, w.wanted.check(round)
	}
	silent := func(o gpu.Observation) bool {
		return w.wanted.holds(o.Device.Index) && errors.Is(o.Err, gpu.ErrNoAnswer)
	}
	if !slices.ContainsFunc(round, silent) {
		w.silentSince = time.Time{}
	} else if w.silentSince.IsZero() {
		w.silentSince = now
	}
	waiting := !w.silentSince.IsZero() && now.Sub(w.silentSince) < longestSilence
	if !waiting {
		w.rounds++
	}
	if w.refusal != nil || !waiting && w.rounds > liveRounds/2 && (w.steady || now.Sub(w.start) >= w.duration) {
		w.enough.Store(true)
	}
}

func (w *watcher) take(round []gpu.Observation) {
	w.latest = round
	w.look.Observe(round)
	w.tracks.Observe(round)
	if w.steadiness == nil || w.steady && w.enough.Load() {
		return
	}
	assessments := w.look.Result()
	for _, o := range round {
		if !w.wanted.holds(o.Device.Index) {
			delete(assessments, o.Device.ID())
		}
	}
	w.steady = w.steadiness.Take(round[0].Sample.Time.Sub(w.start), assessments)
}

func (w *watcher) latestTracks() []gpu.Track {
	tracks := make([]gpu.Track, len(w.latest))
	for i, o := range w.latest {
		tracks[i] = w.tracks.Of(o.Device)
	}
	return tracks
}

func (w *watcher) progress(elapsed time.Duration) string {
	elapsed = min(elapsed, w.duration).Round(time.Second)
	if w.steadiness != nil {
		return fmt.Sprintf("Watching the GPUs until the answer is steady: %s of at most %s; Ctrl-C answers now", elapsed, w.duration)
	}
	return fmt.Sprintf("Watching the GPUs: %s of %s", elapsed, w.duration)
}
