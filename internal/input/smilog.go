package input

import (
	"context"
	"io"

	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
)

type smiLog struct{}

// Matches any file, as a log may have no header.
func (smiLog) Matches([]byte) bool { return true }

func (smiLog) Open(_ context.Context, _ string, content io.Reader, options Options) (*File, error) {
	stream, err := smilog.Open(content, options.Log)
	if err != nil {
		return nil, err
	}
	return &File{Kind: stream.Kind(), Stream: stream}, nil
}
