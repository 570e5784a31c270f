package input

import (
	"context"
	"errors"
	"io"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/kineto"
	"github.com/gpuwhy/gpuwhy/internal/source/smitext"
)

// KindPyTorch is the Kind of a trace of PyTorch's profiler.
const KindPyTorch = "PyTorch trace"

// pytorchTrace takes the bytes as they are, since checking them for UTF-8 would take as long as parsing them.
type pytorchTrace struct{}

func (pytorchTrace) binary() {}

func (pytorchTrace) Matches(head []byte) bool { return kineto.LooksLike(head) }

func (pytorchTrace) Open(_ context.Context, _ string, content io.Reader, _ Options) (*File, error) {
	recording, err := readTrace(content)
	return &File{Kind: KindPyTorch, Stream: recording}, err
}

func (pytorchTrace) refusal() error {
	return errors.New("it is a PyTorch trace, not an nvidia-smi log; give it as SQLITE (nsys.path in the config)")
}

func readTrace(content io.Reader) (*gpu.Recording, error) {
	recording, err := kineto.Read(endingAtCut{content})
	if errors.As(err, new(kineto.Refusal)) {
		err = ForeignError{err}
	}
	return recording, err
}

// endingAtCut ends where gzip data is cut off, so that the reader names the place and a remedy that fits a trace.
type endingAtCut struct{ io.Reader }

func (r endingAtCut) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if errors.Is(err, errGzipCut) {
		err = io.EOF
	}
	return n, err
}

// otherJSON is a trace that was saved in another encoding or shows its events late, or else JSON that
// the reader of traces refuses by name.
type otherJSON struct{}

// Matches no notebook that holds nvidia-smi's table.
func (otherJSON) Matches(head []byte) bool {
	return kineto.LooksLike(head) || (kineto.IsJSON(head) && !smitext.LooksLike(head))
}

func (otherJSON) Open(ctx context.Context, path string, content io.Reader, options Options) (*File, error) {
	return pytorchTrace{}.Open(ctx, path, content, options)
}

func (otherJSON) refusal() error {
	return errors.New("it is JSON, not an nvidia-smi log; if it is a PyTorch trace, give it as SQLITE (nsys.path in the config)")
}
