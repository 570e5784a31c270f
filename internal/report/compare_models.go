package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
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
			if (a.Namespace == b.Namespace && a.Name == b.Name && a.Version == b.Version) || len(was)+len(is) == 2 {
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
			m.meanRequest(), e.Request.P90, e.FirstToken.Mean, e.FirstToken.P90, e.TokenGap.Mean),
		factsOf([]string{"batch_size"}, "", cmp.Or(e.RequestsAStep, m.BatchSize)))
}

func (m Model) parts() []Fact {
	if e := m.Engine; e != nil && e.Decode != nil {
		return factsOf(engineParts, "ms", e.Queue, e.Prefill, e.BeforeFirstToken, e.Decode, e.Rest)
	}
	return factsOf(requestParts, "ms", m.Queue, m.Input, m.Infer, m.Output, m.Overhead)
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
