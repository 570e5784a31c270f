package nsys

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"syscall"

	"github.com/gpuwhy/gpuwhy/internal/trace"
)

// causes maps nsys's own words to a cause and its remedy. The first match wins:
// nsys calls a GPU unsupported for each of the first two reasons as well.
var causes = []struct {
	words *regexp.Regexp
	text  string
}{
	{noPrivilege, "it has no permission to read the GPU's counters; run as root (in a container, " +
		"with CAP_SYS_ADMIN), or load the driver with NVreg_RestrictProfilingToAdminUsers=0"},
	{regexp.MustCompile(`(?i)already under profiling`), "another program holds the GPU's counters, such as DCGM, dcgm-exporter or Nsight Compute; " +
		"stop it, or pause it with dcgmi profile --pause"},
	{regexp.MustCompile(`(?i)no such GPU`), "nsys.devices names a GPU that it does not know; nsys profile --gpu-metrics-devices=help lists them"},
	{regexp.MustCompile(`(?i)GPUs are (not )?supported|GPUs not found`), "it found no GPU, or one that it does not support; " +
		"GPU metrics need a driver and Turing or newer, and nsys profile --gpu-metrics-devices=help lists the GPUs that nsys.devices may name"},
	{regexp.MustCompile(`Illegal --gpu-metrics-set`), "nsys.metric_set does not suit these GPUs; nsys profile --gpu-metrics-set=help lists the sets"},
	{regexp.MustCompile(`(?i)no space left|disk is full|quota exceeded`), diskFull},
	{regexp.MustCompile(`Executable .* not found`), "the command to profile was not found; check COMMAND (nsys.command) and PATH"},
	{regexp.MustCompile(`Importer error status: An unknown error`), "its importer did not write the report; if ldd QdstrmImporter, " +
		"in nsys's host folder, shows a library missing, install that (often libdw1)"},
}

var noPrivilege = regexp.MustCompile(`ERR_NVGPUCTRPERM|(?i)insufficient privilege`)

const diskFull = "it ran out of temporary space: the disk is full; free space in the temporary folder, or set TMPDIR to another"

// unreadable is nsys's words for a report that is cut off, damaged or too new.
var unreadable = regexp.MustCompile(`(?i)magic number|version number is invalid|ProtobufParse|Exportation error`)

func knownCause(output string) error {
	for _, cause := range causes {
		if cause.words.MatchString(output) {
			return fmt.Errorf("%w: %s", ErrTool, cause.text)
		}
	}
	return nil
}

// explain gives the same text for the same failure, so that it is logged once.
func (r *run) explain(err error, output string) error {
	if errors.Is(err, ErrTool) || r.ctx.Err() != nil {
		return err
	}
	if cause := knownCause(output + "\n" + err.Error()); cause != nil {
		return cause
	}
	if r.diskIsFull() {
		return fmt.Errorf("%w: %s", ErrTool, diskFull)
	}
	said := strings.ReplaceAll(firstComplaint(output), r.dir, "…")
	if unreadable.MatchString(output) {
		return fmt.Errorf("nsys cannot read it (%s); it is cut off or damaged, or needs a newer nsys than the one installed", said)
	}
	return fmt.Errorf("%w (%w: %q); run nsys by hand to see why", ErrTool, unwrapPath(err), said)
}

func (r *run) diskIsFull() bool {
	var disk syscall.Statfs_t
	return syscall.Statfs(r.dir, &disk) == nil && disk.Blocks > 0 && disk.Bavail*uint64(disk.Bsize) < 1<<20
}

var complaint = regexp.MustCompile(`(?im)^.*(error|illegal|fail|unrecogni[sz]ed|invalid).*$`)

func firstComplaint(output string) string {
	return trace.ClipName(strings.TrimSpace(complaint.FindString(output)))
}

// unwrapPath drops a temporary file's name, which differs at every try.
func unwrapPath(err error) error {
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		return path.Err
	}
	if link, ok := errors.AsType[*os.LinkError](err); ok {
		return link.Err
	}
	return err
}
