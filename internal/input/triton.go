package input

import (
	"context"
	"errors"
	"io"

	"github.com/gpuwhy/gpuwhy/internal/source/triton"
)

type tritonCapture struct{}

func (tritonCapture) Matches(head []byte) bool { return triton.LooksLike(head) }

func (tritonCapture) Open(_ context.Context, _ string, content io.Reader, _ Options) (*File, error) {
	capture, err := triton.Parse(content, triton.DefaultMaxBytes)
	return &File{Kind: "Triton capture", Capture: capture}, err
}

func (tritonCapture) refusal() error {
	return errors.New("it is a Triton capture, not an nvidia-smi log; give the server's URL as TRITON (triton.endpoints in the config)")
}
