package monitor

import (
	"context"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
)

// Trigger takes a capture when the driver's readings leave a busy GPU's verdict unsure.
type Trigger struct {
	nsys.Capture
	// MinInterval is the least time from one capture of any kind to a triggered one.
	MinInterval time.Duration
}

// profiler makes all captures in turn, as the counters have one owner at a time.
type profiler struct {
	*NsysConfig
	ledger ledger
	last   time.Time // when the last capture ended
}

func (p *profiler) run(ctx context.Context, f *feed) error {
	if p.ledger == nil {
		if _, err := p.Tool.Find(); err != nil {
			return err
		}
		p.ledger = ledger{}
	}
	if p.Periodic == nil && (f.failures == 0 || p.last.IsZero()) {
		f.publish(Source{}) // ready, with nothing to show yet
	}
	capture, expiry := p.Periodic, (<-chan time.Time)(nil)
	for {
		if capture != nil {
			if err := p.capture(ctx, f, *capture); err != nil {
				return err
			}
			if p.Periodic == nil {
				expiry = time.After(p.CountersLast)
			}
		}
		var next, rested <-chan time.Time
		var unsure <-chan struct{}
		if p.Periodic != nil {
			next = time.After(time.Until(p.last.Add(p.Interval)))
		}
		if p.Trigger != nil {
			if wait := time.Until(p.last.Add(p.Trigger.MinInterval)); wait > 0 {
				rested = time.After(wait)
			} else {
				unsure = f.monitor.unsure
			}
		}
		select {
		case <-next:
			capture = p.Periodic
		case <-unsure:
			capture = &p.Trigger.Capture
		case <-rested:
			capture = nil
		case <-expiry:
			capture = nil
			f.publish(Source{})
		case <-ctx.Done():
			return nil
		}
	}
}

func (p *profiler) capture(ctx context.Context, f *feed, capture nsys.Capture) error {
	from := time.Now()
	report, err := p.Tool.Profile(ctx, capture, p.Options)
	if p.last = time.Now(); err != nil {
		return err
	}
	f.warn("capture", "A profile was taken, with trouble", report.Warning)
	s := f.summarise(report)
	p.ledger.add(s)
	f.publish(p.ledger.show(s))

	profiles := make([]diagnose.Profile, len(report.Tracks))
	for i, track := range report.Tracks {
		profiles[i] = diagnose.Profile{Track: track, From: from, To: p.last, Expires: p.last.Add(p.CountersLast)}
	}
	select {
	case <-f.monitor.profiles: // NVML is down or off, and never took the last
	default:
	}
	f.monitor.profiles <- profiles
	return nil
}

// inform passes the latest capture, if there is a new one, to the live verdicts.
func (m *Monitor) inform(live *diagnose.Live) {
	select {
	case profiles := <-m.profiles:
		for _, profile := range profiles {
			live.Inform(profile)
		}
	default:
	}
}

// doubts holds since when each GPU has wanted counters.
type doubts map[string]time.Time

// weigh asks for a capture once a doubt has lasted a window: a job that has just started settles by itself.
func (d *doubts) weigh(now time.Time, gpus []GPU, m *Monitor) {
	current := doubts{}
	for i := range gpus {
		if !gpus[i].WantsCounters() || gpus[i].Device.Instance != "" {
			continue
		}
		id := gpus[i].Device.ID()
		since, lasting := (*d)[id]
		if !lasting {
			since = now
		}
		if current[id] = since; now.Sub(since) >= m.window {
			select {
			case m.unsure <- struct{}{}:
			default:
			}
		}
	}
	*d = current
}
