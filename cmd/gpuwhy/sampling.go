package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/host"
	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
)

// samplingFlags says how to follow the GPUs for an open-ended time.
type samplingFlags struct {
	driver   nvml.Options
	host     host.Options
	interval time.Duration
	gpus     selection
}

func (f *samplingFlags) register(flags *pflag.FlagSet, interval time.Duration) {
	registerDriver(flags, &f.driver)
	f.gpus.register(flags)
	flags.DurationVar(&f.interval, "interval", interval, "the time between samples")
}

func (f *samplingFlags) validate() error {
	if f.interval < shortestInterval {
		return usageError{fmt.Errorf("--interval must be %s or more", shortestInterval)}
	}
	return nil
}

// start returns once the first round is taken. A driver that fails after that is retried.
// The two functions are live.NVML's Polled and Completed, for the chosen GPUs.
func (f *samplingFlags) start(ctx context.Context, polled, completed func([]gpu.Observation)) (*monitor.Monitor, error) {
	release, err := nvml.Connect(ctx, f.driver.LibraryPath)
	if err != nil {
		return nil, err
	}
	defer release()
	var first sync.Once
	refusal := errInterrupted
	ofChosen := func(take func([]gpu.Observation)) func([]gpu.Observation) {
		return func(round []gpu.Observation) {
			first.Do(func() { refusal = f.gpus.check(round) })
			if refusal == nil {
				take(f.chosen(round))
			}
		}
	}
	m := watchGPUs(&live.NVML{Options: f.driver, Interval: f.interval, Host: &live.Host{Options: f.host}, Polled: ofChosen(polled), Completed: ofChosen(completed)})
	states := m.Await(ctx, func(states []monitor.State) bool { return len(states) > 0 })
	first.Do(func() {}) // after this, refusal no longer changes
	err = refusal
	if len(states) > 0 {
		err = cmp.Or(states[0].Err, refusal)
	}
	if err != nil {
		return nil, errors.Join(err, m.Stop(context.WithoutCancel(ctx)))
	}
	return m, nil
}

// chosen returns the observations that --gpu names, in its order.
func (f *samplingFlags) chosen(all []gpu.Observation) []gpu.Observation {
	round := slices.DeleteFunc(slices.Clone(all), func(o gpu.Observation) bool { return !f.gpus.holds(o.Device.Index) })
	slices.SortStableFunc(round, func(a, b gpu.Observation) int {
		return slices.Index(f.gpus, a.Device.Index) - slices.Index(f.gpus, b.Device.Index)
	})
	return round
}

var errInterrupted = errors.New("interrupted before the first sample")

// watchGPUs starts a monitor of the live GPUs alone.
func watchGPUs(source *live.NVML) *monitor.Monitor {
	return monitor.Start(monitor.Config{Window: diagnose.DefaultWindow, Sources: []monitor.Source{source}}, zap.NewNop())
}
