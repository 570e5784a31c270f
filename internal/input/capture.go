package input

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/gpuwhy/gpuwhy/internal/source/inference"
)

type serverCapture struct{}

func (serverCapture) Matches(head []byte) bool { return inference.LooksLike(head) }

func (serverCapture) Open(_ context.Context, _ string, content io.Reader, _ Options) (*File, error) {
	capture, err := inference.Parse(content, inference.DefaultMaxBytes)
	if err != nil {
		return nil, err
	}
	return &File{Kind: cmp.Or(capture.Engine, "Triton") + " capture", Capture: capture}, nil
}

func (serverCapture) refusal() error {
	return errors.New("it is a server's metrics, as a Triton capture is, not an nvidia-smi log; give the server's URL as SERVERS (servers.endpoints in the config)")
}
