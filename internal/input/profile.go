package input

import (
	"context"
	"errors"
	"os"
	"sync/atomic"

	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
)

const howToProfile = "record one with nsys profile --export=sqlite, or with torch.profiler's export_chrome_trace()"

var errNoProfile = errors.New("it is not an nsys report, its SQLite export or a PyTorch trace; " + howToProfile)

// ReadProfile is for where only an nsys report or a PyTorch trace will do, gzipped or not.
// Its errors leave naming the file to the caller.
func ReadProfile(ctx context.Context, path string, tool nsys.Tool, options nsys.Options) (*nsys.Report, error) {
	if !Rereadable(path) {
		return tool.Read(ctx, path, options) // which says what is wrong with it
	}
	file, err := os.Open(path)
	if err != nil {
		return tool.Read(ctx, path, options)
	}
	defer file.Close()
	c, format, err := identify(interruptible{ctx, file, new(atomic.Int64)})
	switch {
	case format == pytorchTrace{}, format == otherJSON{}:
		recording, err := readTrace(c.Reader)
		if err != nil {
			return nil, err
		}
		return &nsys.Report{Recording: *recording}, nil
	case isReadError(err):
		return nil, err
	case format == nsysReport{} && c.wasPacked:
		return tool.ReadCopy(ctx, path, c.Reader, options)
	case format == nsysReport{}, len(c.head) == 0:
		return tool.Read(ctx, path, options)
	}
	return nil, errNoProfile
}
