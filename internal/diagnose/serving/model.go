// Package serving says what limits each model of an inference server. Like its
// parent it is pure, and a figure that cannot be computed is NaN.
package serving

import (
	"math"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Model is everything known about one version of a model.
type Model struct {
	gpu.ModelID
	Figures
	// Diagnosis holds the advice of the findings too, ranked.
	diagnose.Diagnosis
	Findings []diagnose.Finding
	// Engine is nil but for an LLM.
	Engine *EngineFigures
	// GPUs holds the UUIDs of those that it may run on.
	GPUs []string
	// Replicas is the number whose figures JudgeWhole added up.
	Replicas int
}

// Figures describes a model's load.
type Figures struct {
	Successes, Failures float64
	Rate                float64 // successes a second
	FailureShare        float64
	BatchSize           float64
	CacheHitShare       float64
	// Concurrency is the mean number of requests in the server.
	Concurrency float64
	// Mean seconds of a successful request. The last five add up to the first.
	Request, Queue, Input, Infer, Output, Overhead float64
}

func known(x float64) bool { return !math.IsNaN(x) }

func orZero(x float64) float64 {
	if known(x) {
		return x
	}
	return 0
}

func firstKnown(values ...float64) float64 {
	for _, x := range values {
		if known(x) {
			return x
		}
	}
	return math.NaN()
}

// These comparisons also hold where either side is absent.
func belowOrAbsent(x, limit float64) bool   { return !(x >= limit) }
func atMostOrAbsent(x, limit float64) bool  { return !(x > limit) }
func atLeastOrAbsent(x, limit float64) bool { return !(x < limit) }

// per is NaN where there is nothing to divide by.
func per(amount, count float64) float64 {
	if count > 0 {
		return amount / count
	}
	return math.NaN()
}

func figuresOf(m *gpu.ModelLoad, seconds float64) Figures {
	t := &m.Tallies
	served := t[gpu.Successes]
	f := Figures{
		Successes: served, Failures: t[gpu.Failures], Rate: per(served, seconds),
		FailureShare: per(t[gpu.Failures], served+t[gpu.Failures]),
		BatchSize:    math.NaN(), CacheHitShare: per(t[gpu.CacheHits], max(t[gpu.CacheHits]+t[gpu.CacheMisses], orZero(served))),
		Concurrency: per(t[gpu.RequestTime], seconds),
		Request:     per(t[gpu.RequestTime], served), Queue: per(t[gpu.QueueTime], served), Input: per(t[gpu.InputTime], served),
		Infer: per(t[gpu.InferTime], served), Output: per(t[gpu.OutputTime], served), Overhead: per(overheadOf(t), served),
	}
	// An execution that fails counts, and its inferences do not.
	manyFail := t[gpu.BackendFailures] > 0 && t[gpu.BackendFailures] >= failingShare*t[gpu.Executions]
	if t[gpu.Inferences] > 0 && !manyFail {
		f.BatchSize = per(t[gpu.Inferences], t[gpu.Executions])
	}
	return f
}

// ofEngine fills in the figures of an engine that serves by itself.
func (f *Figures) ofEngine(e *gpu.EngineLoad, own *EngineFigures, seconds float64) {
	c := &e.Counts
	f.Failures = c[gpu.Errors]
	f.Successes = firstKnown(c[gpu.Ended]-orZero(c[gpu.Aborted])-orZero(c[gpu.Errors]), own.Requests)
	f.Rate, f.FailureShare = per(f.Successes, seconds), per(f.Failures, f.Successes+f.Failures)
	// A request that fails in the front end reaches none of the engine's counters, and one that fails in a stream has its 200 already.
	if share := per(c[gpu.ServerErrors], c[gpu.Answers]); share > orZero(f.FailureShare) {
		if f.FailureShare, f.Failures = share, c[gpu.ServerErrors]; e.SharesFrontEnd {
			f.Failures = math.NaN() // nothing shows whose they were
		}
	}
	f.Request, f.Queue, f.BatchSize = own.Request.Mean, own.Queue, own.RequestsAStep
	f.Concurrency = per(e.Timings[gpu.WholeRequest].Sum, seconds)
}

type tallies = [gpu.TallyCount]float64

func computeOf(t *tallies) float64 { return t[gpu.InputTime] + t[gpu.InferTime] + t[gpu.OutputTime] }

// overheadOf is NaN where the parts exceed the whole by more than rounding, as an ensemble's parallel steps do.
func overheadOf(t *tallies) float64 {
	overhead := t[gpu.RequestTime] - t[gpu.QueueTime] - computeOf(t)
	if overhead < -0.01*t[gpu.RequestTime] {
		return math.NaN()
	}
	return max(0, overhead)
}
