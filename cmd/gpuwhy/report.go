package main

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpuwhy/gpuwhy/internal/input"
	"github.com/gpuwhy/gpuwhy/internal/report"
)

type reportFlags struct {
	fileFlags
	liveFlags
	json bool
}

func newReportCommand() *cobra.Command {
	var f reportFlags
	command := &cobra.Command{
		Use:   "report [FILE...]",
		Short: "Judge the live GPUs, an nvidia-smi log or an nsys report",
		Example: `  gpuwhy report
  gpuwhy report gpu.csv
  gpuwhy report --columns timestamp,power.draw,utilization.gpu --power-limit 300 bare.csv
  gpuwhy report --json profile.sqlite`,
		RunE: func(c *cobra.Command, paths []string) error { return f.run(c.Context(), c.OutOrStdout(), paths) },
	}
	f.fileFlags.register(command.Flags())
	f.liveFlags.register(command.Flags())
	command.Flags().BoolVar(&f.json, "json", false, "print JSON: an object for one GPU, an array for several")
	return command
}

// run reports on all that can be read, and then fails if anything could not.
func (f *reportFlags) run(ctx context.Context, out io.Writer, paths []string) error {
	if err := f.validate(); err != nil {
		return err
	}
	if f.duration < time.Second {
		return usageError{errors.New("--duration must be 1s or more")}
	}
	var gpus []report.GPU
	var failures []error
	if len(paths) == 0 {
		var err error
		if gpus, err = f.watch(ctx); err != nil {
			return err
		}
	}
	for _, path := range paths {
		file, err := input.Read(ctx, path, f.fileFlags.Options)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		gpus = append(gpus, f.judge(path, file)...)
	}
	switch {
	case len(gpus) == 0:
	case f.json:
		failures = append(failures, report.WriteJSON(out, gpus))
	default:
		failures = append(failures, report.WriteText(out, gpus))
	}
	return errors.Join(failures...)
}
