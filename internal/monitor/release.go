package monitor

import (
	"context"
	"sync"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/control"
)

const (
	// This is a little over the usual time between two polls, so that the poll comes first.
	requestCheckInterval = 1100 * time.Millisecond
	// On a large node the driver takes seconds to shut down, which is no fault.
	releasePatience = 5 * time.Second
)

type heldFeed struct {
	Holder
	feed *Feed
}

// releaser runs the sources that hold the GPUs, except while an operator wants them free.
type releaser struct {
	warnings
	monitor *Monitor
	holders []heldFeed
	lock    *control.ReleaseLock
}

func newReleaser(m *Monitor, holders []heldFeed) *releaser {
	return &releaser{newWarnings(m.logger), m, holders, control.NewReleaseLock(m.config.ControlDir)}
}

func (r *releaser) run(ctx context.Context) {
	defer r.lock.Close()
	for ctx.Err() == nil {
		// In this order, a request is either seen here or finds the GPUs held.
		r.lock.Show(control.Holding)
		if r.asked() {
			r.release(ctx)
		} else {
			r.hold(ctx)
		}
	}
}

func (r *releaser) asked() bool {
	asked, err := r.lock.Asked()
	r.Warn("folder", "gpuwhy release cannot reach this collector; set control_dir to a folder of its own, or to off", err)
	return asked
}

// hold returns once the sources have ended.
func (r *releaser) hold(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, h := range r.holders {
		running.Go(func() { r.monitor.supervise(ctx, h.Holder, h.feed) })
	}
	for asked := false; !asked; asked = r.asked() {
		select {
		case <-r.monitor.Changed(): // waking for the check alone would cost far more than the check
		case <-time.After(requestCheckInterval):
		case <-ctx.Done():
			return
		}
	}
}

// release returns once the request is withdrawn.
func (r *releaser) release(ctx context.Context) {
	for _, h := range r.holders {
		h.feed.store(State{Released: new(false)}, nil)
	}
	since, holding := time.Now(), r.holders
	for asked := true; asked; asked = r.asked() {
		if len(holding) > 0 {
			holding = r.letGo(ctx, holding, since)
		}
		if !Sleep(ctx, requestCheckInterval) {
			return
		}
	}
	r.Forget("release")
	r.Logger.Info("The GPUs are taken again")
	for _, h := range r.holders {
		h.feed.withdraw()
	}
}

// letGo returns the sources that still hold the GPUs.
func (r *releaser) letGo(ctx context.Context, holders []heldFeed, since time.Time) (holding []heldFeed) {
	for _, h := range holders {
		err := h.LetGo(ctx)
		if err == nil {
			h.feed.store(State{Released: new(true)}, nil)
			continue
		}
		holding = append(holding, h)
		if ctx.Err() == nil && time.Since(since) >= releasePatience {
			r.Warn("release", "The GPUs cannot be released yet", err)
			h.feed.store(State{Released: new(false), Err: err}, nil)
			r.lock.Show(control.Stuck)
		}
	}
	if len(holding) == 0 {
		r.Logger.Info("The GPUs are released, until gpuwhy resume")
		r.lock.Show(control.Released)
	}
	return holding
}
