// Package kineto reads the traces of PyTorch's profiler, which its Kineto library writes as JSON.
package kineto

import (
	"fmt"
	"io"

	"github.com/dustin/go-humanize"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/trace"
)

// maxBytes ends an input that never does. The largest traces that users report have a few GiB.
const maxBytes = 32 << 30

// Read reads a trace in one pass. Its errors leave naming the file to the caller.
func Read(content io.Reader) (*gpu.Recording, error) { return read(content, maxBytes) }

func read(content io.Reader, limit int64) (*gpu.Recording, error) {
	events := newCollector()
	file := &document{window: window{source: content, limit: limit}, take: events.take}
	// A fault in the JSON matters only in a trace. Any other file is refused for what it is.
	switch err := file.read(); {
	case file.err != nil:
		return nil, file.err
	case err != nil && (file.hasSchema || events.ofKineto || (file.hasEvents && !file.isList)):
		return nil, err
	}
	if err := whyNotJudged(file, events); err != nil {
		return nil, err
	}
	timelines := events.builder.Finish(func(index int) int {
		_, sms := file.device(index)
		return sms
	})
	epoch, dated := events.clock.epoch(file.baseTime)
	recording := &gpu.Recording{Profiled: true, Dated: dated, Notes: notesOn(file, events)}
	for index := range trace.MaxGPUs {
		timeline := timelines[index]
		if timeline == nil {
			continue
		}
		name, _ := file.device(index)
		device := gpu.Device{Host: trace.ClipName(file.host), Index: index, Name: trace.ClipName(name)}
		timeline.Profiler, timeline.Rank, timeline.Ranks = gpu.PyTorchProfiler, file.rank, file.ranks
		recording.Tracks = append(recording.Tracks, gpu.Track{Device: device, Samples: timeline.Samples(epoch), Trace: &timeline.Trace})
		recording.Notes = append(recording.Notes, timeline.Notes(device)...)
	}
	return recording, nil
}

func notesOn(file *document, events *collector) []string {
	notes := file.notes
	if file.salvaged > 0 {
		notes = append(notes, fmt.Sprintf("Events that are invalid JSON, as PyTorch writes some names and figures: %s, the first at %s. "+
			"They were read all the same.", humanize.Comma(int64(file.salvaged)), file.firstSalvaged))
	}
	if events.untimed > 0 {
		notes = append(notes, fmt.Sprintf("Kernels and copies left out, as the profiler gave them no valid time: %s of %s. "+
			"The time that they took counts as gaps.", humanize.Comma(int64(events.untimed)), humanize.Comma(int64(events.untimed+events.work))))
	}
	return notes
}
