package monitor

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/input"
	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
)

// NsysConfig reads a saved report.
type NsysConfig struct {
	Path     string
	Interval time.Duration
	nsys.Options

	seen  os.FileInfo
	state Source
}

func (c *NsysConfig) run(ctx context.Context, f *feed) error {
	for {
		info, err := os.Stat(c.Path)
		if err != nil {
			return input.Named(c.Path, err)
		}
		if c.seen == nil || !nsys.Unchanged(c.seen, info) {
			report, err := nsys.ReadExport(ctx, c.Path, c.Options)
			if err != nil {
				return input.Named(c.Path, err)
			}
			c.seen, c.state = info, f.profiled(report)
		}
		if f.publish(c.state); !sleep(ctx, max(time.Second, c.Interval)) {
			return nil
		}
	}
}

// profiled judges a new report and adds its time to the totals.
func (f *feed) profiled(report *nsys.Report) Source {
	var unmatched error
	if len(report.Unmatched) > 0 {
		unmatched = fmt.Errorf("no metric's name contains %q; gpuwhy report --json lists the names", report.Unmatched)
	}
	f.warn("metrics", "A METRIC item matches nothing in the report", unmatched)
	source := Source{Means: report.Means}
	for i, a := range diagnose.Recording(&report.Recording, f.monitor.window) {
		track, spent := report.Tracks[i], map[diagnose.Verdict]time.Duration{}
		for _, phase := range a.Phases {
			spent[phase.Verdict] += phase.Duration
		}
		source.GPUs = append(source.GPUs, GPU{
			Observation: gpu.Observation{Device: track.Device}, Assessment: a, Counters: track.Counters, Trace: track.Trace,
			Totals: Totals{Time: plus(f.known[track.Device.ID()].Time, spent)},
		})
	}
	return source
}
