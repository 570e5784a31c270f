package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpuwhy/gpuwhy/internal/input"
	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/report/render"
)

type compareFlags struct {
	fileFlags
	json          bool
	failOn        string
	html          htmlFile
	intervalAfter time.Duration
}

func init() { commands = append(commands, newCompareCommand) }

func newCompareCommand() *cobra.Command {
	var f compareFlags
	command := &cobra.Command{
		Use:   "compare BEFORE AFTER",
		Short: "Say what changed between two recorded runs, traces, logs or load tests of a server",
		Example: `  gpuwhy compare --fail-on slower before.csv after.csv
  gpuwhy compare baseline.nsys-rep tuned.nsys-rep
  gpuwhy compare --html change.html eager.pt.trace.json compiled.pt.trace.json
  gpuwhy compare --interval 62s --interval-after 23s old-1.prom old-2.prom new-1.prom new-2.prom
  gpuwhy compare --json monday.csv tuesday.csv`,
		Args: func(c *cobra.Command, paths []string) error {
			if len(paths) == 4 { // two pairs of captures
				return nil
			}
			return cobra.ExactArgs(2)(c, paths)
		},
		RunE: func(c *cobra.Command, paths []string) error { return f.run(c.Context(), c.OutOrStdout(), paths) },
	}
	f.register(command.Flags())
	f.html.register(command.Flags())
	command.Flags().DurationVar(&f.intervalAfter, "interval-after", 0, "the time between the captures of the second load test (default: --interval)")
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
	before, beforeErr := f.judgeSide(ctx, paths[:len(paths)/2])
	after, afterErr := f.judgeSide(ctx, paths[len(paths)/2:])
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return err
	}
	switch was, is := before.evidence(), after.evidence(); {
	case was == captured && is == captured:
		return f.compareLoadTests(out, before.captures, after.captures)
	case len(paths) > 2:
		return usageError{errors.New("four files are two pairs of a server's captures; for anything else give two files, or two folders")}
	case was != is || was == mixed:
		return fmt.Errorf("%s (%s) and %s (%s) hold different evidence; compare two nsys reports or two PyTorch traces, two nvidia-smi logs, or two load tests",
			paths[0], was, paths[1], is)
	}
	comparisons, err := report.Compare(before.allGPUs(), after.allGPUs())
	if err != nil {
		return fmt.Errorf("%s and %s: %w", paths[0], paths[1], err)
	}
	return errors.Join(f.write(out, report.OfComparisons(comparisons)), f.check(comparisons[0].Speed))
}

func (f *compareFlags) judgeSide(ctx context.Context, paths []string) (*fileSet, error) {
	entries, err := input.List(paths)
	set := f.judgeFiles(ctx, entries, false)
	if err = errors.Join(err, errors.Join(set.failures...)); err == nil && len(set.names)+len(set.captures) == 0 {
		err = fmt.Errorf("%s: no file there holds readings of GPUs; name one to see what it lacks", paths[0])
	}
	return set, err
}

const captured, mixed = "a server's metrics", "files of several kinds"

func (s *fileSet) evidence() string {
	profiled := slices.Collect(maps.Values(s.kinds))
	switch {
	case len(profiled) == 0:
		return captured
	case !slices.Contains(profiled, false):
		return "a profile"
	case !slices.Contains(profiled, true):
		return "a log"
	}
	return mixed
}

func (f *compareFlags) write(out io.Writer, d *report.Document) error {
	write := render.Text
	if f.json {
		write = render.JSON
	}
	return errors.Join(write(out, d), f.html.write(d))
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
