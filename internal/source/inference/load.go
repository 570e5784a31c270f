package inference

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Lifetime returns what each model has done since it loaded.
func (c *Capture) Lifetime() gpu.ServerLoad {
	load := c.withoutTallies()
	load.Lifetime = true
	for i := range load.Models {
		m := &load.Models[i]
		m.Tallies = c.models[m.ModelID].Tallies
		if totals := c.models[m.ModelID].Engine; totals != nil {
			m.Engine.Counts, m.Engine.Timings = totals.Counts, totals.Timings
		}
	}
	return load
}

// withoutTallies has the capture's models and levels, and no tallies.
func (c *Capture) withoutTallies() gpu.ServerLoad {
	load := gpu.ServerLoad{
		Seconds: math.NaN(), GPUBusy: map[string][]float64{}, GPUReplicas: c.gpuOrigins, CPUBusy: valueOf(c.gauges, "nv_cpu_utilization"),
		PinnedUsed: valueOf(c.gauges, "nv_pinned_memory_pool_used_bytes") / valueOf(c.gauges, "nv_pinned_memory_pool_total_bytes"),
		Models:     make([]gpu.ModelLoad, 0, len(c.models)),
	}
	if c.Engine == "" {
		load.Terms = terms
	}
	for uuid, busy := range c.gpuBusy {
		load.GPUBusy[uuid] = nil
		if !math.IsNaN(busy) {
			load.GPUBusy[uuid] = []float64{busy}
		}
	}
	for id, totals := range c.models {
		m := *totals
		m.Tallies = gpu.NewModelLoad(id).Tallies
		if totals.Engine != nil {
			m.Engine = gpu.NewEngineLoad(totals.Engine.Terms)
			m.Engine.Polls[0], m.Engine.Settings, m.Engine.SharesFrontEnd = totals.Engine.Polls[0], totals.Engine.Settings, totals.Engine.SharesFrontEnd
			if c.Settings != nil {
				c.Settings.applyTo(m.Engine)
			}
		}
		load.Models = append(load.Models, m)
	}
	slices.SortFunc(load.Models, func(a, b gpu.ModelLoad) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Version, b.Version),
			len(a.Replica)-len(b.Replica), cmp.Compare(a.Replica, b.Replica))
	})
	if len(c.unloadedModels) > 0 {
		load.Notes = []string{fmt.Sprintf("Left out as unloaded, with only their failure counters still there: %d models.", len(c.unloadedModels))}
	}
	return load
}

func isFailure(t gpu.Tally) bool { return t >= gpu.Failures && t <= gpu.BackendFailures }

// restarted reports whether any of a model's counters fell.
func restarted(before, after *gpu.ModelLoad) bool {
	for t := range gpu.TallyCount {
		if after.Tallies[t] < before.Tallies[t] {
			return true
		}
	}
	return engineRestarted(before.Engine, after.Engine)
}

// step is what the models did from one capture to the next.
type step struct {
	seconds float64
	models  map[gpu.ModelID]*modelStep
	gpuBusy map[string]float64
	resets  int
}

type modelStep struct {
	tallies [gpu.TallyCount]float64
	levels  [gpu.LevelCount]float64 // at the end
	pending float64                 // at the start
	engine  *gpu.EngineLoad
}

func between(before, after *Capture) step {
	s := step{seconds: math.NaN(), models: make(map[gpu.ModelID]*modelStep, len(after.models)), gpuBusy: after.gpuBusy}
	if !before.Time.IsZero() && after.Time.After(before.Time) {
		s.seconds = after.Time.Sub(before.Time).Seconds()
	}
	for id, now := range after.models {
		m := &modelStep{tallies: now.Tallies, levels: now.Levels, pending: math.NaN(), engine: now.Engine}
		s.models[id] = m
		then := cmp.Or(before.models[id], before.unloadedModels[id])
		if then == nil { // loaded since, so it started at 0
			continue
		}
		m.pending = then.Levels[gpu.Pending]
		reset := restarted(then, now)
		if reset {
			s.resets++
		} else {
			m.engine = engineChange(then.Engine, now.Engine)
		}
		for t := range gpu.TallyCount {
			// Failure counters go on through a reload.
			if change := now.Tallies[t] - then.Tallies[t]; change >= 0 && (!reset || isFailure(t)) {
				m.tallies[t] = change
			}
		}
	}
	return s
}

// Window follows one server, and tells what it did over the latest interval.
type Window struct {
	// Length is 0 to keep every capture.
	Length time.Duration

	latest *Capture
	steps  []step
	// replaced says that the window is short because another process began to answer.
	replaced bool
}

// Add takes the next capture.
func (w *Window) Add(c *Capture) {
	// Behind a balancer, or after a restart, the counters are another process's.
	if w.latest != nil && !SameServer(w.latest, c) {
		w.steps, w.replaced = nil, true
	} else if w.latest != nil {
		w.steps = append(w.steps, between(w.latest, c))
	}
	w.latest = c
	kept, seconds := len(w.steps), 0.0
	for kept > 0 && (w.Length == 0 || seconds < 0.99*w.Length.Seconds()) {
		kept--
		seconds += w.steps[kept].seconds
	}
	w.steps, w.replaced = slices.Delete(w.steps, 0, kept), w.replaced && kept == 0
}

// Load has no tallies until there are two captures.
func (w *Window) Load() gpu.ServerLoad {
	load, resets := w.latest.withoutTallies(), 0
	if w.replaced {
		load.Notes = append(load.Notes, "Another process answered than before: the server restarted, or the address is a balancer's. Name each replica by itself.")
	}
	if len(w.steps) == 0 {
		return load
	}
	load.Seconds = 0
	for i, s := range w.steps {
		load.Seconds, resets = load.Seconds+s.seconds, resets+s.resets
		for uuid, busy := range s.gpuBusy {
			if polls, listed := load.GPUBusy[uuid]; listed && i < len(w.steps)-1 && !math.IsNaN(busy) {
				load.GPUBusy[uuid] = append(polls, busy)
			}
		}
	}
	for i := range load.Models {
		w.sumUp(&load.Models[i])
	}
	if resets > 0 {
		load.Notes = append(load.Notes, "Counters fell, so the server restarted or a model was reloaded, and the figures start there. "+
			"Captures that are out of order look the same.")
	}
	return load
}

func (w *Window) sumUp(m *gpu.ModelLoad) {
	var sums, polls [gpu.LevelCount]float64
	pendingNow := m.Levels[gpu.Pending]
	if m.Engine != nil {
		latest := m.Engine.Polls[0] // the last step's, but with the cap that the server stated
		m.Engine.Polls = nil
		defer func() { m.Engine.Polls = append(m.Engine.Polls[:max(0, len(m.Engine.Polls)-1)], latest) }()
	}
	for _, s := range slices.Backward(w.steps) {
		part := s.models[m.ModelID]
		if part == nil {
			break
		}
		for t, value := range part.tallies {
			add(&m.Tallies[t], value)
		}
		if m.Engine != nil && part.engine != nil {
			addEarlier(m.Engine, part.engine)
		}
		for l, value := range part.levels {
			if !math.IsNaN(value) {
				sums[l], polls[l] = sums[l]+value, polls[l]+1
			}
		}
		m.PendingGrowth = pendingNow - part.pending
	}
	for l := range m.Levels {
		m.Levels[l] = sums[l] / polls[l]
	}
}
