package nsys

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Tool is the installed nsys, with the bounds on one run of it.
type Tool struct {
	// Path is empty for the nsys on PATH.
	Path string
	// Timeout and MaxBytes, for the temporary files, are 0 for no bound.
	Timeout  time.Duration
	MaxBytes int64
}

// ErrTool marks a failure of nsys or of the machine, which may pass while the report stays the same.
var ErrTool = errors.New("nsys failed")

// Find returns the program's absolute path.
func (t Tool) Find() (string, error) {
	path, err := exec.LookPath(cmp.Or(t.Path, "nsys"))
	if err != nil {
		return "", fmt.Errorf("%w: %s was not found; install Nsight Systems and put nsys on PATH, or give its path "+
			"(nsys.executable in the config, --nsys on the command line)", ErrTool, cmp.Or(t.Path, "it"))
	}
	return filepath.Abs(path)
}

// Read reads a report in either form. One in nsys's own is exported in a temporary folder first.
func (t Tool) Read(ctx context.Context, path string, options Options) (*Report, error) {
	before, head, err := readHead(path)
	if err != nil {
		return nil, err
	}
	if FormOf(head) != Native {
		return ReadExport(ctx, path, options)
	}
	r, err := t.start(ctx)
	if err != nil {
		return nil, err
	}
	defer r.end()
	// Through a link, so that whatever nsys writes beside its input is written in the temporary folder.
	link := filepath.Join(r.dir, "input"+cmp.Or(map[string]string{".qdrep": ".qdrep"}[filepath.Ext(path)], nativeSuffix))
	absolute, err := filepath.Abs(path)
	if err = errors.Join(err, os.Symlink(absolute, link)); err != nil {
		return nil, r.explain(err, "")
	}
	var flags []string
	if r.knows("export", "--tables") {
		flags = []string{"--tables", tablesRead}
	}
	export, err := r.export(link, flags...)
	if after, statErr := os.Stat(path); statErr != nil || !Unchanged(before, after) {
		return nil, errChanged
	}
	if err != nil {
		return nil, err
	}
	return ReadExport(ctx, export, options)
}

const (
	nativeSuffix = ".nsys-rep"
	exportSuffix = ".sqlite"
)

// tablesRead is a list of patterns. Leaving the other tables out makes an export smaller and quicker.
const tablesRead = "StringIds,TARGET_INFO_GPU.*,TARGET_INFO_CUDA_DEVICE,TARGET_INFO_SESSION_START_TIME,GPU_METRICS,GENERIC_EVENT.*," +
	"CUPTI_ACTIVITY_KIND_.*,NVTX_EVENTS,DIAGNOSTIC_EVENT,.*META_DATA.*"

func (r *run) export(report string, flags ...string) (string, error) {
	export := filepath.Join(r.dir, "report"+exportSuffix)
	args := append([]string{"export", "--type", "sqlite", "--force-overwrite", "true", "--quiet", "true", "-o", export}, flags...)
	if output, err := r.execute(os.Environ(), append(args, report)...); err != nil {
		return "", r.explain(err, output)
	}
	return export, nil
}

// knows asks the help text, as the version that some builds state is their package's.
func (r *run) knows(command, flag string) bool {
	help, _ := r.executeKeeping(1<<20, os.Environ(), command, "--help") // the command itself will say why it fails
	return strings.Contains(help, flag)
}
