package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpuwhy/gpuwhy/internal/history"
	"github.com/gpuwhy/gpuwhy/internal/inert"
)

// historyFlags says where the history is.
type historyFlags struct{ path string }

func (f *historyFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.path, "history", "", "the `path` of the history, or off (default: $GPUWHY_HISTORY, else ~/.local/state/gpuwhy/history.sqlite)")
}

func (f *historyFlags) resolved() string { return cmp.Or(f.path, history.DefaultPath()) }

// store keeps entries of live GPUs, even after an interrupt. A failure is only a warning.
func (f *historyFlags) store(ctx context.Context, warnings io.Writer, entries ...history.Entry) {
	storeInHistory(ctx, f.resolved(), warnings, (*history.Store).Add, entries)
}

// storeScores does the same for benchmarks.
func (f *historyFlags) storeScores(ctx context.Context, warnings io.Writer, runs ...history.Scores) {
	storeInHistory(ctx, f.resolved(), warnings, (*history.Store).AddScores, runs)
}

func storeInHistory[T any](ctx context.Context, path string, warnings io.Writer, add func(*history.Store, context.Context, ...T) error, items []T) {
	if path == history.Off || len(items) == 0 {
		return
	}
	ctx = context.WithoutCancel(ctx)
	store, err := history.Open(ctx, path)
	if err == nil {
		err = errors.Join(add(store, ctx, items...), store.Close())
	}
	if err != nil {
		_, _ = fmt.Fprintln(warnings, "Warning: not stored:", inert.Line(err.Error()))
	}
}

const (
	defaultHistoryDays = 7
	mostHistoryDays    = 36500
)

func (f *historyFlags) read(ctx context.Context, gpus selection, days int) ([]history.GPU, error) {
	if f.resolved() == history.Off {
		return []history.GPU{}, nil
	}
	store, err := history.OpenExisting(ctx, f.resolved())
	if errors.Is(err, fs.ErrNotExist) {
		return []history.GPU{}, nil
	} else if err != nil {
		return nil, err
	}
	found, err := store.Read(ctx, history.Query{GPUs: gpus, Since: time.Now().AddDate(0, 0, -min(days, mostHistoryDays))})
	return found, errors.Join(err, store.Close())
}

// historyText is what gpuwhy history prints. It can take a second on a large history.
func historyText(ctx context.Context, f historyFlags, gpus selection, days int) (string, error) {
	found, err := f.read(ctx, gpus, days)
	switch {
	case err != nil:
		return "", err
	case f.resolved() == history.Off:
		return "The history is off; give --history PATH or set GPUWHY_HISTORY.\n", nil
	case len(found) > 0:
		return history.Text(found), nil
	}
	of := ""
	if len(gpus) > 0 {
		of = " of GPU " + gpus.String()
	}
	return fmt.Sprintf("No history%s for the last %s in %s.\ngpuwhy report, run and benchmark add to it.\n",
		of, english.Plural(days, "day", ""), inert.Line(f.resolved())), nil
}

type historyCommand struct {
	historyFlags
	gpus    selection
	days    int
	json    bool
	nvsonar string
}

const nvsonarHistory = "~/.nvsonar/history"

func init() { commands = append(commands, newHistoryCommand) }

func newHistoryCommand() *cobra.Command {
	var f historyCommand
	command := &cobra.Command{
		Use:   "history",
		Short: "Show each GPU's health over time, and what has got worse",
		Example: `  gpuwhy history
  gpuwhy history --gpu 0 --days 90
  gpuwhy history --import-nvsonar
  gpuwhy history --import-nvsonar /backup/nvsonar/history --days 365`,
		Args: func(c *cobra.Command, args []string) error {
			// A flag whose value is optional takes it only after "=".
			if len(args) > 0 && f.nvsonar == nvsonarHistory {
				f.nvsonar, args = args[0], args[1:]
			}
			return cobra.NoArgs(c, args)
		},
		RunE: func(c *cobra.Command, _ []string) error { return f.run(c.Context(), c.OutOrStdout(), c.ErrOrStderr()) },
	}
	flags := command.Flags()
	f.register(flags)
	f.gpus.register(flags)
	flags.IntVar(&f.days, "days", defaultHistoryDays, "how many days to show; degradation is judged on all that is stored")
	flags.BoolVar(&f.json, "json", false, "print JSON: an array of GPUs")
	flags.StringVar(&f.nvsonar, "import-nvsonar", "", "first add NVSonar's history from this `folder`")
	flags.Lookup("import-nvsonar").NoOptDefVal = nvsonarHistory
	return command
}

func (f *historyCommand) run(ctx context.Context, out, notes io.Writer) error {
	if f.days < 0 {
		return usageError{errors.New("--days must not be negative")}
	}
	if f.nvsonar != "" {
		if err := f.importNVSonar(ctx, notes); err != nil {
			return err
		}
	}
	if f.json {
		found, err := f.read(ctx, f.gpus, f.days)
		if err != nil {
			return err
		}
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(found)
	}
	text, err := historyText(ctx, f.historyFlags, f.gpus, f.days)
	if err == nil {
		_, err = io.WriteString(out, text)
	}
	return err
}

func (f *historyCommand) importNVSonar(ctx context.Context, notes io.Writer) error {
	if f.resolved() == history.Off {
		return usageError{errors.New("the history is off, so there is nothing to import into; give --history PATH")}
	}
	if inHome, ok := strings.CutPrefix(f.nvsonar, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return err
		}
		f.nvsonar = filepath.Join(home, inHome)
	}
	files, err := history.NVSonarFiles(f.nvsonar)
	if err != nil {
		return err
	}
	store, err := history.Open(ctx, f.resolved())
	if err != nil {
		return err
	}
	in, err := store.ImportNVSonar(ctx, files)
	for _, problem := range in.Problems {
		_, _ = fmt.Fprintln(notes, "Warning:", inert.Line(problem))
	}
	if err := errors.Join(err, store.Close()); err != nil {
		return err
	}
	_, _ = fmt.Fprintf(notes, "Read %s of NVSonar's. Lines: %d added, %d already there, %d left out by the retention, %d bad.\n",
		english.Plural(in.Files, "file", ""), in.Added, in.Present, in.Pruned, in.Bad)
	if in.Bad > 0 && in.Added+in.Present+in.Pruned == 0 {
		return fmt.Errorf("no line in %s can be read", f.nvsonar)
	}
	return nil
}
