package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/job"
)

// session is the state of one watch.
type session struct {
	watch    *job.Watch
	recorder jobRecorder
	steps    job.StepFiles
}

// follow samples until it is asked to stop.
func (f *sessionFlags) follow(ctx context.Context, s *session, requests *json.Decoder, replies *json.Encoder) (job.Result, error) {
	m, err := f.start(ctx, s.watch.FindJob, s.takeRound)
	if err != nil {
		return job.Result{}, err
	}
	start, stopSteps := time.Now(), s.followSteps()
	replyErr := replies.Encode(sessionReply{Steps: f.steps})
	stop, err := s.serve(requests)
	end := time.Now()
	stopSteps()
	if err = errors.Join(replyErr, err, m.Stop(ctx)); err != nil {
		s.recorder.finish(gpu.Job{})
		return job.Result{}, err
	}
	result, source := s.watch.Finish(end), m.Snapshot()[0]
	result.Processes, result.Notes = s.steps.Processes, append(result.Notes, notesOn(source, f.driver)...)
	if source.Err != nil {
		result.Notes = append(result.Notes, "The driver failed before the end: "+source.Err.Error()+".")
	}
	ended := gpu.Job{End: stop.End, Duration: cmp.Or(stop.Duration, end.Sub(start))}
	for _, g := range result.GPUs {
		ended.GPUs = append(ended.GPUs, g.Device.ID())
	}
	s.recorder.finish(ended)
	return result, nil
}

// visibleDevices reads our own environment, which is the one that the job was given.
func visibleDevices() *job.Visible {
	if devices, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
		return &job.Visible{Devices: devices, Order: os.Getenv("CUDA_DEVICE_ORDER")}
	}
	return nil
}

func (s *session) takeRound(round []gpu.Observation) {
	if len(round) > 0 {
		s.watch.Take(round[0].Sample.Time, round)
		s.recorder.addRound(round)
	}
}

// stepsInterval lets a job take 8,000 steps a second before any is timed only with its neighbours.
const stepsInterval = 500 * time.Millisecond

// followSteps has a clock of its own, since rounds may be rare. Stop reads the last steps.
func (s *session) followSteps() (stop func()) {
	stopped := make(chan struct{})
	var reader sync.WaitGroup
	reader.Go(func() {
		for ticks, last := time.Tick(stepsInterval), false; !last; {
			select {
			case <-ticks:
			case <-stopped:
				last = true
			}
			groups := s.steps.Read()
			s.watch.AddSteps(groups)
			s.recorder.addSteps(groups)
		}
	})
	return func() { close(stopped); reader.Wait() }
}

// serve returns the request to stop.
func (s *session) serve(requests *json.Decoder) (sessionRequest, error) {
	for {
		var request sessionRequest
		switch err := requests.Decode(&request); {
		case err != nil || request.Stop:
			return request, err
		case request.Enter != nil:
			s.watch.Enter(time.Now(), *request.Enter)
		case request.Leave != nil:
			s.watch.Leave(time.Now(), *request.Leave)
		}
	}
}
