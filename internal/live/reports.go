package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/input"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/kineto"
	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
)

// SavedReports follows nsys reports and PyTorch traces on disk, and reads each version of a file once.
type SavedReports struct {
	Nsys
	// Path names a report, a folder or a glob.
	Path string

	read    map[string]*savedReport // by path
	counted map[string]bool         // recordings whose time is in the totals
}

type savedReport struct {
	input.Profile
	summary
	err error
	// A failure of nsys itself is tried again, less and less often.
	failures int
	retryAt  time.Time
}

// Files that are still being written are looked at this often, whatever the interval.
const settlePoll = 500 * time.Millisecond

// Run implements monitor.Source.
func (s *SavedReports) Run(ctx context.Context, feed *monitor.Feed) error {
	for {
		files, single, err := input.ListProfiles(s.Path)
		if err != nil {
			return input.Named(s.Path, err)
		}
		wait, current := max(time.Second, s.Interval), map[string]*savedReport{}
		var good []summary
		for _, file := range files {
			report := s.read[file.Path]
			if report.outdated(file) && file.Settled() {
				report = s.readFile(ctx, feed, file, report)
			} else if report.outdated(file) {
				wait = settlePoll
			}
			if ctx.Err() != nil {
				return nil
			}
			if report == nil {
				continue
			}
			current[file.Path] = report
			switch {
			case report.err == nil:
				good = append(good, report.summary)
			case single || !report.isOtherJSON():
				err = report.err
			case err == nil:
				err = input.Named(s.Path, input.ErrNoProfileYet)
			}
		}
		s.forget(feed, current)
		if len(good) == 0 && err != nil {
			return err
		}
		if len(good) > 0 {
			publishLatest(feed, good...)
		}
		for path, report := range current {
			if !single && !report.isOtherJSON() {
				feed.Warn(path, "A report cannot be read", report.err)
			}
		}
		if !monitor.Sleep(ctx, wait) {
			return nil
		}
	}
}

func (r *savedReport) outdated(file input.Profile) bool {
	return r == nil || !nsys.Unchanged(r.FileInfo, file.FileInfo) || (r.failures > 0 && time.Now().After(r.retryAt))
}

// isOtherJSON finds a file that only its name made a candidate, such as a job's config.json.
func (r *savedReport) isOtherJSON() bool {
	refusal, ok := errors.AsType[kineto.Refusal](r.err)
	return ok && !refusal.IsTrace
}

func (s *SavedReports) forget(feed *monitor.Feed, current map[string]*savedReport) {
	for path := range s.read {
		if current[path] == nil {
			feed.Forget(path)
		}
	}
	s.read = current
}

// The recordings that are remembered as counted, before all are forgotten.
const maxCounted = 100 * input.MaxProfiles

func (s *SavedReports) readFile(ctx context.Context, feed *monitor.Feed, file input.Profile, before *savedReport) *savedReport {
	report, err := input.ReadProfile(ctx, file.Path, s.Tool, s.Options)
	result := &savedReport{Profile: file, err: input.Named(file.Path, err)}
	if errors.Is(err, nsys.ErrTool) {
		result.failures = cmp.Or(before, result).failures + 1
		result.retryAt = time.Now().Add(nsysBackoff.After(result.failures))
	}
	if err != nil {
		return result
	}
	nameByRank(report)
	summary, bookings := summarise(feed, report)
	result.summary = summary
	if id := recordingID(report); !s.counted[id] {
		if s.counted == nil || len(s.counted) == maxCounted {
			s.counted = map[string]bool{}
		}
		s.counted[id] = true
		feed.Book(bookings)
	}
	return result
}

// nameByRank keeps apart the GPUs of one job that have no UUID. Each node has a GPU 0,
// and so has each rank that is shown only its own GPU.
func nameByRank(report *nsys.Report) {
	for i := range report.Tracks {
		track := &report.Tracks[i]
		if t := track.Trace; track.Device.UUID == "" && t != nil && t.Rank != nil && t.Ranks != 1 {
			track.Device.Host = strings.TrimPrefix(fmt.Sprint(track.Device.Host, "/rank-", *t.Rank), "/")
		}
	}
}

// recordingID is the same for a copy of a report, and for its export.
func recordingID(report *nsys.Report) (id string) {
	for _, track := range report.Tracks {
		if n := len(track.Samples); n > 0 {
			first, last := track.Samples[0], track.Samples[n-1]
			id += fmt.Sprintln(track.Device.ID(), first.Time.UnixNano(), last.Time.Add(last.Span).UnixNano())
		}
	}
	return id
}
