package inference

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// engineSeries gathers a capture's series of LLM engines, by model.
type engineSeries map[gpu.ModelID]*modelSeries

type modelSeries struct {
	*engine
	families
	inTriton bool
	origin   string
	// ranked has the series that were taken from one of the ranks.
	ranked map[string]bool
}

// take passes over a series that is of no engine. Triton labels its backends' series as its own.
func (all engineSeries) take(family string, series *dto.Metric, inTriton bool) {
	e, name := engineOf(family)
	labelOf := func(name string) string { return label(series, name) }
	if e == nil || strings.HasSuffix(name, "_created") {
		return
	}
	id, origin := ModelOf(series), ""
	if !inTriton {
		origin = id.Replica
		id = gpu.ModelID{Name: labelOf("model"), Replica: joinNames(origin, labelOf(e.replicaLabel))}
		// SGLang's timers of functions have a label that it once used for the model.
		if i := slices.IndexFunc(e.modelLabels, func(name string) bool { return labelOf(name) != "" }); i >= 0 && !strings.HasPrefix(name, "func_") {
			id.Name = labelOf(e.modelLabels[i])
		}
	}
	if all[id] == nil {
		all[id] = &modelSeries{e, families{}, inTriton, origin, map[string]bool{}}
	}
	if m := all[id]; m.engine == e && !m.repeatsARank(name, series) {
		m.take(name, series)
	}
}

func (m *modelSeries) repeatsARank(name string, series *dto.Metric) bool {
	if m.rankLabels == nil {
		return false
	}
	key := []string{name}
	for _, pair := range series.GetLabel() {
		if !slices.Contains(m.rankLabels, pair.GetName()) {
			key = append(key, pair.GetName(), pair.GetValue())
		}
	}
	joined := strings.Join(key, "\xff")
	repeats := m.ranked[joined]
	m.ranked[joined] = true
	return repeats
}

// shareUnnamed gives the series that name no model, such as vLLM's settings, to the models of their replica.
func (all engineSeries) shareUnnamed() {
	named := slices.DeleteFunc(slices.Collect(maps.Keys(all)), func(id gpu.ModelID) bool { return id.Name == "" })
	byReplica, alone := map[string]*modelSeries{}, engineSeries{}
	for id, unnamed := range all {
		if id.Name != "" {
			continue
		}
		delete(all, id)
		if byReplica[id.Replica] = unnamed; len(named) == 0 && !unnamed.inTriton { // llama.cpp has one model, and does not name it
			alone[gpu.ModelID{Name: unnamed.terms.Name, Replica: id.Replica}] = unnamed
		}
	}
	maps.Copy(all, alone)
	for _, id := range named {
		m, unnamed := all[id], cmp.Or(byReplica[id.Replica], byReplica[all[id].origin])
		for _, name := range []string{"cache_config_info", cpuFamily} {
			if unnamed != nil && unnamed.engine == m.engine && m.families[name] == nil {
				m.families[name] = unnamed.families[name]
			}
		}
	}
}

// addEngines gives Triton's models their engines, and makes a model of each engine that serves by itself.
func (c *Capture) addEngines(all engineSeries, fronts frontEnds) {
	all.shareUnnamed()
	enginesAt := map[string]int{}
	for _, series := range all {
		enginesAt[series.origin]++
	}
	if len(enginesAt) > 1 { // it is the start of only one of the servers
		delete(c.gauges, startGauge)
	}
	var names []string
	for id, series := range all {
		load := series.load(series.families, series.inTriton)
		if c.models[id] == nil {
			c.models[id] = new(gpu.NewModelLoad(id))
		}
		if c.models[id].Engine = load; series.inTriton {
			continue
		}
		addFrontEnd(load, fronts[series.origin])
		load.SharesFrontEnd = enginesAt[series.origin] > 1
		names = append(names, load.Terms.Name)
	}
	slices.Sort(names)
	c.Engine = strings.Join(slices.Compact(names), " and ")
}

// The counts that are worked out from a rounded mean can fall by a little.
func engineRestarted(before, after *gpu.EngineLoad) bool {
	if before == nil || after == nil {
		return false
	}
	for c := range gpu.EngineCounts {
		if after.Counts[c] < before.Counts[c] && c != gpu.StepRequests && c != gpu.FrontEndSeconds {
			return true
		}
	}
	for t := range gpu.EngineTimings {
		// The first token's sum is another series' once a request streams.
		if after.Timings[t].Sum < before.Timings[t].Sum && t != gpu.FirstToken {
			return true
		}
	}
	return after.Timings[gpu.WholeRequest].Count < before.Timings[gpu.WholeRequest].Count
}

// engineChange is what an engine did from one capture to the next. A series that was not there before started at 0.
func engineChange(before, after *gpu.EngineLoad) *gpu.EngineLoad {
	if before == nil || after == nil {
		return after
	}
	change := *after
	change.Start = new(before.Polls[0])
	for c, was := range before.Counts {
		if !math.IsNaN(was) {
			change.Counts[c] = max(0, change.Counts[c]-was)
		}
	}
	for t, was := range before.Timings {
		if !math.IsNaN(was.Sum) {
			change.Timings[t] = change.Timings[t].Plus(was, -1)
		}
	}
	return &change
}

// addEarlier takes the change of the step before those in the sum.
func addEarlier(sum, change *gpu.EngineLoad) {
	for c, value := range change.Counts {
		add(&sum.Counts[c], value)
	}
	for t, h := range change.Timings {
		if math.IsNaN(sum.Timings[t].Sum) {
			sum.Timings[t] = h
		} else if !math.IsNaN(h.Sum) {
			sum.Timings[t] = sum.Timings[t].Plus(h, 1)
		}
	}
	sum.Start, sum.Polls = change.Start, slices.Concat(change.Polls, sum.Polls)
}
