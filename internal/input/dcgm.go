package input

import (
	"context"
	"io"

	"github.com/gpuwhy/gpuwhy/internal/source/dcgm"
)

type dcgmCapture struct{}

func (dcgmCapture) Matches(head []byte) bool { return dcgm.LooksLike(head) }

func (dcgmCapture) Open(_ context.Context, _ string, content io.Reader, options Options) (*File, error) {
	capture, err := dcgm.Open(content, options.Log.Interval)
	return &File{Kind: "dcgm-exporter's series", Stream: capture}, err
}
