package monitor

import (
	"context"
	"sync"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/control"
	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
)

const (
	// This is a little over the usual time between two polls, so that the poll comes first.
	requestCheckInterval = 1100 * time.Millisecond
	// On a large node nvmlShutdown takes seconds, which is no fault.
	releasePatience = 5 * time.Second
)

// keeper runs the sources that hold the GPUs, except while an operator wants them free.
type keeper struct {
	holders []supervised
	polled  <-chan struct{}
	lock    *control.ReleaseLock
	log     *feed // it publishes nothing
}

func (m *Monitor) keep(ctx context.Context, dir string, holders []supervised) {
	if dir == "" || len(holders) == 0 {
		for _, s := range holders {
			m.running.Go(func() { s.supervise(ctx) })
		}
		return
	}
	k := &keeper{holders: holders, polled: m.polled, lock: control.NewReleaseLock(dir), log: &feed{logger: m.logger, said: map[string]string{}}}
	m.running.Go(func() {
		defer k.lock.Close()
		for ctx.Err() == nil {
			// In this order, a request is either seen here or finds the GPUs held.
			if k.lock.Show(control.Holding); k.asked() {
				k.release(ctx)
			} else {
				k.hold(ctx)
			}
		}
	})
}

func (k *keeper) asked() bool {
	asked, err := k.lock.Asked()
	k.log.warn("folder", "gpuwhy release cannot reach this collector; set control_dir to a folder of its own, or to off", err)
	return asked
}

// hold returns once the sources have ended.
func (k *keeper) hold(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, s := range k.holders {
		running.Go(func() { s.supervise(ctx) })
	}
	for asked := false; !asked; asked = k.asked() {
		select {
		case <-k.polled: // waking for this alone would cost far more than the look
		case <-time.After(requestCheckInterval):
		case <-ctx.Done():
			return
		}
	}
}

// release returns once the request is withdrawn.
func (k *keeper) release(ctx context.Context) {
	k.publish(false, nil)
	for since, free := time.Now(), false; ; {
		if !free {
			err := nvml.LetGo(ctx)
			if free = err == nil; free {
				k.log.logger.Info("The GPUs are released, until gpuwhy resume")
				k.publish(true, nil)
				k.lock.Show(control.Released)
			} else if ctx.Err() == nil && time.Since(since) >= releasePatience {
				k.log.warn("release", "The GPUs cannot be released yet", err)
				k.publish(false, err)
				k.lock.Show(control.Stuck)
			}
		}
		if !sleep(ctx, requestCheckInterval) {
			return
		}
		if !k.asked() {
			break
		}
	}
	k.log.warn("release", "", nil)
	k.log.logger.Info("The GPUs are taken again")
	for _, s := range k.holders {
		s.feed.withdraw()
	}
}

func (k *keeper) publish(free bool, obstacle error) {
	for _, s := range k.holders {
		state := Source{Released: new(true)}
		if s.feed.id.Name == NVML { // a profile has ended with its source
			state = Source{Released: &free, Err: obstacle}
		}
		s.feed.store(state, nil)
	}
}
