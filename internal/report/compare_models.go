package report

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/steps"
)

// ModelComparison is what changed for one model between two load tests.
type ModelComparison struct {
	Speed          Speed `json:"speed"`
	Before         Model `json:"before"`
	After          Model `json:"after"`
	VerdictChanged bool  `json:"verdict_changed"`
	// Figures has the throughput and the latency, and Division the parts of a request.
	Figures  []Change `json:"figures"`
	Division []Change `json:"time_division"`
}

// CompareModels pairs the models that served in both, by name. One alone on each side is a pair, as after a change of checkpoint.
func CompareModels(before, after *Serving) (all []ModelComparison, err error) {
	serving := func(s *Serving) []Model {
		return slices.DeleteFunc(slices.Clone(s.Models), func(m Model) bool { return m.Analysis.Bottleneck == string(diagnose.Idle) })
	}
	was, is := serving(before), serving(after)
	for _, b := range was {
		for _, a := range is {
			if (a.Namespace == b.Namespace && a.Name == b.Name && a.Version == b.Version && a.Replica == b.Replica) || len(was)+len(is) == 2 {
				all = append(all, ModelComparison{
					Speed: speedOfModels(b, a), Before: b, After: a, VerdictChanged: a.Analysis.Bottleneck != b.Analysis.Bottleneck,
					Figures: changes(b.figures(), a.figures()), Division: changesOfTime(b.parts(), a.parts()),
				})
			}
		}
	}
	if len(all) == 0 {
		return nil, errors.New("no model served requests in both; capture the server's metrics before and after each load")
	}
	return all, nil
}

func factsOf(names []string, unit string, values ...*float64) (facts []Fact) {
	for i, value := range values {
		if value != nil {
			facts = append(facts, Fact{names[i], *value, unit})
		}
	}
	return facts
}

func (m Model) figures() []Fact {
	e := cmp.Or(m.Engine, &Engine{})
	return slices.Concat(
		factsOf([]string{"generated_tokens", "requests"}, "a second", e.GenerationRate, m.Rate),
		factsOf([]string{"request", "request_p90", "first_token", "first_token_p90", "between_tokens"}, "ms",
			cmp.Or(e.Request.Mean, m.Request), e.Request.P90, e.FirstToken.Mean, e.FirstToken.P90, e.TokenGap.Mean),
		factsOf([]string{"batch_size"}, "", cmp.Or(e.RequestsAStep, m.BatchSize)))
}

func (m Model) parts() []Fact {
	if e := m.Engine; e != nil && e.Decode != nil {
		return factsOf(engineParts, "ms", e.Queue, e.Prefill, e.BeforeFirstToken, e.Decode, e.Rest)
	}
	return factsOf(requestParts, "ms", m.Queue, m.Input, m.Infer, m.Output, m.Overhead)
}

func ratioOf(numerator, denominator *float64) float64 {
	if numerator == nil || denominator == nil || *numerator <= 0 || *denominator <= 0 {
		return math.NaN()
	}
	return *numerator / *denominator
}

// speedOfModels takes the first basis that both sides have. Two totals show no spread, so each basis has a fixed margin.
func speedOfModels(before, after Model) Speed {
	was, is := cmp.Or(before.Engine, &Engine{}), cmp.Or(after.Engine, &Engine{})
	latency := ratioOf(cmp.Or(was.Request.Mean, before.Request), cmp.Or(is.Request.Mean, after.Request))
	const noRates = "The captures do not say how long each test took; --interval and --interval-after give the true throughput."
	for _, basis := range []struct {
		name, text, note string
		ratio, margin    float64
	}{
		{"throughput", "tokens a second", "", ratioOf(is.GenerationRate, was.GenerationRate), 0.05},
		{"throughput", "requests a second", "", ratioOf(after.Rate, before.Rate), 0.05},
		{"busy_throughput", "tokens a second while at work", noRates, ratioOf(is.RequestsAStep, was.RequestsAStep) * ratioOf(was.TokenGap.Mean, is.TokenGap.Mean), 0.15},
		{"latency", "the time of a request", noRates, latency, 0.05},
	} {
		if math.IsNaN(basis.ratio) {
			continue
		}
		s := speedOf(steps.Within(basis.ratio, basis.margin), basis.name, basis.text)
		s.Notes = list(nonEmpty(basis.note, likeLoadNote(was, is)))
		if basis.name != "latency" && s.Change != Slower && latency < 1/wideRange {
			s.Notes = append(s.Notes, "A request now takes longer.")
		}
		return s
	}
	return Speed{Change: UnknownSpeed, Detail: "unknown: the captures have neither rates nor durations", Notes: []string{}}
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

// OfModelComparisons leads with each model's throughput and latency. Its data is an object for one model, and an array for several.
func OfModelComparisons(before, after *Serving, all []ModelComparison) *Document {
	d := &Document{Title: strings.Join(slices.Concat(before.Source.Names, after.Source.Names), ", "), Data: oneOrAll(all)}
	for _, c := range all {
		label, heading := after.label(c.After), "still "+c.After.Analysis.Bottleneck
		if c.VerdictChanged {
			heading = c.Before.Analysis.Bottleneck + " -> " + c.After.Analysis.Bottleneck
		}
		speed := Section{Heading: "Speed:  " + c.Speed.Detail, Notes: c.Speed.Notes, Blocks: present(changesBlock("Figures", c.Figures))}
		if len(all) > 1 {
			speed.Heading += ", for " + label
		}
		next := ""
		if advice := c.After.Recommendations; len(advice) > 0 {
			next = advice[0].Title + ". gpuwhy report on the later captures says how."
		}
		d.Sections = append(d.Sections, speed, Section{Heading: fmt.Sprintf("%s: %s", label, heading), Blocks: present(
			prose("Before", c.Before.Analysis.Detail), prose("After", c.After.Analysis.Detail), changesBlock("Time", c.Division), prose("Next", next))})
	}
	d.Sections = append(d.Sections, Section{Heading: "Before: " + before.Source.heading()}, Section{Heading: "After:  " + after.Source.heading()})
	return d
}
