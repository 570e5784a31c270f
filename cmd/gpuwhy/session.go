package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/history"
	"github.com/gpuwhy/gpuwhy/internal/inert"
	"github.com/gpuwhy/gpuwhy/internal/job"
	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/report/render"
)

// A session watches the GPUs for its parent, gpuwhy run or the Python package, in
// a process of its own: a crash in the driver's library cannot take the job along.
// It reads requests and writes replies, as JSON, one a line.
type sessionFlags struct {
	samplingFlags
	history  historyFlags
	record   string
	html     htmlFile
	jobsGPUs bool
	steps    string
}

type sessionRequest struct {
	Enter *string `json:"enter,omitempty"`
	Leave *string `json:"leave,omitempty"`
	Stop  bool    `json:"stop,omitempty"`
	// End and Duration come with Stop. With no Duration, the job took as long as the session.
	End      gpu.JobEnd    `json:"end,omitempty"`
	Duration time.Duration `json:"duration,omitempty"`
}

// The first reply says that sampling has begun, or why not. The second has the report.
type sessionReply struct {
	Error string `json:"error,omitempty"`
	Usage bool   `json:"usage,omitempty"`
	// Steps is the folder for the job's steps.
	Steps    string           `json:"steps,omitempty"`
	Outcomes []report.Outcome `json:"outcomes,omitempty"`
	Report   json.RawMessage  `json:"report,omitempty"`
	Text     string           `json:"text,omitempty"`
	// Warning is for standard error, wherever the report goes.
	Warning string `json:"warning,omitempty"`
}

func init() { commands = append(commands, newSessionCommand) }

func newSessionCommand() *cobra.Command {
	var f sessionFlags
	command := &cobra.Command{Use: "session", Hidden: true, Args: cobra.NoArgs, RunE: func(c *cobra.Command, _ []string) error {
		replies := json.NewEncoder(c.OutOrStdout())
		if err := f.run(c.Context(), c.InOrStdin(), replies); err != nil {
			return errors.Join(replies.Encode(sessionReply{Error: err.Error(), Usage: errors.As(err, new(usageError))}), exitStatus(exitFailure))
		}
		return nil
	}}
	f.register(command.Flags())
	command.Flags().BoolVar(&f.jobsGPUs, "jobs-gpus", false, "leave out the GPUs that are not the job's")
	command.Flags().StringVar(&f.steps, "steps", "", "the `folder` for the job's steps (default: a new one)")
	return command
}

func (f *sessionFlags) register(flags *pflag.FlagSet) {
	f.samplingFlags.register(flags, 500*time.Millisecond)
	f.history.register(flags)
	f.html.register(flags)
	flags.StringVar(&f.record, "record", "", "also save the readings, the steps and the job's end to this `file`, for compare and report")
}

func (f *sessionFlags) validate() error {
	return cmp.Or(f.samplingFlags.validate(), f.html.validate(nil), recordingKind.validate(f.record, nil))
}

// session is the state of one watch.
type session struct {
	watch    *job.Watch
	recorder jobRecorder
	steps    job.StepFiles
}

func (f *sessionFlags) run(ctx context.Context, in io.Reader, replies *json.Encoder) error {
	if err := f.validate(); err != nil {
		return err
	}
	// A scheduler signals every process of a job, whose report is still wanted.
	catchSignals()
	ctx = context.WithoutCancel(ctx)
	if f.steps == "" {
		f.steps, _ = job.NewStepsFolder() // without one there are no steps
	}
	parent := os.Getppid() // the root of the job's processes: gpuwhy run, or the Python script
	f.host.Job = parent
	go exitWith(parent, f.steps)
	s := &session{watch: job.NewWatch(time.Now()), recorder: jobRecorder{path: f.record}, steps: job.StepFiles{Folder: f.steps}}
	if f.jobsGPUs {
		s.watch.Narrow(func(pid int) bool { return job.Descends(pid, parent) }, visibleDevices())
	}
	result, err := f.follow(ctx, s, json.NewDecoder(in), replies)
	job.RemoveStepsFolder(f.steps) // before the reply, upon which we are killed
	if err != nil {
		return err
	}
	var text, object, warning strings.Builder
	var entries []history.Entry
	for _, g := range result.GPUs {
		entries = append(entries, history.Entry{Time: time.Now(), Device: g.Device, Samples: g.Samples, Assessment: g.Assessment})
	}
	f.history.store(ctx, &warning, entries...)
	summary := report.NewJob(result).Document()
	for _, err := range []error{s.recorder.failure(), f.html.write(summary)} {
		if err != nil {
			fmt.Fprintln(&warning, inert.Line("gpuwhy: "+err.Error()))
		}
	}
	if err := errors.Join(render.Text(&text, summary), render.JSON(&object, summary)); err != nil {
		return err
	}
	return replies.Encode(sessionReply{Report: json.RawMessage(object.String()), Text: text.String(), Warning: warning.String(), Outcomes: summary.Outcomes})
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

// exitWith is needed where a worker that the parent forked keeps our input open.
func exitWith(parent int, stepsFolder string) {
	for os.Getppid() == parent {
		time.Sleep(250 * time.Millisecond)
	}
	job.RemoveStepsFolder(stepsFolder)
	os.Exit(exitFailure)
}
