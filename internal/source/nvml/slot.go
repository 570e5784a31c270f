package nvml

import (
	"context"
	"sync"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// round is one poll.
type round struct {
	now        time.Time
	rediscover bool
}

// slot is one index in the driver's list of GPUs. Its readings and its events
// have a queue each, so that a GPU whose readings hang still delivers its XIDs.
type slot struct {
	queues   gpuQueues
	card     *card
	listener *listener
}

func newSlot(index int, found versions) *slot {
	events := &listener{index: index, repeats: map[int]int{}}
	return &slot{queues: library.queuesOf(index), card: newCard(index, found), listener: events}
}

// observe adds the reading of the GPU and its events to calls. wait returns its observation, then those of its MIG instances.
func (s *slot) observe(ctx context.Context, round round, calls *relay) (wait func() []gpu.Observation) {
	var observations []gpu.Observation
	var err error
	read := s.queues.readings.start(ctx, calls.add, func() { observations, err = s.card.observe(round) })
	listened := s.queues.events.start(ctx, calls.add, func() { s.listener.drain(round.rediscover) })
	return func() []gpu.Observation {
		listened()
		switch {
		case !read():
			return s.failed(round.now, errStuck)
		case err != nil:
			return s.failed(round.now, err)
		}
		return observations
	}
}

func (s *slot) failed(now time.Time, err error) (observations []gpu.Observation) {
	for _, device := range *s.card.known.Load() {
		observations = append(observations, gpu.Observation{Device: device, Sample: gpu.Sample{Time: now}, Err: err})
	}
	return observations
}

// closeSlots frees what a stuck call may still use when that call returns.
func closeSlots(slots []*slot) {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	var workers sync.WaitGroup
	for _, s := range slots {
		workers.Go(func() { s.queues.readings.runOrDefer(ctx, s.card.detach) })
		workers.Go(func() { s.queues.events.runOrDefer(ctx, s.listener.close) })
		workers.Go(func() { s.queues.samples.run(ctx, func() {}) }) // waits for a drain
	}
	workers.Wait()
}
