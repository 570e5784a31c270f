package smilog

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// End refuses a log with no readings, or with more rows lost than read.
func (s *Stream) End() (gpu.Summary, error) {
	lines, skipped := s.reader.lines, s.reader.skipped()+s.strays
	err := s.reader.checkClock()
	switch {
	case s.err != nil:
		err = s.err
	case err != nil:
	case !s.anyReading && s.failure != nil && lines.layout.origin.Kind == gpu.FromDriver:
		err = fmt.Errorf("no GPU could be read while it was recorded: %w", s.failure)
	case !s.anyReading && s.failure == nil:
		err = errors.New("it holds no whole round of readings: its rows are cut off or all N/A; " + howToRecord)
	case skipped > s.rows && lines.firstFault == nil:
		err = fmt.Errorf("%d of its %d rows cannot be matched to a GPU; give the number of GPUs with --gpu-count, "+
			"or record again with index in the query", skipped, skipped+s.rows)
	case skipped > s.rows:
		err = fmt.Errorf("%d of its %d rows cannot be read, too many to trust the rest (%w); use the log as it was written, or %s",
			skipped, skipped+s.rows, lines.firstFault, howToName)
	}
	dated := !s.reader.untimed && (lines.clocks.current != nil || lines.blockClock.dated()) &&
		!lines.clocks.any(func(c *clock) bool { return !c.dated() })
	return gpu.Summary{Dated: dated, Skipped: skipped, Notes: s.notes(skipped), Job: s.reader.job}, err
}

func (s *Stream) notes(skipped int) []string {
	var notes []string
	note := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	r := s.reader
	if r.lines.given == nil {
		for _, text := range r.lines.headers.notes {
			note(!slices.Contains(notes, text), "%s", text)
		}
	}
	note(r.lines.outOfRange > 0, "Values out of their column's range, taken as missing: %d.", r.lines.outOfRange)
	note(len(r.impossible) > 0, "%s", ImpossibleNote(r.impossible))
	note(r.lines.instances > 0, "Rows of MIG instances, left out: %d.", r.lines.instances)
	note(r.lines.layout.instances, "The log has only MIG instances, and does not say of which GPU. Each has dcgmi's number for it.")
	note(r.lines.source.joined > 1, "Rows with a line break inside quotes: %d. A number is read up to the break.", r.lines.source.joined)
	note(skipped > 0, "Incomplete lines skipped: %d.", skipped)
	// One such line may be a title.
	note(r.lines.headless > 1, "Rows before the first header, left out: %d.", r.lines.headless)
	gpus := 0
	for _, a := range r.assigners {
		gpus = max(gpus, a.gpus)
	}
	note(r.numberedNodes, "The log names no hosts, and GPUs with different UUIDs share an index. Its nodes are numbered here in order of appearance.")
	note(r.lines.clocks.any(func(c *clock) bool { return c.wasSetBack }), "The log's clock goes back, so times count from its start, with a second for each such step.")
	note(r.lines.clocks.runs, "The log's time starts again, so it holds several runs or nodes. They are judged apart, as run 1, run 2 and so on.")
	note(gpus > 1 && r.options.GPUs == 0,
		"The log has no index column. Its rows take turns among %d GPUs, numbered here in that order; --gpu-count overrides this.", gpus)
	basis := ""
	if r.options.Interval == 0 && r.lines.layout != nil && r.lines.layout.interval > 0 {
		basis = ", as its energy and power show"
	}
	note(r.untimed, "The log has no time, so its samples are taken to be %s apart%s; --interval overrides this.", r.interval, basis)
	note(s.unordered, "The log is long and not in order of time, so its GPUs may not have been compared with each other; sort it by time.")
	for _, heading := range r.options.Columns {
		c, _ := lookUp(optionColumns, heading)
		note(r.lines.given != nil && c.role == ignored && heading != "-" && heading != "", "The column %q is not one that gpuwhy uses, and was left out.", heading)
	}
	return notes
}

// ImpossibleNote says how many values of each reading were dropped.
func ImpossibleNote(counts map[gpu.Reading]int) string {
	var each []string
	for _, reading := range slices.Sorted(maps.Keys(counts)) {
		each = append(each, fmt.Sprintf("%d of %s", counts[reading], ourName(column{reading: reading})))
	}
	return "Impossible values, left out: " + strings.Join(each, ", ") + "."
}

// Log is a log in memory. A long one is thinned, so judge a Stream instead.
type Log struct {
	gpu.Recording
	Rows    int
	Skipped int // incomplete lines
}

// ReadAll reads a log to its end.
func ReadAll(input io.Reader, options Options) (*Log, error) {
	stream, err := Open(input, options)
	if err != nil {
		return nil, err
	}
	var tracks gpu.Tracks
	for round := range stream.Rounds() {
		tracks.Observe(round)
	}
	summary, err := stream.End()
	if err != nil {
		return nil, err
	}
	return &Log{gpu.Recording{Tracks: tracks.All(), Dated: summary.Dated, Notes: summary.Notes, Job: summary.Job}, stream.rows, summary.Skipped}, nil
}
