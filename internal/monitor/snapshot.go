package monitor

import (
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
)

// SourceName names a source, in labels too.
type SourceName string

// The sources.
const (
	NVML    SourceName = "nvml"
	Replay  SourceName = "replay"
	Nsys    SourceName = "nsys"
	Triton  SourceName = "triton"
	Kubelet SourceName = "kubelet"
)

// SourceID tells sources apart. Server is empty but for Triton.
type SourceID struct {
	Name   SourceName
	Server string
}

// Source is the latest that one source gave. It is never changed once published.
type Source struct {
	SourceID
	// Err says why the source is down.
	Err  error
	GPUs []GPU
	// Released is nil unless an operator wants the GPUs free, and then says whether they are.
	Released *bool

	// Failures counts the times that the source, or one of the live GPUs, could not be read since Since.
	Failures int64
	Since    time.Time
	// PollTime is how long NVML's last poll took.
	PollTime time.Duration
	// KernelLog says whether NVML's source can read the kernel log; nil where it does not try.
	KernelLog *bool
	// Skipped counts the torn lines of a replayed log.
	Skipped *int
	// Means holds the nsys exporter's series.
	Means  []nsys.Mean
	Triton *Server
}

// GPU is one device of a source.
type GPU struct {
	// Observation is the latest. For a profile, its sample is empty.
	gpu.Observation
	diagnose.Assessment
	Totals
	// LastXID is the code of the latest XID, or 0.
	LastXID int

	Counters []gpu.CounterStats
	Trace    *gpu.Trace

	rounds int // of a live GPU
}

// Totals only grow.
type Totals struct {
	// Time is nil for a GPU whose time is counted in its MIG instances.
	Time map[diagnose.Verdict]time.Duration
	// Uses is the same time, by what it went to.
	Uses diagnose.Account
	// Accounts divides the recent part of that time among its owners.
	Accounts  []Account
	XIDCounts map[int]int64
}
