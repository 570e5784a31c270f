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
// have a lane each, so that a GPU whose readings hang still delivers its XIDs.
type slot struct {
	lanes    gpuLanes
	card     *card
	listener *listener
	xids     xidLedger
}

func newSlot(index int, found versions) *slot {
	return &slot{lanes: library.lanesOf(index), card: newCard(index, found), listener: &listener{index: index}}
}

// observe returns the GPU's observation, then those of its MIG instances.
func (s *slot) observe(ctx context.Context, round round) []gpu.Observation {
	observations, err := ask(ctx, s.lanes.readings, func() ([]gpu.Observation, error) { return s.card.observe(round) })
	if err == nil {
		return observations
	}
	for _, device := range *s.card.known.Load() {
		observations = append(observations, gpu.Observation{Device: device, Sample: gpu.Sample{Time: round.now}, Err: err})
	}
	return observations
}

func (s *slot) listen(ctx context.Context, round round) {
	s.lanes.events.run(ctx, func() { s.listener.drain(round.rediscover) })
}

// closeSlots frees what a stuck call may still use when that call returns.
func closeSlots(slots []*slot) {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	var workers sync.WaitGroup
	for _, s := range slots {
		workers.Go(func() { s.lanes.readings.insist(ctx, s.card.detach) })
		workers.Go(func() { s.lanes.events.insist(ctx, s.listener.close) })
	}
	workers.Wait()
}
