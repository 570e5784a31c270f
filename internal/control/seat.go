package control

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Seat is one collector's place in the folder.
type Seat struct {
	dir     string
	state   State
	folder  *os.Root // nil until taken
	answers *os.File
	taken   fs.FileInfo // of answers
}

// NewSeat returns a seat in the state Holding. The first Asked takes it.
func NewSeat(dir string) *Seat { return &Seat{dir: filepath.Clean(dir)} }

// Asked reports whether the GPUs are to be let go of. It makes the folder, again if that was deleted.
func (s *Seat) Asked() (bool, error) {
	if found, err := os.Lstat(filepath.Join(s.dir, answerFile)); err != nil || s.folder == nil || !os.SameFile(found, s.taken) {
		s.Leave()
		if err := s.take(); err != nil {
			s.Leave()
			return false, err
		}
	}
	_, err := s.folder.Lstat(requestFile)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func (s *Seat) take() (err error) {
	if err := os.Mkdir(s.dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if s.folder, err = openFolder(s.dir, false); err != nil {
		return err
	}
	if s.answers, err = s.folder.OpenFile(answerFile, os.O_RDONLY|os.O_CREATE|unix.O_NONBLOCK, 0o600); err != nil {
		return err
	}
	if s.taken, err = s.answers.Stat(); err != nil {
		return err
	}
	_, err = lock(s.answers, unix.F_OFD_SETLK, unix.F_RDLCK, s.state)
	return err
}

// Show changes the answer, with no moment in which there is none.
func (s *Seat) Show(state State) {
	before := s.state
	if s.state = state; s.folder == nil || state == before {
		return
	}
	_, err := lock(s.answers, unix.F_OFD_SETLK, unix.F_RDLCK, state)
	if err == nil {
		_, err = lock(s.answers, unix.F_OFD_SETLK, unix.F_UNLCK, before)
	}
	if err != nil {
		s.Leave() // the next Asked tries again, and has the error
	}
}

// Leave withdraws the answer.
func (s *Seat) Leave() {
	if s.folder != nil {
		_, _ = s.answers.Close(), s.folder.Close() // nothing was written
		s.folder, s.answers = nil, nil
	}
}
