package diagnose

import (
	"math"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Chips of one model differ by up to this share in power at the same work.
const chipSpread = 0.1

// opinion is the time that a GPU's verdict is about, and that verdict.
type opinion struct {
	*totals
	verdict Verdict
}

func (g *followed) readsLike(other *followed) bool {
	a, b := &g.opinion.job.all.Sample, &other.opinion.job.all.Sample
	near := func(r gpu.Reading) bool { return notOver(math.Abs(a.Value(r)-b.Value(r)), 2*noise) }
	power, otherPower := a.Value(gpu.Power), b.Value(gpu.Power)
	return g.card.Name == other.card.Name && near(gpu.Busy) && near(gpu.MemoryBusy) && (!known(power) || alike(power, otherPower, chipSpread))
}

// commonVerdicts keeps a threshold from parting GPUs that read alike. For each GPU with
// a job it returns the verdict that most of those like it could have, within the noise.
func commonVerdicts(gpus []*followed) map[*followed]*share {
	gpus = slices.DeleteFunc(slices.Clone(gpus), func(g *followed) bool { return g.opinion.totals == nil || g.opinion.job.samples == 0 })
	type question struct {
		*followed
		Verdict
	}
	leads, changed := map[question]*share{}, map[*followed]*share{}
	leadUnder := func(g *followed, v Verdict) *share {
		if leads[question{g, v}] == nil {
			leads[question{g, v}] = g.opinion.steadyLead(v, g.card)
		}
		return leads[question{g, v}]
	}
	for _, g := range gpus {
		if !slices.ContainsFunc(gpus, func(other *followed) bool { return other.opinion.verdict != g.opinion.verdict && g.readsLike(other) }) {
			continue
		}
		like := slices.DeleteFunc(slices.Clone(gpus), func(other *followed) bool { return !g.readsLike(other) })
		best, most := g.opinion.verdict, 0
		for _, v := range Verdicts {
			could, has := 0, 0
			if !slices.ContainsFunc(like, func(other *followed) bool { return other.opinion.verdict == v }) {
				continue
			}
			for _, other := range like {
				if other.opinion.verdict == v {
					could, has = could+1, has+1
				} else if leadUnder(other, v).rule.verdict == v {
					could++
				}
			}
			if votes := could*len(like) + has; votes > most {
				best, most = v, votes
			}
		}
		if best != g.opinion.verdict && leadUnder(g, best).rule.verdict == best {
			changed[g] = leadUnder(g, best)
		}
	}
	return changed
}
