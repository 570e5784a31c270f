package serving

import (
	"fmt"
	"math"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// A scheduler's queue takes 15 µs or more even when it is empty. An ensemble has none.
const noQueue = 10e-6

// looksLikeEnsemble is a guess: nothing in the metrics marks one or names its steps.
func (e *evidence) looksLikeEnsemble() bool {
	t := &e.Tallies
	parallel := computeOf(t) > 1.01*t[gpu.RequestTime]
	passesAllOn := atMostOrAbsent(t[gpu.CacheHits], 0) && atLeastOrAbsent(t[gpu.Inferences], e.Successes)
	return len(e.server.Models) > 1 && e.MayBeEnsemble && e.Engine == nil &&
		(parallel || (passesAllOn && e.hasSteps()))
}

// steps yields the models that served at least as many requests, as every step must.
func (e *evidence) steps(yield func(*gpu.ModelLoad) bool) {
	for i := range e.server.Models {
		m := &e.server.Models[i]
		served := m.Tallies[gpu.Successes]
		hasQueue := atLeastOrAbsent(m.Tallies[gpu.QueueTime], noQueue*served)
		if m != e.ModelLoad && served >= 0.9*e.Successes && hasQueue && !yield(m) {
			return
		}
	}
}

// hasSteps allows for a busy host, where one pause of the thread gives an ensemble some
// queue time. A step must then fit inside the model, with its queue as much of the overhead.
func (e *evidence) hasSteps() bool {
	if atLeastOrAbsent(e.Queue, max(noQueue, orZero(e.Overhead)/20)) {
		return false
	}
	for m := range e.steps {
		fits := meanOf(m, gpu.RequestTime) <= 1.2*e.Request && meanOf(m, gpu.InferTime) <= 1.2*e.Infer
		if e.Queue < noQueue || (fits && meanOf(m, gpu.QueueTime) >= e.Overhead/2) {
			return true
		}
	}
	return false
}

func meanOf(m *gpu.ModelLoad, t gpu.Tally) float64 {
	return orZero(per(m.Tallies[t], m.Tallies[gpu.Successes]))
}

// stepsQueue is the mean seconds that a request would queue on its way through all of them.
func (e *evidence) stepsQueue() (seconds float64) {
	for m := range e.steps {
		seconds += meanOf(m, gpu.QueueTime)
	}
	return seconds
}

var tallyOf = map[diagnose.Verdict]gpu.Tally{
	diagnose.QueueBound: gpu.QueueTime, diagnose.InputBound: gpu.InputTime, diagnose.InferBound: gpu.InferTime, diagnose.OutputBound: gpu.OutputTime,
}

func (e *evidence) adviseEnsemble(v diagnose.Verdict) diagnose.Advice {
	a := advice(2, "Tune the steps, not the ensemble", "An ensemble has no instances and no batcher of its own.", e.terms.FindEnsembleSteps)
	var slowest *gpu.ModelLoad
	if t, ok := tallyOf[v]; ok {
		for m := range e.steps {
			if slowest == nil || meanOf(m, t) > meanOf(slowest, t) {
				slowest = m
			}
		}
	}
	if slowest != nil {
		a.Explanation += fmt.Sprintf(" Of the models that could be its steps, %s has the most of this time.", slowest.Name)
	}
	return a
}

// soleEnsemble is the server's ensemble, if it has just one and this model could be a step of it.
func (e *evidence) soleEnsemble() *gpu.ModelLoad {
	if all := e.server.ensembles; len(all) == 1 && all[0] != e.ModelLoad && e.Successes >= 0.9*all[0].Tallies[gpu.Successes] {
		return all[0]
	}
	return nil
}

// A step that runs this often for each of its ensemble's requests runs for each response of a stream.
const streamedFrom = 8

func (e *evidence) runsPerRequest() float64 {
	if whole := e.soleEnsemble(); whole != nil {
		return e.Successes / whole.Tallies[gpu.Successes]
	}
	return math.NaN()
}

// streams is true of the step that takes most of an ensemble's time, where another runs for each response.
func (e *evidence) streams() bool {
	whole := e.soleEnsemble()
	return whole != nil && e.runsPerRequest() < 2 && e.Infer >= meanOf(whole, gpu.InferTime)/2 && slices.ContainsFunc(e.server.Models, func(m gpu.ModelLoad) bool {
		return m.Tallies[gpu.Successes] >= streamedFrom*e.Successes
	})
}

// executionSeconds undoes that each request of a batch is charged the batch's whole time.
func executionSeconds(m *gpu.ModelLoad) float64 {
	return orZero(per(computeOf(&m.Tallies), m.Tallies[gpu.Successes]) * m.Tallies[gpu.Executions])
}
