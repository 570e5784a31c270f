package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpuwhy/gpuwhy/internal/bench"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/history"
)

func init() { commands = append(commands, newBenchmarkCommand) }

func newBenchmarkCommand() *cobra.Command {
	var config bench.Config
	var gpus selection
	var past historyFlags
	command := &cobra.Command{
		Use:   "benchmark",
		Short: "Measure memory bandwidth, FP32 throughput and PCIe against each GPU's theoretical figures",
		Example: `  gpuwhy benchmark
  gpuwhy benchmark --memory --compute --gpu 0,1
  gpuwhy benchmark --pcie --json`,
		Args: cobra.NoArgs,
	}
	flags := command.Flags()
	suites := map[bench.Suite]*bool{
		bench.Memory:  flags.Bool("memory", false, "measure memory read, write and copy"),
		bench.Compute: flags.Bool("compute", false, "measure FP32 throughput"),
		bench.PCIe:    flags.Bool("pcie", false, "measure copies between the host and the GPU"),
	}
	gpus.register(flags)
	past.register(flags)
	asJSON := flags.Bool("json", false, "print JSON: an array with an object for each test of each GPU")
	flags.StringVar(&config.NVML.LibraryPath, "nvml-library", "", "the `path` of the driver's libnvidia-ml.so.1 (default: the system's)")
	flags.StringVar(&config.CUDALibrary, "cuda-library", "", "the `path` of the driver's libcuda.so.1 (default: the system's)")

	command.RunE = func(c *cobra.Command, _ []string) error {
		for suite, asked := range suites {
			if *asked {
				config.Suites = append(config.Suites, suite)
			}
		}
		var running atomic.Pointer[string]
		running.Store(new("Starting"))
		config.OnTest = func(device gpu.Device, title string) { running.Store(new(device.Label() + ": " + title)) }
		done := showProgress(func(time.Duration) string { return *running.Load() })
		results, err := runBenchmarks(c.Context(), gpus, config)
		done()
		past.storeScores(c.Context(), c.ErrOrStderr(), scoresOf(results)...)
		switch {
		case len(results) == 0:
			return err
		case *asJSON:
			return errors.Join(err, bench.WriteJSON(c.OutOrStdout(), results))
		}
		return errors.Join(err, bench.WriteText(c.OutOrStdout(), results))
	}
	return command
}

// runBenchmarks measures the selected GPUs and prints nothing. bench.WriteText renders the results.
func runBenchmarks(ctx context.Context, gpus selection, config bench.Config) ([]bench.Result, error) {
	config.Choose = func(devices []gpu.Device) ([]gpu.Device, error) {
		return choose(gpus, devices, func(d gpu.Device) int { return d.Index })
	}
	return bench.Run(ctx, config)
}

// scoresOf gathers the tests that gave a figure, by GPU.
func scoresOf(results []bench.Result) (runs []history.Scores) {
	for _, r := range results {
		if r.Err != nil {
			continue
		}
		if len(runs) == 0 || runs[len(runs)-1].Device != r.Device {
			runs = append(runs, history.Scores{Time: time.Now(), Device: r.Device, PowerLimit: r.PowerLimit, Shared: r.Busy != nil && *r.Busy})
		}
		run := &runs[len(runs)-1]
		run.Values = append(run.Values, history.Score{ID: r.ID, Value: r.Value, Unit: r.Unit})
	}
	return runs
}
