package serving

import (
	"fmt"
	"math"
	"regexp"
	"slices"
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

// mostRunning is fitting, or what the gauges show of it under load, which allows for prefixes that are shared.
func (e *evidence) mostRunning() float64 {
	if f := e.llm; f.Running >= 1 && f.KVCacheUsed > 0 {
		return math.Floor(gpu.FullKVCache * f.Running / f.KVCacheUsed)
	}
	return e.fitting()
}

// A cap is not worth raising by less than a quarter.
func (e *evidence) cacheAllowsLittleOver(limit float64) bool { return e.mostRunning() < 1.25*limit }

func (e *evidence) prefixAction() string {
	on := e.llm.PrefixCaching
	return unless(on == nil || *on, priced(e.Engine.Terms.EnablePrefixCache, "It costs almost nothing, and helps as far as prompts start alike"))
}

func cacheIsQuantised(f *EngineFigures) bool { return strings.ContainsAny(f.CacheType, "48") }

func (e *evidence) adviseKVCache() diagnose.Advice {
	a := advice(1, "Make room in the KV cache", "More instances or a larger batch will not help: each request needs its blocks.")
	if fits := e.fitting(); fits >= 1 {
		a.Explanation += fmt.Sprintf(" It holds about %.0f requests of this length.", fits)
		a.Actions = []string{unless(!e.Engine.Thrashes(), priced(withNumber(e.Engine.Terms.LowerCap, fits), "The rest then wait in the queue, but no work is done twice"))}
	}
	a.Actions = append(a.Actions, e.cacheActions()...)
	return a
}

func (e *evidence) cacheActions() []string {
	f, terms := e.llm, e.Engine.Terms
	// Past this share, little is left to gain, and the engine may fail to start.
	const mostMemory = 0.94
	enlarge := terms.EnlargeCache
	if f.MemoryShare > 0 {
		enlarge = unless(f.MemoryShare >= mostMemory || enlarge == "", fmt.Sprintf("%s, from %g by a little", enlarge, f.MemoryShare))
	}
	return []string{
		unless(cacheIsQuantised(f), priced(terms.QuantiseCache, "Check the answers' quality")),
		priced(enlarge, "With too little left over, it fails to start or runs out of memory"),
		e.prefixAction(), terms.SplitModel, "Or allow fewer tokens a request, or add replicas",
	}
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
	if e.cacheAllowsLittleOver(limit) {
		return advice(1, "Make room in the KV cache, and then raise the cap",
			fmt.Sprintf("The cache holds about %.0f requests of this length, so a higher cap alone would have it evict them.", e.mostRunning()), e.cacheActions()...)
	}
	// Enough for all that wait, in steps that people would set.
	raised := 2 * limit
	for raised < min(limit+orZero(f.Waiting), 4*limit) {
		raised *= 2
	}
	raise := priced(withNumber(terms.RaiseCap, firstKnown(min(raised, e.mostRunning()), raised)), price)
	actions := []string{raise, e.prefixAction()}
	if f.stallDelay >= notableStall || f.Prefill >= notableStall*f.Decode { // more at once would only share the same arithmetic
		slices.Reverse(actions)
	}
	return advice(1, "Let the engine take more at once", "Requests wait for a place, and the engine batches by itself, so more instances on this GPU will not help.",
		append(actions, "If tokens then come too slowly, add GPUs or replicas")...)
}

func (e *evidence) advisePrefill() diagnose.Advice {
	f, terms := e.llm, e.Engine.Terms
	a := advice(1, "Read fewer prompt tokens", "Reading prompts is arithmetic, so only fewer tokens or more GPUs raise the throughput.", e.prefixAction())
	if tokens := per(f.PromptTokens, f.begun); known(tokens) {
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
			unless(c[gpu.GraphSteps] > orZero(c[gpu.EagerSteps]), terms.EnableGraphs),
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
	a.Actions = []string{unless(!f.stallsMayHide, e.prefixAction()), unless(quantisedName.MatchString(e.Name), priced(terms.QuantiseWeights, "Check the answers' quality"))}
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
