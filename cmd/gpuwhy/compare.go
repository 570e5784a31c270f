package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/report/render"
)

type compareFlags struct {
	fileFlags
	json   bool
	failOn string
	html   htmlFile
}

func init() { commands = append(commands, newCompareCommand) }

func newCompareCommand() *cobra.Command {
	var f compareFlags
	command := &cobra.Command{
		Use:   "compare BEFORE AFTER",
		Short: "Say what changed between two recorded runs, traces or nvidia-smi logs",
		Example: `  gpuwhy compare --fail-on slower before.csv after.csv
  gpuwhy compare baseline.nsys-rep tuned.nsys-rep
  gpuwhy compare --html change.html eager.pt.trace.json compiled.pt.trace.json
  gpuwhy compare --json monday.csv tuesday.csv`,
		Args: cobra.ExactArgs(2),
		RunE: func(c *cobra.Command, paths []string) error { return f.run(c.Context(), c.OutOrStdout(), paths) },
	}
	f.register(command.Flags())
	f.html.register(command.Flags())
	command.Flags().BoolVar(&f.json, "json", false, "print JSON: an object for one GPU, an array for several")
	command.Flags().StringVar(&f.failOn, "fail-on", "", "exit with 3 if this `condition` holds: slower")
	_ = command.RegisterFlagCompletionFunc("fail-on", cobra.FixedCompletions([]string{report.Slower}, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return command
}

func (f *compareFlags) run(ctx context.Context, out io.Writer, paths []string) error {
	if err := cmp.Or(f.validate(paths...), f.html.validate(paths)); err != nil {
		return err
	}
	if f.failOn != "" && !strings.EqualFold(f.failOn, report.Slower) {
		return usageError{errors.New("compare's --fail-on takes only slower")}
	}
	before, beforeErr := f.judge(ctx, paths[0])
	after, afterErr := f.judge(ctx, paths[1])
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return err
	}
	if before.Capture != nil && after.Capture != nil {
		return errors.New("these are Triton captures; gpuwhy report BEFORE AFTER judges the time between them")
	}
	if before.recording.Profiled != after.recording.Profiled || before.Capture != nil || after.Capture != nil {
		return fmt.Errorf("%s (%s) and %s (%s) hold different evidence; compare two nsys reports or two PyTorch traces, or two nvidia-smi logs", paths[0], before.Kind, paths[1], after.Kind)
	}
	comparisons, err := report.Compare(before.gpus, after.gpus)
	if err != nil {
		return fmt.Errorf("%s and %s: %w", paths[0], paths[1], err)
	}
	write := render.Text
	if f.json {
		write = render.JSON
	}
	document := report.OfComparisons(comparisons)
	return errors.Join(write(out, document), f.html.write(document), f.check(comparisons[0].Speed))
}

// check does not pass a speed that is unknown.
func (f *compareFlags) check(speed report.Speed) error {
	switch {
	case f.failOn != "" && speed.Change == report.UnknownSpeed:
		return errors.New("--fail-on asks for the speed, which is " + speed.Detail)
	case f.failOn != "" && speed.Change == report.Slower:
		fmt.Fprintln(os.Stderr, "Failed:", speed.Detail)
		return exitStatus(exitFound)
	}
	return nil
}
