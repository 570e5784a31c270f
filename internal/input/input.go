// Package input opens a user's file with the source that its content calls for.
package input

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
	"github.com/gpuwhy/gpuwhy/internal/source/triton"
)

// Kind is what a file holds.
type Kind string

// The kinds of file.
const (
	Log     Kind = "nvidia-smi log"
	Profile Kind = "nsys report"
	Capture Kind = "Triton capture"
)

// File is a file that was read whole.
type File struct {
	Kind Kind
	gpu.Recording
	Skipped int // torn lines of a log
	Capture *triton.Capture
}

// Options holds what each kind of file may need.
type Options struct {
	Log  smilog.Options
	Nsys nsys.Tool
	// BytesRead, if set, counts the bytes of a log or a capture as they are read.
	BytesRead *atomic.Int64
}

// Read reads a file, or a pipe that carries a log. Its errors start with the path.
func Read(ctx context.Context, path string, options Options) (*File, error) {
	file, err := read(ctx, path, options, func() (*File, error) {
		report, err := options.Nsys.Read(ctx, path, nsys.Options{AllCounters: true})
		if err != nil {
			return nil, err
		}
		return &File{Kind: Profile, Recording: report.Recording}, nil
	})
	return file, Named(path, err)
}

// ReadLog is Read for where only a log will do.
func ReadLog(ctx context.Context, path string, options smilog.Options) (*File, error) {
	file, err := read(ctx, path, Options{Log: options}, func() (*File, error) {
		return nil, errors.New("it is an nsys report, not an nvidia-smi log; give it as SQLITE (nsys.path in the config)")
	})
	if err == nil && file.Kind == Capture {
		err = errors.New("it is a Triton capture, not an nvidia-smi log; give the server's URL as TRITON (triton.endpoints in the config)")
	}
	return file, Named(path, err)
}

// Named puts the path before an error, and adds the remedy to one of the system's.
func Named(path string, err error) error {
	if err == nil {
		return nil
	}
	if system, ok := err.(*fs.PathError); ok { //nolint:errorlint // a wrapped one has its remedy
		err = fmt.Errorf("%w; check that the path names a file that you may read", system.Err)
	}
	return fmt.Errorf("%s: %w", path, err)
}

func read(ctx context.Context, path string, options Options, readProfile func() (*File, error)) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content := bufio.NewReader(interruptible{ctx, file, cmp.Or(options.BytesRead, new(atomic.Int64))})
	head, err := content.Peek(content.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if nsys.FormOf(head) != nsys.Foreign {
		return readProfile()
	}
	if triton.LooksLike(head) {
		capture, err := triton.Parse(content, triton.DefaultMaxBytes)
		return &File{Kind: Capture, Capture: capture}, err
	}
	log, err := smilog.ReadAll(content, options.Log)
	if err != nil {
		return nil, err
	}
	return &File{Kind: Log, Recording: log.Recording, Skipped: log.Skipped}, nil
}

type interruptible struct {
	ctx context.Context
	io.Reader
	count *atomic.Int64
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.Reader.Read(p)
	r.count.Add(int64(n))
	return n, err
}
