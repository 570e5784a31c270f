package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"

	"github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/history"
	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
)

// liveFlags says how to watch the machine's own GPUs.
type liveFlags struct {
	nvml.Options
	duration time.Duration
	flags    *pflag.FlagSet
	history  historyFlags
}

func (f *liveFlags) register(flags *pflag.FlagSet) {
	flags.DurationVar(&f.duration, "duration", 5*time.Second, "how long to watch the live GPUs or Triton; for text on a terminal, the GPUs are by default watched until the answer is steady")
	f.flags = flags
	registerDriver(flags, &f.Options)
	f.history.register(flags)
}

func registerDriver(flags *pflag.FlagSet, f *nvml.Options) {
	flags.StringVar(&f.LibraryPath, "nvml-library", "", "the `path` of the driver's libnvidia-ml.so.1 (default: the system's)")
	flags.StringVar(&f.KernelLog, "kernel-log", "/dev/kmsg", "the `path` at which to look for XIDs that NVML does not deliver; empty for none")
}

const (
	liveRounds = 10
	// GPM needs its samples more than 100 ms apart.
	shortestInterval = 125 * time.Millisecond
)

func (f *liveFlags) interval() time.Duration {
	return min(time.Second, max(shortestInterval, f.duration/liveRounds))
}

// watch ends early, with what it has, when the user interrupts it. For a person
// who gave no duration, it goes on until the answer is steady.
func (f *liveFlags) watch(ctx context.Context, wanted selection, window time.Duration, forAPerson bool) ([]report.GPU, error) {
	const otherwise = "%w; or judge a recording with gpuwhy report FILE"
	release, err := nvml.Connect(ctx, f.LibraryPath)
	if err != nil {
		return nil, fmt.Errorf(otherwise, err)
	}
	defer release()
	w := &watcher{duration: f.duration, wanted: wanted, look: assess.Look{Window: window, Head: assess.DefaultHead}}
	if forAPerson && !f.flags.Changed("duration") {
		// The look is judged after every round, so all of it stays in the head.
		w.duration, w.steadiness, w.look.Head = assess.LongestLook, new(assess.Steadiness), math.MaxInt
	}
	m := watchGPUs(&live.NVML{Options: f.Options, Interval: f.interval()}, w.take)
	done := showProgress(w.progress)
	states := m.Await(ctx, func(states []monitor.State) bool { return len(states) > 0 && (states[0].Err != nil || w.enough.Load()) })
	done()
	err = m.Stop(context.WithoutCancel(ctx))
	if len(states) == 0 {
		return nil, errInterrupted
	}
	if err := errors.Join(err, states[0].Err); err != nil {
		return nil, fmt.Errorf(otherwise, err)
	}
	if w.refusal != nil {
		return nil, w.refusal
	}
	return f.reportOn(ctx, states[0], w), nil
}

// reportOn also adds the look to the history.
func (f *liveFlags) reportOn(ctx context.Context, last monitor.State, w *watcher) []report.GPU {
	origin := report.Source{Kind: "live GPUs", Notes: notesOn(last, f.Options)}
	if w.steadiness != nil && !w.steady && ctx.Err() == nil {
		origin.Notes = append(origin.Notes, fmt.Sprintf("The answer was still changing after %s; --duration watches for longer.", w.duration))
	}
	assessments := w.look.Result()
	gpus, entries := make([]report.GPU, len(last.GPUs)), make([]history.Entry, len(last.GPUs))
	for i, g := range last.GPUs {
		track, a := w.tracks.Of(g.Device), assessments[g.Device.ID()]
		gpus[i] = report.New(origin, track, a, g.Processes)
		entries[i] = history.Entry{Time: time.Now(), Device: g.Device, Samples: track.Samples, Assessment: a}
	}
	f.history.store(ctx, os.Stderr, entries...)
	return gpus
}

func notesOn(state monitor.State, options nvml.Options) []string {
	if log, tried := state.Detail.(live.KernelLog); tried && !log.Readable {
		return []string{"The kernel log, " + options.KernelLog + ", cannot be read, so XIDs 79, 119 and 120 may be missed."}
	}
	return nil
}

// watcher collects one look at the live GPUs, and knows when it is long enough.
type watcher struct {
	duration time.Duration
	wanted   selection
	// steadiness is nil for a look of fixed length.
	steadiness *assess.Steadiness

	look    assess.Look
	tracks  gpu.Tracks
	start   time.Time
	rounds  int
	steady  bool
	refusal error
	enough  atomic.Bool
}

// take asks for a few rounds even past the duration: a GPU that hangs makes the first ones slow.
func (w *watcher) take(gpus []monitor.GPU) {
	w.rounds++
	if w.rounds == 1 {
		w.start, w.refusal = time.Now(), w.wanted.check(gpus)
	}
	round := make([]gpu.Observation, len(gpus))
	for i := range gpus {
		round[i] = gpus[i].Observation
	}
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
