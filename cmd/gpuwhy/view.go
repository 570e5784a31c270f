package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/gpuwhy/gpuwhy/internal/bench"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/input"
	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
	"github.com/gpuwhy/gpuwhy/internal/tui"
)

type viewFlags struct {
	report reportFlags
	replay string
	// pipeCopy is what a log from a pipe is played from.
	pipeCopy *os.File
}

// addView makes gpuwhy with no command show the GPUs.
func addView(root *cobra.Command) {
	var f viewFlags
	f.report.files.register(root.Flags())
	f.report.live.register(root.Flags())
	f.report.gpus.register(root.Flags())
	root.Flags().StringVar(&f.replay, "replay", "", "show the recording in this `file` in place of the live GPUs")
	root.RunE = func(c *cobra.Command, _ []string) error {
		var paths []string
		if c.Flags().Changed("replay") {
			paths = []string{f.replay}
		}
		if !term.IsTerminal(int(os.Stdout.Fd())) || os.Getenv("TERM") == "dumb" {
			return f.report.run(c.Context(), c.OutOrStdout(), paths)
		}
		return f.show(c.Context(), len(paths) > 0)
	}
}

func (f *viewFlags) show(ctx context.Context, replay bool) (err error) {
	if err := f.report.files.validate(); err != nil {
		return err
	}
	config := tui.Config{
		NVML: f.report.live.Options, Window: f.report.files.window, GPUs: f.report.gpus,
		Notes: func(source monitor.State) []string { return notesOn(source, f.report.live.Options) },
		Check: func(present []int) error {
			_, err := choose(f.report.gpus, present, func(index int) int { return index })
			return err
		},
		History: func(ctx context.Context) (string, error) {
			return historyText(ctx, f.report.live.history, f.report.gpus, defaultHistoryDays)
		},
		Benchmark: f.benchmark,
	}
	if replay {
		defer func() { f.pipeCopy.Close() }()
		if config.Replay, err = f.recording(ctx); err != nil {
			return err
		}
	}
	return tui.Run(ctx, config)
}

func (f *viewFlags) benchmark(ctx context.Context, index int) (string, error) {
	results, err := runBenchmarks(ctx, selection{index}, bench.Config{NVML: nvml.Options{LibraryPath: f.report.live.LibraryPath}})
	return f.keepScores(ctx, results), err
}

// keepScores stores and renders the tests that ended, also those of a run that was stopped.
func (f *viewFlags) keepScores(ctx context.Context, results []bench.Result) string {
	var text strings.Builder
	_ = bench.WriteText(&text, results) // a Builder does not fail
	f.report.live.history.storeScores(ctx, &text, scoresOf(results)...)
	return text.String()
}

func (f *viewFlags) recording(ctx context.Context) (*tui.Recording, error) {
	files, player := f.report.files, &live.Replay{Path: f.replay, Options: f.report.files.Log}
	if !input.Rereadable(f.replay) {
		var err error
		if f.pipeCopy, err = os.CreateTemp("", "gpuwhy-replay"); err != nil {
			return nil, fmt.Errorf("%s: a pipe is played from a copy: %w", f.replay, err)
		}
		_ = os.Remove(f.pipeCopy.Name()) // so that no way of ending leaves it behind
		files.Copy, player.Path = f.pipeCopy, fmt.Sprint("/proc/self/fd/", f.pipeCopy.Fd())
	}
	file, err := files.judge(ctx, f.replay)
	if err != nil {
		return nil, err
	}
	if file.Capture != nil {
		return nil, input.Named(f.replay, errors.New("it is a Triton capture, which has no GPU to replay; judge it with gpuwhy report"))
	}
	tracks := file.recording.Tracks
	if _, err := choose(f.report.gpus, tracks, func(t gpu.Track) int { return t.Device.Index }); err != nil {
		return nil, fmt.Errorf("%s: %w", f.replay, err)
	}
	recording := &tui.Recording{Path: input.Name(f.replay), Tracks: tracks, Reports: file.gpus}
	if !file.recording.Profiled {
		player.Length, recording.Player = file.recording.Length(), player
	}
	return recording, nil
}
