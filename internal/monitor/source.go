package monitor

import (
	"context"
	"time"
)

// Source reads one outside world.
type Source interface {
	ID() SourceID
	// Run publishes to the feed until it fails or the context ends. After a failure it is called again.
	Run(ctx context.Context, feed *Feed) error
}

// Holder is a source that keeps the GPUs open. It is stopped while an operator wants them free.
type Holder interface {
	Source
	// LetGo follows the end of Run, and is repeated until it succeeds.
	LetGo(ctx context.Context) error
}

// Costly is a source that must not be retried every few seconds.
type Costly interface {
	Source
	Backoff() Backoff
}

// SourceName names a kind of source, in labels too.
type SourceName string

// SourceID tells sources apart. Server is empty where there is only one of a kind.
type SourceID struct {
	Name   SourceName
	Server string
}

// Backoff doubles the wait after each failure in a row.
type Backoff struct{ First, Longest time.Duration }

var defaultBackoff = Backoff{time.Second, 5 * time.Second}

// After is the wait after that many failures.
func (b Backoff) After(failures int) time.Duration {
	return min(b.Longest, b.First<<min(failures-1, 20))
}

// Sleep reports whether it ended before the context did.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
