package serving

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// evidence is one model with what surrounds it.
type evidence struct {
	*gpu.ModelLoad
	Figures
	server *server
	terms  *gpu.ServerTerms
	gpus   []string
	room   room
	// llm is nil but for an LLM.
	llm *EngineFigures
}

// Judge assesses each model. Watched holds our own verdicts on GPUs, by UUID.
func Judge(load *gpu.ServerLoad, watched map[string]diagnose.Diagnosis) []Model {
	models := make([]Model, len(load.Models))
	for _, s := range serversOf(load, watched) {
		for i, place := range s.places {
			models[place] = s.judge(&s.Models[i])
		}
	}
	return models
}

func (s *server) evidenceOf(load *gpu.ModelLoad) *evidence {
	e := &evidence{ModelLoad: load, Figures: figuresOf(load, s.Seconds), server: s, terms: &s.Terms, room: s.allRoom}
	e.gpus = s.allGPUs // where a model runs unless its config says otherwise
	if len(e.GPUs) > 0 {
		e.gpus, e.room = e.GPUs, s.roomOn(e.GPUs)
	}
	if e.Engine != nil {
		if e.llm = engineFiguresOf(e.Engine, s.Seconds); e.servesByItself() {
			e.ofEngine(e.Engine, e.llm, s.Seconds)
		}
	}
	return e
}

func (s *server) judge(load *gpu.ModelLoad) Model {
	e := s.evidenceOf(load)
	m := Model{ModelID: e.ModelID, Figures: e.Figures, Engine: e.llm, Diagnosis: e.judge(), GPUs: e.gpus}
	m.Findings, m.Advice = e.findings(m.Verdict, m.Advice)
	slices.SortStableFunc(m.Advice, func(a, b diagnose.Advice) int { return cmp.Compare(a.Priority, b.Priority) })
	dropEmptyAndRepeatedActions(m.Advice)
	return m
}

func (e *evidence) servesByItself() bool { return e.Engine != nil && e.terms.Name == "" }

const (
	// Few service levels allow more failures than this share.
	failingShare = 0.05
	// Fewer requests than this are mostly warm-up and chance.
	fewRequests = 10
)

func verdict(v diagnose.Verdict, confidence float64, format string, args ...any) *diagnose.Diagnosis {
	return &diagnose.Diagnosis{Verdict: v, Confidence: confidence, Detail: fmt.Sprintf(format, args...)}
}

func unknown(missing diagnose.Missing, format string, args ...any) *diagnose.Diagnosis {
	d := verdict(diagnose.Unknown, 0.1, format, args...)
	d.Missing = []diagnose.Missing{missing}
	return advising(d, advice(2, "Get the readings that would tell", "These cannot tell what limits the model.",
		"For "+missing.Reading+": "+missing.How))
}

func advising(d *diagnose.Diagnosis, advice ...diagnose.Advice) *diagnose.Diagnosis {
	d.Advice = append(d.Advice, advice...)
	return d
}

var (
	needInterval = diagnose.Missing{
		Reading: "a second scrape",
		How:     "wait for the next one, or judge two captures, from before and after a load",
	}
	needStreamTimes = diagnose.Missing{
		Reading: "durations that cover the whole stream",
		How:     "time the stages inside the model, or run gpuwhy report on its GPU under load",
	}
	needFinished = diagnose.Missing{
		Reading: "finished requests",
		How:     "watch for longer than a request takes, and read the server's log",
	}
)

func (e *evidence) needLatencies() diagnose.Missing {
	how := cmp.Or(e.terms.ReportDurations, "turn on the server's latency metrics")
	return diagnose.Missing{Reading: "the request count and all five durations", How: how}
}

func (e *evidence) judge() diagnose.Diagnosis {
	d := e.judgeLoad()
	if failing := e.judgeFailures(); failing != nil {
		if d.Verdict == diagnose.QueueBound || d.Verdict == diagnose.KVCacheBound { // the likely cause of timeouts
			failing.Also, failing.Advice = []diagnose.Verdict{d.Verdict}, append(failing.Advice, d.Advice...)
		}
		d = failing
	}
	if d.Verdict != diagnose.Idle && e.Successes+orZero(e.Failures) < fewRequests {
		d.Confidence = min(d.Confidence, 0.6)
	}
	if e.server.Lifetime && d.Verdict != diagnose.Unknown {
		d.Confidence, d.Detail = min(d.Confidence, 0.7), d.Detail+" This is over the model's lifetime, warm-up included."
		d.Missing = append(d.Missing, needInterval)
	}
	d.Evidence = e.facts()
	return *d
}

func (e *evidence) judgeFailures() *diagnose.Diagnosis {
	if e.servesByItself() {
		failed, all := e.Engine.Counts[gpu.ServerErrors], e.Engine.Counts[gpu.Answers]
		if share := per(failed, all); share >= max(failingShare, orZero(e.FailureShare)) && failed >= min(2, all) {
			return advising(verdict(diagnose.Failing, 0.95, "The server answered %.0f of %.0f requests with an error (HTTP 5xx).", failed, all), e.adviseFailures(1))
		}
	}
	if belowOrAbsent(e.FailureShare, failingShare) || belowOrAbsent(e.Failures, 1) || (e.Failures < 2 && e.Successes > 0) {
		return nil
	}
	return advising(verdict(diagnose.Failing, 0.95, "%.0f of %.0f requests failed.", e.Failures, e.Failures+e.Successes), e.adviseFailures(1))
}

func (e *evidence) judgeLoad() *diagnose.Diagnosis {
	firstScrape := !e.server.Lifetime && !known(e.server.Seconds) && !slices.ContainsFunc(e.Tallies[:], known)
	if e.Engine != nil {
		if d := e.judgeEngine(); d != nil {
			return d
		}
		firstScrape = firstScrape && !slices.ContainsFunc(e.Engine.Counts[:], known) && !known(e.llm.Requests)
	}
	if firstScrape {
		return unknown(needInterval, "There is only one scrape so far, and its counters cover the model's whole life.")
	}
	if e.servesByItself() {
		return e.judgeQuietEngine()
	}
	if e.Successes == 0 || (!known(e.Successes) && e.Tallies[gpu.Executions] == 0) {
		return e.judgeQuiet()
	}
	// A request's time holds its first response, unless the model handed the request off.
	if first := per(e.Tallies[gpu.FirstResponseTime], e.Tallies[gpu.FirstResponses]); first > 2*e.Request+negligible {
		return unknown(needStreamTimes, "A first response takes %s, and %s's durations end after %s: the model streams out of their sight.",
			brief(first), e.terms.Name, brief(e.Request))
	}
	return e.judgeLatency()
}

// judgeQuiet is for a model that finished nothing, which need not mean that it was asked for nothing.
func (e *evidence) judgeQuiet() *diagnose.Diagnosis {
	if e.Levels[gpu.Pending] >= 0.5 || (e.llm != nil && e.engineWorks()) {
		return unknown(needFinished, "Requests are in the server and none has finished: they are very long or stuck, and add no time until they end.")
	}
	if e.NeverServed && !e.server.anyServed && e.room.state >= saturated {
		return unknown(needFinished, "The GPU is busy while no model counts a request: "+
			"another process uses it, or the backend reports no statistics.")
	}
	return verdict(diagnose.Idle, 0.9, "It served no request.")
}

func brief(seconds float64) string {
	return diagnose.Brief(time.Duration(min(seconds, 1e9) * float64(time.Second)))
}

func tenths(x float64) float64 { return math.Round(10*x) / 10 }

func (e *evidence) facts() []diagnose.Fact {
	var facts []diagnose.Fact
	add := func(name string, value float64, unit string) {
		if known(value) && !math.IsInf(value, 0) {
			facts = append(facts, diagnose.Fact{Name: name, Value: math.Round(value*1000) / 1000, Unit: unit})
		}
	}
	if e.servesByItself() {
		e.addEngineFacts(add)
		add("gpu_utilization", tenths(100*e.room.busy), "%")
		return facts
	}
	add("requests", e.Successes, "")
	add("rate", tenths(e.Rate), "a second")
	if e.Failures > 0 {
		add("failures", e.Failures, "")
	}
	add("request", 1e3*e.Request, "ms")
	add("queue", 1e3*e.Queue, "ms")
	add("input", 1e3*e.Input, "ms")
	add("infer", 1e3*e.Infer, "ms")
	add("output", 1e3*e.Output, "ms")
	add("overhead", 1e3*e.Overhead, "ms")
	add("batch_size", tenths(e.BatchSize), "")
	add("concurrency", tenths(e.Concurrency), "")
	add("pending", tenths(e.Levels[gpu.Pending]), "")
	if hits := e.Tallies[gpu.CacheHits]; hits > 0 {
		add("cache_hits", tenths(100*e.CacheHitShare), "%")
		add("cache_misses", tenths(100*per(e.Tallies[gpu.CacheMisses], hits)*e.CacheHitShare), "%")
		add("compute_per_miss", 1e3*per(computeOf(&e.Tallies), e.Successes-hits), "ms")
	}
	if e.llm != nil {
		add("kv_cache_used", tenths(100*e.llm.KVCacheUsed), "%")
		add("engine_waiting", tenths(e.llm.Waiting), "")
	}
	add("gpu_utilization", tenths(100*e.room.busy), "%")
	return facts
}
