package live

import (
	"fmt"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
)

// NameNsys labels profiles, saved or new.
const NameNsys monitor.SourceName = "nsys"

// Running nsys disturbs the job, so a failure is tried again less and less often.
var nsysBackoff = monitor.Backoff{First: 2 * time.Second, Longest: 5 * time.Minute}

// Nsys is what SavedReports and Profiler have in common.
type Nsys struct {
	Tool nsys.Tool
	nsys.Options
	// Interval is the pause after each round.
	Interval time.Duration
}

// Means is the detail of their state: the nsys exporter's series.
type Means []nsys.Mean

// ID implements monitor.Source.
func (Nsys) ID() monitor.SourceID { return monitor.SourceID{Name: NameNsys} }

// summary is what is kept of a report.
type summary struct {
	gpus  []monitor.GPU
	means Means
}

func summarise(feed *monitor.Feed, report *nsys.Report) (summary, []diagnose.Booking) {
	var unmatched error
	if len(report.Unmatched) > 0 {
		unmatched = fmt.Errorf("no counter's name contains %q; gpuwhy report --json lists them under profile.counters", report.Unmatched)
	}
	feed.Warn("metrics", "A METRIC item matches nothing in the report", unmatched)
	gpus, bookings := feed.JudgeProfile(&report.Recording)
	return summary{gpus, report.Means}, bookings
}

// publishLatest gives each GPU as the last summary that holds it has it, with the time of all reports so far.
func publishLatest(feed *monitor.Feed, summaries ...summary) {
	latest := map[string]int{}
	for i, s := range summaries {
		for _, g := range s.gpus {
			latest[g.Device.ID()] = i
		}
		for _, mean := range s.means {
			latest[mean.Device.ID()] = i
		}
	}
	var gpus []monitor.GPU
	var means Means
	for i, s := range summaries {
		for _, g := range s.gpus {
			if latest[g.Device.ID()] == i {
				g.Totals = feed.TotalsOf(g.Device)
				gpus = append(gpus, g)
			}
		}
		for _, mean := range s.means {
			if latest[mean.Device.ID()] == i {
				means = append(means, mean)
			}
		}
	}
	feed.Publish(monitor.State{GPUs: gpus, Detail: means})
}
