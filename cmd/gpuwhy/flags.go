package main

import (
	"errors"
	"time"

	"github.com/spf13/pflag"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/input"
	"github.com/gpuwhy/gpuwhy/internal/report"
)

// fileFlags says how to read and judge a file.
type fileFlags struct {
	input.Options
	window time.Duration
}

func (f *fileFlags) register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.Log.Columns, "columns", nil, "the columns of a log with no header or with names of its own, as a `list` for --query-gpu; - leaves one out")
	flags.Float64Var(&f.Log.PowerLimit, "power-limit", 0, "the power limit in `watts`, for a log that lacks it")
	flags.DurationVar(&f.Log.Interval, "interval", 0, "the time between the samples of a log with no timestamps (default 1s), or between Triton captures")
	flags.IntVar(&f.Log.GPUs, "gpu-count", 0, "the number of GPUs in a log with no index column (default: counted)")
	flags.StringVar(&f.Nsys.Path, "nsys", "", "the `path` of nsys, which converts .nsys-rep and .qdrep files (default: the one on PATH)")
	flags.DurationVar(&f.window, "window", diagnose.DefaultWindow, "the stretch of a recording that one verdict is about")
}

func (f *fileFlags) validate() error {
	if f.window < time.Second {
		return usageError{errors.New("--window must be 1s or more")}
	}
	if err := f.Log.Validate(); err != nil {
		return usageError{err}
	}
	return nil
}

func (f *fileFlags) judge(path string, file *input.File) []report.GPU {
	return report.OfRecording(string(file.Kind), path, &file.Recording, f.window)
}
