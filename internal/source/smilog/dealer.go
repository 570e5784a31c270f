package smilog

import "time"

// dealer numbers the rows of a log with no index by their place in the round.
// A round with a row missing is dropped whole, as nothing says which GPUs its
// other rows belong to.
type dealer struct {
	cycle
	round []row
	// interrupted is a round that a gap cut short. The driver may only have
	// been slow, and the next rows then make it whole.
	interrupted []row
	lastTime    time.Time
	// lost counts the rows of a spoilt round that are still to come.
	lost    int
	dropped int
}

// take returns the rows that the next one completes, if any.
func (d *dealer) take(next row) []row {
	var whole []row
	if next.newBlock {
		whole = d.endRound()
		d.drop()
		d.lost = 0
	}
	switch {
	case d.gap > 0 && next.afterTorn > 0:
		d.drop()
	case d.gap > 0 && !next.newBlock && next.sample.Time.Sub(d.lastTime) > d.gap:
		whole = d.endRound()
	case next.afterTorn > 0:
		// With no gaps to show where a round starts, a torn line keeps its place in it.
		place := (len(d.round) + d.gpus - d.lost + next.afterTorn) % d.gpus
		d.drop()
		d.lost = (d.gpus - place) % d.gpus
	}
	d.lastTime = next.sample.Time
	if d.lost > 0 {
		d.lost, d.dropped = d.lost-1, d.dropped+1
		return whole
	}
	if d.round = append(d.round, next); len(d.round) == d.gpus {
		whole, d.round = numbered(d.round), nil
		d.drop()
	}
	return whole
}

func (d *dealer) endRound() []row {
	if len(d.interrupted)+len(d.round) == d.gpus {
		whole := numbered(append(d.interrupted, d.round...))
		d.interrupted, d.round = nil, nil
		return whole
	}
	d.dropped += len(d.interrupted)
	d.interrupted, d.round = d.round, nil
	return nil
}

func (d *dealer) drop() {
	d.dropped += len(d.interrupted) + len(d.round)
	d.interrupted, d.round = nil, nil
}

func numbered(round []row) []row {
	for i := range round {
		round[i].device.Index, round[i].indexed = i, true
	}
	return round
}
