package live

import (
	"context"
	"errors"
	"os"
	"time"

	"go.uber.org/zap"

	"github.com/gpuwhy/gpuwhy/internal/input"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
)

// NameReplay labels the GPUs of a log.
const NameReplay monitor.SourceName = "replay"

// Replay plays a log in a loop, and has it judged as if it were live. Each pass
// starts afresh, or the loop itself would look like the rhythm of a job.
type Replay struct {
	Path string
	smilog.Options
	// Length, if set, says that the caller has read the log already, which spares a first reading.
	Length time.Duration
	// Each value from Skip plays a tenth of the log with no waits, so that the verdicts stay the same.
	Skip <-chan struct{}
}

// Position is the detail of a replay's state.
type Position struct {
	At, Length time.Duration
	// Skipped counts the log's incomplete lines.
	Skipped int
}

// ID implements monitor.Source.
func (*Replay) ID() monitor.SourceID { return monitor.SourceID{Name: NameReplay} }

// Run implements monitor.Source.
func (r *Replay) Run(ctx context.Context, feed *monitor.Feed) error {
	var seen os.FileInfo
	start := Position{Length: r.Length}
	for ctx.Err() == nil {
		info, err := os.Stat(r.Path)
		if err == nil && !info.Mode().IsRegular() {
			err = errors.New("it is not a regular file, so it cannot be played in a loop; name a saved log")
		}
		if err != nil {
			return input.Named(r.Path, err)
		}
		if r.Length == 0 && (seen == nil || !nsys.Unchanged(seen, info)) {
			var notes []string
			if start, notes, err = r.check(ctx); err != nil {
				return err
			}
			if seen == nil {
				feed.Logger.Info("Replaying a recording, not live GPUs", zap.String("path", r.Path), zap.Strings("notes", notes))
			}
			seen = info
		}
		if err := r.playOnce(ctx, feed, start); err != nil {
			return err
		}
	}
	return nil
}

// check reads the whole log, as only its end shows whether it can be trusted.
func (r *Replay) check(ctx context.Context) (start Position, notes []string, err error) {
	file, err := input.OpenLog(ctx, r.Path, r.Options)
	if err != nil {
		return start, nil, err
	}
	defer file.Close()
	var clock logClock
	for round := range file.Rounds() {
		clock.advance(round)
	}
	summary, err := file.End()
	return Position{Length: clock.at, Skipped: summary.Skipped}, summary.Notes, input.Named(r.Path, err)
}

func (r *Replay) playOnce(ctx context.Context, feed *monitor.Feed, start Position) error {
	file, err := input.OpenLog(ctx, r.Path, r.Options)
	if err != nil {
		return err
	}
	defer file.Close()
	p := player{feed: feed, skip: r.Skip, shown: start}
	if !p.play(ctx, file) {
		return nil
	}
	_, err = file.End()
	return input.Named(r.Path, err)
}
