package serving

import (
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// The advice on an LLM leaves out what the engine shows to be on, and gives the price of each change.

// priced stays empty where the engine has no such setting.
func priced(action, price string) string {
	if action == "" {
		return ""
	}
	return action + ". " + price
}

func unless(done bool, action string) string {
	if done {
		return ""
	}
	return action
}

func (e *evidence) adviseOnPart(v diagnose.Verdict) diagnose.Advice {
	switch v {
	case diagnose.QueueBound:
		limit, _ := e.sequenceCap()
		return e.adviseCap(limit)
	case diagnose.PrefillBound:
		return e.advisePrefill()
	case diagnose.OverheadBound:
		return e.adviseFrontEnd(1)
	}
	return e.adviseDecode()
}

// fitting is the number of requests that the KV cache holds at their full length, with a tenth to spare.
func (e *evidence) fitting() float64 {
	f := e.llm
	return math.Floor(0.9 * per(f.KVCacheTokens, per(f.uncachedTokens()+f.GeneratedTokens, f.Requests)))
}

func (e *evidence) prefixAction() string {
	on := e.llm.PrefixCaching
	return unless(on == nil || *on, priced(e.Engine.Terms.EnablePrefixCache, "It costs almost nothing, and helps as far as prompts start alike"))
}

func cacheIsQuantised(f *EngineFigures) bool { return strings.ContainsAny(f.CacheType, "48") }

func (e *evidence) adviseKVCache() diagnose.Advice {
	f, terms := e.llm, e.Engine.Terms
	a := advice(1, "Make room in the KV cache", "More instances or a larger batch will not help: each request needs its blocks.")
	if fits := e.fitting(); fits >= 1 {
		a.Explanation += fmt.Sprintf(" It holds about %.0f requests of this length.", fits)
		a.Actions = []string{unless(!e.Engine.Thrashes(), priced(withNumber(terms.LowerCap, fits), "The rest then wait in the queue, but no work is done twice"))}
	}
	// Past this share, little is left to gain, and the engine may fail to start.
	const mostMemory = 0.94
	enlarge := terms.EnlargeCache
	if f.MemoryShare > 0 {
		enlarge = unless(f.MemoryShare >= mostMemory || enlarge == "", fmt.Sprintf("%s, from %g by a little", enlarge, f.MemoryShare))
	}
	a.Actions = append(a.Actions,
		unless(cacheIsQuantised(f), priced(terms.QuantiseCache, "Check the answers' quality")),
		priced(enlarge, "With too little left over, it fails to start or runs out of memory"),
		e.prefixAction(), terms.SplitModel, "Or allow fewer tokens a request, or add replicas")
	return a
}

// adviseCap takes NaN where no cap shows.
func (e *evidence) adviseCap(limit float64) diagnose.Advice {
	f, terms := e.llm, e.Engine.Terms
	const price = "That can just move the wait: each token then comes more slowly, and once the GPU is full the throughput grows little"
	if !known(limit) {
		a := advice(1, "Let the engine take more at once", "The engine batches by itself, so more instances on this GPU will not help.",
			e.prefixAction(), priced(terms.GrowChunks, "The tokens of running requests then come less evenly"))
		if !known(e.Engine.Level(gpu.MaxRunning)) && !f.stepsAreFull && terms.CapName != "" {
			a.Actions = append(a.Actions, priced("If as many run under load as "+terms.CapName+" allows, raise it", price))
		}
		a.Actions = append(a.Actions, "Add replicas, or turn away what they cannot serve: a queue this long only delays every request")
		return a
	}
	// Enough for all that wait, in steps that people would set.
	raised := 2 * limit
	for raised < min(limit+orZero(f.Waiting), 4*limit) {
		raised *= 2
	}
	if fits := e.fitting(); fits > limit {
		raised = min(raised, fits)
	}
	return advice(1, "Let the engine take more at once", "Requests wait for a place, and the engine batches by itself, so more instances on this GPU will not help.",
		priced(withNumber(terms.RaiseCap, raised), price), "If tokens then come too slowly, add GPUs or replicas")
}

func (e *evidence) advisePrefill() diagnose.Advice {
	f, terms := e.llm, e.Engine.Terms
	a := advice(1, "Read fewer prompt tokens", "Reading prompts is arithmetic, so only fewer tokens or more GPUs raise the throughput.", e.prefixAction())
	if tokens := per(f.PromptTokens, f.Requests); known(tokens) {
		a.Explanation = fmt.Sprintf("A prompt has %.0f tokens. %s", tokens, a.Explanation)
	}
	// Few hits are no fault where prompts differ, and nothing shows whether they do.
	if on := f.PrefixCaching; (on == nil || *on) && belowOrAbsent(f.PrefixHitShare, 0.5) {
		a.Actions = append(a.Actions, "Put what prompts share at their start, so that the prefix cache has it", terms.KeepPrefixes)
	}
	if f.stallDelay >= notableStall {
		a.Actions = append(a.Actions, priced(terms.ShrinkChunks, "Tokens then come more evenly, but the first one later, and the throughput does not grow"))
	} else {
		a.Actions = append(a.Actions, priced(terms.GrowChunks, "The tokens of running requests then come less evenly"))
	}
	a.Actions = append(a.Actions, "Shorten the prompts, or add replicas")
	return a
}

var quantisedName = regexp.MustCompile(`(?i)gptq|awq|fp[48]|int[48]|w[48]a|bnb|[48]-?bit|gguf|\bi?q[2-8]_|gpt-oss`)

// With this many in a step, the weights are read for so many that the GPU has no arithmetic to spare.
const largeBatch = 32

func (e *evidence) adviseDecode() diagnose.Advice {
	f, terms, c := e.llm, e.Engine.Terms, &e.Engine.Counts
	eager := c[gpu.EagerSteps] > orZero(c[gpu.GraphSteps])
	if e.starvesGPU() || eager {
		a := advice(1, "Have the host keep up with the steps", "A step's kernels are short, so launching them one by one takes longer than they run.",
			unless(c[gpu.GraphSteps] > orZero(c[gpu.EagerSteps]), priced(terms.EnableGraphs, "CUDA graphs cost some memory and a slower start")),
			"Give the engine whole, fast cores: look for a CPU limit on its container, and for its processes at 100% in top")
		if eager {
			a.Explanation = "Most decoding steps run without a CUDA graph. " + a.Explanation
		}
		return a
	}
	a := advice(2, "Make each token cheaper", "The engine batches by itself, so more instances will not help.")
	if e.terms.Batcher != "" {
		a.Explanation = "The engine batches by itself, so " + e.terms.Batcher + " and more instances will not help."
	}
	a.Actions = []string{unless(quantisedName.MatchString(e.Name), priced(terms.QuantiseWeights, "Check the answers' quality"))}
	if f.RequestsAStep >= largeBatch {
		a.Explanation += fmt.Sprintf(" With %.0f requests in a step, each stream is slower and the throughput near its best.", f.RequestsAStep)
		a.Actions = append(a.Actions, unless(cacheIsQuantised(f), priced(terms.QuantiseCache, "Each step then reads less of the KV cache; check the answers' quality")),
			"For faster streams, add replicas")
	} else {
		a.Actions = append(a.Actions, unless(f.Speculates, priced(terms.Speculate, "It pays at low load, and costs throughput at high load")))
	}
	a.Actions = append(a.Actions, "Ask for fewer tokens, or use a smaller model")
	return a
}

func (e *evidence) adviseFrontEnd(priority int) diagnose.Advice {
	a := advice(priority, "Speed up the work outside the engine", "That is tokenising, chat templates, media and streaming, in the process that takes the requests.",
		priced(e.Engine.Terms.AddFrontEnds, "Each process takes a core and some memory"), "See where it is: py-spy top --pid <PID>")
	if e.server.Lifetime {
		a.Explanation += " Over a lifetime it is often only the first requests' warm-up."
		a.Actions = append([]string{"First judge two captures from after the warm-up"}, a.Actions...)
	}
	return a
}
