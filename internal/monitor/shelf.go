package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/input"
	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
)

// shelf follows saved reports, and reads each version of a file once.
type shelf struct {
	*NsysConfig
	read    map[string]*shelved // by path
	ledger  ledger
	counted map[string]bool // recordings whose time is in the ledger
}

type shelved struct {
	nsys.File
	summary
	err error
	// A failure of nsys itself is tried again, less and less often.
	failures int
	retryAt  time.Time
}

func newShelf(c *NsysConfig) *shelf {
	return &shelf{NsysConfig: c, read: map[string]*shelved{}, ledger: ledger{}, counted: map[string]bool{}}
}

// Files that are still being written are looked at this often, whatever the interval.
const settlePoll = 500 * time.Millisecond

func (s *shelf) run(ctx context.Context, f *feed) error {
	for {
		files, single, err := nsys.List(s.Path)
		if err != nil {
			return input.Named(s.Path, err)
		}
		wait, current := max(time.Second, s.Interval), map[string]*shelved{}
		var good []summary
		for _, file := range files {
			report := s.read[file.Path]
			if report.outdated(file) && file.Settled() {
				report = s.readFile(ctx, f, file, report)
			} else if report.outdated(file) {
				wait = settlePoll
			}
			if ctx.Err() != nil {
				return nil
			}
			if report == nil {
				continue
			}
			if current[file.Path], err = report, cmp.Or(report.err, err); report.err == nil {
				good = append(good, report.summary)
			}
		}
		s.forget(f, current)
		if len(good) == 0 && err != nil {
			return err
		}
		if len(good) > 0 {
			f.publish(s.ledger.show(good...))
		}
		for path, report := range current {
			if !single {
				f.warn(path, "A report cannot be read", report.err)
			}
		}
		if !sleep(ctx, wait) {
			return nil
		}
	}
}

func (r *shelved) outdated(file nsys.File) bool {
	return r == nil || !nsys.Unchanged(r.FileInfo, file.FileInfo) || (r.failures > 0 && time.Now().After(r.retryAt))
}

func (s *shelf) forget(f *feed, current map[string]*shelved) {
	for path := range s.read {
		if current[path] == nil {
			delete(f.said, path)
		}
	}
	s.read = current
}

// The recordings that are remembered as counted, before all are forgotten.
const maxCounted = 100 * nsys.MaxFiles

func (s *shelf) readFile(ctx context.Context, f *feed, file nsys.File, before *shelved) *shelved {
	report, err := s.Tool.Read(ctx, file.Path, s.Options)
	result := &shelved{File: file, err: input.Named(file.Path, err)}
	if errors.Is(err, nsys.ErrTool) {
		result.failures = cmp.Or(before, result).failures + 1
		result.retryAt = time.Now().Add(profileRetry.after(result.failures))
	}
	if err != nil {
		return result
	}
	result.summary = f.summarise(report)
	if id := recordingID(report); !s.counted[id] {
		if len(s.counted) == maxCounted {
			clear(s.counted)
		}
		s.counted[id] = true
		s.ledger.add(result.summary)
	}
	return result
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
