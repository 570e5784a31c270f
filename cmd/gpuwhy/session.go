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

// exitWith is needed where a worker that the parent forked keeps our input open.
func exitWith(parent int, stepsFolder string) {
	for os.Getppid() == parent {
		time.Sleep(250 * time.Millisecond)
	}
	job.RemoveStepsFolder(stepsFolder)
	os.Exit(exitFailure)
}
