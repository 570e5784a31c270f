package nvml

import (
	"sync/atomic"
	"time"
)

// relayPatience is the longest that one GPU's calls hold up another's.
const relayPatience = 10 * time.Millisecond

// relay runs quick work in turn on one goroutine, since to wake a thread for each
// GPU costs more than its calls do. Work that is slow or stuck still runs side by side.
type relay struct {
	works []func()
	slow  bool
	taken atomic.Int64
	spent atomic.Int64 // by all works together
}

// next returns an empty relay. It starts side by side if this one's work, if any, was too slow to run in turn.
func (r *relay) next() *relay {
	return &relay{slow: r != nil && time.Duration(r.spent.Load()) > relayPatience}
}

func (r *relay) add(work func()) { r.works = append(r.works, work) }

// start returns at once. Wait for the last work first, to be woken only once.
func (r *relay) start() {
	if r.slow {
		r.spread()
		return
	}
	late := time.AfterFunc(relayPatience, r.spread)
	go func() {
		defer late.Stop()
		for work := r.take(); work != nil; work = r.take() {
			r.run(work)
		}
	}()
}

func (r *relay) spread() {
	for work := r.take(); work != nil; work = r.take() {
		go r.run(work)
	}
}

func (r *relay) take() func() {
	if taken := r.taken.Add(1); taken <= int64(len(r.works)) {
		return r.works[taken-1]
	}
	return nil
}

func (r *relay) run(work func()) {
	start := time.Now()
	work()
	r.spent.Add(int64(time.Since(start)))
}
