package monitor

import (
	"fmt"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
)

// NsysConfig reads saved reports if Path is set, and otherwise profiles.
type NsysConfig struct {
	Tool nsys.Tool
	nsys.Options
	// Interval is the pause after each round.
	Interval time.Duration

	// Path names a report, a folder or a glob.
	Path string

	// Periodic is nil where only the trigger profiles.
	Periodic *nsys.Capture
	Trigger  *Trigger
	// CountersLast is how long a capture's counters may judge a live GPU.
	CountersLast time.Duration
}

// summary is what is kept of a report.
type summary struct {
	gpus  []GPU // with this report's time alone
	means []nsys.Mean
}

func (f *feed) summarise(report *nsys.Report) summary {
	var unmatched error
	if len(report.Unmatched) > 0 {
		unmatched = fmt.Errorf("no counter's name contains %q; gpuwhy report --json lists them under profile.counters", report.Unmatched)
	}
	f.warn("metrics", "A METRIC item matches nothing in the report", unmatched)
	s := summary{means: report.Means}
	for i, a := range diagnose.Recording(&report.Recording, f.monitor.window) {
		track, spent := report.Tracks[i], map[diagnose.Verdict]time.Duration{}
		for _, phase := range a.Phases {
			spent[phase.Verdict] += phase.Duration
		}
		a.Phases = nil
		s.gpus = append(s.gpus, GPU{
			Observation: gpu.Observation{Device: track.Device}, Assessment: a, Counters: track.Counters, Trace: track.Trace, Totals: Totals{Time: spent},
		})
	}
	return s
}

// ledger is the time of all reports so far, by GPU.
type ledger map[string]map[diagnose.Verdict]time.Duration

func (l ledger) add(s summary) {
	for _, g := range s.gpus {
		l[g.Device.ID()] = plus(l[g.Device.ID()], g.Time)
	}
}

// show gives each GPU as the last summary that holds it has it.
func (l ledger) show(summaries ...summary) Source {
	latest := map[string]int{}
	for i, s := range summaries {
		for _, g := range s.gpus {
			latest[g.Device.ID()] = i
		}
		for _, mean := range s.means {
			latest[mean.Device.ID()] = i
		}
	}
	var source Source
	for i, s := range summaries {
		for _, g := range s.gpus {
			if g.Time = l[g.Device.ID()]; latest[g.Device.ID()] == i {
				source.GPUs = append(source.GPUs, g)
			}
		}
		for _, mean := range s.means {
			if latest[mean.Device.ID()] == i {
				source.Means = append(source.Means, mean)
			}
		}
	}
	return source
}
