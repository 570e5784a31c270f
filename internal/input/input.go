// Package input opens a user's file in the format that its content shows.
package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/inference"
	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
)

// Format is a kind of file. It gets the content unpacked and, unless it is a binaryFormat, decoded to UTF-8.
type Format interface {
	// Matches tells by the file's first 64 KiB.
	Matches(head []byte) bool
	// Open may read the content as the file's stream is read.
	Open(ctx context.Context, path string, content io.Reader, options Options) (*File, error)
}

// binaryFormat is a format that gets the bytes as they are.
type binaryFormat interface{ binary() }

// unplayable is a format that cannot be replayed as a log, and says what to do instead.
type unplayable interface{ refusal() error }

// ForeignError refuses a file in which no format finds readings.
type ForeignError struct{ error }

func (e ForeignError) Unwrap() error { return e.error }

// File is an open file. It holds either the readings of GPUs or a server's capture.
type File struct {
	// Kind is what reports call such a file.
	Kind string
	gpu.Stream
	Capture *inference.Capture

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

	// plainFile says that the path names a file whose bytes are the content.
	plainFile bool
}

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Name is what messages and reports call a path.
func Name(path string) string {
	if path == Stdin {
		return "standard input"
	}
	return path
}

// Rereadable reports whether a path can be opened again, as a pipe cannot.
func Rereadable(path string) bool {
	info, err := os.Stat(path)
	return path != Stdin && err == nil && info.Mode().IsRegular()
}

// Open opens a file, a pipe or Stdin, gzipped or not. Its errors start with the path.
func Open(ctx context.Context, path string, options Options) (*File, error) {
	return open(ctx, path, options, false)
}

// OpenLog is Open for where only a log will do.
func OpenLog(ctx context.Context, path string, options smilog.Options) (*File, error) {
	return open(ctx, path, Options{Log: options}, true)
}

func open(ctx context.Context, path string, options Options, onlyLog bool) (*File, error) {
	handle, err := io.NopCloser(os.Stdin), error(nil)
	if path != Stdin {
		if handle, err = os.Open(path); err != nil {
			return nil, Named(path, err)
		}
	}
	raw := io.TeeReader(interruptible{ctx, handle, cmp.Or(options.BytesRead, new(atomic.Int64))}, cmp.Or(options.Copy, io.Discard))
	file, err := openContent(ctx, path, raw, options, onlyLog)
	if err != nil {
		handle.Close()
		return nil, Named(path, err)
	}
	file.Closer = handle
	return file, nil
}

func openContent(ctx context.Context, path string, raw io.Reader, options Options, onlyLog bool) (*File, error) {
	c, format, err := identify(raw)
	if err != nil {
		return nil, err
	}
	options.plainFile = Rereadable(path) && !c.wasPacked
	if other, ok := format.(unplayable); ok && onlyLog {
		return nil, other.refusal()
	}
	file, err := format.Open(ctx, path, c.Reader, options)
	if err != nil && format == formats[len(formats)-1] && !isReadError(err) {
		err = ForeignError{err}
	}
	return file, err
}

// identify returns a file's format, and the content as that format takes it.
func identify(raw io.Reader) (content, Format, error) {
	c, err := contentOf(raw)
	if err == nil && c.isGzip() {
		c, err = c.unpacked()
	}
	format := formatOf(c.head, true)
	if format == (pytorchTrace{}) && errors.Is(err, errGzipCut) {
		err = nil // its reader says where it is cut off
	}
	if err == nil && format == nil {
		c, err = c.decoded()
		format = formatOf(c.head, false)
	}
	if err != nil {
		return c, nil, err
	}
	return c, format, nil
}

func formatOf(head []byte, ofBytes bool) Format {
	for _, format := range formats {
		if _, isBinary := format.(binaryFormat); isBinary == ofBytes && format.Matches(head) {
			return format
		}
	}
	return nil
}

// Named puts the path before an error, and adds the remedy to one of the system's.
func Named(path string, err error) error {
	if err == nil {
		return nil
	}
	if system, ok := err.(*fs.PathError); ok { //nolint:errorlint // a wrapped one has its remedy
		err = fmt.Errorf("%w; check that the path names a file that you may read", system.Err)
	}
	return fmt.Errorf("%s: %w", Name(path), err)
}
