package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/inert"
	"github.com/gpuwhy/gpuwhy/internal/input"
	"github.com/gpuwhy/gpuwhy/internal/report"
)

// pageSamples is shared among the files of a page. It gives each of 800 GPUs as many as its drawing has columns.
const pageSamples = 6 * gpu.MaxSamplesAll

// fileSet is what is kept of the files as they are judged one after another.
type fileSet struct {
	// gpus is by the file's short name.
	gpus  map[string][]report.GPU
	names []string
	// samplesEach is a file's share of the samples for drawing.
	samplesEach int

	captures     []*input.File
	captureFiles []input.Entry
	failures     []error
}

func (f *reportFlags) reportFiles(ctx context.Context, out io.Writer, paths []string) error {
	entries, err := input.List(paths)
	set := f.judgeFiles(ctx, entries)
	var gpus []report.GPU
	for _, name := range set.names {
		gpus = append(gpus, set.gpus[name]...)
	}
	failure := errors.Join(err, errors.Join(set.failures...))
	switch named := slices.ContainsFunc(set.captureFiles, func(e input.Entry) bool { return !e.InFolder }); {
	case len(gpus) > 0 && named:
		return errors.Join(failure, usageError{errors.New("give Triton captures or GPU recordings, not both")})
	case len(gpus) > 0:
		for _, capture := range set.captureFiles {
			skip(capture.Path, "it is a Triton capture, which gets a report of its own")
		}
		return errors.Join(failure, f.writeGPUs(out, gpus))
	case failure != nil: // without one of its captures, an interval would be another
		return failure
	case len(set.captures) == 0:
		return fmt.Errorf("%s: no file there holds readings of GPUs; name one to see what it lacks", strings.Join(paths, ", "))
	}
	return f.writeServing(out, judgeCaptures(namesOf(set.captureFiles), set.captures, f.files.Log.Interval))
}

func namesOf(entries []input.Entry) (names []string) {
	for _, entry := range entries {
		names = append(names, input.Name(entry.Path))
	}
	return names
}

func skip(path, reason string) { fmt.Fprintln(os.Stderr, inert.Line("Skipped: "+path+": "+reason)) }

func (f *reportFlags) judgeFiles(ctx context.Context, entries []input.Entry) *fileSet {
	set, logs := &fileSet{gpus: map[string][]report.GPU{}}, assess.Logs{Window: f.files.window}
	defer logs.Close()
	if f.html != "" {
		set.samplesEach = pageSamples / max(1, len(entries))
	}
	for i, name := range report.ShortNames(namesOf(entries)) {
		file, err := f.files.judgeWith(ctx, entries[i].Path, func(stream gpu.Stream) (*assess.Result, error) {
			if len(entries) == 1 {
				return assess.Stream(stream, f.files.window)
			}
			return logs.Judge(name, stream)
		})
		if set.add(entries[i], name, file, err); err != nil && ctx.Err() != nil {
			return set
		}
	}
	defer showProgress(func(elapsed time.Duration) string {
		return "Comparing the logs, " + elapsed.Round(time.Second).String()
	})()
	for comparison := range logs.Compare(ctx) {
		set.revise(comparison)
	}
	set.failures = append(set.failures, ctx.Err())
	return set
}

func (s *fileSet) add(entry input.Entry, name string, file *judgedFile, err error) {
	var foreign input.ForeignError
	switch {
	case entry.InFolder && errors.As(err, &foreign):
		reason, _, _ := strings.Cut(foreign.Error(), "; ") // the remedy is for a file that was meant as a log
		skip(entry.Path, reason)
	case err != nil:
		s.failures = append(s.failures, err)
	case file.Capture != nil:
		s.captures, s.captureFiles = append(s.captures, file.File), append(s.captureFiles, entry)
	default:
		for i := range file.gpus {
			file.gpus[i].KeepSamples(s.samplesEach / len(file.gpus))
		}
		s.gpus[name], s.names = file.gpus, append(s.names, name)
	}
}

func (s *fileSet) revise(c assess.Comparison) {
	gpus := s.gpus[c.Name]
	source := gpus[0].Source
	for _, revised := range report.OfRecording(source.Kind, source.Path, &c.Recording, c.Assessments) {
		if i := slices.IndexFunc(gpus, func(g report.GPU) bool { return g.Identity == revised.Identity }); i >= 0 {
			revised.Steps = gpus[i].Steps
			gpus[i] = revised
			gpus[i].KeepSamples(s.samplesEach / len(gpus))
		}
	}
	if !slices.Contains(source.Notes, c.Note) { // a file may be named twice
		source.Notes = append(slices.Clip(source.Notes), c.Note)
	}
	for i := range gpus {
		gpus[i].Source.Notes = source.Notes
	}
}
