package serving

import (
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// JudgeWhole gives each model the figures of all its replicas, as its clients see them.
// Its diagnosis is that of the replica whose requests took the most time.
func JudgeWhole(load *gpu.ServerLoad, watched map[string]diagnose.Diagnosis) (models []Model) {
	apart, places := Judge(load, watched), map[gpu.ModelID][]int{}
	var ids []gpu.ModelID
	for i, m := range apart {
		if m.Replica = ""; m.Verdict == diagnose.Idle {
			models = append(models, apart[i])
		} else if places[m.ModelID] = append(places[m.ModelID], i); len(places[m.ModelID]) == 1 {
			ids = append(ids, m.ModelID)
		}
	}
	for _, id := range ids {
		lead, sum := apart[places[id][0]], load.Models[places[id][0]]
		for _, i := range places[id][1:] {
			if sum = plus(sum, &load.Models[i]); apart[i].Request*apart[i].Successes > orZero(lead.Request*lead.Successes) {
				lead = apart[i]
			}
		}
		e := (&server{ServerLoad: load}).evidenceOf(&sum)
		lead.ModelID, lead.Figures, lead.Engine, lead.Replicas = id, e.Figures, e.llm, len(places[id])
		models = append(models, lead)
	}
	return models
}

func plus(sum gpu.ModelLoad, other *gpu.ModelLoad) gpu.ModelLoad {
	add := func(sums, more []float64) {
		for i := range sums {
			sums[i] = firstKnown(sums[i]+more[i], sums[i], more[i])
		}
	}
	add(sum.Tallies[:], other.Tallies[:])
	if sum.Engine == nil || other.Engine == nil {
		return sum
	}
	e := *sum.Engine
	e.Polls = slices.Concat(e.Polls, other.Engine.Polls)
	if add(e.Counts[:], other.Engine.Counts[:]); e.SharesFrontEnd {
		e.Counts[gpu.FrontEndSeconds] = sum.Engine.Counts[gpu.FrontEndSeconds]
	}
	for t := range e.Timings {
		e.Timings[t] = e.Timings[t].Plus(other.Engine.Timings[t], 1)
	}
	sum.Engine = &e
	return sum
}
