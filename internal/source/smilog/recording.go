package smilog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// So few rows are a torn index or id, not a GPU.
const strayRows = 2

// samplesEach shares the memory among the GPUs that the first rows show.
func (r *Reader) samplesEach() int {
	seen := map[identity]bool{}
	for _, next := range r.ahead {
		seen[identity{next.device.Index, next.device.UUID, next.device.BusID}] = true
	}
	return gpu.SamplesEach(max(len(seen), r.dealer.gpus))
}

// Log is a whole log.
type Log struct {
	gpu.Recording
	Rows    int
	Skipped int // torn lines
}

// ReadAll reads a log to its end.
func ReadAll(input io.Reader, options Options) (*Log, error) {
	reader, err := NewReader(input, options)
	if err != nil {
		return nil, err
	}
	builders := map[gpu.Device]*gpu.TrackBuilder{}
	limit, most, gpus, anyReading := reader.samplesEach(), 0, 0, false
	var failure error
	for {
		o, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		builder := builders[o.Device]
		if builder == nil {
			builder = gpu.NewTrackBuilder(o.Device, limit)
			builders[o.Device] = builder
		}
		builder.Observe(&o)
		if o.Err == nil && builder.Added() == strayRows+1 {
			gpus++ // it may come late, where logs were joined
			limit = min(limit, gpu.SamplesEach(gpus))
			for _, b := range builders {
				b.Shrink(limit)
			}
		}
		failure = cmp.Or(o.Err, failure)
		most, anyReading = max(most, builder.Added()), anyReading || (o.Err == nil && !o.Sample.Empty())
	}
	if !anyReading && failure != nil {
		return nil, fmt.Errorf("no GPU could be read while it was recorded: %w", failure)
	} else if !anyReading {
		return nil, errors.New("it holds no whole round of readings: its rows are cut off or all N/A; " + howToRecord)
	}

	log := &Log{Skipped: reader.Skipped()}
	stride := 1
	for _, builder := range builders {
		track := builder.Track()
		if builder.Added() <= strayRows && most >= 50 && track.Failures == 0 {
			log.Skipped += builder.Added()
			continue
		}
		log.Rows += builder.Added()
		log.Tracks = append(log.Tracks, track)
		stride = max(stride, builder.Stride())
	}
	if log.Skipped > log.Rows && reader.lines.firstFault == nil {
		return nil, fmt.Errorf("%d of its %d rows cannot be matched to a GPU; give the number of GPUs with --gpu-count, "+
			"or record again with index in the query", log.Skipped, log.Skipped+log.Rows)
	} else if log.Skipped > log.Rows {
		return nil, fmt.Errorf("%d of its %d rows cannot be read, too many to trust the rest (%w); use the log as it was written, or %s",
			log.Skipped, log.Skipped+log.Rows, reader.lines.firstFault, howToName)
	}
	slices.SortFunc(log.Tracks, func(a, b gpu.Track) int {
		return cmp.Or(cmp.Compare(a.Device.Index, b.Device.Index), cmp.Compare(a.Device.Instance, b.Device.Instance),
			cmp.Compare(a.Device.UUID+a.Device.BusID, b.Device.UUID+b.Device.BusID))
	})
	log.Dated = !reader.untimed && (reader.lines.clock.dated() || (reader.lines.clock.layouts == nil && reader.lines.blockClock.dated()))
	log.Notes = reader.notes(log.Skipped, stride)
	return log, nil
}

func (r *Reader) notes(skipped, stride int) []string {
	var notes []string
	note := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	note(skipped > 0, "Torn lines skipped: %d.", skipped)
	// One such line may be a title.
	note(r.lines.headless > 1, "Rows before the first header, left out: %d.", r.lines.headless)
	note(r.dealer.gpus > 1 && r.options.GPUs == 0,
		"The log has no index column. Its rows take turns among %d GPUs, numbered here in that order; --gpu-count overrides this.", r.dealer.gpus)
	note(r.untimed, "The log has no time, so its samples are taken to be %s apart; --interval overrides this.", r.options.Interval)
	note(stride > 1, "The log is long, so one sample in %d was judged.", stride)
	for _, heading := range r.options.Columns {
		c, _ := lookUp(queryColumns, heading)
		note(c.role == ignored && heading != "-" && heading != "", "The column %q is not one that gpuwhy uses, and was left out.", heading)
	}
	return notes
}
