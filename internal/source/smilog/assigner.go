package smilog

import (
	"slices"
	"time"
)

// gpuIndexAssigner numbers the rows of a log with no index by their place in the round.
// A round with a row missing is dropped whole, as nothing says which GPUs its
// other rows belong to.
type gpuIndexAssigner struct {
	cycle
	host  string
	round []row
	// interrupted is a round that a gap cut short. The driver may only have
	// been slow, and the next rows then make it whole.
	interrupted []row
	lastTime    time.Time
	// lost counts the rows of a dropped round that are still to come.
	lost    int
	dropped int
	// absent holds the GPUs that have an error in place of their row in this round.
	absent []int
}

func (a *gpuIndexAssigner) skip(index int) {
	if index < a.gpus && len(a.absent) < a.gpus-1 && !slices.Contains(a.absent, index) {
		a.absent = append(a.absent, index)
	}
}

// take returns the rows that the next one completes, if any.
func (a *gpuIndexAssigner) take(next row) []row {
	var whole []row
	if len(a.absent) > 0 && len(a.round)+len(a.absent) == a.gpus { // the error was the round's last line
		whole = a.endRound()
	}
	if next.newBlock {
		whole = append(whole, a.endRound()...)
		a.drop()
		a.lost = 0
	}
	switch {
	case a.gap > 0 && next.afterIncomplete > 0:
		a.drop()
	case a.gap > 0 && !next.newBlock && next.sample.Time.Sub(a.lastTime) > a.gap:
		whole = append(whole, a.endRound()...)
	case next.afterIncomplete > 0:
		// With no gaps to show where a round starts, an incomplete line keeps its place in it.
		place := (len(a.round) + a.gpus - a.lost + next.afterIncomplete) % a.gpus
		a.drop()
		a.lost = (a.gpus - place) % a.gpus
	}
	a.lastTime = next.sample.Time
	if a.lost > 0 {
		a.lost, a.dropped = a.lost-1, a.dropped+1
		return whole
	}
	a.round = append(a.round, next)
	if len(a.round)+len(a.absent) == a.gpus {
		whole, a.round = append(whole, a.numbered(a.round)...), nil
		a.drop()
	}
	return whole
}

func (a *gpuIndexAssigner) endRound() []row {
	if len(a.interrupted)+len(a.round)+len(a.absent) == a.gpus {
		whole := a.numbered(append(a.interrupted, a.round...))
		a.interrupted, a.round = nil, nil
		return whole
	}
	a.dropped += len(a.interrupted)
	a.interrupted, a.round = a.round, nil
	return nil
}

func (a *gpuIndexAssigner) drop() {
	a.dropped += len(a.interrupted) + len(a.round)
	a.interrupted, a.round = nil, nil
}

func (a *gpuIndexAssigner) numbered(round []row) []row {
	index := 0
	for i := range round {
		for slices.Contains(a.absent, index) {
			index++
		}
		round[i].device.Index, round[i].indexed = index, true
		index++
	}
	a.absent = nil
	return round
}
