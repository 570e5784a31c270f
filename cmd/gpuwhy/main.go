// Command gpuwhy says why a GPU is slow and what to change.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/version"
)

const (
	exitFailure = 1 // the input or the driver
	exitUsage   = 2
)

// usageError is a mistake in the command line.
type usageError struct{ error }

// commands holds the subcommands. Each adds itself, in its own file.
var commands []func() *cobra.Command

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends a read that is blocked

	// Whatever cobra refuses before a command starts is a matter of usage.
	started := false
	root := &cobra.Command{
		Use:           "gpuwhy",
		Short:         "Say why a GPU is slow and what to change",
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
	for _, failure := range unjoin(err) {
		fmt.Fprintln(os.Stderr, "Error:", report.Printable(failure.Error()))
	}
	if !started || errors.As(err, new(usageError)) {
		return exitUsage
	}
	return exitFailure
}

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
