package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpuwhy/gpuwhy/internal/inert"
)

type runFlags struct {
	session sessionFlags
	json    bool
	output  string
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
	return command
}

// How long the job waits for the first sample, and then we for the report.
const (
	startPatience  = 2 * time.Second
	reportPatience = 30 * time.Second
)

func (f *runFlags) run(handedOn *pflag.FlagSet, argv []string) error {
	if err := f.session.validate(); err != nil {
		return err
	}
	args := []string{"session"}
	handedOn.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			args = append(args, "--"+flag.Name+"="+flag.Value.String())
		}
	})
	if len(f.session.gpus) == 0 {
		args = append(args, "--jobs-gpus")
	}
	signals := catchSignals()
	watcher := startWatcher(args)
	defer watcher.kill()
	first, began := watcher.await(startPatience, nil)
	if began && first.Usage {
		return usageError{errors.New(first.Error)}
	} else if began && first.Error != "" {
		warn("the job runs unwatched", errors.New(first.Error))
		end := runJob(argv, signals)
		f.warnOfOlderReport()
		return end.pass()
	}
	end := runJob(argv, signals)
	if end.started {
		warn("no report", f.write(watcher.finish(began, signals)))
	}
	watcher.kill()
	f.warnOfOlderReport()
	return end.pass()
}

// warnOfOlderReport keeps an earlier run's file from passing for this one's.
func (f *runFlags) warnOfOlderReport() {
	if info, err := os.Stat(f.output); !f.saved && err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		warn(f.output, errors.New("what it holds is not this run's report"))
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

func (w *watcherProcess) finish(began bool, signals <-chan os.Signal) sessionReply {
	_ = w.requests.Encode(sessionRequest{Stop: true}) // if it is dead, the next reply says so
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
