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
		load.Models[i].Tallies = c.models[load.Models[i].ModelID].Tallies
	}
	return load
}

// withoutTallies has the capture's models and levels, and no tallies.
func (c *Capture) withoutTallies() gpu.ServerLoad {
	load := gpu.ServerLoad{
		Terms:   terms,
		Seconds: math.NaN(), GPUBusy: map[string][]float64{}, CPUBusy: valueOf(c.gauges, "nv_cpu_utilization"),
		PinnedUsed: valueOf(c.gauges, "nv_pinned_memory_pool_used_bytes") / valueOf(c.gauges, "nv_pinned_memory_pool_total_bytes"),
		Models:     make([]gpu.ModelLoad, 0, len(c.models)),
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
		load.Models = append(load.Models, m)
	}
	slices.SortFunc(load.Models, func(a, b gpu.ModelLoad) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Version, b.Version))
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
	return false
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
}

func between(before, after *Capture) step {
	s := step{seconds: math.NaN(), models: make(map[gpu.ModelID]*modelStep, len(after.models)), gpuBusy: after.gpuBusy}
	if !before.Time.IsZero() && after.Time.After(before.Time) {
		s.seconds = after.Time.Sub(before.Time).Seconds()
	}
	for id, now := range after.models {
		m := &modelStep{tallies: now.Tallies, levels: now.Levels, pending: math.NaN()}
		s.models[id] = m
		then := cmp.Or(before.models[id], before.unloadedModels[id])
		if then == nil { // loaded since, so it started at 0
			continue
		}
		m.pending = then.Levels[gpu.Pending]
		reset := restarted(then, now)
		if reset {
			s.resets++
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
}

// Add takes the next capture.
func (w *Window) Add(c *Capture) {
	if w.latest != nil {
		w.steps = append(w.steps, between(w.latest, c))
	}
	w.latest = c
	kept, seconds := len(w.steps), 0.0
	for kept > 0 && (w.Length == 0 || seconds < 0.99*w.Length.Seconds()) {
		kept--
		seconds += w.steps[kept].seconds
	}
	w.steps = slices.Delete(w.steps, 0, kept)
}

// Load has no tallies until there are two captures.
func (w *Window) Load() gpu.ServerLoad {
	load, resets := w.latest.withoutTallies(), 0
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
	for _, s := range slices.Backward(w.steps) {
		part := s.models[m.ModelID]
		if part == nil {
			break
		}
		for t, value := range part.tallies {
			add(&m.Tallies[t], value)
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
