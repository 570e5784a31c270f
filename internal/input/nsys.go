package input

import (
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"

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

// ReadProfile is for where only an nsys report will do, gzipped or not. Its errors leave naming the file to the caller.
func ReadProfile(ctx context.Context, path string, tool nsys.Tool, options nsys.Options) (*nsys.Report, error) {
	if Rereadable(path) {
		if file, err := os.Open(path); err == nil {
			defer file.Close()
			if c, err := contentOf(interruptible{ctx, file, new(atomic.Int64)}); err == nil && c.isGzip() {
				if c, err = c.unpacked(); err != nil {
					return nil, err
				}
				return tool.ReadCopy(ctx, path, c.Reader, options)
			}
		}
	}
	return tool.Read(ctx, path, options) // which says what is wrong with any other path
}
