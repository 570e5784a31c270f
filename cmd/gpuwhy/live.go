package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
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
	flags.DurationVar(&f.duration, "duration", 5*time.Second,
		"how long to watch the live GPUs or servers; without it, a text report on a terminal watches the GPUs until its answer is steady")
	f.flags = flags
	registerDriver(flags, &f.Options)
	f.history.register(flags)
}

func registerDriver(flags *pflag.FlagSet, f *nvml.Options) {
	flags.StringVar(&f.LibraryPath, "nvml-library", "", "the `path` of the driver's libnvidia-ml.so.1 (default: the system's)")
	flags.StringVar(&f.KernelLog, "kernel-log", "/dev/kmsg", "the `path` at which to look for XIDs since boot and those that NVML does not deliver; empty for none")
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
	m := watchGPUs(&live.NVML{Options: f.Options, Interval: f.interval(), Host: &live.Host{}, Polled: w.poll, Completed: w.take})
	done := showProgress(w.progress)
	states := m.Await(ctx, func(states []monitor.State) bool { return len(states) > 0 && (states[0].Err != nil || w.enough.Load()) })
	done()
	err = m.Stop(context.WithoutCancel(ctx))
	if len(states) == 0 {
		return nil, errInterrupted
	}
	if failure := states[0].Err; failure != nil && w.refusal == nil && len(w.latest) > 0 {
		w.take(failedRound(w.latest, failure))
		return f.reportOn(ctx, states[0], w), errors.Join(err, failure)
	}
	if err := errors.Join(err, states[0].Err); err != nil {
		return nil, fmt.Errorf(otherwise, err)
	}
	if w.refusal != nil {
		return nil, w.refusal
	}
	return f.reportOn(ctx, states[0], w), nil
}

// failedRound stands for the poll at which the driver, or its last GPU, went.
func failedRound(last []gpu.Observation, failure error) []gpu.Observation {
	round := make([]gpu.Observation, len(last))
	for i, o := range last {
		round[i] = gpu.Observation{Device: o.Device, Sample: gpu.Sample{Time: time.Now()}, Err: failure}
	}
	return round
}

// reportOn also adds the look to the history.
func (f *liveFlags) reportOn(ctx context.Context, last monitor.State, w *watcher) []report.GPU {
	origin := report.Source{Kind: "live GPUs", Notes: notesOn(last, f.Options)}
	if w.steadiness != nil && !w.steady && ctx.Err() == nil {
		origin.Notes = append(origin.Notes, fmt.Sprintf("The answer was still changing after %s; --duration watches for longer.", w.duration))
	}
	tracks := w.latestTracks()
	gpus, entries := make([]report.GPU, len(tracks)), make([]history.Entry, len(tracks))
	for i, a := range assess.InOrder(w.look.Result(), tracks) {
		gpus[i] = report.New(origin, tracks[i], a, w.latest[i].Processes)
		entries[i] = history.Entry{Time: time.Now(), Device: tracks[i].Device, Samples: tracks[i].Samples, Assessment: a}
	}
	f.history.store(ctx, os.Stderr, entries...)
	return gpus
}

func notesOn(state monitor.State, options nvml.Options) []string {
	if log, tried := state.Detail.(live.KernelLog); tried && !log.Readable {
		return []string{"The kernel log, " + options.KernelLog + ", cannot be read, so XIDs 79, 119 and 120 may be missed, " +
			"and gpuwhy could not look for XIDs from before it started."}
	}
	return nil
}
