package serving

import (
	"fmt"
	"math"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// waiting includes those that Triton holds back.
func (e *evidence) waiting() float64 { return e.llm.Waiting + orZero(e.Levels[gpu.Pending]) }

// queuesNow goes by the gauges, since a histogram has only the requests that are through. One that is on its way in is no queue.
func (e *evidence) queuesNow() bool {
	least := 2.0
	if len(e.Engine.Polls) >= enoughPolls || e.llm.Running >= e.Engine.Level(gpu.MaxRunning) {
		least = 0.75
	}
	return e.llm.Waiting >= max(least, orZero(e.llm.Running)/4)
}

// usualCaps are the numbers that people set.
var usualCaps = []float64{1, 2, 4, 8, 10, 12, 16, 20, 24, 32, 48, 50, 64, 96, 100, 128, 192, 200, 256, 384, 512, 1024}

// countsSteps is false where RequestsAStep is a mean over the whole interval, which idle time lowers.
func (e *evidence) countsSteps() bool { return known(e.Engine.RequestsAStep()) }

// sequenceCap is NaN where nothing points to one. Seen says that the gauges show it.
func (e *evidence) sequenceCap() (limit float64, seen bool) {
	var running []float64 // while others waited
	for _, p := range e.Engine.Polls {
		if p[gpu.Waiting] >= 1 && known(p[gpu.Running]) {
			running = append(running, p[gpu.Running])
		}
	}
	slices.Sort(running)
	stated, busy := e.Engine.Level(gpu.MaxRunning), e.llm.RequestsAStep
	if len(running) > 0 {
		busy = running[len(running)/2]
	}
	// A place is empty for a step or two as one request follows another, and a load has its start and its end.
	const nearly = 0.85
	switch {
	case known(stated) && busy >= nearly*stated:
		return stated, true
	case known(stated):
	case len(running) >= 3 && busy == running[len(running)-1] && busy > 0:
		return busy, true
	case e.llm.stepsAreFull: // its budget of tokens holds the others back, at any number of requests
	case len(running) > 0:
		// One or two polls can hit a usual number by chance, so the mean must bear them out.
		if mean := e.llm.RequestsAStep; slices.Contains(usualCaps, busy) && atLeastOrAbsent(mean, nearly*busy) && atLeastOrAbsent(busy, nearly*mean) {
			return busy, false
		}
	case e.countsSteps():
		usual := math.NaN()
		if i := slices.IndexFunc(usualCaps, func(c float64) bool { return c >= busy }); i >= 0 && busy >= nearly*usualCaps[i] {
			usual = usualCaps[i]
		}
		// Prompts make a request queue for about as long as they then hold up its decoding, and no longer.
		if f := e.llm; f.Queue > 2*f.Stalled*f.Decode+f.Prefill && f.Queue >= f.Decode/2 && !(busy >= 0.9*usual) {
			return math.Ceil(busy), false
		}
		return usual, false
	}
	return math.NaN(), false
}

func (e *evidence) judgeQueue(parts []part) *diagnose.Diagnosis {
	f := e.llm
	d := verdict(diagnose.QueueBound, 0.75, "Requests wait inside the engine: %.0f waiting%s.", f.Waiting, withNumber(", %.0f running", f.Running))
	if len(parts) > 0 && parts[0].verdict == diagnose.QueueBound {
		d = e.partVerdict(parts)
	} else if f.Queue < f.Request.Mean/4 {
		d.Detail += " Those that have finished queued for only " + brief(f.Queue) + ", so it is getting worse than the means show."
	}
	limit, seen := e.sequenceCap()
	switch {
	case seen:
		d.Cause, d.Confidence = SequenceCap, max(d.Confidence, 0.85)
		d.Detail += fmt.Sprintf(" A cap on sequences is the reason: no more than %.0f run at once.", limit)
	case known(limit):
		d.Cause, d.Confidence = SequenceCap, min(d.Confidence, 0.75)
		d.Detail += fmt.Sprintf(" The reason seems to be a cap of %.0f sequences%s: %.1f run at once%s.",
			limit, unless(slices.Contains(usualCaps, limit), " or somewhat more"), firstKnown(f.RequestsAStep, f.Running),
			unless(!known(e.mostRunning()) || e.cacheAllowsLittleOver(limit), ", and the KV cache has room"))
	case f.stepsAreFull:
		d.Detail += fmt.Sprintf(" Prompts come faster than it reads them: a step has about %.0f tokens of them.", f.promptTokensAStep)
	case !e.countsSteps() && atMostOrAbsent(f.Running, 0.5):
		d.Confidence, d.Missing = min(d.Confidence, 0.7), append(d.Missing, needRunning)
		d.Detail += " Nothing shows how many ran at once while it was busy, so the reason may be a cap on sequences, the KV cache or the prompts."
	default:
		d.Confidence = min(d.Confidence, 0.7)
		d.Detail += " Neither a full KV cache nor a cap on sequences shows, so prompts may come faster than it reads them."
	}
	d.Detail += e.room.sentence
	return advising(d, e.adviseCap(limit))
}
