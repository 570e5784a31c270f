package main

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/gpuwhy/gpuwhy/internal/doctor"
	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
)

type doctorFlags struct {
	doctor.Options
	driver  nvml.Options
	servers serverFlags
	json    bool
}

func init() { commands = append(commands, newDoctorCommand) }

func newDoctorCommand() *cobra.Command {
	var f doctorFlags
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Say which sources and readings work here, and why the others don't",
		Example: `  gpuwhy doctor
  gpuwhy doctor --json
  gpuwhy doctor --server localhost:8000`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return f.run(c.Context(), c.OutOrStdout()) },
	}
	flags := command.Flags()
	registerDriver(flags, &f.driver)
	flags.StringVar(&f.Nsys, "nsys", "", "the `path` of nsys (default: the one on PATH)")
	flags.StringVar(&f.CUDALibrary, "cuda-library", "", "the `path` of the driver's libcuda.so.1 (default: the system's)")
	f.servers.register(flags, "also check")
	flags.BoolVar(&f.json, "json", false, "print JSON")
	return command
}

func (f *doctorFlags) run(ctx context.Context, out io.Writer) (err error) {
	f.NVML = f.driver
	if f.Servers, f.Triton, err = f.servers.endpoints(); err != nil {
		return err
	}
	found := doctor.Examine(ctx, f.Options)
	if ctx.Err() != nil { // the checks that were cut short would read as timeouts
		return errors.New("interrupted")
	}
	write := found.WriteText
	if f.json {
		write = found.WriteJSON
	}
	return errors.Join(write(out), found.Err())
}
