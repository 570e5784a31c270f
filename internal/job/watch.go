// Package job follows the GPUs for as long as a job runs, in bounded memory,
// and judges the whole of it and each phase that the job names.
package job

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/steps"
)

// Watch is safe for concurrent use. Its only clock is the times that it is given.
type Watch struct {
	mutex     sync.Mutex
	start     time.Time
	lastRound time.Time
	gpus      []*followed
	look      assess.Look
	tracks    gpu.Tracks
	phases    phases
	steps     gpu.Steps
	// isJobs is nil where the user chose the GPUs.
	isJobs  func(pid int) bool
	visible *Visible
	// visibleIDs counts only if byVisible.
	visibleIDs []string
	byVisible  bool
}

type followed struct {
	device gpu.Device
	usage  Usage
	// used says that the job was seen on the GPU.
	used      bool
	processes []gpu.Process
}

// NewWatch starts a watch.
func NewWatch(now time.Time) *Watch {
	w := &Watch{start: now}
	w.look = assess.Look{Window: diagnose.DefaultWindow, Head: assess.DefaultHead, Wanted: w.wanted}
	w.phases.wanted = w.wanted
	return w
}

// Narrow limits the watch to the job's GPUs. IsJobs tells its processes from others; until one is seen,
// visible counts, which may be nil. It comes before the first round.
func (w *Watch) Narrow(isJobs func(pid int) bool, visible *Visible) {
	w.isJobs, w.visible = isJobs, visible
}

// FindJob notes the GPUs that the job is on. It needs a round at once, while the processes still run.
func (w *Watch) FindJob(round []gpu.Observation) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.isJobs == nil {
		return
	}
	for _, o := range round {
		g := w.follow(o.Device)
		g.used = g.used || slices.ContainsFunc(o.Processes, func(p gpu.Process) bool { return w.isJobs(p.PID) })
	}
	if w.visible != nil && !w.byVisible {
		var devices []gpu.Device
		for _, o := range round {
			devices = append(devices, o.Device)
		}
		w.visibleIDs, w.byVisible = w.visible.among(devices)
	}
}

// AddSteps takes the job's next steps.
func (w *Watch) AddSteps(groups []gpu.StepGroup) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, g := range groups {
		w.steps.Add(g, gpu.MaxStepGroups)
	}
}

// Take adds the round that was read at the given time, and keeps it. It may come seconds after that.
func (w *Watch) Take(now time.Time, round []gpu.Observation) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for i := range round {
		o := &round[i]
		g := w.follow(o.Device)
		if o.Err == nil {
			g.usage.add(&o.Sample)
		}
		if len(o.Processes) > 0 || g.processes == nil { // at the end the job's own are gone
			g.processes = o.Processes
		}
	}
	w.look.Observe(round)
	w.tracks.Observe(round)
	w.phases.take(w.lastRound, now, round)
	w.lastRound = now
}

func (w *Watch) follow(device gpu.Device) *followed {
	for _, g := range w.gpus {
		if g.device.ID() == device.ID() {
			g.device = device
			return g
		}
	}
	w.gpus = append(w.gpus, &followed{device: device})
	return w.gpus[len(w.gpus)-1]
}

// Enter opens a phase. Phases may nest, overlap and repeat.
func (w *Watch) Enter(now time.Time, name string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.phases.mark(edge{now, name, true})
}

// Leave closes one opening of a phase.
func (w *Watch) Leave(now time.Time, name string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.phases.mark(edge{now, name, false})
}

// Result is the judgement on a job.
type Result struct {
	Duration time.Duration
	GPUs     []GPU
	Phases   []Phase
	Steps    steps.Summary
	// Processes is the number that counted steps side by side.
	Processes int
	Notes     []string
}

// GPU is one device over the whole job. Its track is thinned, for drawing.
type GPU struct {
	gpu.Track
	diagnose.Assessment
	Usage     Usage
	Processes []gpu.Process
}

// Finish judges what was seen. GPUs that are not the job's are left out.
func (w *Watch) Finish(now time.Time) Result {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	result := Result{Duration: now.Sub(w.start), Steps: steps.Summarize(w.steps)}
	gpus := slices.DeleteFunc(slices.Clone(w.gpus), func(g *followed) bool { return !w.wanted(g.device) })
	if note := w.choiceNote(len(w.gpus) - len(gpus)); note != "" {
		result.Notes = append(result.Notes, note)
	}
	var tracks []gpu.Track
	for _, g := range gpus {
		tracks = append(tracks, w.tracks.Of(g.device))
	}
	for i, a := range assess.InOrder(w.look.Result(), tracks) {
		result.GPUs = append(result.GPUs, GPU{tracks[i], a, gpus[i].usage, gpus[i].processes})
	}
	result.Phases = w.phases.judge(now, tracks)
	if w.phases.refused {
		result.Notes = append(result.Notes, fmt.Sprintf("Only the first %d names of phases were followed.", MaxPhases))
	}
	return result
}

func (w *Watch) choiceNote(leftOut int) string {
	const unseen = "No process of the job was seen on a GPU"
	switch {
	case w.isJobs == nil || (w.seen() && leftOut == 0):
		return ""
	case w.seen():
		return fmt.Sprintf("GPUs that the job did not use, left out: %d.", leftOut)
	case w.byVisible && len(w.visibleIDs) == 0:
		return unseen + ", and CUDA_VISIBLE_DEVICES gives it none."
	case w.byVisible:
		return fmt.Sprintf("%s, so this goes by CUDA_VISIBLE_DEVICES. GPUs left out: %d.", unseen, leftOut)
	}
	note := unseen + ", as is usual in a container, so this may include others' work; --gpu, or gpus= in Python, narrows it."
	if w.visible != nil {
		note += " It is not certain which GPUs CUDA_VISIBLE_DEVICES means; give it UUIDs, or set CUDA_DEVICE_ORDER=PCI_BUS_ID."
	}
	return note
}

// wanted holds for the GPUs that the job was seen on, else for those that it may use, else for all.
// It also holds for the parent of such a MIG instance, which has the power and the faults.
func (w *Watch) wanted(device gpu.Device) bool {
	seen := w.seen()
	return (!seen && !w.byVisible) || slices.ContainsFunc(w.gpus, func(g *followed) bool {
		isJobs := g.used || (!seen && slices.Contains(w.visibleIDs, g.device.ID()))
		return isJobs && (g.device.ID() == device.ID() || g.device.Parent == device.ID())
	})
}

func (w *Watch) seen() bool {
	return slices.ContainsFunc(w.gpus, func(g *followed) bool { return g.used })
}
