package input

import (
	"context"
	"errors"
	"io"

	"github.com/gpuwhy/gpuwhy/internal/source/inference"
)

type serverCapture struct{}

func (serverCapture) Matches(head []byte) bool { return inference.LooksLike(head) }

func (serverCapture) Open(_ context.Context, _ string, content io.Reader, _ Options) (*File, error) {
	capture, err := inference.Parse(content, inference.DefaultMaxBytes)
	return &File{Kind: "Triton capture", Capture: capture}, err
}

func (serverCapture) refusal() error {
	return errors.New("it is a Triton capture, not an nvidia-smi log; give the server's URL as TRITON (triton.endpoints in the config)")
}
