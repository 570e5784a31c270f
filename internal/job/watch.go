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

// FindJob notes the GPUs that the job is on. It needs a round at once, while the processes still run.
// IsJobs tells the job's processes from others, and may be nil.
func (w *Watch) FindJob(round []gpu.Observation, isJobs func(pid int) bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, o := range round {
		g := w.follow(o.Device)
		g.used = g.used || (isJobs != nil && slices.ContainsFunc(o.Processes, func(p gpu.Process) bool { return isJobs(p.PID) }))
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
	Notes    []string
}

// GPU is one device over the whole job. Its track is thinned, for drawing.
type GPU struct {
	gpu.Track
	diagnose.Assessment
	Usage     Usage
	Processes []gpu.Process
}

// Finish judges what was seen. Where the job's processes showed on some GPUs, the others are left out.
func (w *Watch) Finish(now time.Time) Result {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	result := Result{Duration: now.Sub(w.start)}
	gpus := slices.DeleteFunc(slices.Clone(w.gpus), func(g *followed) bool { return !w.wanted(g.device) })
	if others := len(w.gpus) - len(gpus); others > 0 {
		result.Notes = append(result.Notes, fmt.Sprintf("GPUs that the job did not use, left out: %d.", others))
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

// wanted holds for every GPU until the job is seen on one. Then it holds for those that the
// job used, and for the parent of a used MIG instance, which has the power and the faults.
func (w *Watch) wanted(device gpu.Device) bool {
	return !w.seen() || slices.ContainsFunc(w.gpus, func(g *followed) bool {
		return g.used && (g.device.ID() == device.ID() || g.device.Parent == device.ID())
	})
}

// Seen reports whether a process of the job showed on any GPU.
func (w *Watch) Seen() bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.seen()
}

func (w *Watch) seen() bool {
	return slices.ContainsFunc(w.gpus, func(g *followed) bool { return g.used })
}
