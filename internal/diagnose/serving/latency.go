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
	if runs := e.runsPerRequest(); runs >= streamedFrom {
		d.Detail += fmt.Sprintf(" It gets %.0f requests for each of %s's, as a step after a stream does, once for each response.", runs, e.soleEnsemble().Name)
	}
	advising(d, e.advise(lead.verdict))
	// What the queue waits for is the executions.
	if lead.verdict == diagnose.QueueBound && e.Input > e.Infer && e.Input >= negligible && !slices.Contains(d.Also, diagnose.InputBound) {
		inputs := e.advise(diagnose.InputBound)
		inputs.Explanation = fmt.Sprintf("Input time exceeds infer time, %s against %s, so copying the inputs limits the capacity most.", brief(e.Input), brief(e.Infer))
		advising(d, inputs)
	}
	for _, also := range d.Also {
		advice := e.advise(also)
		advice.Priority = min(3, advice.Priority+1)
		advising(d, advice)
	}
	return d
}
