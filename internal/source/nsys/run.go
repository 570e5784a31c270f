package nsys

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// run is one job for nsys, with one deadline and one private folder.
type run struct {
	Tool
	ctx     context.Context
	cancel  context.CancelFunc
	program string
	dir     string
}

func (t Tool) start(ctx context.Context) (*run, error) {
	program, err := t.Find()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "gpuwhy-")
	if err != nil {
		return nil, fmt.Errorf("%w: there is no temporary folder for it (%w); set TMPDIR to a writable one with free space", ErrTool, unwrapPath(err))
	}
	r := &run{Tool: t, program: program}
	if r.dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	r.ctx, r.cancel = context.WithTimeoutCause(ctx, cmp.Or(t.Timeout, 1<<62), fmt.Errorf(
		"%w: it did not end within %s; raise nsys.timeout, or set nsys.duration to end the command sooner", ErrTool, t.Timeout))
	return r, nil
}

func (r *run) end() {
	r.cancel()
	os.RemoveAll(r.dir)
}

func (r *run) execute(environment []string, args ...string) (string, error) {
	return r.executeKeeping(16<<10, environment, args...)
}

const diskCheckInterval = 200 * time.Millisecond

// executeKeeping runs nsys and returns the end of its output. No process that it started outlives it.
func (r *run) executeKeeping(tailBytes int64, environment []string, args ...string) (string, error) {
	// A file and not a pipe, which nsys's agent would hold open.
	output, err := os.CreateTemp(r.dir, "output")
	if err != nil {
		return "", err
	}
	defer output.Close()
	mark := "GPUWHY_RUN=" + r.dir
	command := exec.Command(r.program, args...)
	command.Env, command.Stdout, command.Stderr = append(environment, "TMPDIR="+r.dir, mark), output, output
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := command.Start(); err != nil {
		return "", err
	}
	exited := make(chan error, 1)
	go func() { exited <- command.Wait() }()
	err = r.await(exited)
	processTree{leader: command.Process.Pid, mark: mark}.end()

	size, _ := output.Seek(0, io.SeekEnd)
	tail, _ := io.ReadAll(io.NewSectionReader(output, max(0, size-tailBytes), tailBytes))
	return string(tail), err
}

func (r *run) await(exited <-chan error) error {
	ticker := time.NewTicker(diskCheckInterval)
	defer ticker.Stop()
	for {
		select {
		case err := <-exited:
			return cmp.Or(r.checkDisk(), err)
		case <-r.ctx.Done():
			return context.Cause(r.ctx)
		case <-ticker.C:
			if err := r.checkDisk(); err != nil {
				return err
			}
		}
	}
}

func (r *run) checkDisk() error {
	var used int64
	_ = filepath.WalkDir(r.dir, func(_ string, entry fs.DirEntry, err error) error { // files come and go as it walks
		if err == nil {
			if info, err := entry.Info(); err == nil {
				used += info.Size()
			}
		}
		return nil
	})
	if r.MaxBytes > 0 && used > r.MaxBytes {
		return fmt.Errorf("%w: its files outgrew %d MiB; lower nsys.frequency or nsys.duration, or raise nsys.max_disk_mib", ErrTool, r.MaxBytes>>20)
	}
	return nil
}
