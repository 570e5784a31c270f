package input

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync/atomic"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gpuwhy/gpuwhy/internal/source/kineto"
)

// headBytes is what a format is told by. A table may come after a job's own output.
const headBytes = 64 << 10

// content is a file's bytes, with the first of them.
type content struct {
	io.Reader
	head []byte
	// wasPacked marks the unpacked bytes of a gzip file.
	wasPacked bool
}

func contentOf(r io.Reader) (content, error) {
	buffered := bufio.NewReaderSize(r, headBytes)
	head, err := buffered.Peek(headBytes)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return content{Reader: buffered, head: head}, err
}

func (c content) isGzip() bool { return bytes.HasPrefix(c.head, []byte("\x1f\x8b")) }

func (c content) unpacked() (content, error) {
	r, err := gzip.NewReader(c.Reader)
	if err != nil {
		return content{}, explainGzip(err)
	}
	c, err = contentOf(gzipReader{r})
	c.wasPacked = true
	return c, err
}

var (
	errBinary = ForeignError{errors.New("it is binary data, and no nsys report; give a log, a PyTorch trace or a capture as text, plain or gzipped")}
	errPickle = ForeignError{errors.New("it is a Python pickle, such as PyTorch's snapshot of memory, which holds no times; " +
		"for a trace of PyTorch's profiler, " + kineto.HowToRecord)}
)

// isPickle knows protocols 4 and 5, which start with a frame.
func (c content) isPickle() bool {
	return bytes.HasPrefix(c.head, []byte("\x80\x04\x95")) || bytes.HasPrefix(c.head, []byte("\x80\x05\x95"))
}

func (c content) decoded() (content, error) {
	if c.isPickle() {
		return c, errPickle
	}
	text, err := contentOf(transform.NewReader(c.Reader, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	if err == nil && isBinary(text.head) {
		err = errBinary
	}
	return text, err
}

// isBinary looks for many control bytes at the start. A crash or a rotation leaves long runs of zeros
// in a log, so a run counts as one byte.
func isBinary(head []byte) bool {
	const looked = 256
	seen, controls := 0, 0
	for i := 0; i < len(head) && seen < looked; i++ {
		if head[i] == 0 && (i == 0 || head[i-1] == 0) {
			continue
		}
		if seen++; head[i] < ' ' && strings.IndexByte("\t\n\r\x1b", head[i]) < 0 {
			controls++
		}
	}
	return 32*controls > seen && bytes.IndexByte(head, 0) >= 0
}

type gzipReader struct{ *gzip.Reader }

func (r gzipReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	return n, explainGzip(err)
}

var (
	errGzip    = errors.New("its gzip data")
	errGzipCut = fmt.Errorf("%w is cut off; copy it whole, or judge the start of a log with: gzip -dc FILE | gpuwhy report -", errGzip)
)

func explainGzip(err error) error {
	switch {
	case err == nil, errors.Is(err, io.EOF), isReadError(err):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errGzipCut
	}
	return fmt.Errorf("%w is damaged (%w); copy it again", errGzip, err)
}

// isReadError tells a failure to get the content from a fault in it.
func isReadError(err error) bool {
	return errors.Is(err, errGzip) || errors.Is(err, context.Canceled) || errors.As(err, new(*fs.PathError))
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
