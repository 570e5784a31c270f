package main

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpuwhy/gpuwhy/internal/input"
	"github.com/gpuwhy/gpuwhy/internal/report"
)

type reportFlags struct {
	files  fileFlags
	live   liveFlags
	triton []string
	json   bool
	html   htmlFile
}

func init() { commands = append(commands, newReportCommand) }

func newReportCommand() *cobra.Command {
	var f reportFlags
	command := &cobra.Command{
		Use:   "report [FILE...]",
		Short: "Judge the live GPUs, an nvidia-smi log, an nsys report or Triton's models",
		Example: `  gpuwhy report
  gpuwhy report gpu.csv
  gpuwhy report --columns timestamp,power.draw,utilization.gpu --power-limit 300 bare.csv
  gpuwhy report --json profile.nsys-rep
  gpuwhy report before.prom after.prom
  gpuwhy report --triton localhost:8002`,
		RunE: func(c *cobra.Command, paths []string) error {
			return f.run(c.Context(), c.OutOrStdout(), paths, c.Flags().Changed("triton"))
		},
	}
	f.files.register(command.Flags())
	f.live.register(command.Flags())
	f.html.register(command.Flags())
	// Not a slice flag, whose errors would repeat a URL's password.
	command.Flags().StringArrayVar(&f.triton, "triton", nil, "judge the models of the Triton server whose metrics are at this `URL`; may be repeated")
	command.Flags().BoolVar(&f.json, "json", false, "print JSON: an object for one GPU or for Triton, an array for several GPUs")
	return command
}

// run reports on all that can be read, and then fails if anything could not.
func (f *reportFlags) run(ctx context.Context, out io.Writer, paths []string, triton bool) error {
	if err := errors.Join(f.files.validate(), f.html.validate(paths)); err != nil {
		return err
	}
	switch {
	case f.live.duration < time.Second:
		return usageError{errors.New("--duration must be 1s or more")}
	case triton && len(paths) > 0:
		return usageError{errors.New("give --triton or files, not both")}
	case triton:
		serving, err := f.live.watchTriton(ctx, strings.Split(strings.Join(f.triton, ","), ","))
		return errors.Join(err, f.writeServing(out, serving))
	case len(paths) == 0:
		gpus, err := f.live.watch(ctx)
		return errors.Join(err, f.writeGPUs(out, gpus))
	}
	return f.reportFiles(ctx, out, paths)
}

func (f *reportFlags) reportFiles(ctx context.Context, out io.Writer, paths []string) error {
	var gpus []report.GPU
	var captures []*input.File
	var failures []error
	for _, path := range paths {
		switch file, err := input.Read(ctx, path, f.files.Options); {
		case err != nil:
			failures = append(failures, err)
		case file.Kind == input.Capture:
			captures = append(captures, file)
		default:
			gpus = append(gpus, f.files.judge(path, file)...)
		}
	}
	switch {
	case len(captures) == 0:
		failures = append(failures, f.writeGPUs(out, gpus))
	case len(gpus) > 0:
		failures = append(failures, usageError{errors.New("give Triton captures or GPU recordings, not both")})
	case len(failures) == 0: // without one of its captures, an interval would be another
		return f.writeServing(out, judgeCaptures(paths, captures, f.files.Log.Interval))
	}
	return errors.Join(failures...)
}

func (f *reportFlags) writeGPUs(out io.Writer, gpus []report.GPU) (err error) {
	defer func() { err = errors.Join(err, f.html.writeGPUs(gpus)) }()
	switch {
	case len(gpus) == 0:
		return nil
	case f.json:
		return report.WriteJSON(out, gpus)
	}
	return report.WriteText(out, gpus)
}

func (f *reportFlags) writeServing(out io.Writer, serving *report.Serving) (err error) {
	defer func() { err = errors.Join(err, f.html.writeServing(serving)) }()
	switch {
	case serving == nil:
		return nil
	case f.json:
		return serving.WriteJSON(out)
	}
	return serving.WriteText(out)
}
