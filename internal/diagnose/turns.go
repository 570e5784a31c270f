package diagnose

import (
	"math"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Busy shares are in %, and their sum is that of all the GPUs of a group.
const (
	// A GPU that is busier than this leaves no turn for another.
	busiestTurn = 85
	// One stream keeps one GPU busy, less the time that it spends between two.
	oneStreamFrom = 70
	// The GPUs are not read at the same instant, so by chance their sum passes 100 by up to this much on average.
	chanceOverlap = 18
)

// turns follows a group of GPUs that may take turns, over the recent rounds in which any of them worked.
type turns struct {
	gpus, rounds int
	oneProcess   bool
	sum, overlap mean
	// Mean squares of the distances from the usual: that of the sum, and the sum of the GPUs' own.
	sumSwing, ownSwing mean
}

// opposed is true where the GPUs swing widely and their sum hardly does.
func (t *turns) opposed() bool {
	return t.ownSwing.value >= steadyJob*steadyJob && t.sumSwing.value < t.ownSwing.value/2
}

// turnGroup is the GPUs of one job on one host, and of one process where several have the same.
type turnGroup struct {
	host string
	job  gpu.Owner
	pid  int
}

func (p *peer) usualBusy() float64 { return max(p.block.active.value, p.recentBusy.value) }

// findTurns tells the GPUs that take turns so. It returns the groups to follow on.
func findTurns(block []*peer, known map[turnGroup]*turns) map[turnGroup]*turns {
	candidates := filter(block, func(p *peer) bool {
		return p.card.Instance == "" && notUnder(p.memory, bareContext) && p.usualBusy() >= quietBelow && min(p.busy, p.recentBusy.value) <= busiestTurn
	})
	if len(candidates) < 2 {
		return nil
	}
	members := map[turnGroup][]*peer{}
	for _, p := range candidates {
		group := turnGroup{host: p.card.Host}
		if len(p.card.owners) > 0 {
			group.job = p.card.owners[0].Job()
		}
		if slices.ContainsFunc(candidates, func(other *peer) bool { return other != p && other.pid == p.pid && other.card.Host == p.card.Host }) {
			group.pid = p.pid
		}
		members[group] = append(members[group], p)
	}
	followed := make(map[turnGroup]*turns, len(members))
	for group, gpus := range members {
		t := &turns{}
		if before := known[group]; before != nil {
			*t = *before // a copy, as the witnesses of earlier blocks keep theirs
		}
		followed[group], t.gpus, t.oneProcess = t, len(gpus), group.pid != 0
		t.follow(gpus)
		t.witness(gpus)
	}
	return followed
}

func (t *turns) follow(gpus []*peer) {
	type round struct {
		gpus                          int
		seconds, sum, swing, ownSwing float64
	}
	var rounds []round
	for _, p := range gpus {
		for i := range p.moments {
			m := &p.moments[i]
			if !known(m.active) {
				continue
			}
			for len(rounds) <= m.round {
				rounds = append(rounds, round{})
			}
			r, swing := &rounds[m.round], m.active-p.recentBusy.value
			*r = round{r.gpus + 1, m.seconds, r.sum + m.active, r.swing + swing, r.ownSwing + swing*swing}
		}
	}
	for _, r := range rounds {
		if r.gpus == len(gpus) && r.sum >= burstFrom {
			t.rounds++
			t.sum.follow(r.sum, r.seconds)
			t.overlap.follow(max(0, r.sum-100), r.seconds)
			t.sumSwing.follow(r.swing*r.swing, r.seconds)
			t.ownSwing.follow(r.ownSwing, r.seconds)
		}
	}
}

func (t *turns) witness(gpus []*peer) {
	var now, usually float64
	mostNow, mostUsually, separate := 0.0, 0.0, !t.oneProcess
	for _, p := range gpus {
		now, usually = now+p.block.active.value, usually+p.recentBusy.value
		mostNow, mostUsually = max(mostNow, p.block.active.value), max(mostUsually, p.recentBusy.value)
		separate = separate && p.pid != 0
	}
	// None holds nearly all of the layers. Turns may be shorter than a block, or longer.
	shared := func(sum, most float64) bool { return most <= busiestTurn*sum/100 }
	passesThrough := (now >= burstFrom && shared(now, mostNow)) || (usually >= oneStreamFrom && shared(usually, mostUsually))
	// Readings that stand still cannot overlap by chance.
	byChance := min(chanceOverlap, noise+math.Sqrt(t.ownSwing.value)/2)
	addsUpToOne := t.rounds >= fewestSamples && t.sum.value >= oneStreamFrom && t.overlap.value <= byChance
	if len(gpus) < 2 || !passesThrough || !addsUpToOne || (separate && !t.opposed()) {
		return
	}
	for _, p := range gpus {
		p.witness.turns, p.witness.othersBusy = t, now-p.block.active.value
	}
}

// mainProcess is the PID of the process that holds the most memory, or 0.
func mainProcess(processes []gpu.Process) int {
	pid, most := 0, 0.0
	for _, p := range processes {
		if p.Memory != nil && *p.Memory > most {
			pid, most = p.PID, *p.Memory
		}
	}
	return pid
}
