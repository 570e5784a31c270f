package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/diagnose/serving"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/inert"
	"github.com/gpuwhy/gpuwhy/internal/input"
	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/source/inference"
)

// pageSamples is shared among the files of a page. It gives each of 800 GPUs as many as its drawing has columns.
const pageSamples = 6 * gpu.MaxSamplesAll

// fileSet is what is kept of the files as they are judged one after another.
type fileSet struct {
	// gpus is by the file's short name.
	gpus  map[string][]report.GPU
	names []string
	// kinds says of each kind of file whether it is a profile.
	kinds map[string]bool
	// samplesEach is a file's share of the samples for drawing.
	samplesEach int

	// logs has the files that gave GPUs.
	logs     []input.Entry
	captures []inference.Saved
	// namedCapture says that the user named one, and not only its folder.
	namedCapture bool
	failures     []error
	skipped      []string
}

func (f *reportFlags) reportFiles(ctx context.Context, out io.Writer, paths []string) error {
	entries, err := input.List(paths)
	set := f.files.judgeFiles(ctx, entries, f.html != "")
	gpus, failure := set.allGPUs(), errors.Join(err, errors.Join(set.failures...))
	switch {
	case len(gpus) > 0 && set.namedCapture:
		if len(inference.ByServer(set.captures)) > 1 || slices.ContainsFunc(set.logs, func(e input.Entry) bool { return !input.Rereadable(e.Path) }) {
			return errors.Join(failure, usageError{errors.New("beside GPU logs, give the captures of one server, and give the logs as files")})
		}
		if failure != nil {
			return failure
		}
		serving, err := f.judgeWithLogs(ctx, inference.ByServer(set.captures)[0], set.logs, gpus)
		if err != nil {
			return err
		}
		return f.write(out, serving.Document())
	case len(gpus) > 0:
		for _, capture := range set.captures {
			set.skip(capture.Path, "it is a "+cmp.Or(capture.Engine, "Triton")+" capture, which gets a report of its own, or is judged with the logs if you name it")
		}
		f.unread = slices.Concat(messagesOf(failure), set.skipped)
		return errors.Join(failure, f.writeGPUs(out, gpus))
	case failure != nil: // without one of its captures, an interval would be another
		return failure
	case len(set.captures) == 0:
		return fmt.Errorf("%s: no file there holds readings of GPUs; name one to see what it lacks", strings.Join(paths, ", "))
	}
	return f.writeServing(out, judgeCaptures(set.captures, f.files.Log.Interval, serving.Judge))
}

func (s *fileSet) allGPUs() (gpus []report.GPU) {
	for _, name := range s.names {
		gpus = append(gpus, s.gpus[name]...)
	}
	return gpus
}

func namesOf(entries []input.Entry) (names []string) {
	for _, entry := range entries {
		names = append(names, input.Name(entry.Path))
	}
	return names
}

func (s *fileSet) skip(path, reason string) {
	s.skipped = append(s.skipped, path+": "+reason)
	fmt.Fprintln(os.Stderr, inert.Line("Skipped: "+path+": "+reason))
}

func (f *fileFlags) judgeFiles(ctx context.Context, entries []input.Entry, toDraw bool) *fileSet {
	set, logs := &fileSet{gpus: map[string][]report.GPU{}, kinds: map[string]bool{}}, assess.Logs{Window: f.window}
	defer logs.Close()
	if toDraw {
		set.samplesEach = pageSamples / max(1, len(entries))
	}
	for i, name := range report.ShortNames(namesOf(entries)) {
		file, err := f.judgeWith(ctx, entries[i].Path, func(stream gpu.Stream) (*assess.Result, error) {
			if len(entries) == 1 {
				return assess.Stream(stream, f.window)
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
		s.skip(entry.Path, reason)
	case err != nil:
		s.failures = append(s.failures, err)
	case file.Capture != nil:
		s.captures = append(s.captures, inference.Saved{Path: input.Name(entry.Path), Capture: file.Capture})
		s.namedCapture = s.namedCapture || !entry.InFolder
	default:
		for i := range file.gpus {
			file.gpus[i].KeepSamples(s.samplesEach / len(file.gpus))
		}
		s.gpus[name], s.names, s.logs = file.gpus, append(s.names, name), append(s.logs, entry)
		s.kinds[file.Kind] = file.recording.Profiled
	}
}

func (s *fileSet) revise(c assess.Comparison) {
	gpus := s.gpus[c.Name]
	source := gpus[0].Source
	for t, track := range c.Tracks {
		identity := report.IdentityOf(track.Device)
		if i := slices.IndexFunc(gpus, func(g report.GPU) bool { return g.Identity == identity }); i >= 0 {
			gpus[i] = gpus[i].Revised(track, c.Assessments[t])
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
