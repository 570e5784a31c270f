package nvml

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// lane runs jobs that call the driver, one at a time. A call into C cannot be
// cancelled, so a job that overruns is left behind, and the lane refuses others
// until it ends: a wedged GPU costs one thread, however often it is polled.
type lane struct {
	occupied chan struct{}
	deadline atomic.Pointer[time.Time] // of the running job

	mu   sync.Mutex
	owed []func() // what the running job has to do before it leaves
}

func newLane() *lane { return &lane{occupied: make(chan struct{}, 1)} }

func (l *lane) idle() bool { return len(l.occupied) == 0 }

// run reports whether job finished before ctx, which must have a deadline, ended.
func (l *lane) run(ctx context.Context, job func()) bool {
	return l.start(ctx, func(work func()) { go work() }, job)()
}

// start is run in two steps, so that one goroutine can wait for many lanes. spawn must not block.
func (l *lane) start(ctx context.Context, spawn func(work func()), job func()) (wait func() bool) {
	if running := l.deadline.Load(); ctx.Err() != nil || running != nil && !time.Now().Before(*running) {
		return func() bool { return false }
	}
	done := make(chan struct{})
	spawn(func() {
		if l.enter(ctx) {
			job()
			l.leave()
			close(done)
		}
	})
	return func() bool {
		select {
		case <-done:
			return true
		case <-ctx.Done():
		}
		select {
		case <-done: // while the caller waited for another lane
			return true
		default:
			return false
		}
	}
}

func (l *lane) enter(ctx context.Context) bool {
	select {
	case l.occupied <- struct{}{}:
	case <-ctx.Done():
		return false
	}
	if ctx.Err() != nil { // the caller has gone on, and may have freed what the job uses
		l.leave()
		return false
	}
	deadline, _ := ctx.Deadline()
	l.deadline.Store(&deadline)
	return true
}

// leave frees the lane once nothing is owed.
func (l *lane) leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.owed) > 0 {
		job := l.owed[0]
		l.owed = l.owed[1:]
		l.mu.Unlock()
		job()
		l.mu.Lock()
	}
	l.deadline.Store(nil)
	<-l.occupied
}

// insist is run for a job that must not be dropped. Behind a stuck call, it runs when that returns.
func (l *lane) insist(ctx context.Context, job func()) {
	job = sync.OnceFunc(job)
	if l.run(ctx, job) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.owed = append(l.owed, job)
	select {
	case l.occupied <- struct{}{}: // the call has returned meanwhile
		go l.leave()
	default:
	}
}

// ask runs a job that has a result. That of an abandoned job is never read.
func ask[T any](ctx context.Context, l *lane, job func() (T, error)) (T, error) {
	var answer, none T
	var err error
	if !l.run(ctx, func() { answer, err = job() }) {
		return none, errStuck
	}
	return answer, err
}
