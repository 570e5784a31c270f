package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/gpuwhy/gpuwhy/internal/report"
)

type reportFlags struct {
	files  fileFlags
	live   liveFlags
	triton []string
	gpus   selection
	failOn conditions
	html   htmlFile
	format formatFlags
}

func init() { commands = append(commands, newReportCommand) }

func newReportCommand() *cobra.Command {
	var f reportFlags
	command := &cobra.Command{
		Use:   "report [FILE|FOLDER...]",
		Short: "Judge the live GPUs, an nvidia-smi log, an nsys or PyTorch trace, or Triton's models",
		Example: `  gpuwhy report
  gpuwhy report --gpu 0,1 --duration 30s --html ticket.html
  gpuwhy report --fail-on critical,health-below-75
  gpuwhy report --columns timestamp,power.draw,utilization.gpu --power-limit 300 bare.csv
  gpuwhy report --json profile.nsys-rep
  gpuwhy report traces-of-all-ranks/
  gpuwhy report logs-of-all-nodes/
  gpuwhy report before.prom after.prom
  gpuwhy report --triton localhost:8002`,
		RunE: func(c *cobra.Command, paths []string) error {
			return f.run(c.Context(), c.OutOrStdout(), paths, c.Flags().Changed("triton"))
		},
	}
	flags := command.Flags()
	f.files.register(flags)
	f.live.register(flags)
	f.gpus.register(flags)
	f.failOn.register(command)
	f.html.register(flags)
	// Not a slice flag, whose errors would repeat a URL's password.
	flags.StringArrayVar(&f.triton, "triton", nil, "judge the models of the Triton server whose metrics are at this `URL`; may be repeated")
	f.format.register(flags)
	return command
}

// run reports on all that can be read, and then fails if anything could not.
func (f *reportFlags) run(ctx context.Context, out io.Writer, paths []string, triton bool) error {
	if err := cmp.Or(f.files.validate(paths...), f.html.validate(paths), f.format.validate()); err != nil {
		return err
	}
	switch {
	case f.live.duration < time.Second:
		return usageError{errors.New("--duration must be 1s or more")}
	case triton && len(paths) > 0:
		return usageError{errors.New("give --triton or files, not both")}
	case triton:
		done := showWaiting("Watching Triton", f.live.duration)
		serving, err := f.live.watchTriton(ctx, strings.Split(strings.Join(f.triton, ","), ","))
		done()
		return errors.Join(err, f.writeServing(out, serving))
	case len(paths) == 0:
		gpus, err := f.live.watch(ctx, f.gpus, f.files.window, f.forAPerson())
		return errors.Join(err, f.writeGPUs(out, gpus))
	}
	f.files.allGPUs = len(f.gpus) > 0
	return f.reportFiles(ctx, out, paths)
}

// forAPerson reports whether someone waits at a terminal for the text. A script gets a watch of fixed length.
func (f *reportFlags) forAPerson() bool {
	return f.format.isText() && !f.failOn.given() && term.IsTerminal(int(os.Stdout.Fd()))
}

func (f *reportFlags) writeGPUs(out io.Writer, gpus []report.GPU) error {
	if len(gpus) == 0 {
		return nil
	}
	gpus, err := choose(f.gpus, gpus, func(g report.GPU) int { return g.Identity.Index })
	if err != nil {
		return err
	}
	return f.write(out, report.OfGPUs(gpus))
}

func (f *reportFlags) writeServing(out io.Writer, serving *report.Serving) error {
	if serving == nil {
		return nil
	}
	if len(f.gpus) > 0 {
		return usageError{errors.New("--gpu chooses among GPUs, and Triton's report is about models")}
	}
	return f.write(out, serving.Document())
}

func (f *reportFlags) write(out io.Writer, d *report.Document) error {
	return errors.Join(f.format.renderer()(out, d), f.html.write(d), f.failOn.check(d.Outcomes))
}
