package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/gpuwhy/gpuwhy/internal/fleet"
	"github.com/gpuwhy/gpuwhy/internal/report"
)

func init() { commands = append(commands, newFleetCommand, newJobCommand) }

// ledgerFlags is what fleet and job share.
type ledgerFlags struct {
	prometheus prometheusFlags
	prices     priceFlag
	html       htmlFile
	format     formatFlags
}

func (f *ledgerFlags) register(command *cobra.Command) {
	flags := command.Flags()
	f.prometheus.register(flags)
	flags.Var(&f.prices, "price", "the price of a GPU hour, as `MODEL=AMOUNT` with words of the model's name, or an amount alone for all others; may be repeated")
	f.html.register(flags)
	f.format.registerOnly(flags, map[string]string{"json": "print JSON", "csv": "print CSV: a row for each owner, model and use"})
}

func (f *ledgerFlags) run(ctx context.Context, out io.Writer, read func(fleet.Query) (*report.Document, error)) error {
	query, err := f.prometheus.query()
	if err := errors.Join(err, f.html.validate(nil), f.format.validate()); err != nil {
		return err
	}
	debug.SetGCPercent(200) // a step leaves much garbage and little else: this saves a seventh of the CPU time for 40 MiB
	done := showShare("Reading "+query.Client.Name, &query.Progress)
	document, err := read(query)
	if done(); ctx.Err() != nil {
		return errInterrupted
	} else if err != nil {
		return err
	}
	return errors.Join(f.format.renderer()(out, document), f.html.write(document))
}

func newFleetCommand() *cobra.Command {
	var f ledgerFlags
	command := &cobra.Command{
		Use:   "fleet --prometheus URL",
		Short: "Say where a fleet's GPU hours went, whose they were and what to fix first, from dcgm-exporter's series or gpuwhy's",
		Example: `  gpuwhy fleet --prometheus localhost:9090 --since 7d
  gpuwhy fleet --prometheus https://mimir/prometheus --header 'X-Scope-OrgID: ml' --selector 'cluster="a"'
  gpuwhy fleet --prometheus localhost:9090 --price H100=2.50 --price 1 --csv`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 { // it may be a URL with a password
				return errors.New("fleet takes no argument; give the server as --prometheus URL")
			}
			return nil
		},
		RunE: func(c *cobra.Command, _ []string) error {
			return f.run(c.Context(), c.OutOrStdout(), func(q fleet.Query) (*report.Document, error) {
				ledger, err := fleet.Read(c.Context(), q)
				if err != nil {
					return nil, err
				}
				return report.NewFleet(q.Client.Name, ledger, report.Prices(f.prices)).Document(), nil
			})
		},
	}
	f.register(command)
	return command
}

func newJobCommand() *cobra.Command {
	var f ledgerFlags
	command := &cobra.Command{
		Use:   "job NAME --prometheus URL",
		Short: "Judge one pod, workload or Slurm job over all its nodes, from Prometheus",
		Example: `  gpuwhy job research/Job/train --prometheus localhost:9090
  gpuwhy job 4711 --prometheus localhost:9090 --since 30d --html job.html`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return fmt.Errorf("job takes one name, as gpuwhy fleet gives it, or a pod's or a Slurm job's; it was given %d", len(args))
			}
			return nil
		},
		RunE: func(c *cobra.Command, args []string) error {
			return f.run(c.Context(), c.OutOrStdout(), func(q fleet.Query) (*report.Document, error) {
				job, err := fleet.ReadJob(c.Context(), q, args[0])
				if err != nil {
					return nil, err
				}
				return report.NewFleetJob(q.Client.Name, job, report.Prices(f.prices)).Document(), nil
			})
		},
	}
	f.register(command)
	return command
}
