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
	taken atomic.Int64
}

func (r *relay) add(work func()) { r.works = append(r.works, work) }

// start returns at once. Wait for the last work first, to be woken only once.
func (r *relay) start() {
	late := time.AfterFunc(relayPatience, func() { r.each(func(work func()) { go work() }) })
	go func() {
		defer late.Stop()
		r.each(func(work func()) { work() })
	}()
}

func (r *relay) each(run func(work func())) {
	for next := r.taken.Add(1); next <= int64(len(r.works)); next = r.taken.Add(1) {
		run(r.works[next-1])
	}
}
