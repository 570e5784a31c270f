package report

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/steps"
)

// Two totals show no spread, so a figure that is measured and one that is estimated each have a fixed margin.
const measuredMargin, estimatedMargin = 0.05, 0.15

func ratioOf(numerator, denominator *float64) float64 {
	if numerator == nil || denominator == nil || *numerator <= 0 || *denominator <= 0 {
		return math.NaN()
	}
	return *numerator / *denominator
}

// speedOfModels goes by the throughput. Clients that send at a fixed rate get the same of any server that
// keeps up, so where it is equal the failures decide, and then the latency.
func speedOfModels(before, after Model) Speed {
	was, is := cmp.Or(before.Engine, &Engine{}), cmp.Or(after.Engine, &Engine{})
	by := func(basis, text string, ratio, margin float64) *Speed {
		if math.IsNaN(ratio) {
			return nil
		}
		return new(speedOf(steps.Within(ratio, margin), basis, text))
	}
	measured := cmp.Or(by("throughput", "tokens a second", ratioOf(is.GenerationRate, was.GenerationRate), measuredMargin),
		by("throughput", "requests a second", ratioOf(after.Rate, before.Rate), measuredMargin))
	estimated := by("busy_throughput", "tokens a second while at work",
		ratioOf(is.RequestsAStep, was.RequestsAStep)*ratioOf(was.TokenGap.Mean, is.TokenGap.Mean)*float64(max(1, after.replicas))/float64(max(1, before.replicas)), estimatedMargin)
	if estimated != nil && estimated.Change == SameSpeed { // its range is too wide to call that no change
		estimated.Change, estimated.Detail = UnknownSpeed, strings.Replace(estimated.Detail, "no change", "unknown", 1)
	}
	latencyRatio := ratioOf(before.meanRequest(), after.meanRequest())
	latency := by("latency", "the time of a request", latencyRatio, measuredMargin)
	// The floor keeps a ratio where all fail.
	successes := by("successes", "the share of requests that succeed", max(0.01, after.successShare())/max(0.01, before.successShare()), measuredMargin)

	s, notes := cmp.Or(measured, estimated, latency), []string{}
	switch {
	case (s == nil || !s.changed() || (s == latency && successes.Change == Slower)) && successes.changed():
		s = successes
	case s == nil:
		return Speed{Change: UnknownSpeed, Detail: "unknown: the captures have neither rates nor durations", Notes: notes}
	case s == measured && !s.changed() && latency != nil && latency.changed():
		s = latency
	}
	if measured == nil {
		notes = append(notes, "The captures do not say how long each test took; --interval and --interval-after give the true throughput.")
	} else if s != measured {
		notes = append(notes, "The throughput is the same.")
	}
	if s.Change != Slower && latencyRatio < 1/wideRange {
		notes = append(notes, "A request now takes longer.")
	}
	if max(before.replicas, after.replicas) > 1 {
		notes = append(notes, fmt.Sprintf("The figures are of all the replicas that served, %d before and %d after. Each verdict is the busiest one's.", before.replicas, after.replicas))
	}
	s.Detail += latencyAndFailures(before, after)
	s.Notes = append(notes, nonEmpty(likeLoadNote(was, is))...)
	return *s
}

func (s *Speed) changed() bool { return s.Change == Faster || s.Change == Slower }

func (m Model) meanRequest() *float64 {
	return cmp.Or(cmp.Or(m.Engine, &Engine{}).Request.Mean, m.Request)
}

// successShare is 1 where no failure is counted: an engine has no such series until the first.
func (m Model) successShare() float64 { return 1 - *cmp.Or(m.FailureShare, new(0.0)) }

func latencyAndFailures(before, after Model) (text string) {
	times := func(name string, was, is *float64) {
		if was != nil && is != nil {
			text += "; " + name + " " + stepTime(was) + " -> " + stepTime(is)
		}
	}
	times("request", before.meanRequest(), after.meanRequest())
	times("first token", cmp.Or(before.Engine, &Engine{}).FirstToken.Mean, cmp.Or(after.Engine, &Engine{}).FirstToken.Mean)
	failed := func(m Model) string {
		return strconv.FormatFloat(round(100*(1-m.successShare()), 1), 'f', -1, 64) + "%"
	}
	if was, is := failed(before), failed(after); was != is {
		text += "; failed " + was + " -> " + is
	}
	return text
}

func likeLoadNote(was, is *Engine) string {
	length := func(tokens, requests *int) float64 {
		return float64(*cmp.Or(tokens, new(0))) / float64(*cmp.Or(requests, new(0)))
	}
	differs := func(a, b float64) bool { return a > wideRange*b || b > wideRange*a }
	if differs(length(was.PromptTokens, was.Requests), length(is.PromptTokens, is.Requests)) ||
		differs(length(was.GeneratedTokens, was.Requests), length(is.GeneratedTokens, is.Requests)) {
		return "The two loads differ in the length of their prompts or answers, which alone changes every figure."
	}
	return ""
}
