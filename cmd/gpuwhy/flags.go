package main

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"

	"github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/input"
	"github.com/gpuwhy/gpuwhy/internal/report"
)

// fileFlags says how to read and judge a file.
type fileFlags struct {
	input.Options
	window time.Duration
	// allGPUs keeps those of a recorded run that were not its job's.
	allGPUs bool
}

func (f *fileFlags) register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.Log.Columns, "columns", nil, "a `list` of THEIRS=OURS pairs that correct a log's column names, or of all its columns as for --query-gpu; - leaves one out")
	flags.Float64Var(&f.Log.PowerLimit, "power-limit", 0, "the power limit in `watts`, for a log that lacks it")
	flags.DurationVar(&f.Log.Interval, "interval", 0, "the time between the samples of a log with no timestamps (default 1s), or between a server's captures")
	flags.IntVar(&f.Log.GPUs, "gpu-count", 0, "the number of GPUs in a log with no index column (default: counted)")
	flags.StringVar(&f.Nsys.Path, "nsys", "", "the `path` of nsys, which converts .nsys-rep and .qdrep files (default: the one on PATH)")
	flags.DurationVar(&f.window, "window", diagnose.DefaultWindow, "the time that the verdict of one phase is about")
}

func (f *fileFlags) validate(paths ...string) error {
	if first := slices.Index(paths, input.Stdin); first >= 0 && slices.Contains(paths[first+1:], input.Stdin) {
		return usageError{errors.New("standard input can be read only once; give - once")}
	}
	if f.window < time.Second {
		return usageError{errors.New("--window must be 1s or more")}
	}
	if err := f.Log.Validate(); err != nil {
		return usageError{err}
	}
	return nil
}

// judgedFile is a file that was read to its end. A server's capture has no GPUs.
type judgedFile struct {
	*input.File
	recording gpu.Recording
	gpus      []report.GPU
}

func (f *fileFlags) judge(ctx context.Context, path string) (*judgedFile, error) {
	return f.judgeWith(ctx, path, func(stream gpu.Stream) (*assess.Result, error) { return assess.Stream(stream, f.window) })
}

func (f *fileFlags) judgeWith(ctx context.Context, path string, judge func(gpu.Stream) (*assess.Result, error)) (*judgedFile, error) {
	options := f.Options
	options.BytesRead = new(atomic.Int64)
	defer showReading(input.Name(path), options.BytesRead)()
	file, err := input.Open(ctx, path, options)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if file.Stream == nil {
		return &judgedFile{File: file}, nil
	}
	result, err := judge(file.Stream)
	if err != nil {
		return nil, input.Named(path, err)
	}
	gpus := report.OfRecording(file.Kind, input.Name(path), &result.Recording, result.Assessments)
	return &judgedFile{file, result.Recording, report.OfJob(result.Job, gpus, f.allGPUs)}, nil
}
