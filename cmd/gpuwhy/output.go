package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// outputKind is a kind of file that a flag names. It replaces only a file of its own kind.
type outputKind struct {
	flag, noun, example string
	matches             func(head []byte) bool
}

// validate comes before the work, so that a wrong path does not waste a long watch.
func (k outputKind) validate(path string, inputs []string) error {
	if path == "" {
		return nil
	}
	if err := k.check(path, inputs); err != nil {
		return usageError{fmt.Errorf("%s %s: %w", k.flag, path, err)}
	}
	return nil
}

func (k outputKind) check(path string, inputs []string) error {
	if strings.HasPrefix(path, "-") {
		return errors.New("that is no file name; give one, such as " + k.example)
	}
	existing, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return errors.New("its folder does not exist")
		}
		return checkFolder(path)
	} else if err != nil {
		return withoutPath(err)
	}
	for _, input := range inputs {
		if info, err := os.Stat(input); err == nil && os.SameFile(info, existing) {
			return fmt.Errorf("that is one of the inputs; give the %s a name of its own", k.noun)
		}
	}
	if !existing.Mode().IsRegular() {
		return errors.New("that is a folder, a link or a device; give the name of a file")
	}
	file, err := os.Open(path)
	if err != nil {
		return withoutPath(err)
	}
	defer file.Close()
	// With the file's name forgotten, as in --html *.csv, another takes its place.
	head, err := io.ReadAll(io.LimitReader(file, 512))
	if len(head) > 0 && !k.matches(head) {
		return fmt.Errorf("that file exists and is not a %s; give the %[1]s a name of its own", k.noun)
	}
	return cmp.Or(err, unix.Access(path, unix.W_OK), checkFolder(path))
}

// checkFolder makes a file beside the path, since a folder's permissions do not tell all.
func checkFolder(path string) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".gpuwhy")
	if err != nil {
		return fmt.Errorf("its folder cannot be written: %w", withoutPath(err))
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}

// withoutPath drops the path that a file error repeats, which may be a draft's.
func withoutPath(err error) error { return cmp.Or(errors.Unwrap(err), err) }
