// Package job follows the GPUs for as long as a job runs, in bounded memory,
// and judges the whole of it and each phase that the job names.
package job

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Watch is safe for concurrent use. Its only clock is the times that it is given.
type Watch struct {
	mutex     sync.Mutex
	start     time.Time
	lastRound time.Time
	gpus      []*followed
	phases    phases
}

type followed struct {
	track *gpu.TrackBuilder
	usage Usage
	// used says that the job was seen on the GPU.
	used      bool
	processes []gpu.Process
}

// NewWatch starts a watch.
func NewWatch(now time.Time) *Watch { return &Watch{start: now} }

// Take adds a round. IsJobs tells the job's processes from others, and may be nil.
func (w *Watch) Take(now time.Time, round []gpu.Observation, isJobs func(pid int) bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for i := range round {
		o := &round[i]
		g := w.follow(o.Device, len(round))
		g.track.Observe(o)
		if o.Err == nil {
			g.usage.add(&o.Sample)
		}
		if len(o.Processes) > 0 || g.processes == nil { // at the end the job's own are gone
			g.processes = o.Processes
		}
		g.used = g.used || (isJobs != nil && slices.ContainsFunc(o.Processes, func(p gpu.Process) bool { return isJobs(p.PID) }))
	}
	w.phases.take(w.lastRound, now, round)
	w.lastRound = now
}

func (w *Watch) follow(device gpu.Device, among int) *followed {
	for _, g := range w.gpus {
		if g.track.Device.ID() == device.ID() {
			g.track.Device = device
			return g
		}
	}
	w.gpus = append(w.gpus, &followed{track: gpu.NewTrackBuilder(device, gpu.SamplesEach(among))})
	return w.gpus[len(w.gpus)-1]
}

// Enter opens a phase. Phases may nest, overlap and repeat.
func (w *Watch) Enter(now time.Time, name string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.phases.enter(now, name)
}

// Leave closes one opening of a phase.
func (w *Watch) Leave(now time.Time, name string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.phases.leave(now, name)
}

// Result is the judgement on a job.
type Result struct {
	Duration time.Duration
	GPUs     []GPU
	Phases   []Phase
	Notes    []string
}

// GPU is one device over the whole job.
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
	gpus := slices.DeleteFunc(slices.Clone(w.gpus), func(g *followed) bool { return !w.usedWith(g) })
	if len(gpus) == 0 {
		gpus = w.gpus
	} else if others := len(w.gpus) - len(gpus); others > 0 {
		result.Notes = append(result.Notes, fmt.Sprintf("GPUs that the job did not use, left out: %d.", others))
	}
	recording, stride := gpu.Recording{Dated: true}, 1
	for _, g := range gpus {
		recording.Tracks, stride = append(recording.Tracks, g.track.Track()), max(stride, g.track.Stride())
	}
	if stride > 1 {
		result.Notes = append(result.Notes, fmt.Sprintf("The job was long, so one sample in %d was judged.", stride))
	}
	for i, a := range diagnose.Recording(&recording, diagnose.DefaultWindow) {
		result.GPUs = append(result.GPUs, GPU{recording.Tracks[i], a, gpus[i].usage, gpus[i].processes})
	}
	result.Phases = w.phases.judge(now, recording.Tracks)
	if w.phases.refused {
		result.Notes = append(result.Notes, fmt.Sprintf("Only the first %d names of phases were followed.", MaxPhases))
	}
	return result
}

// usedWith also holds for the parent of a used MIG instance, which has the power and the faults.
func (w *Watch) usedWith(g *followed) bool {
	return slices.ContainsFunc(w.gpus, func(other *followed) bool {
		return other.used && (other == g || other.track.Device.Parent == g.track.Device.ID())
	})
}

// Seen reports whether a process of the job showed on any GPU.
func (w *Watch) Seen() bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return slices.ContainsFunc(w.gpus, func(g *followed) bool { return g.used })
}
