package nsys

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Capture says what to profile.
type Capture struct {
	// Command is run with no shell. With none, the whole GPU is sampled for Duration.
	Command []string
	// Duration, if set, also ends a command.
	Duration  time.Duration
	Devices   string
	Frequency int // Hz
	MetricSet string
	// Output, if set, is the base name under which the report and its export are kept.
	Output string
}

var neededByNsys = regexp.MustCompile(`^(PATH|HOME|LD_LIBRARY_PATH|(NSYS|CUDA|NVIDIA)_\w+)=`)

// Profile runs nsys and reads its report. A problem that leaves the report usable is in Report.Warning.
func (t Tool) Profile(ctx context.Context, c Capture, options Options) (*Report, error) {
	r, err := t.start(ctx)
	if err != nil {
		return nil, err
	}
	defer r.end()
	base := filepath.Join(r.dir, "report")
	// A command may need any of the environment. With none, the caller's secrets stay out of the report.
	environment := os.Environ()
	if len(c.Command) == 0 {
		environment = slices.DeleteFunc(environment, func(entry string) bool { return !neededByNsys.MatchString(entry) })
	}
	output, exit := r.execute(environment, c.arguments(base, r.knows("profile", "--gpu-metrics-device="))...)
	// nsys passes on the command's exit status, so only a missing report is its own failure.
	if _, err := os.Stat(base + nativeSuffix); err != nil || (exit != nil && !errors.As(exit, new(*exec.ExitError))) {
		return nil, r.explain(cmp.Or(exit, errors.New("it wrote no report")), output)
	}
	export, err := r.export(base + nativeSuffix)
	if err != nil {
		return nil, err
	}
	report, err := ReadExport(ctx, export, options)
	kept := c.keep(base)
	if err != nil || !report.hasCounters {
		// Some versions end well, with no counters, where others fail.
		return nil, cmp.Or(ctx.Err(), knownCause(output+complaintsIn(ctx, export)), err, fmt.Errorf(
			"%w: its report holds no GPU metrics; check with nsys profile --gpu-metrics-devices=help, "+
				"and profile a command that runs for longer", ErrTool))
	}
	report.Warning = kept
	if exit != nil && !c.endedByDuration(exit) {
		report.Warning = errors.Join(fmt.Errorf("the profiled command ended with %w", exit), kept)
	}
	return report, nil
}

func (c Capture) arguments(base string, singularFlag bool) []string {
	devices := "--gpu-metrics-devices="
	if singularFlag { // up to nsys 2024.4
		devices = "--gpu-metrics-device="
	}
	args := []string{
		"profile", devices + c.Devices, "--gpu-metrics-frequency=" + strconv.Itoa(c.Frequency),
		"--sample=none", "--cpuctxsw=none", "--force-overwrite=true", "-o", strings.ReplaceAll(base, "%", "%%"),
	}
	if c.MetricSet != "" {
		args = append(args, "--gpu-metrics-set="+c.MetricSet)
	}
	seconds := strconv.FormatFloat(c.Duration.Seconds(), 'f', -1, 64)
	if len(c.Command) == 0 { // the counters are the whole GPU's, whatever is profiled
		return append(args, "--trace=none", "sleep", seconds)
	}
	if c.Duration > 0 {
		args = append(args, "--duration="+seconds)
	}
	return append(append(args, "--trace=cuda,nvtx"), c.Command...)
}

func (c Capture) endedByDuration(exit error) bool {
	const terminated = 128 + 15
	status, ok := errors.AsType[*exec.ExitError](exit)
	return ok && c.Duration > 0 && status.ExitCode() == terminated
}

func (c Capture) keep(base string) error {
	if c.Output == "" {
		return nil
	}
	for _, suffix := range []string{nativeSuffix, exportSuffix} {
		if err := copyPrivately(base+suffix, c.Output+suffix); err != nil {
			return fmt.Errorf("the report cannot be kept as %s (%w); set OUTPUT (nsys.output) to a writable place", c.Output+suffix, unwrapPath(err))
		}
	}
	return nil
}

// copyPrivately replaces a file in one step, with one that only its owner can read.
func copyPrivately(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	draft, err := os.CreateTemp(filepath.Dir(to), ".gpuwhy-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft.Name())
	_, err = io.Copy(draft, source)
	if err = cmp.Or(err, draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), to)
}

// complaintsIn returns the warnings and errors that nsys put in an export.
func complaintsIn(ctx context.Context, export string) string {
	db, err := openDatabase(ctx, export)
	if err != nil {
		return ""
	}
	defer db.Close()
	var complaints strings.Builder
	// The table may be absent.
	_ = db.each(ctx, "text", "DIAGNOSTIC_EVENT WHERE severity IN (2, 3)", func(r row) { complaints.WriteString("\n" + r.text(0)) })
	return complaints.String()
}
