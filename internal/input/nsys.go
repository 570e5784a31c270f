package input

import (
	"context"
	"errors"
	"io"

	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
)

type nsysReport struct{}

func (nsysReport) Matches(head []byte) bool { return nsys.FormOf(head) != nsys.Foreign }

func (nsysReport) Open(ctx context.Context, path string, _ io.Reader, options Options) (*File, error) {
	report, err := options.Nsys.Read(ctx, path, nsys.Options{AllCounters: true})
	if err != nil {
		return nil, err
	}
	return &File{Kind: "nsys report", Stream: &report.Recording}, nil
}

func (nsysReport) refusal() error {
	return errors.New("it is an nsys report, not an nvidia-smi log; give it as SQLITE (nsys.path in the config)")
}
