package monitor

import (
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// State is the latest that one source gave. It is never changed once published.
type State struct {
	SourceID
	// Err says why the source is down.
	Err  error
	GPUs []GPU
	// Released is nil unless an operator wants the GPUs free, and then says whether they are.
	Released *bool

	// Failures counts the times that the source, or one of its live GPUs, could not be read since Since.
	Failures int64
	Since    time.Time
	// PollTime is how long the last poll took, where the source measures that.
	PollTime time.Duration
	// Detail is what only this kind of source has. The monitor passes it on unread.
	Detail any
}

// GPU is one device of a source.
type GPU struct {
	// Observation is the latest. For a profile, its sample is empty.
	gpu.Observation
	diagnose.Assessment
	Totals

	Counters []gpu.CounterStats
	Trace    *gpu.Trace
}
