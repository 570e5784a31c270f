package main

import (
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
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
)

// samplingFlags says how to follow the GPUs for an open-ended time.
type samplingFlags struct {
	driver   nvml.Options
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
func (f *samplingFlags) start(ctx context.Context, take func([]gpu.Observation)) (*monitor.Monitor, error) {
	release, err := nvml.Connect(ctx, f.driver.LibraryPath)
	if err != nil {
		return nil, err
	}
	defer release()
	first, arrived := context.WithCancel(ctx)
	defer arrived()
	var once sync.Once
	refusal := errors.New("interrupted before the first sample")
	m := monitor.Start(monitor.Config{Window: diagnose.DefaultWindow, NVML: &monitor.NVMLConfig{
		Options: f.driver, Interval: f.interval, OnRound: func(gpus []monitor.GPU) {
			defer arrived()
			once.Do(func() { refusal = f.gpus.check(gpus) })
			var round []gpu.Observation
			for _, g := range gpus {
				if len(f.gpus) == 0 || slices.Contains(f.gpus, g.Device.Index) {
					round = append(round, g.Observation)
				}
			}
			slices.SortStableFunc(round, func(a, b gpu.Observation) int {
				return slices.Index(f.gpus, a.Device.Index) - slices.Index(f.gpus, b.Device.Index)
			})
			if refusal == nil {
				take(round)
			}
		},
	}}, zap.NewNop())
	err = awaitFailure(first, m).Err
	if once.Do(func() {}); err == nil {
		err = refusal
	}
	if err != nil {
		return nil, errors.Join(err, m.Stop(context.WithoutCancel(ctx)))
	}
	return m, nil
}
