package diagnose

import (
	"fmt"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// neighbourhood is what the cards of one model in one machine have shown.
type neighbourhood struct{ linksUp, pcieWidth float64 }

// compareHardware tells each card what its like neighbours have.
func compareHardware(gpus []*followed) {
	type key struct{ host, name string }
	var best map[key]neighbourhood
	for _, g := range gpus {
		if c := g.card; c.mostLinksUp > 0 || c.widestLink > 0 {
			if best == nil {
				best = map[key]neighbourhood{}
			}
			n := best[key{c.Host, c.Name}]
			best[key{c.Host, c.Name}] = neighbourhood{max(n.linksUp, c.mostLinksUp), max(n.pcieWidth, c.widestLink)}
		}
	}
	for _, g := range gpus {
		g.card.neighbours = best[key{g.card.Host, g.card.Name}]
	}
}

// rank is what a GPU keeps of its part in a job of several.
type rank struct {
	// memory is what it held when it last worked.
	memory float64
	// spinners is how many spun for it after its process had ended, at lastSeen in the GPU's seconds.
	spinners int
	lastSeen float64
}

func (g *followed) isEmpty() bool {
	return g.outages.unreadable() || (g.block.held.get() == 0 && g.block.active.value < quietBelow)
}

// findAbsentRanks tells the GPUs that spin whether all do, and which of their like has no process.
func findAbsentRanks(block []*peer, gpus []*followed) {
	for _, p := range block {
		if atWork := p.block.working.Value(gpu.MemoryUsed); p.block.level.value >= steadyJob && atWork > bareContext {
			p.rank = rank{memory: atWork}
		}
	}
	spinners := filter(block, func(p *peer) bool { return p.maySpin() && p.spin != nil })
	if len(spinners) == 0 {
		return
	}
	empty, waiters := slices.DeleteFunc(slices.Clone(gpus), func(g *followed) bool { return !g.isEmpty() }), map[*followed]int{}
	for _, p := range spinners {
		p.witness.allSpin = slices.ContainsFunc(spinners, func(other *peer) bool { return other != p && p.comparable(other) })
		for _, g := range empty {
			switch {
			case g.card.Name != p.card.Name:
			case p.spin.standing == inJob && alike(g.rank.memory, p.memory, rankZeroShare):
				p.witness.diedFirst = g.card
				waiters[g]++
			case g.card.Host == p.card.Host:
				p.witness.emptyBeside = g.card
			}
		}
	}
	for g, count := range waiters {
		g.rank.spinners, g.rank.lastSeen = count, g.watched
	}
}

func (g *followed) rankFindings() []Finding {
	if g.rank.spinners == 0 || (g.options.Live && g.watched-g.rank.lastSeen > g.window()) {
		return nil
	}
	advice := adviseDeadRank(g.card)
	return []Finding{fault("rank_died", Critical, 0, fmt.Sprintf("Its process has ended, while %s as busy: spinning until it arrives.", countOthers(g.rank.spinners)),
		advice.Title, advice.Actions...)}
}

func adviseDeadRank(c *card) Advice {
	return Advice{1, "Restart the job: a rank has died", "The process on " + c.Label() + " has ended, and the others wait for it until they time out.", []string{
		"Read that rank's last output, and look for a kill or an XID: dmesg | grep -i -e oom -e xid",
		"Stop the other ranks, and start again from the last checkpoint",
	}}
}

var spinsForDeadRank = rule{
	name: "spins_for_dead_rank", from: kernels, use: Peers, verdict: Stalled, cause: SlowPeer,
	take: func(e *evidence) float64 { return takeIf(e.spins && e.diedFirst != nil) },
	explain: func(e *evidence) *claim {
		return claimOf(0.65, "Reads as busy at the power of a GPU at rest: it spins, waiting for %s, whose process has ended.", e.diedFirst.Label()).
			backedBy(e.working.Has(gpu.MemoryBusy), 0.1, needMemoryBusy).advising(adviseDeadRank(e.diedFirst))
	},
}
