// Package tui is the live terminal view. It shows what the monitor found, in
// the report's words, and holds no rule.
package tui

import (
	"context"
	"fmt"
	"os"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"go.uber.org/zap"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
)

// Config says what to show.
type Config struct {
	NVML   nvml.Options
	Window time.Duration
	// Notes, if set, gives the notes at the head of the live report.
	Notes func(monitor.State) []string
	// Replay, if set, is shown in place of the live GPUs.
	Replay *Recording

	// GPUs holds the indexes to show, in order; none means all. The others are
	// still judged, as a GPU's verdict can rest on its peers.
	GPUs []int
	// Check, if set, may refuse the indexes of the live GPUs before the screen opens.
	Check func(present []int) error

	// History and Benchmark fill their tabs with plain text, and may be nil.
	// Their context ends when the view does; it does not wait for them.
	History   func(ctx context.Context) (string, error)
	Benchmark func(ctx context.Context, gpuIndex int) (string, error)
}

// Recording is a file, with the report on each of its tracks.
type Recording struct {
	Path    string
	Tracks  []gpu.Track
	Reports []report.GPU
	// Player plays a log. A profile has none: it can be over in milliseconds, so it is shown whole.
	Player *live.Replay
}

const (
	refresh = 500 * time.Millisecond
	// A driver that has not let go by then is left to the end of the process.
	stopPatience = time.Second
)

// Run shows the view on the terminal until the user quits or the context ends.
func Run(ctx context.Context, config Config) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	release := func() {}
	if config.Replay == nil {
		var err error
		if release, err = nvml.Connect(ctx, config.NVML.LibraryPath); ctx.Err() != nil {
			return nil
		} else if err != nil {
			return cannotOpen(err)
		}
	}
	b := newBoard(config)
	m := newModel(ctx, config, b)

	options := []tea.ProgramOption{tea.WithContext(ctx), tea.WithoutSignalHandler()}
	if os.Getenv("NO_COLOR") != "" { // the library heeds only the values that read as true
		options = append(options, tea.WithColorProfile(colorprofile.ASCII))
	}
	program := tea.NewProgram(m, options...)

	sources := b.sources()
	sources.OnPanic = program.Kill
	running := monitor.Start(sources, zap.NewNop())
	defer func() {
		patience, cancel := context.WithTimeout(context.Background(), stopPatience)
		defer cancel()
		_ = running.Stop(patience) // it only says that time ran out
	}()

	err := m.open()
	if release(); err == nil {
		_, err = program.Run()
	}
	if ctx.Err() != nil { // a signal is a way to quit
		return nil
	}
	return err
}

func cannotOpen(err error) error {
	return fmt.Errorf("%w; or show a recording with gpuwhy --replay FILE", err)
}

// open waits for the first readings, so that a failure to start is a plain error.
func (m *model) open() error {
	for len(m.frame.present) == 0 {
		if m.frame = m.board.next(m.ctx); m.ctx.Err() != nil {
			return m.ctx.Err()
		}
		if m.frame.err != nil {
			return cannotOpen(m.frame.err)
		}
	}
	if m.Check == nil || m.Replay != nil {
		return nil
	}
	return m.Check(m.frame.present)
}
