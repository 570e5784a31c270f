package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpuwhy/gpuwhy/internal/source/dcgm"
	"github.com/gpuwhy/gpuwhy/internal/source/promapi"
)

// answers is what the server holds of one stretch of time.
type answers struct {
	from, to time.Time
	series   []model.Matrix
	// parts has the MIG instances that collectors saw, and targets is that of dcgm.Exporters.
	parts         model.Vector
	targets       map[string][]string
	targetsFailed bool
}

func (r *reading) fetchAll(ctx context.Context, fetched chan<- *answers) error {
	const mostFailuresInARow = 3
	failures := 0
	for from := r.From; from.Before(r.To); {
		end := earlier(from.Add(countedStretch), r.To)
		for length := r.stepFor(ctx, &r.only, from, end); length > 0 && from.Before(end); from = from.Add(length) {
			to := earlier(from.Add(length), end)
			a, err := r.fetch(ctx, from, to)
			if err != nil && ctx.Err() == nil {
				a, err = r.fetch(ctx, from, to)
			}
			if err == nil {
				failures = 0
				fetched <- a
				continue
			}
			r.failed, r.failure = r.failed+to.Sub(from), cmp.Or(r.failure, err)
			if errors.Is(err, promapi.ErrPartial) { // another store may have the later times
				continue
			}
			if failures++; failures >= mostFailuresInARow || ctx.Err() != nil || errors.Is(err, promapi.ErrBadQuery) {
				return err
			}
		}
		from = end
	}
	return ctx.Err()
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// targets asks which pods the series were scraped from. Without an answer, the names of the exporter's pod and container mostly tell.
func (s *server) targets(ctx context.Context, series []model.Metric, from, to time.Time) (map[string][]string, error) {
	instances := map[string]bool{}
	for _, m := range series {
		if m["pod"] != "" && m["instance"] != "" {
			instances[string(m["instance"])] = true
		}
	}
	if len(instances) == 0 {
		return nil, nil
	}
	found, err := s.grouped(ctx, "instance, pod", selectorOf("up", `pod!=""`, oneOf("instance", slices.Sorted(maps.Keys(instances)))), from, to)
	targets := map[string][]string{}
	for _, t := range found {
		instance := string(t.Metric["instance"])
		targets[instance] = append(targets[instance], string(t.Metric["pod"]))
	}
	return targets, err
}

// fetch gives nothing of a stretch unless it has all of it: a sample without its utilisation or its XID would mislead.
func (r *reading) fetch(ctx context.Context, from, to time.Time) (*answers, error) {
	a := &answers{from: from, to: to}
	var own, exporters []string
	if r.hasOwn {
		own = []string{selectorOf(timeCounter, liveSources, r.Selector, r.only.own),
			selectorOf(verdictCounter, oneOf("verdict", countedVerdicts), liveSources, r.Selector, r.only.own)}
		for i, g := range ownGauges {
			if i < rankGauges || r.see != nil {
				own = append(own, selectorOf(g.metric, g.matcher(), liveSources, r.Selector, r.only.own))
			}
		}
		var err error
		if a.parts, err = r.latest(ctx, selectorOf("gpuwhy_gpu_info", `hw_parent!=""`, r.Selector), from, to); err != nil {
			return nil, err
		}
	}
	for _, name := range r.dcgm {
		if dcgm.ShowsUse(name) || r.see != nil {
			exporters = append(exporters, selectorOf(name, r.Selector, r.only.dcgm))
		}
	}
	var labels []model.Metric
	err := r.samples(ctx, slices.Concat(own, exporters), from, to, func(matrix model.Matrix) {
		if a.series = append(a.series, matrix); len(matrix) > 0 && dcgm.IsOnEveryGPU(string(matrix[0].Metric[model.MetricNameLabel])) {
			for _, series := range matrix {
				labels = append(labels, series.Metric)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	a.targets, err = r.targets(ctx, labels, from, to)
	a.targetsFailed = err != nil
	return a, nil
}
