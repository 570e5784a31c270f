package main

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
)

// watcher collects one look at the live GPUs, and knows when it is long enough.
type watcher struct {
	duration time.Duration
	wanted   selection
	// steadiness is nil for a look of fixed length.
	steadiness *assess.Steadiness

	look    assess.Look
	tracks  gpu.Tracks
	latest  []gpu.Observation
	start   time.Time
	rounds  int
	steady  bool
	refusal error
	enough  atomic.Bool
}

// take asks for a few rounds even past the duration: a GPU that hangs makes the first ones slow.
func (w *watcher) take(gpus []monitor.GPU) {
	if w.enough.Load() {
		return
	}
	w.rounds++
	if w.rounds == 1 {
		w.start, w.refusal = time.Now(), w.wanted.check(gpus)
	}
	round := make([]gpu.Observation, len(gpus))
	for i := range gpus {
		round[i] = gpus[i].Observation
	}
	w.latest = round
	w.look.Observe(round)
	w.tracks.Observe(round)
	elapsed := time.Since(w.start)
	if w.steadiness != nil {
		assessments := w.look.Result()
		for _, o := range round {
			if !w.wanted.holds(o.Device.Index) {
				delete(assessments, o.Device.ID())
			}
		}
		w.steady = w.steadiness.Take(elapsed, assessments)
	}
	if w.refusal != nil || w.steady || (elapsed >= w.duration && w.rounds > liveRounds/2) {
		w.enough.Store(true)
	}
}

func (w *watcher) progress(elapsed time.Duration) string {
	elapsed = min(elapsed, w.duration).Round(time.Second)
	if w.steadiness != nil {
		return fmt.Sprintf("Watching the GPUs until the answer is steady: %s of at most %s; Ctrl-C answers now", elapsed, w.duration)
	}
	return fmt.Sprintf("Watching the GPUs: %s of %s", elapsed, w.duration)
}
