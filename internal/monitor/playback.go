package monitor

import (
	"context"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/input"
)

// PlaybackConfig plays a log in a loop, for someone who watches it.
type PlaybackConfig struct {
	File *input.File
	// OnRound gets every round, with its place in the log. It must not block.
	OnRound func(gpus []GPU, at, length time.Duration)
	// Each value from Skip plays a tenth of the log with no waits, so that the verdicts stay the same.
	Skip <-chan struct{}
}

const skipsPerPass = 10

func (c *PlaybackConfig) run(ctx context.Context, f *feed) error {
	p := newPlayer(c.File, f.monitor.window)
	length := p.lead[len(p.lead)-1].Time.Sub(p.lead[0].Time)
	for ctx.Err() == nil {
		var skipTo time.Duration
		p.play(f, func(r playedRound, gpus []GPU, wait time.Duration) bool {
			if c.OnRound(gpus, r.at, length); r.at >= skipTo {
				select {
				case <-time.After(wait):
				case <-c.Skip:
					skipTo = min(length, r.at+length/skipsPerPass)
				case <-ctx.Done():
				}
			}
			return ctx.Err() == nil
		})
	}
	return nil
}
