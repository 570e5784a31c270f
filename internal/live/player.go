package live

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
)

const (
	// Every round is judged, and one is shown at most this often.
	shortestWait = 450 * time.Millisecond
	// A log with samples further apart than this plays faster than it was written.
	longestWait = 5 * time.Second
	// A GPU that lacks its row in more rounds than this has left.
	absentRounds = 5
	// With slow sampling, the first window grows to hold this many rounds.
	openingRounds = 10
	skipsPerPass  = 10
)

// player makes one pass through a log.
type player struct {
	feed   *monitor.Feed
	skip   <-chan struct{}
	skipTo time.Duration
	shown  Position
}

// play reports whether it reached the end.
func (p *player) play(ctx context.Context, log gpu.Stream) bool {
	for round := range log.Head() {
		p.feed.Preview(round)
	}
	opening, rounds := judgeOpening(log, p.feed.Window())
	p.feed.StandIn(opening)
	var clock logClock
	due := false // the latest round is yet to be shown
	for round := range completed(log.Rounds()) {
		if due {
			p.show(clock.at)
		}
		clock.advance(round)
		ahead := clock.at - p.shown.At
		due = clock.rounds == 1 || ahead >= shortestWait
		if ahead >= shortestWait && !p.wait(ctx, ahead) {
			return false
		}
		if clock.rounds > rounds {
			p.feed.StandIn(nil)
		}
		p.feed.Observe(round)
	}
	p.feed.Finish()
	p.show(clock.at)
	return p.wait(ctx, max(shortestWait, clock.step))
}

func (p *player) show(at time.Duration) {
	p.shown.At = at
	p.feed.Publish(monitor.State{GPUs: p.feed.GPUs(), Detail: p.shown})
}

func (p *player) wait(ctx context.Context, logTime time.Duration) bool {
	if p.shown.At >= p.skipTo {
		select {
		case <-time.After(min(logTime, longestWait)):
		case <-p.skip:
			p.skipTo = min(p.shown.Length, p.shown.At+p.shown.Length/skipsPerPass)
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// judgeOpening returns the verdicts on the first window, and its number of rounds. They
// stand in until a pass has played that far, so that the first scrape has one.
func judgeOpening(log gpu.Stream, window time.Duration) (opening map[string]diagnose.Assessment, rounds int) {
	judge := diagnose.NewJudge(diagnose.Options{Window: window, Live: true})
	for round := range log.Head() {
		judge.Preview(round)
	}
	opening = map[string]diagnose.Assessment{}
	var clock logClock
	for round := range completed(log.Head()) {
		clock.advance(round)
		if clock.at >= window && clock.rounds > openingRounds {
			return opening, clock.rounds - 1
		}
		judge.Observe(round)
		for i, a := range judge.Current() {
			opening[round[i].Device.ID()] = a
		}
	}
	return assess.Head(log, window), clock.rounds // there is no whole window, so all that there is is judged
}

// logClock follows the time since a log's start. It stands still where the log's own steps back.
type logClock struct {
	at, step time.Duration
	rounds   int
	last     time.Time
}

func (c *logClock) advance(round []gpu.Observation) {
	now := round[0].Sample.Time
	if c.rounds > 0 {
		c.step = max(0, now.Sub(c.last))
	}
	c.at, c.last, c.rounds = c.at+c.step, now, c.rounds+1
}

// completed yields rounds that may be kept, with the GPUs in a steady order. A GPU that lacks
// its row keeps its last readings for a few rounds, so that an incomplete line does not end its series.
func completed(rounds iter.Seq[[]gpu.Observation]) iter.Seq[[]gpu.Observation] {
	type present struct {
		gpu.Observation
		id     string
		missed int
	}
	return func(yield func([]gpu.Observation) bool) {
		var gpus []present
		for round := range rounds {
			for i := range gpus {
				gpus[i].missed, gpus[i].XIDs, gpus[i].Sample.Time = gpus[i].missed+1, nil, round[0].Sample.Time
				gpus[i].Impossible = gpu.ReadingSet{}
			}
			for _, o := range round {
				o.Sample = o.Sample.Clone()
				id := o.Device.ID()
				if i := slices.IndexFunc(gpus, func(g present) bool { return g.id == id }); i >= 0 {
					gpus[i] = present{Observation: o, id: id}
				} else {
					gpus = append(gpus, present{Observation: o, id: id})
					slices.SortStableFunc(gpus, func(a, b present) int { return a.Device.Compare(b.Device) })
				}
			}
			gpus = slices.DeleteFunc(gpus, func(g present) bool { return g.missed > absentRounds })
			whole := make([]gpu.Observation, len(gpus))
			for i := range gpus {
				whole[i] = gpus[i].Observation
			}
			if !yield(whole) {
				return
			}
		}
	}
}
