package input

import (
	"context"
	"errors"
	"io"

	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
)

type nsysReport struct{}

func (nsysReport) binary() {}

func (nsysReport) Matches(head []byte) bool { return nsys.FormOf(head) != nsys.Foreign }

func (nsysReport) Open(ctx context.Context, path string, content io.Reader, options Options) (_ *File, err error) {
	var report *nsys.Report
	if all := (nsys.Options{AllCounters: true}); options.plainFile {
		report, err = options.Nsys.Read(ctx, path, all)
	} else {
		report, err = options.Nsys.ReadCopy(ctx, path, content, all)
	}
	if err != nil {
		return nil, err
	}
	return &File{Kind: "nsys report", Stream: &report.Recording}, nil
}

func (nsysReport) refusal() error {
	return errors.New("it is an nsys report, not an nvidia-smi log; give it as SQLITE (nsys.path in the config)")
}
