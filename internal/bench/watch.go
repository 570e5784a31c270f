package bench

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
)

const (
	sampleInterval = 200 * time.Millisecond
	// The GPUs are watched for this many rounds before any test, to see other work.
	roundsBefore = 5
	// This many rounds reach back past the timed part of a test.
	keptRounds = 64
)

// watch follows the GPUs through NVML while the tests run.
type watch struct {
	*monitor.Monitor
	mutex  sync.Mutex
	rounds [][]monitor.GPU
}

func startWatch(options nvml.Options) *watch {
	w := &watch{}
	w.Monitor = monitor.Start(monitor.Config{
		Window:      roundsBefore * sampleInterval,
		Sources:     []monitor.Source{&live.NVML{Options: options, Interval: sampleInterval}},
		Subscribers: []func(monitor.State){w.take},
	}, zap.NewNop())
	return w
}

func (w *watch) take(state monitor.State) {
	if state.Err != nil {
		return
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.rounds = append(w.rounds[max(0, len(w.rounds)-keptRounds+1):], state.GPUs)
}

func (w *watch) kept() [][]monitor.GPU {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.rounds
}

// await returns the rounds once they are enough, or NVML has failed, or the context has ended.
func (w *watch) await(ctx context.Context, enough func([][]monitor.GPU) bool) ([][]monitor.GPU, error) {
	var rounds [][]monitor.GPU
	states := w.Await(ctx, func(states []monitor.State) bool {
		rounds = w.kept()
		return enough(rounds) || (len(states) > 0 && states[0].Err != nil)
	})
	switch {
	case enough(rounds):
		return rounds, nil
	case ctx.Err() != nil:
		return rounds, context.Cause(ctx)
	}
	return rounds, states[0].Err
}

// before returns the GPUs as they are with no test running.
func (w *watch) before(ctx context.Context) ([]monitor.GPU, error) {
	rounds, err := w.await(ctx, func(rounds [][]monitor.GPU) bool { return len(rounds) >= roundsBefore })
	if err != nil {
		return nil, err
	}
	return rounds[len(rounds)-1], nil
}

func (w *watch) latest(uuid string) *monitor.GPU {
	rounds := w.kept()
	return findGPU(rounds[len(rounds)-1], uuid)
}

// during returns a card's samples from a stretch of time, or the next one if the stretch was too short to hold any.
func (w *watch) during(ctx context.Context, uuid string, from, until time.Time) (samples []gpu.Sample) {
	rounds, _ := w.await(ctx, func(rounds [][]monitor.GPU) bool { // with NVML down, there are no samples
		card := findGPU(rounds[len(rounds)-1], uuid)
		return card == nil || card.Err != nil || !card.Sample.Time.Before(from)
	})
	for _, round := range rounds {
		card := findGPU(round, uuid)
		if card != nil && card.Err == nil && !card.Sample.Time.Before(from) && (len(samples) == 0 || card.Sample.Time.Before(until)) {
			samples = append(samples, card.Sample)
		}
	}
	return samples
}

func findGPU(round []monitor.GPU, uuid string) *monitor.GPU {
	if i := slices.IndexFunc(round, func(g monitor.GPU) bool { return g.Device.UUID == uuid }); i >= 0 {
		return &round[i]
	}
	return nil
}

// otherWork says whether the GPU is at work already, and warns unless it is known to be idle.
func otherWork(g *monitor.GPU) (busy *bool, warning string) {
	switch {
	case g.Verdict == diagnose.Idle:
		return new(false), ""
	case g.Sample.Has(gpu.Busy) || g.Sample.Has(gpu.SMActive):
		return new(true), fmt.Sprintf("It was already at work (%s), so the scores may be low and that work was slowed.", g.Verdict)
	}
	return nil, "NVML does not say whether it was already at work, which would lower the scores."
}
