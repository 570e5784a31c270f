// Package control lets an operator ask running collectors to let go of the GPUs.
//
// Both sides meet in a private folder. The request is an empty file. A collector
// answers by locking one byte of another, so an answer needs no room on the disk
// and cannot outlive the process that gave it.
package control

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// Off is the folder's name that turns the control off.
	Off = "off"

	serviceDir  = "/run/gpuwhy"
	requestFile = "let-go"
	answerFile  = "collectors.lock"
)

// State is what a collector does with the GPUs. Its value is the byte that it locks.
type State int64

// The states.
const (
	Holding  State = iota // or free to take them at any moment
	Stuck                 // asked to let go, and unable
	Released              // nothing is left open
	stateCount
)

// DefaultDir gives a collector and a command of the same user the same folder.
// /dev/shm is the one place that is writable in a container with a read-only root.
func DefaultDir() string {
	if dir := os.Getenv("GPUWHY_CONTROL_DIR"); dir != "" {
		return dir
	}
	if info, err := os.Lstat(serviceDir); err == nil && (os.Geteuid() == 0 || ownerOf(info) == os.Geteuid()) {
		return serviceDir
	}
	return userDir()
}

func userDir() string { return fmt.Sprint("/dev/shm/gpuwhy-", os.Geteuid()) }

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

// openFolder refuses one in which a stranger could put a request, or forge an answer.
func openFolder(dir string, anyOwner bool) (*os.Root, error) {
	named, err := os.Lstat(dir)
	switch {
	case err != nil:
		return nil, err
	case !named.IsDir():
		return nil, fmt.Errorf("%s is a link or a file, not a folder", dir)
	case !anyOwner && ownerOf(named) != os.Geteuid():
		return nil, fmt.Errorf("%s belongs to another user (%d)", dir, ownerOf(named))
	case named.Mode()&0o022 != 0:
		return nil, fmt.Errorf("other users may write to %s", dir)
	}
	folder, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	if opened, err := folder.Stat("."); err != nil || !os.SameFile(named, opened) {
		_ = folder.Close() // only looked at
		return nil, fmt.Errorf("%s was replaced while it was opened", dir)
	}
	return folder, nil
}

// lock applies an fcntl command to the byte of a state. These locks belong to
// the open file, so two receivers of one process each have their own.
func lock(file *os.File, command int, kind int16, state State) (unix.Flock_t, error) {
	region := unix.Flock_t{Type: kind, Start: int64(state), Len: 1}
	err := unix.FcntlFlock(file.Fd(), command, &region)
	return region, err
}
