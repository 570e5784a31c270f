package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/gpuwhy/gpuwhy/internal/report"
)

type reportFlags struct {
	files   fileFlags
	live    liveFlags
	servers serverFlags
	gpus    selection
	failOn  conditions
	html    htmlFile
	format  formatFlags
	// unread names the inputs that failed, for the page, which is read without the standard error.
	unread []string
}

func init() { commands = append(commands, newReportCommand) }

func newReportCommand() *cobra.Command {
	var f reportFlags
	command := &cobra.Command{
		Use:   "report [FILE|FOLDER...]",
		Short: "Judge the live GPUs, an nvidia-smi log, an nsys or PyTorch trace, or an inference server's models",
		Example: `  gpuwhy report
  gpuwhy report --gpu 0,1 --duration 30s --html ticket.html
  gpuwhy report --fail-on critical,health-below-75
  gpuwhy report --columns timestamp,power.draw,utilization.gpu --power-limit 300 bare.csv
  gpuwhy report --json profile.nsys-rep
  gpuwhy report traces-of-all-ranks/
  gpuwhy report logs-of-all-nodes/
  gpuwhy report before.prom after.prom
  gpuwhy report --server localhost:8000`,
		RunE: func(c *cobra.Command, paths []string) error {
			return f.run(c.Context(), c.OutOrStdout(), paths)
		},
	}
	flags := command.Flags()
	f.files.register(flags)
	f.live.register(flags)
	f.gpus.register(flags)
	f.failOn.register(command)
	f.html.register(flags)
	f.servers.register(flags, "judge the models of")
	f.format.register(flags)
	return command
}

// run reports on all that can be read, and then fails if anything could not.
func (f *reportFlags) run(ctx context.Context, out io.Writer, paths []string) error {
	if err := cmp.Or(f.files.validate(paths...), f.html.validate(paths), f.format.validate()); err != nil {
		return err
	}
	switch {
	case f.live.duration < time.Second:
		return usageError{errors.New("--duration must be 1s or more")}
	case f.servers.given() && len(paths) > 0:
		return usageError{errors.New("give " + f.servers.name() + " or files, not both")}
	case f.servers.given():
		return f.reportServers(ctx, out)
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
	d.Sections[0].Unread = f.unread
	return errors.Join(f.format.renderer()(out, d), f.html.write(d), f.failOn.check(d.Outcomes))
}

func messagesOf(err error) (messages []string) {
	if err != nil {
		for _, failure := range unjoin(err) {
			messages = append(messages, failure.Error())
		}
	}
	return messages
}
