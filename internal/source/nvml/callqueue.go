package nvml

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// callQueue runs jobs that call the driver, one at a time. A call into C cannot be
// cancelled, so a job that overruns is abandoned, and the queue refuses others
// until it ends: a stuck GPU costs one thread, however often it is polled.
type callQueue struct {
	occupied chan struct{}
	deadline atomic.Pointer[time.Time] // of the running job

	mu       sync.Mutex
	deferred []func() // clean-up that waits for the running job
}

func newCallQueue() *callQueue { return &callQueue{occupied: make(chan struct{}, 1)} }

func (q *callQueue) idle() bool { return len(q.occupied) == 0 }

// run reports whether job finished before ctx, which must have a deadline, ended.
func (q *callQueue) run(ctx context.Context, job func()) bool {
	return q.start(ctx, func(work func()) { go work() }, job)()
}

// start is run in two steps, so that one goroutine can wait for many queues. spawn must not block.
func (q *callQueue) start(ctx context.Context, spawn func(work func()), job func()) (wait func() bool) {
	if running := q.deadline.Load(); ctx.Err() != nil || running != nil && !time.Now().Before(*running) {
		return func() bool { return false }
	}
	done := make(chan struct{})
	spawn(func() {
		if q.enter(ctx) {
			job()
			q.leave()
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
		case <-done: // while the caller waited for another queue
			return true
		default:
			return false
		}
	}
}

func (q *callQueue) enter(ctx context.Context) bool {
	select {
	case q.occupied <- struct{}{}:
	case <-ctx.Done():
		return false
	}
	if ctx.Err() != nil { // the caller has gone on, and may have freed what the job uses
		q.leave()
		return false
	}
	deadline, _ := ctx.Deadline()
	q.deadline.Store(&deadline)
	return true
}

// leave runs the deferred clean-up, then unlocks.
func (q *callQueue) leave() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.deferred) > 0 {
		job := q.deferred[0]
		q.deferred = q.deferred[1:]
		q.mu.Unlock()
		job()
		q.mu.Lock()
	}
	q.deadline.Store(nil)
	<-q.occupied
}

// runOrDefer is for a job that must not be dropped. If a call is stuck, the job runs when that returns.
func (q *callQueue) runOrDefer(ctx context.Context, job func()) {
	job = sync.OnceFunc(job)
	if q.run(ctx, job) {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.deferred = append(q.deferred, job)
	select {
	case q.occupied <- struct{}{}: // the call has returned meanwhile
		go q.leave()
	default:
	}
}

// runForResult runs a job that has a result. An abandoned job's result is never read.
func runForResult[T any](ctx context.Context, q *callQueue, job func() (T, error)) (T, error) {
	var answer, none T
	var err error
	if !q.run(ctx, func() { answer, err = job() }) {
		return none, errStuck
	}
	return answer, err
}
