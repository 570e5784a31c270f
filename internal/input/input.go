// Package input opens a user's file in the format that its content shows.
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
	"slices"
	"sync/atomic"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
	"github.com/gpuwhy/gpuwhy/internal/source/triton"
)

// Format is a kind of file.
type Format interface {
	// Matches tells by the file's first 4 KiB.
	Matches(head []byte) bool
	// Open may read the content as the file's stream is read, or open the path anew.
	Open(ctx context.Context, path string, content io.Reader, options Options) (*File, error)
}

// unplayable is a format that cannot be replayed as a log, and says what to do instead.
type unplayable interface{ refusal() error }

// File is an open file. It holds either the readings of GPUs or a server's capture.
type File struct {
	// Kind is what reports call such a file.
	Kind string
	gpu.Stream
	Capture *triton.Capture

	io.Closer
}

// Options holds what each kind of file may need.
type Options struct {
	Log  smilog.Options
	Nsys nsys.Tool
	// BytesRead, if set, counts the bytes of the content as they are read.
	BytesRead *atomic.Int64
	// Copy, if set, gets those bytes, so that a pipe can be read again.
	Copy io.Writer
}

// Open opens a file, or a pipe that carries text. Its errors start with the path.
func Open(ctx context.Context, path string, options Options) (*File, error) {
	return open(ctx, path, options, false)
}

// OpenLog is Open for where only a log will do.
func OpenLog(ctx context.Context, path string, options smilog.Options) (*File, error) {
	return open(ctx, path, Options{Log: options}, true)
}

func open(ctx context.Context, path string, options Options, onlyLog bool) (*File, error) {
	handle, err := os.Open(path)
	if err != nil {
		return nil, Named(path, err)
	}
	content := io.TeeReader(interruptible{ctx, handle, cmp.Or(options.BytesRead, new(atomic.Int64))}, cmp.Or(options.Copy, io.Discard))
	file, err := openContent(ctx, path, bufio.NewReader(content), options, onlyLog)
	if err != nil {
		handle.Close()
		return nil, Named(path, err)
	}
	file.Closer = handle
	return file, nil
}

func openContent(ctx context.Context, path string, content *bufio.Reader, options Options, onlyLog bool) (*File, error) {
	head, err := content.Peek(content.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	format := formats[slices.IndexFunc(formats, func(f Format) bool { return f.Matches(head) })]
	if other, ok := format.(unplayable); ok && onlyLog {
		return nil, other.refusal()
	}
	return format.Open(ctx, path, content, options)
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
