package live

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
)

// Profiler makes all captures in turn, as the counters have one owner at a time.
type Profiler struct {
	Nsys
	// Periodic is nil where only the trigger profiles.
	Periodic *nsys.Capture
	Trigger  *Trigger
	// CountersLast is how long a capture's counters may judge a live GPU.
	CountersLast time.Duration

	found bool
	last  time.Time // when the last capture ended
	// These two join it to NVML's source. Neither ever waits for the other.
	requests chan struct{}
	profiles atomic.Pointer[[]diagnose.Profile]
}

// Trigger takes a capture when the driver's readings leave a busy GPU's verdict unsure.
type Trigger struct {
	nsys.Capture
	// MinInterval is the least time from one capture of any kind to a triggered one.
	MinInterval time.Duration
}

// NewProfiler returns a profiler that has yet to be given its captures.
func NewProfiler(common Nsys, countersLast time.Duration) *Profiler {
	return &Profiler{Nsys: common, CountersLast: countersLast, requests: make(chan struct{})}
}

// Backoff implements monitor.Costly.
func (*Profiler) Backoff() monitor.Backoff { return nsysBackoff }

// LetGo implements monitor.Holder. A capture has ended with Run.
func (*Profiler) LetGo(context.Context) error { return nil }

// Run implements monitor.Source.
func (p *Profiler) Run(ctx context.Context, feed *monitor.Feed) error {
	if !p.found {
		if _, err := p.Tool.Find(); err != nil {
			return err
		}
		p.found = true
	}
	if p.Periodic == nil && (!feed.Retrying() || p.last.IsZero()) {
		feed.Publish(monitor.State{}) // ready, with nothing to show yet
	}
	capture, expiry := p.Periodic, (<-chan time.Time)(nil)
	for {
		if capture != nil {
			if err := p.capture(ctx, feed, *capture); err != nil {
				return err
			}
			if p.Periodic == nil {
				expiry = time.After(p.CountersLast)
			}
		}
		var next, rested <-chan time.Time
		var requests <-chan struct{}
		if p.Periodic != nil {
			next = time.After(time.Until(p.last.Add(p.Interval)))
		}
		if p.Trigger != nil {
			if wait := time.Until(p.last.Add(p.Trigger.MinInterval)); wait > 0 {
				rested = time.After(wait)
			} else {
				requests = p.requests
			}
		}
		select {
		case <-next:
			capture = p.Periodic
		case <-requests:
			capture = &p.Trigger.Capture
		case <-rested:
			capture = nil
		case <-expiry:
			capture = nil
			feed.Publish(monitor.State{})
		case <-ctx.Done():
			return nil
		}
	}
}

func (p *Profiler) capture(ctx context.Context, feed *monitor.Feed, capture nsys.Capture) error {
	from := time.Now()
	report, err := p.Tool.Profile(ctx, capture, p.Options)
	p.last = time.Now()
	if err != nil {
		return err
	}
	feed.Warn("capture", "A profile was taken, with trouble", report.Warning)
	s, bookings := summarise(feed, report)
	feed.Book(bookings)
	publishLatest(feed, s)

	profiles := make([]diagnose.Profile, len(report.Tracks))
	for i, track := range report.Tracks {
		profiles[i] = diagnose.Profile{Track: track, From: from, To: p.last, Expires: p.last.Add(p.CountersLast)}
	}
	p.profiles.Store(&profiles)
	return nil
}

// takeProfiles returns the latest capture, once.
func (p *Profiler) takeProfiles() []diagnose.Profile {
	if p == nil {
		return nil
	}
	if profiles := p.profiles.Swap(nil); profiles != nil {
		return *profiles
	}
	return nil
}

// request asks for a capture, which is made only if the trigger is ready now.
func (p *Profiler) request() {
	select {
	case p.requests <- struct{}{}:
	default:
	}
}
