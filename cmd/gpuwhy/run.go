package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpuwhy/gpuwhy/internal/inert"
	"github.com/gpuwhy/gpuwhy/internal/job"
)

type runFlags struct {
	session sessionFlags
	json    bool
	output  string
	failOn  conditions
	saved   bool
}

func init() { commands = append(commands, newRunCommand) }

func newRunCommand() *cobra.Command {
	var f runFlags
	handedOn := pflag.NewFlagSet("session", pflag.ContinueOnError)
	command := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run a job, and say at its end where its GPU time and energy went",
		Example: `  gpuwhy run -- python train.py --epochs 3
  gpuwhy run --record before.csv --html before.html -- python train.py
  gpuwhy run --json --output gpu.json -- torchrun --nproc-per-node 8 train.py`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, argv []string) error { return f.run(handedOn, argv) },
	}
	f.session.register(handedOn)
	flags := command.Flags()
	flags.SetInterspersed(false) // what follows the job's name is the job's
	flags.AddFlagSet(handedOn)
	flags.BoolVar(&f.json, "json", false, "report as JSON")
	flags.StringVarP(&f.output, "output", "o", "", "write the report to this `file` (default: standard error)")
	f.failOn.register(command)
	return command
}

// How long the job waits for the first sample, and then we for the report.
const (
	startPatience  = 2 * time.Second
	reportPatience = 30 * time.Second
)

func (f *runFlags) run(handedOn *pflag.FlagSet, argv []string) error {
	if err := cmp.Or(f.session.validate(), f.checkFilesDiffer()); err != nil {
		return err
	}
	args := []string{"session", fmt.Sprint("--jobs-gpus=", !handedOn.Changed("gpu"))}
	handedOn.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			args = append(args, "--"+flag.Name+"="+flag.Value.String())
		}
	})
	signals := catchSignals()
	// The job may start before the session answers, so the folder is made here.
	folder, _ := job.NewStepsFolder() // without one the job runs with no steps
	_ = os.Setenv(job.StepsVariable, folder)
	end, reply, err := f.watch(startWatcher(append(args, "--steps="+folder)), argv, signals)
	job.RemoveStepsFolder(folder)
	if err != nil {
		return err
	}
	warnOfOlder(f.output, f.saved, "report")
	warnOfOlder(string(f.session.html), reply.Report != nil, "page")
	warnOfOlder(f.session.record, reply.Report != nil, "whole recording")
	var found error
	if f.failOn.given() && reply.Report == nil {
		found = errors.New("--fail-on cannot be checked with no report")
	} else {
		found = f.failOn.check(reply.Outcomes)
	}
	if end.status != 0 {
		return end.pass()
	}
	return found
}

// watch runs the job and writes the report, if there is one. Its error is a mistake of usage, with which no job starts.
func (f *runFlags) watch(watcher *watcherProcess, argv []string, signals <-chan os.Signal) (end jobEnd, reply sessionReply, _ error) {
	defer watcher.kill()
	first, began := watcher.await(startPatience, nil)
	if began && first.Usage {
		return end, reply, usageError{errors.New(first.Error)}
	} else if began && first.Error != "" {
		warn("the job runs unwatched", errors.New(first.Error))
		return runJob(argv, signals), reply, nil
	}
	end = runJob(argv, signals)
	if end.started {
		reply = watcher.finish(end, began, signals)
		warn("no report", f.write(reply))
	}
	return end, reply, nil
}

func (f *runFlags) checkFilesDiffer() error {
	var paths []string
	for _, path := range []string{f.output, f.session.record, string(f.session.html)} {
		whole, err := filepath.Abs(path)
		if path == "" || err != nil {
			continue
		}
		if slices.Contains(paths, whole) {
			return usageError{errors.New("--output, --record and --html each need a file of their own")}
		}
		paths = append(paths, whole)
	}
	return nil
}

// warnOfOlder keeps an earlier run's file from passing for this one's.
func warnOfOlder(path string, saved bool, content string) {
	if info, err := os.Stat(path); !saved && err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		warn(path, errors.New("what it holds is not this run's "+content))
	}
}

func warn(consequence string, err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, inert.Line("gpuwhy: "+consequence+": "+err.Error()))
	}
}

func (f *runFlags) write(reply sessionReply) error {
	if reply.Error != "" {
		return errors.New(reply.Error)
	}
	fmt.Fprint(os.Stderr, reply.Warning)
	content := []byte(reply.Text)
	if f.json {
		var indented bytes.Buffer
		if err := json.Indent(&indented, reply.Report, "", "  "); err != nil {
			return err
		}
		content = append(indented.Bytes(), '\n')
	}
	if f.output != "" {
		err := os.WriteFile(f.output, content, 0o666)
		if warn("the report follows here", err); err == nil {
			f.saved = true
			return nil
		}
	}
	_, err := os.Stderr.Write(content)
	return err
}

// watcherProcess is a session, seen from its parent.
type watcherProcess struct {
	*exec.Cmd
	requests *json.Encoder
	replies  chan sessionReply
}

func startWatcher(args []string) *watcherProcess {
	w := &watcherProcess{Cmd: exec.Command("/proc/self/exe", args...), replies: make(chan sessionReply, 3)}
	w.Args[0], w.SysProcAttr = "gpuwhy", &syscall.SysProcAttr{Setsid: true} // out of reach of the terminal's signals
	in, inErr := w.StdinPipe()
	out, outErr := w.StdoutPipe()
	if err := errors.Join(inErr, outErr, w.Start()); err != nil {
		w.replies <- sessionReply{Error: err.Error()}
		return w
	}
	w.requests = json.NewEncoder(in)
	go func() {
		for decoder := json.NewDecoder(out); ; {
			var reply sessionReply
			if err := decoder.Decode(&reply); err != nil {
				w.replies <- sessionReply{Error: "the process that watched the GPUs died"}
				return
			}
			w.replies <- reply
		}
	}()
	return w
}

func (w *watcherProcess) await(patience time.Duration, signals <-chan os.Signal) (sessionReply, bool) {
	for timeout := time.After(patience); ; {
		select {
		case reply := <-w.replies:
			return reply, true
		case <-timeout:
			return sessionReply{Error: "the driver did not answer in " + patience.String()}, false
		case s := <-signals:
			if slices.Contains([]os.Signal{syscall.SIGINT, syscall.SIGTERM}, s) {
				// It may be our copy of the one that ended the job.
				timeout, signals = time.After(startPatience), nil
			}
		}
	}
}

func (w *watcherProcess) finish(end jobEnd, began bool, signals <-chan os.Signal) sessionReply {
	_ = w.requests.Encode(sessionRequest{Stop: true, End: end.way(), Duration: end.duration}) // if it is dead, the next reply says so
	if !began {
		if first, _ := w.await(startPatience, signals); first.Error != "" {
			return first
		}
	}
	reply, _ := w.await(reportPatience, signals)
	return reply
}

// kill does not wait: a process that is stuck in the driver cannot die.
func (w *watcherProcess) kill() {
	if w.Process != nil {
		_ = w.Process.Kill() // it may be gone
	}
}
