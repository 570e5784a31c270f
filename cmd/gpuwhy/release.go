package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpuwhy/gpuwhy/internal/control"
)

func init() { commands = append(commands, newReleaseCommand, newResumeCommand) }

func newReleaseCommand() *cobra.Command {
	return controlCommand(control.Release, "The collector has let go of the GPUs. Run gpuwhy resume when it may take them again.", &cobra.Command{
		Use:     "release",
		Short:   "Make the running collector let go of the GPUs, for a reset",
		Example: "  sudo gpuwhy release && sudo nvidia-smi -i 3 --gpu-reset; sudo gpuwhy resume",
	})
}

func newResumeCommand() *cobra.Command {
	return controlCommand(control.Resume, "The collector is taking the GPUs again.", &cobra.Command{
		Use:   "resume",
		Short: "Let the running collector take the GPUs again, after a release",
	})
}

func controlCommand(ask func(context.Context, string) error, done string, command *cobra.Command) *cobra.Command {
	dir := command.Flags().String("control-dir", control.DefaultDir(), "the `folder` that the collector has as control_dir")
	timeout := command.Flags().Duration("timeout", 30*time.Second, "how long to wait for the collector")
	command.Args = cobra.NoArgs
	command.RunE = func(c *cobra.Command, _ []string) error {
		if *timeout <= 0 {
			return usageError{errors.New("--timeout must be more than 0")}
		}
		ctx, cancel := context.WithTimeout(c.Context(), *timeout)
		defer cancel()
		if err := ask(ctx, *dir); err != nil {
			return explainControl(err, *dir)
		}
		_, err := fmt.Fprintln(c.OutOrStdout(), done)
		return err
	}
	return command
}

func explainControl(err error, dir string) error {
	switch {
	case errors.Is(err, control.ErrStuck):
		return fmt.Errorf("%w, most likely as a call is stuck in the driver; its log has the cause. It keeps trying until gpuwhy resume; "+
			"a call that never returns takes a reboot", err)
	case errors.Is(err, control.ErrNoAnswer):
		return fmt.Errorf("%w yet, and the request stands; run this again to wait longer", err)
	case errors.Is(err, control.ErrNobody):
		err = fmt.Errorf("%w with %s as its control_dir", err, dir)
	}
	return fmt.Errorf("%w; run this as the collector's user, inside its container, or as root for the systemd service, or give --control-dir", err)
}
