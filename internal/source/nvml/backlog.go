package nvml

import (
	"context"
	"maps"
	"slices"
	"time"

	ml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// drainEvery is long because from R570 the call for the sample buffer takes the driver's global lock.
	// It is just under 5 s, so that a poll that is a little early does not miss it.
	drainEvery = 4750 * time.Millisecond
	// drainGrace is how long the polls wait for a drain. A slower one is picked up by a later poll.
	drainGrace = 250 * time.Millisecond
	// flushTimeout is how long an answer waits for each of the last drains.
	flushTimeout = time.Second
	// firstVerdict is the number of rounds that the judge needs after a change.
	firstVerdict = 3
)

// Backlog holds a Source's rounds back until the driver's sample buffer is next read, about every 5 s,
// and then gives each sample the utilisation steps of its own span. It is not safe for concurrent use.
type Backlog struct {
	source *Source
	grace  time.Duration

	held        [][]gpu.Observation
	latest      []gpu.Observation
	sinceChange int // rounds
	xids        map[gpu.XID]time.Time
	urgent      bool
	drained     time.Time
	running     *drain
	calls       *relay // of the last drain

	steps    map[string]*busySteps // by the GPU's id
	noBuffer map[gpu.Device]bool
}

// drain is one reading of the GPUs' buffers, for the first rounds that are held.
type drain struct {
	rounds  int
	now     time.Time
	done    chan struct{}
	answers []bufferAnswer
}

type bufferAnswer struct {
	device gpu.Device
	steps  []step
	took   time.Duration
	ret    ml.Return
}

// NewBacklog returns an empty backlog.
func NewBacklog(source *Source) *Backlog {
	return &Backlog{
		source: source, grace: drainGrace,
		xids: map[gpu.XID]time.Time{}, steps: map[string]*busySteps{}, noBuffer: map[gpu.Device]bool{},
	}
}

// Add takes a poll's round, which it does not change, and returns the rounds that are now complete, in order.
// The first round, a new XID, a failure and a change of GPUs or owners do not wait for the next drain.
func (b *Backlog) Add(ctx context.Context, round []gpu.Observation) [][]gpu.Observation {
	now, first := round[0].Sample.Time, b.latest == nil
	b.urgent = b.isNews(round) || b.urgent
	b.held, b.latest = append(b.held, round), round
	if first { // it has no span
		b.drained, b.urgent = now, false
		return b.release(&drain{rounds: 1})
	}
	complete := b.await(ctx, 0)
	if b.running == nil && (b.urgent || now.Sub(b.drained).Abs() >= drainEvery || !slices.ContainsFunc(round, b.hasBuffer)) {
		b.start()
		complete = append(complete, b.await(ctx, b.grace)...)
	}
	return complete
}

// Flush returns every round that is held. Unless ctx has ended, it drains the buffers first.
func (b *Backlog) Flush(ctx context.Context) [][]gpu.Observation {
	complete := b.await(ctx, flushTimeout)
	if b.running == nil && len(b.held) > 0 && ctx.Err() == nil {
		b.start()
		complete = append(complete, b.await(ctx, flushTimeout)...)
	}
	b.running = nil
	return append(complete, b.release(&drain{rounds: len(b.held)})...)
}

func (b *Backlog) isNews(round []gpu.Observation) bool {
	unchanged := slices.EqualFunc(b.latest, round, func(before, o gpu.Observation) bool {
		return before.Device == o.Device && (before.Err == nil) == (o.Err == nil) && slices.Equal(before.Owners, o.Owners)
	})
	if b.sinceChange++; !unchanged {
		b.sinceChange = 1
	}
	news, now := !unchanged || b.sinceChange == firstVerdict, round[0].Sample.Time
	maps.DeleteFunc(b.xids, func(_ gpu.XID, seen time.Time) bool { return now.Sub(seen).Abs() >= drainEvery })
	for _, o := range round {
		for _, xid := range o.XIDs {
			kind := gpu.XID{Code: xid.Code, Fatal: xid.Fatal}
			news = news || b.xids[kind].IsZero()
			b.xids[kind] = now
		}
	}
	return news
}

// hasBuffer is false of a GPU that fails: with the global lock held, a call that hangs on it would block the others.
func (b *Backlog) hasBuffer(o gpu.Observation) bool {
	return o.Err == nil && o.Device.Instance == "" && !o.Device.Partitioned && !b.noBuffer[o.Device]
}

// start reads each GPU's buffer on a queue of its own, so that a hang stops no other reading.
func (b *Backlog) start() {
	d := &drain{rounds: len(b.held), now: b.latest[0].Sample.Time, done: make(chan struct{})}
	b.running, b.drained, b.urgent = d, d.now, false
	for _, o := range b.latest {
		if b.hasBuffer(o) {
			d.answers = append(d.answers, bufferAnswer{device: o.Device})
		}
	}
	ctx, cancel := context.WithTimeout(b.source.life, b.source.timeout)
	b.calls = b.calls.next()
	waits := make([]func(), len(d.answers))
	for i := range d.answers {
		waits[i] = d.answers[i].ask(ctx, b.source.polledAt, b.calls)
	}
	b.calls.start()
	go func() {
		for _, wait := range slices.Backward(waits) {
			wait()
		}
		cancel()
		close(d.done)
	}()
}

// ask adds the reading of the buffer to calls. wait fills in the answer.
func (a *bufferAnswer) ask(ctx context.Context, began time.Time, calls *relay) (wait func()) {
	got := *a // a call that is abandoned may still write to it
	answered := library.queuesOf(a.device.Index).samples.start(ctx, calls.add, func() {
		var h ml.Device
		if h, got.ret = library.handle(got.device.Index); got.ret == ml.SUCCESS {
			got.steps, got.ret = readSampleBuffer(h)
		}
		got.took = time.Since(began)
	})
	return func() {
		if answered() {
			*a = got
		} else {
			a.took, a.ret = time.Since(began), ml.ERROR_TIMEOUT
		}
	}
}

// await returns the rounds of the running drain, if that ends in time.
func (b *Backlog) await(ctx context.Context, patience time.Duration) [][]gpu.Observation {
	d := b.running
	if d == nil {
		return nil
	}
	select {
	case <-d.done:
	case <-time.After(patience):
	case <-ctx.Done():
	}
	select {
	case <-d.done:
		b.running = nil
		return b.release(d)
	default:
		return nil
	}
}

func (b *Backlog) release(d *drain) [][]gpu.Observation {
	drained := map[string]bool{}
	for _, answer := range d.answers {
		id := answer.device.ID()
		drained[id] = answer.ret == ml.SUCCESS
		b.stepsOf(id).add(answer.steps, d.now, answer.took)
		if unsupported(answer.ret) && b.stepsOf(id).lastStamp.IsZero() {
			b.noBuffer[answer.device] = true
		}
	}
	rounds := make([][]gpu.Observation, d.rounds)
	for i := range rounds {
		rounds[i] = slices.Clone(b.held[i])
		for j := range rounds[i] {
			if o := &rounds[i][j]; o.Device.Instance == "" {
				b.stepsOf(o.Device.ID()).refine(o, drained[o.Device.ID()])
			}
		}
	}
	b.held = slices.Delete(b.held, 0, d.rounds)
	return rounds
}

func (b *Backlog) stepsOf(id string) *busySteps {
	if b.steps[id] == nil {
		b.steps[id] = new(busySteps)
	}
	return b.steps[id]
}
