package serving

import (
	"fmt"
	"math"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func advice(priority int, title, explanation string, actions ...string) diagnose.Advice {
	return diagnose.Advice{Priority: priority, Title: title, Explanation: explanation, Actions: actions}
}

// withNumber fills in one of the server's terms. It is empty without either.
func withNumber(term string, number float64) string {
	if term == "" || !known(number) {
		return ""
	}
	return fmt.Sprintf(term, number)
}

// dropEmptyAndRepeatedActions removes the lines for which the server has no setting, and those that earlier advice has.
func dropEmptyAndRepeatedActions(all []diagnose.Advice) {
	for i := range all {
		all[i].Actions = slices.DeleteFunc(slices.Clone(all[i].Actions), func(action string) bool {
			return action == "" || slices.ContainsFunc(all[:i], func(a diagnose.Advice) bool { return slices.Contains(a.Actions, action) })
		})
	}
}

// Under this many seconds a request, no part is worth tuning.
const negligible = 1e-3

func (e *evidence) advise(v diagnose.Verdict) diagnose.Advice {
	var a diagnose.Advice
	switch v {
	case diagnose.QueueBound:
		a = e.adviseQueue()
	case diagnose.InputBound:
		a = advice(2, "Send smaller inputs", "Copying the inputs to the model takes the time.",
			e.terms.ShrinkInputs,
			e.terms.ShareInputs)
	case diagnose.OutputBound:
		a = advice(2, "Return smaller outputs", "Copying the outputs takes the time. GPU work that the model left unfinished is billed here too.",
			e.terms.ShrinkOutputs,
			e.terms.ShareOutputs)
	case diagnose.InferBound:
		a = e.adviseInference()
	default:
		a = e.adviseOverhead()
	}
	if whole := e.soleEnsemble(); whole != nil && e.runsPerRequest() < 2 && e.Request < meanOf(whole, gpu.RequestTime)/20 {
		a.Priority = 3
		a.Explanation += fmt.Sprintf(" If it is a step of %s, this is little of that one's %s.", whole.Name, brief(meanOf(whole, gpu.RequestTime)))
	} else if e.Request < negligible {
		a.Priority, a.Explanation = 3, a.Explanation+" A request takes under 1 ms, so this seldom matters."
	}
	return a
}

// addInstances advises twice the executions that run at once on each GPU, since there are at least that many instances.
func (e *evidence) addInstances() string {
	running := orZero(per(per(computeOf(&e.Tallies), e.merged()), e.server.Seconds))
	return withNumber(e.terms.AddInstances, 2*max(1, math.Round(running/float64(max(1, len(e.gpus))))))
}

func (e *evidence) adviseQueue() diagnose.Advice {
	switch {
	case e.waitsForBatcher() && e.room.state < saturated:
		return advice(1, "Shorten the batcher's delay", "Requests wait while the model is mostly free, so the wait is not for capacity.",
			withNumber(e.terms.ShortenBatchDelay, 1e6*e.Queue),
			e.terms.OtherQueueCauses)
	case e.Engine != nil:
		return e.adviseCap(math.NaN())
	case e.runsPerRequest() >= streamedFrom:
		return advice(1, "Run this step less often, or more of it at once", "It is too quick to be what fills a GPU: the number of its requests makes the queue.",
			withNumber(e.terms.EnableBatching, 64), e.addInstances(), e.terms.BatchPerResponse)
	// A model that takes little of the GPU's time can have more of it.
	case e.room.state >= saturated && atLeastOrAbsent(executionSeconds(e.ModelLoad), e.server.executing/10):
		return e.adviseFullGPU()
	case e.isSwamped():
		return e.adviseSwamped()
	}
	a := advice(1, "Run more instances", "Requests wait for an instance while the GPU has room.", e.addInstances())
	lowerDelay := withNumber(e.terms.CheckBatchDelay, 1e6*e.Queue)
	if e.seldomOverlap() {
		a.Actions = append([]string{lowerDelay}, a.Actions...)
	} else if !known(e.Concurrency) && atMostOrAbsent(e.Levels[gpu.Pending], 2*e.merged()) {
		a.Actions = append(a.Actions, lowerDelay)
	}
	switch {
	case e.room.state == unclear:
		a.Title = "Run more instances if the GPU has room"
		a.Explanation = "Requests wait for an instance, and the readings do not show whether the GPU could take more."
		a.Actions = append([]string{"Run gpuwhy report on the server under load; if the GPU is saturated, add GPUs instead"}, a.Actions...)
	case e.room.state >= saturated:
		a.Explanation = "Requests wait for an instance. The GPU is busy, but mostly with other models."
	case e.room.state == noGPU:
		a.Explanation = "Requests wait for an instance. The server reports no GPU, so the model runs on the CPU or on MIG."
	case e.room.fewPolls:
		a.Explanation = "Requests wait for an instance. The GPU seems to have room, " +
			"but " + e.terms.Name + "'s gauge is one poll and can miss the work."
		a.Actions = append(a.Actions, "Confirm that it has room: run gpuwhy report on the server under load")
	}
	if e.server.CPUBusy >= 0.9 {
		a.Actions = append(a.Actions, fmt.Sprintf("The host's CPUs are %.0f%% busy; instances that need them will gain little", 100*e.server.CPUBusy))
	}
	return a
}

// inFlight is the number of requests in the server.
func (e *evidence) inFlight() float64 { return firstKnown(e.Concurrency, e.Levels[gpu.Pending]) }

// isSwamped sees a queue so many executions deep that no likely number of instances would drain it.
func (e *evidence) isSwamped() bool {
	const deep = 32
	return e.inFlight() >= deep*max(4, e.merged()) && e.Queue >= deep*(e.Input+e.Infer+e.Output)
}

func (e *evidence) adviseSwamped() diagnose.Advice {
	return advice(1, "Lower the concurrency, or add capacity", fmt.Sprintf(
		"About %.0f requests are in the server at once, so each waits for all those before it. Twice the capacity would only halve that.", e.inFlight()),
		fmt.Sprintf("Send about %.0f at a time: that keeps the batches full at the same throughput, and the wait nearly goes", 4*max(1, e.merged())),
		"If all must be served, add replicas; while the GPU has room, instances add capacity too", e.addInstances(), e.terms.BoundQueue)
}

func (e *evidence) adviseFullGPU() diagnose.Advice {
	a := advice(1, "Add GPUs, or make the model cheaper", "The GPU is saturated, so more instances on it will not help.",
		"Add replicas of the server, or GPUs to this one", e.terms.ConvertModel, e.terms.BoundQueue)
	if e.room.state == throttled {
		a = advice(1, "Free the GPU's clocks, or add GPUs", "The GPU is throttled, so more instances on it will not help.",
			"Follow the GPU's own advice first", e.terms.BoundQueue)
	}
	if e.waitsForBatcher() {
		a.Actions = append([]string{e.terms.ShortenBatchDelayFirst}, a.Actions...)
	}
	return a
}

// waitsForBatcher sees one instance that would be free most of the time even if
// overhead held it too. Every request of a batch is charged the batch's whole time.
func (e *evidence) waitsForBatcher() bool {
	perExecution := per(computeOf(&e.Tallies)+overheadOf(&e.Tallies), e.Successes-orZero(e.Tallies[gpu.CacheHits]))
	occupied := per(perExecution*e.Tallies[gpu.Executions], e.server.Seconds)
	return e.Engine == nil && occupied < 0.3 && e.seldomOverlap() && e.Queue > 2*perExecution
}

// seldomOverlap sees one batch in the server at a time, on average. A wait is then the batcher's, or a rare burst's.
func (e *evidence) seldomOverlap() bool {
	return e.Concurrency <= 1.1*e.merged() && e.Queue <= per(e.server.Seconds, e.Tallies[gpu.Executions]) &&
		atMostOrAbsent(e.Levels[gpu.Pending], 2*e.merged())
}

// merged is the number of requests that the server put into each execution.
func (e *evidence) merged() float64 {
	return per(e.Successes-orZero(e.Tallies[gpu.CacheHits]), e.Tallies[gpu.Executions])
}

func (e *evidence) adviseInference() diagnose.Advice {
	if e.Engine != nil {
		return e.adviseDecode()
	}
	if e.streams() {
		return advice(2, "Make each token cheaper", "It seems to stream, as an LLM does, and such a backend batches by itself.",
			"Quantise the weights, use speculative decoding, or split the model over more GPUs", "Ask for fewer tokens")
	}
	a := advice(2, "Make the model faster", "Running the model takes most of the time, and only a faster model shortens that part.", e.terms.OptimizeModel)
	if !e.usesCache() {
		a.Actions = append(a.Actions, e.terms.EnableCache)
	}
	if e.room.state == noGPU || (e.room.state == spare && !e.room.fewPolls) {
		a.Actions = append([]string{e.terms.PlaceOnGPU}, a.Actions...)
	}
	if e.server.Lifetime {
		a.Actions = append(a.Actions, e.terms.WarmUp)
	}
	return a
}

func (e *evidence) usesCache() bool {
	return e.Tallies[gpu.CacheHits] > 0 || e.Tallies[gpu.CacheMisses] > 0
}

func (e *evidence) adviseOverhead() diagnose.Advice {
	t := &e.Tallies
	switch overhead := overheadOf(t); {
	case t[gpu.CacheMissTime] >= overhead/2:
		return advice(2, "Check that the response cache pays",
			fmt.Sprintf("Looking up and storing misses is most of the overhead, and %.0f%% of requests hit.", 100*orZero(e.CacheHitShare)),
			e.terms.DisableCache)
	case e.CacheHitShare >= 0.5:
		return advice(3, "Little to gain", "Most requests come from the response cache, so the lookup is all that is left.")
	}
	return advice(2, "Find the overhead", "The time is spent in the server, outside the queue and the model.",
		e.terms.CheckProtocol,
		e.terms.TraceRequests)
}

func (e *evidence) adviseFailures(priority int) diagnose.Advice {
	t := &e.Tallies
	a := advice(priority, "Find why requests fail", "The server gives no clear reason.", "Read its log; for an ensemble, find the step that fails")
	if e.servesByItself() {
		a.Actions = []string{"Read its log for the error"}
	}
	switch half := e.Failures / 2; {
	case t[gpu.RejectedFailures] >= half:
		a.Explanation, a.Actions = "Most were rejected: they timed out in the queue.",
			[]string{e.terms.FixTimeouts}
	case t[gpu.CanceledFailures] >= half:
		a.Explanation, a.Actions = "Most were cancelled: the clients gave up.", []string{"Compare their deadline with the model's latency"}
	case t[gpu.BackendFailures] >= half:
		a.Explanation, a.Actions = "Most failed in the backend.",
			[]string{e.terms.FixBackend}
	}
	return a
}
