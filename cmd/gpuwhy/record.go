package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
)

type recordFlags struct {
	samplingFlags
	duration time.Duration
	force    bool
}

func init() { commands = append(commands, newRecordCommand) }

func newRecordCommand() *cobra.Command {
	var f recordFlags
	command := &cobra.Command{
		Use:   "record FILE",
		Short: "Save every reading of the live GPUs, for report and REPLAY",
		Example: `  gpuwhy record slow.csv                 # until Ctrl-C
  gpuwhy record --duration 5m --gpu 3 slow.csv
  gpuwhy record --duration 24h - | gzip > day.csv.gz`,
		Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, paths []string) error { return f.run(c.Context(), paths[0]) },
	}
	f.register(command.Flags(), time.Second)
	command.Flags().DurationVar(&f.duration, "duration", 0, "how long to record (default: until interrupted)")
	command.Flags().BoolVar(&f.force, "force", false, "overwrite the file if it exists")
	return command
}

func (f *recordFlags) run(ctx context.Context, path string) error {
	if err := f.validate(); err != nil {
		return err
	}
	if f.duration < 0 {
		return usageError{errors.New("--duration must not be negative")}
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// The file is opened at the first round, so that a missing driver costs no older recording.
	var file io.WriteCloser
	var writer *smilog.Writer
	var failure error
	var rounds atomic.Int64
	m, err := f.start(ctx, func([]gpu.Observation) { rounds.Add(1) }, func(round []gpu.Observation) {
		if file == nil && failure == nil {
			file, failure = f.create(path)
			writer = smilog.NewWriter(file)
		}
		if failure == nil {
			failure = writer.WriteRound(round)
		}
		if failure != nil {
			stop()
		}
	})
	if err != nil {
		return err
	}
	if f.duration > 0 {
		defer time.AfterFunc(f.duration, stop).Stop()
	}
	done := showProgress(func(time.Duration) string { return fmt.Sprintf("Recording, %d samples; Ctrl-C ends it", rounds.Load()) })
	<-ctx.Done()
	done()
	if err := errors.Join(m.Stop(context.WithoutCancel(ctx)), failure); err != nil {
		return err
	}
	if err := m.Snapshot()[0].Err; err != nil {
		return errors.Join(file.Close(), fmt.Errorf("the recording ends early, after %d samples: %w", rounds.Load(), err))
	}
	return file.Close()
}

func (f *recordFlags) create(path string) (io.WriteCloser, error) {
	if path == "-" {
		return os.Stdout, nil
	}
	mode := os.O_EXCL
	if f.force {
		mode = os.O_TRUNC
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if errors.Is(err, fs.ErrExist) {
		err = fmt.Errorf("%s exists; name another file, or overwrite it with --force", path)
	}
	return file, err
}
