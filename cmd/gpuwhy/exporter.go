package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
)

type exporterFlags struct {
	driver   nvml.Options
	gpus     selection
	port     uint16
	address  string
	interval secondsOrDuration
}

func init() { commands = append(commands, newExporterCommand) }

func newExporterCommand() *cobra.Command {
	f := exporterFlags{interval: secondsOrDuration(2 * time.Second)}
	command := &cobra.Command{
		Use:   "exporter",
		Short: "Serve the live GPUs to Prometheus, under NVSonar's names and our own",
		Example: `  gpuwhy exporter
  gpuwhy exporter --port 9401 --gpu 0,1 --interval 5
  gpuwhy exporter --listen-address localhost`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return f.run(c.Context(), c.OutOrStdout(), c.ErrOrStderr()) },
	}
	flags := command.Flags()
	flags.Uint16Var(&f.port, "port", 9100, "the `port` of /metrics")
	flags.StringVar(&f.address, "listen-address", "0.0.0.0", "the `address` to listen on, such as localhost; 0.0.0.0 is all")
	flags.Var(&f.interval, "interval", "the time between polls of the GPUs, in seconds (2.0) or with a unit (2s)")
	f.gpus.register(flags)
	registerDriver(flags, &f.driver)
	return command
}

func (f *exporterFlags) run(ctx context.Context, out, log io.Writer) error {
	endpoint, err := f.endpoint()
	if err != nil {
		return usageError{err}
	}
	count, err := nvml.Count(ctx, f.driver.LibraryPath)
	if ctx.Err() != nil {
		return nil
	}
	if err != nil {
		return fmt.Errorf("%w; gpuwhy doctor says more", err)
	}
	indexes := make([]int, count)
	for i := range indexes {
		indexes[i] = i
	}
	if indexes, err = choose(f.gpus, indexes, func(index int) int { return index }); err != nil {
		return err
	}
	return f.serve(ctx, endpoint, log, func() {
		_, _ = fmt.Fprintf(out, "Serving http://%s/metrics (GPUs: %d, polled every %s)\n", endpoint, len(indexes), &f.interval)
	})
}

func (f *exporterFlags) endpoint() (string, error) {
	host := strings.Trim(f.address, "[]")
	if _, err := netip.ParseAddr(host); host == "" || err != nil && strings.ContainsAny(host, ":/") {
		return "", errors.New("--listen-address must be an IP address or a host name, with no port")
	}
	if f.port == 0 {
		return "", errors.New("--port must be between 1 and 65535")
	}
	return net.JoinHostPort(host, strconv.Itoa(int(f.port))), nil
}

// secondsOrDuration takes both spellings that NVSonar's two exporters have for --interval.
type secondsOrDuration time.Duration

func (s *secondsOrDuration) Type() string { return "time" }

func (s *secondsOrDuration) String() string { return time.Duration(*s).String() }

func (s *secondsOrDuration) Set(text string) error {
	if seconds, err := strconv.ParseFloat(text, 64); err == nil {
		text = fmt.Sprintf("%fs", seconds)
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 100*time.Millisecond {
		return errors.New("give 0.1 seconds or more, such as 2.0 or 2s")
	}
	*s = secondsOrDuration(duration)
	return nil
}
