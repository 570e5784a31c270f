package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
)

var recordingKind = outputKind{"--record", "recording", "run.csv", smilog.IsRecording}

// jobRecorder writes a job's recording, or nothing if it has no path. It is safe for concurrent use.
type jobRecorder struct {
	path string

	mutex  sync.Mutex
	file   *os.File
	writer *smilog.Writer
	err    error
	// held is the latest round, which carries the job's end if no other follows.
	held  []gpu.Observation
	steps gpu.Steps
}

func (r *jobRecorder) addSteps(groups []gpu.StepGroup) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, g := range groups {
		r.steps.Add(g, smilog.MaxRowSteps)
	}
}

func (r *jobRecorder) addRound(round []gpu.Observation) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.write(gpu.Job{})
	r.held = round
}

// write opens the file late, so that a job that cannot start costs no older recording.
func (r *jobRecorder) write(job gpu.Job) {
	if r.path == "" || r.held == nil || r.err != nil {
		return
	}
	if r.file == nil {
		if r.file, r.err = os.Create(r.path); r.err != nil {
			return
		}
		r.writer = smilog.NewWriter(r.file)
	}
	job.Steps, r.steps = r.steps, gpu.Steps{}
	r.err = r.writer.WriteJobRound(r.held, &job)
}

func (r *jobRecorder) finish(job gpu.Job) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.write(job)
	if r.file != nil {
		r.err = cmp.Or(r.err, r.file.Close())
	} else if r.path != "" {
		r.err = cmp.Or(r.err, errors.New("there was no sample"))
	}
}

// failure follows finish.
func (r *jobRecorder) failure() error {
	if r.err != nil {
		return fmt.Errorf("cannot write %s: %w", r.path, withoutPath(r.err))
	}
	return nil
}
