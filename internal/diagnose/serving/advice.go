package serving

import (
	"fmt"
	"math"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func advice(priority int, title, explanation string, actions ...string) diagnose.Advice {
	return diagnose.Advice{Priority: priority, Title: title, Explanation: explanation, Actions: actions}
}

// Under this many seconds a request, no part is worth a day's work.
const negligible = 1e-3

func (e *evidence) advise(v diagnose.Verdict) diagnose.Advice {
	var a diagnose.Advice
	switch v {
	case QueueBound:
		a = e.adviseQueue()
	case InputBound:
		a = advice(2, "Send smaller inputs", "Copying the inputs to the model takes the time.",
			"Use a smaller data_type for the input in config.pbtxt (TYPE_UINT8, TYPE_FP16), or send encoded images and decode on the GPU",
			"Pass tensors through system or CUDA shared memory")
	case OutputBound:
		a = advice(2, "Return smaller outputs", "Copying the outputs takes the time. GPU work that the model left unfinished is billed here too.",
			"Ask for fewer of the output tensors in config.pbtxt, or reduce them in the model (top-k, classification)",
			"Pass tensors through shared memory")
	case InferBound:
		a = e.adviseInference()
	default:
		a = e.adviseOverhead()
	}
	if e.Request < negligible {
		a.Priority, a.Explanation = 3, a.Explanation+" A request takes under 1 ms, so this seldom matters."
	}
	return a
}

const boundTheWait = "Bound the wait in config.pbtxt: dynamic_batching { default_queue_policy { max_queue_size: 64 } }"

// addInstances doubles the executions that run at once, which the instances cannot be fewer than. The count is for each GPU.
func (e *evidence) addInstances() string {
	running := orZero(per(per(computeOf(&e.Tallies), e.merged()), e.server.Seconds))
	return fmt.Sprintf("Raise the count in config.pbtxt, doubling it while the queue shrinks: instance_group [{ count: %.0f }]",
		2*max(1, math.Round(running/float64(max(1, len(e.gpus))))))
}

func (e *evidence) adviseQueue() diagnose.Advice {
	switch {
	case e.waitsForBatcher() && e.room.state < saturated:
		return advice(1, "Shorten the batcher's delay", "Requests wait while the model is mostly free, so the wait is not for capacity.",
			fmt.Sprintf("Lower it in config.pbtxt, from about %.0f: dynamic_batching { max_queue_delay_microseconds: 100 }", 1e6*e.Queue),
			"If no delay is set, look at the rate limiter and sequence_batching; for requests that come in bursts, raise the instance_group count")
	case e.Engine:
		return adviseEngineQueue
	case e.room.state >= saturated:
		return e.adviseFullGPU()
	}
	a := advice(1, "Run more instances", "Requests wait for an instance while the GPU has room.", e.addInstances())
	lowerDelay := fmt.Sprintf("If config.pbtxt sets max_queue_delay_microseconds near %.0f, the wait is the batcher's: lower that instead", 1e6*e.Queue)
	if e.seldomOverlap() {
		a.Actions = append([]string{lowerDelay}, a.Actions...)
	} else if !known(e.Concurrency) {
		a.Actions = append(a.Actions, lowerDelay)
	}
	switch {
	case e.room.state == unclear:
		a.Title, a.Explanation = "Run more instances if the GPU has room", "Requests wait for an instance, and the readings do not show whether the GPU could take more."
		a.Actions = append([]string{"Run gpuwhy report on the server under load; if the GPU is saturated, add GPUs instead"}, a.Actions...)
	case e.room.state == noGPU:
		a.Explanation = "Requests wait for an instance. The server reports no GPU, so the model runs on the CPU or on MIG."
	case e.room.glimpsed:
		a.Explanation = "Requests wait for an instance. The GPU seems to have room, but Triton's gauge is one poll and can miss the work."
		a.Actions = append(a.Actions, "Confirm that it has room: run gpuwhy report on the server under load")
	}
	if e.server.CPUBusy >= 0.9 {
		a.Actions = append(a.Actions, fmt.Sprintf("The host's CPUs are %.0f%% busy; instances that need them will gain little", 100*e.server.CPUBusy))
	}
	return a
}

func (e *evidence) adviseFullGPU() diagnose.Advice {
	a := advice(1, "Add GPUs, or make the model cheaper", "The GPU is saturated, so more instances on it will not help.",
		"Add replicas of the server, or GPUs to this one", "Convert the model to TensorRT or a lower precision", boundTheWait)
	if e.room.state == throttled {
		a = advice(1, "Free the GPU's clocks, or add GPUs", "The GPU is throttled, so more instances on it will not help.", "Follow the GPU's own advice first", boundTheWait)
	}
	if e.waitsForBatcher() {
		a.Actions = append([]string{"This model alone is mostly free, so first lower its max_queue_delay_microseconds if that is set"}, a.Actions...)
	}
	return a
}

// waitsForBatcher sees one instance that would be free most of the time even if
// overhead held it too. Every request of a batch is charged the batch's whole time.
func (e *evidence) waitsForBatcher() bool {
	perExecution := per(computeOf(&e.Tallies)+overheadOf(&e.Tallies), e.Successes-orZero(e.Tallies[gpu.CacheHits]))
	occupied := per(perExecution*e.Tallies[gpu.Executions], e.server.Seconds)
	return !e.Engine && occupied < 0.3 && e.seldomOverlap() && e.Queue > 2*perExecution
}

// seldomOverlap sees one batch in the server at a time, on average. A wait is then the batcher's, or a rare burst's.
func (e *evidence) seldomOverlap() bool {
	return e.Concurrency <= 1.1*e.merged() && e.Queue <= per(e.server.Seconds, e.Tallies[gpu.Executions]) && !(e.Levels[gpu.Pending] > 2*e.merged())
}

// merged is the number of requests that the server put into each execution.
func (e *evidence) merged() float64 {
	return per(e.Successes-orZero(e.Tallies[gpu.CacheHits]), e.Tallies[gpu.Executions])
}

func (e *evidence) adviseInference() diagnose.Advice {
	if e.Engine {
		return adviseGeneration
	}
	a := advice(2, "Make the model faster", "Running the model takes the time, so more instances will not shorten a request.",
		"Convert it to TensorRT or a lower precision, and try optimization { cuda { graphs: true } } in config.pbtxt",
		"If inputs repeat, set response_cache { enable: true }")
	if e.room.state == noGPU || (e.room.state == spare && !e.room.glimpsed) {
		a.Actions = append([]string{"Check in config.pbtxt that it runs on a GPU, and not on the host: instance_group [{ kind: KIND_GPU }]"}, a.Actions...)
	}
	if e.server.Lifetime {
		a.Actions = append(a.Actions, "If only the first requests are slow, add model_warmup")
	}
	return a
}

func (e *evidence) adviseOverhead() diagnose.Advice {
	t := &e.Tallies
	switch overhead := overheadOf(t); {
	case t[gpu.CacheMissTime] >= overhead/2:
		return advice(2, "Check that the response cache pays", fmt.Sprintf("Looking up and storing misses is most of the overhead, and %.0f%% of requests hit.", 100*orZero(e.CacheHitShare)),
			"If few hit, set response_cache { enable: false } in config.pbtxt")
	case e.CacheHitShare >= 0.5:
		return advice(3, "Little to gain", "Most requests come from the response cache, so the lookup is all that is left.")
	}
	return advice(2, "Find the overhead", "The time is spent in the server, outside the queue and the model.",
		"Use gRPC or binary tensors instead of JSON, and check the host's CPUs",
		"Trace some requests: --trace-config level=TIMESTAMPS --trace-config triton,file=trace.json")
}

func (e *evidence) adviseFailures(priority int) diagnose.Advice {
	t := &e.Tallies
	a := advice(priority, "Find why requests fail", "The server gives no clear reason.", "Read its log; for an ensemble, find the step that fails")
	switch half := e.Failures / 2; {
	case t[gpu.RejectedFailures] >= half:
		a.Explanation, a.Actions = "Most were rejected: they timed out in the queue.",
			[]string{"Add capacity, or raise default_timeout_microseconds in the default_queue_policy of config.pbtxt"}
	case t[gpu.CanceledFailures] >= half:
		a.Explanation, a.Actions = "Most were cancelled: the clients gave up.", []string{"Compare their deadline with the model's latency"}
	case t[gpu.BackendFailures] >= half:
		a.Explanation, a.Actions = "Most failed in the backend.",
			[]string{"Read the server's log for the exception; if memory ran out, lower max_batch_size or the instance_group count in config.pbtxt"}
	}
	return a
}
