package control

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// ReleaseLock is a collector's end: it sees the operator's request, and shows the collector's state.
type ReleaseLock struct {
	dir         string
	state       State
	folder      *os.Root // nil until opened
	answers     *os.File
	answersInfo fs.FileInfo
}

// NewReleaseLock returns a lock in the state Holding. The first call of Asked takes it.
func NewReleaseLock(dir string) *ReleaseLock { return &ReleaseLock{dir: filepath.Clean(dir)} }

// Asked reports whether the operator wants the GPUs released. It makes the folder if that is missing.
func (l *ReleaseLock) Asked() (bool, error) {
	if !l.held() {
		l.Close()
		if err := l.open(); err != nil {
			l.Close()
			return false, err
		}
	}
	_, err := l.folder.Lstat(requestFile)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// held is false if the locked file has been deleted or replaced.
func (l *ReleaseLock) held() bool {
	found, err := os.Lstat(filepath.Join(l.dir, answerFile))
	return err == nil && l.folder != nil && os.SameFile(found, l.answersInfo)
}

func (l *ReleaseLock) open() (err error) {
	if err := os.Mkdir(l.dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if l.folder, err = openFolder(l.dir, false); err != nil {
		return err
	}
	if l.answers, err = l.folder.OpenFile(answerFile, os.O_RDONLY|os.O_CREATE|unix.O_NONBLOCK, 0o600); err != nil {
		return err
	}
	if l.answersInfo, err = l.answers.Stat(); err != nil {
		return err
	}
	_, err = lock(l.answers, unix.F_OFD_SETLK, unix.F_RDLCK, l.state)
	return err
}

// Show changes the state. It locks the new byte before it unlocks the old, so one is always held.
func (l *ReleaseLock) Show(state State) {
	before := l.state
	l.state = state
	if l.folder == nil || state == before {
		return
	}
	_, err := lock(l.answers, unix.F_OFD_SETLK, unix.F_RDLCK, state)
	if err == nil {
		_, err = lock(l.answers, unix.F_OFD_SETLK, unix.F_UNLCK, before)
	}
	if err != nil {
		l.Close() // the next Asked tries again, and returns the error
	}
}

// Close drops the lock, so that the operator no longer waits for this collector.
func (l *ReleaseLock) Close() {
	if l.folder != nil {
		_, _ = l.answers.Close(), l.folder.Close() // nothing was written
		l.folder, l.answers = nil, nil
	}
}
