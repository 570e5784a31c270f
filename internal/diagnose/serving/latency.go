package serving

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// part is one part of a request's time, summed over the requests.
type part struct {
	verdict diagnose.Verdict
	phrase  string
	seconds float64
}

const (
	// A part with this share of the time rules the others out; one with alsoShare is worth naming.
	clearShare = 0.6
	alsoShare  = 0.25
)

func (e *evidence) judgeLatency() *diagnose.Diagnosis {
	t := &e.Tallies
	parts := []part{
		{diagnose.QueueBound, "waiting in the queue", t[gpu.QueueTime]}, {diagnose.InputBound, "preparing the inputs", t[gpu.InputTime]},
		{diagnose.InferBound, "running the model", t[gpu.InferTime]}, {diagnose.OutputBound, "preparing the outputs", t[gpu.OutputTime]},
		{diagnose.OverheadBound, "overhead outside the queue and the model", overheadOf(t)},
	}
	ensemble := e.looksLikeEnsemble()
	if ensemble {
		if queued := min(overheadOf(t), e.stepsQueue()*e.Successes); queued > 0 {
			queue, overhead := &parts[0], &parts[4]
			queue.phrase = "its steps' queues"
			queue.seconds += queued
			overhead.seconds -= queued
		}
	}
	slices.SortStableFunc(parts, func(a, b part) int { return cmp.Compare(b.seconds, a.seconds) }) // NaN last
	whole, lead := max(t[gpu.RequestTime], orZero(computeOf(t))), parts[0]
	share := per(lead.seconds, whole)
	// With some durations absent, only a part that takes over half is known to be the largest.
	complete := known(computeOf(t) + t[gpu.QueueTime])
	if atMostOrAbsent(share, 0) || (!complete && share <= 0.5) {
		return unknown(e.needLatencies(), "The server does not report how this model's time divides.")
	}

	d := verdict(lead.verdict, 0.5, "%.0f%% of the time goes to %s", 100*share, lead.phrase)
	if e.Successes > 0 {
		d.Detail += fmt.Sprintf(", %s of %s a request", brief(lead.seconds/e.Successes), brief(whole/e.Successes))
	}
	d.Detail += "."
	if share >= clearShare {
		d.Confidence = 0.9
	} else if share >= 1.5*parts[1].seconds/whole {
		d.Confidence = 0.7
	}
	for _, other := range parts[1:] {
		if other.seconds >= alsoShare*whole {
			d.Also = append(d.Also, other.verdict)
		}
	}
	if ensemble {
		d.Confidence, d.Detail = min(d.Confidence, 0.75), d.Detail+" It looks like an ensemble, whose times are its steps'."
		return advising(d, e.adviseEnsemble(lead.verdict))
	}
	if lead.verdict == diagnose.QueueBound || lead.verdict == diagnose.InferBound {
		d.Detail += e.room.sentence
	}
	advising(d, e.advise(lead.verdict))
	for _, also := range d.Also {
		advice := e.advise(also)
		advice.Priority = min(3, advice.Priority+1)
		advising(d, advice)
	}
	return d
}

// A scheduler's queue takes 15 µs or more even when it is empty. An ensemble has none.
const noQueue = 10e-6

// looksLikeEnsemble is a guess: nothing in the metrics marks one or names its steps.
func (e *evidence) looksLikeEnsemble() bool {
	t := &e.Tallies
	parallel := computeOf(t) > 1.01*t[gpu.RequestTime]
	passesAllOn := atMostOrAbsent(t[gpu.CacheHits], 0) && atLeastOrAbsent(t[gpu.Inferences], e.Successes)
	return len(e.server.Models) > 1 && e.MayBeEnsemble && !e.Engine &&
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
