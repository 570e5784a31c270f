package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/history"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
)

// liveFlags says how to watch the machine's own GPUs.
type liveFlags struct {
	nvml.Options
	duration time.Duration
	history  historyFlags
}

func (f *liveFlags) register(flags *pflag.FlagSet) {
	flags.DurationVar(&f.duration, "duration", 5*time.Second, "how long to watch the live GPUs or Triton")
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
	// A long watch keeps this many samples of each GPU for the report's means.
	keptSamples  = 1024
	snapshotPoll = 20 * time.Millisecond
)

func (f *liveFlags) interval() time.Duration {
	return min(time.Second, max(shortestInterval, f.duration/liveRounds))
}

func (f *liveFlags) nvml(onRound func([]monitor.GPU)) *monitor.NVMLConfig {
	return &monitor.NVMLConfig{Options: f.Options, Interval: f.interval(), OnRound: onRound}
}

// watch ends early, with what it has, when the user interrupts it.
func (f *liveFlags) watch(ctx context.Context, wanted selection) ([]report.GPU, error) {
	const otherwise = "%w; or judge a recording with gpuwhy report FILE"
	release, err := nvml.Connect(ctx, f.LibraryPath)
	if err != nil {
		return nil, fmt.Errorf(otherwise, err)
	}
	defer release()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w := &watcher{duration: f.duration, wanted: wanted, done: cancel, tracks: map[string]*gpu.TrackBuilder{}}
	m := monitor.Start(monitor.Config{Window: f.duration, NVML: f.nvml(w.take)}, zap.NewNop())
	done := showWaiting("Watching the GPUs", f.duration)
	source := awaitFailure(ctx, m)
	done()
	if err := errors.Join(m.Stop(context.WithoutCancel(ctx)), source.Err); err != nil {
		return nil, fmt.Errorf(otherwise, err)
	}
	if w.refusal != nil {
		return nil, w.refusal
	}
	if len(source.GPUs) == 0 {
		return nil, errors.New("interrupted before the first sample")
	}
	origin := report.Source{Kind: "live GPUs", Notes: notesOn(source, f.Options)}
	gpus := make([]report.GPU, len(source.GPUs))
	entries := make([]history.Entry, len(source.GPUs))
	for i, g := range source.GPUs {
		samples := w.samplesOf(g.Device)
		gpus[i] = report.New(origin, gpu.Track{Device: g.Device, Samples: samples}, g.Assessment, g.Processes)
		entries[i] = history.Entry{Time: time.Now(), Device: g.Device, Samples: samples, Assessment: g.Assessment}
	}
	f.history.store(ctx, os.Stderr, entries...)
	return gpus, nil
}

func notesOn(source monitor.Source, options nvml.Options) []string {
	if source.KernelLog != nil && !*source.KernelLog {
		return []string{"The kernel log, " + options.KernelLog + ", cannot be read, so XIDs 79, 119 and 120 may be missed."}
	}
	return nil
}

// awaitFailure returns the monitor's one source when it fails or the context ends.
func awaitFailure(ctx context.Context, m *monitor.Monitor) (latest monitor.Source) {
	ticker := time.NewTicker(snapshotPoll)
	defer ticker.Stop()
	for latest.Err == nil && ctx.Err() == nil {
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
		for _, latest = range m.Snapshot() {
			break
		}
	}
	return latest
}

type watcher struct {
	duration time.Duration
	wanted   selection
	done     func()

	mutex   sync.Mutex
	start   time.Time
	rounds  int
	refusal error
	tracks  map[string]*gpu.TrackBuilder
}

// take asks for a few rounds even past the duration: a GPU that hangs makes the first ones slow.
func (w *watcher) take(round []monitor.GPU) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.rounds++; w.rounds == 1 {
		w.start, w.refusal = time.Now(), w.wanted.check(round)
	}
	for _, g := range round {
		if w.tracks[g.Device.ID()] == nil {
			w.tracks[g.Device.ID()] = gpu.NewTrackBuilder(g.Device, keptSamples)
		}
		w.tracks[g.Device.ID()].Observe(&g.Observation)
	}
	if w.refusal != nil || (time.Since(w.start) >= w.duration && w.rounds > liveRounds/2) {
		w.done()
	}
}

func (w *watcher) samplesOf(device gpu.Device) []gpu.Sample {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if builder := w.tracks[device.ID()]; builder != nil {
		return builder.Track().Samples
	}
	return nil
}
