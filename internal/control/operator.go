package control

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// The ways in which a request goes unmet.
var (
	ErrNobody   = errors.New("no collector is running")
	ErrStuck    = errors.New("a collector cannot let go of the GPUs")
	ErrNoAnswer = errors.New("a collector has not answered")
)

const pollInterval = 50 * time.Millisecond

// Release asks the folder's collectors to let go, and waits until all have. If
// ctx ends first, the request stands. With no collector, none is made.
func Release(ctx context.Context, dir string) error {
	folder, err := openAsOperator(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	if _, err := answersIn(folder); err != nil {
		return err
	}
	request, err := folder.OpenFile(requestFile, os.O_RDONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		request.Close()
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	return await(ctx, folder, Released)
}

// Resume withdraws the request, and waits until every collector has seen that.
func Resume(ctx context.Context, dir string) error {
	folder, err := openAsOperator(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := folder.Remove(requestFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := answersIn(folder); err != nil {
		return err
	}
	if err = await(ctx, folder, Holding); errors.Is(err, ErrStuck) {
		return ErrNoAnswer
	}
	return err
}

// openAsOperator lets root use any owner's folder, except at root's own default path.
func openAsOperator(dir string) (*os.Root, error) {
	dir = filepath.Clean(dir)
	folder, err := openFolder(dir, os.Geteuid() == 0 && dir != userDir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNobody
	}
	return folder, err
}

// await keeps waiting while there is no collector, since each drops its lock during a reload.
func await(ctx context.Context, folder *os.Root, wanted State) error {
	var only [stateCount]bool
	only[wanted] = true
	for tick, before := time.Tick(pollInterval), [stateCount]bool{}; ; {
		states, err := answersIn(folder)
		// It must hold twice: a collector can move to a byte that was already checked.
		if states == only && before == only {
			return nil
		}
		if err != nil && !errors.Is(err, ErrNobody) {
			return err
		}
		select {
		case <-tick:
			before = states
		case <-ctx.Done():
			if states[Stuck] {
				return ErrStuck
			}
			return ErrNoAnswer
		}
	}
}

// answersIn says in which states there is a collector.
func answersIn(folder *os.Root) (states [stateCount]bool, err error) {
	file, err := folder.OpenFile(answerFile, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return states, ErrNobody
	} else if err != nil {
		return states, err
	}
	defer file.Close()
	for state := range stateCount {
		found, err := lock(file, unix.F_OFD_GETLK, unix.F_WRLCK, state)
		if err != nil {
			return states, fmt.Errorf("cannot read the locks on %s: %w", file.Name(), err)
		}
		states[state] = found.Type != unix.F_UNLCK
	}
	if states == [stateCount]bool{} {
		return states, ErrNobody
	}
	return states, nil
}
