// Command gpuwhy says why a GPU is slow and what to change.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gpuwhy/gpuwhy/internal/inert"
	"github.com/gpuwhy/gpuwhy/internal/version"
)

const (
	exitFailure = 1 // the input or the driver
	exitUsage   = 2
	exitFound   = 3 // what --fail-on names
)

// usageError is a mistake in the command line.
type usageError struct{ error }

// exitStatus ends the program with a status, after all has been said.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// commands holds the subcommands. Each adds itself, in its own file.
var commands []func() *cobra.Command

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), heeded(os.Interrupt, syscall.SIGTERM)...)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends a read that is blocked

	// Whatever cobra refuses before a command starts is a matter of usage.
	started := false
	root := &cobra.Command{
		Use:   "gpuwhy",
		Short: "Say why a GPU is slow and what to change",
		Example: `  gpuwhy                          # the live view
  gpuwhy --replay gpu.csv         # the same, on a recording
  gpuwhy report                   # a verdict on each GPU, now
  gpuwhy run -- python train.py   # where a job's GPU time went
  gpuwhy report profile.nsys-rep  # which kernel is to blame
  gpuwhy fleet --prometheus URL   # last week's lost GPU hours
  gpuwhy doctor                   # what can be read on this machine`,
		Version:       version.Number,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("gpuwhy {{.Version}}\n")
	root.DisableSuggestions = true
	addView(root)
	for _, newCommand := range commands {
		root.AddCommand(newCommand())
	}
	for _, command := range append(root.Commands(), root) {
		work := command.RunE
		command.RunE = func(c *cobra.Command, args []string) error {
			started = true
			return work(c, args)
		}
	}

	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	status, failed := exitStatus(0), false
	for _, failure := range unjoin(err) {
		if !errors.As(failure, &status) {
			fmt.Fprintln(os.Stderr, "Error:", inert.Line(failure.Error()))
			failed = true
		}
	}
	switch {
	case !started || errors.As(err, new(usageError)):
		return exitUsage
	case failed:
		return exitFailure
	}
	return int(status)
}

// heeded leaves out the signals that we were started to ignore, as under nohup, so that a job inherits that.
func heeded(signals ...os.Signal) []os.Signal { return slices.DeleteFunc(signals, signal.Ignored) }

// unjoin undoes errors.Join, which puts each error on a line.
func unjoin(err error) (all []error) {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || errors.Join(joined.Unwrap()...).Error() != err.Error() {
		return []error{err}
	}
	for _, part := range joined.Unwrap() {
		all = append(all, unjoin(part)...)
	}
	return all
}
