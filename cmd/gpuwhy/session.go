package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/history"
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
	jobsGPUs bool
}

type sessionRequest struct {
	Enter *string `json:"enter,omitempty"`
	Leave *string `json:"leave,omitempty"`
	Stop  bool    `json:"stop,omitempty"`
}

// The first reply says that sampling has begun, or why not. The second has the report.
type sessionReply struct {
	Error  string          `json:"error,omitempty"`
	Usage  bool            `json:"usage,omitempty"`
	Report json.RawMessage `json:"report,omitempty"`
	Text   string          `json:"text,omitempty"`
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
	command.Flags().BoolVar(&f.jobsGPUs, "jobs-gpus", false, "leave out the GPUs that no descendant of the parent uses")
	return command
}

func (f *sessionFlags) register(flags *pflag.FlagSet) {
	f.samplingFlags.register(flags, 500*time.Millisecond)
	f.history.register(flags)
}

func (f *sessionFlags) run(ctx context.Context, in io.Reader, replies *json.Encoder) error {
	if err := f.validate(); err != nil {
		return err
	}
	parent := os.Getppid()
	go exitWith(parent)
	f.host.Job = parent
	var isJobs func(int) bool
	if f.jobsGPUs {
		isJobs = func(pid int) bool { return job.Descends(pid, parent) }
	}
	// A scheduler signals every process of a job, whose report is still wanted.
	catchSignals()
	ctx = context.WithoutCancel(ctx)
	watch := job.NewWatch(time.Now())
	m, err := f.start(ctx,
		func(round []gpu.Observation) { watch.FindJob(round, isJobs) },
		func(round []gpu.Observation) {
			if len(round) > 0 {
				watch.Take(round[0].Sample.Time, round)
			}
		})
	if err != nil {
		return err
	}
	err = errors.Join(replies.Encode(sessionReply{}), serve(json.NewDecoder(in), watch))
	end := time.Now()
	if err = errors.Join(err, m.Stop(ctx)); err != nil {
		return err
	}
	result, source := watch.Finish(end), m.Snapshot()[0]
	result.Notes = append(result.Notes, notesOn(source, f.driver)...)
	if source.Err != nil {
		result.Notes = append(result.Notes, "The driver failed before the end: "+source.Err.Error()+".")
	}
	if f.jobsGPUs && !watch.Seen() {
		result.Notes = append(result.Notes, "No process of the job was seen on a GPU, as is usual in a container, so this may include others' work; --gpu narrows it.")
	}
	var text, object, warning strings.Builder
	var entries []history.Entry
	for _, g := range result.GPUs {
		entries = append(entries, history.Entry{Time: time.Now(), Device: g.Device, Samples: g.Samples, Assessment: g.Assessment})
	}
	f.history.store(ctx, &warning, entries...)
	summary := report.NewJob(result).Document()
	if err := errors.Join(render.Text(&text, summary), render.JSON(&object, summary)); err != nil {
		return err
	}
	return replies.Encode(sessionReply{Report: json.RawMessage(object.String()), Text: text.String(), Warning: warning.String()})
}

func serve(requests *json.Decoder, watch *job.Watch) error {
	for {
		var request sessionRequest
		switch err := requests.Decode(&request); {
		case err != nil || request.Stop:
			return err
		case request.Enter != nil:
			watch.Enter(time.Now(), *request.Enter)
		case request.Leave != nil:
			watch.Leave(time.Now(), *request.Leave)
		}
	}
}

// exitWith is needed where a worker that the parent forked keeps our input open.
func exitWith(parent int) {
	for os.Getppid() == parent {
		time.Sleep(250 * time.Millisecond)
	}
	os.Exit(exitFailure)
}
