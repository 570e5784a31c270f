package smitext

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
)

const (
	record     = "nvidia-smi --query-gpu=" + smilog.Query + " --format=csv -l 1"
	howToLabel = "give each node a file of its own, or label the lines with pdsh or srun -l"
)

// tally is what the summary is made from.
type tally struct {
	observed, skipped int
	repeats           int // of a GPU within a second
	impossible        map[gpu.Reading]int
	severalTimes      bool
	undated, clockSet bool
	numberedHere      bool
	// failedSensor is the first GPU that showed an error for a reading and gave the others.
	failedSensor string
}

func severalNodes(sign string) error {
	return fmt.Errorf("it seems to hold several nodes with nothing to tell them apart (%s); %s", sign, howToLabel)
}

// End refuses a text with no readings, with more rows lost than read, or of nodes that cannot be told apart.
func (s *Stream) End() (gpu.Summary, error) {
	p := s.parser
	err := p.err
	switch {
	case err != nil:
	case p.observed == 0:
		err = errors.New("it is nvidia-smi's table or -q output, but shows no GPU whole: its lines are cut, wrapped or " +
			"filtered, or all its readings are N/A; record a log with: " + record)
	case p.skipped > p.observed+p.repeats:
		err = fmt.Errorf("%d lines of nvidia-smi's output are cut or altered, too many to trust the rest; record a log with: %s", p.skipped, record)
	case slices.ContainsFunc(p.order, func(n *node) bool { return n.find((*device).isSeveral) != nil }):
		err = severalNodes("one GPU has very different readings within a second")
	}
	return gpu.Summary{Dated: !p.undated && !p.clockSet, Skipped: p.skipped, Notes: p.notes()}, err
}

func (p *parser) notes() []string {
	var notes []string
	note := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	note(!p.severalTimes, "This is one instant. It shows faults and limits, but not where the time goes. For that, record 30 s or more with: %s", record)
	note(p.skipped > 0, "Incomplete lines skipped: %d.", p.skipped)
	note(len(p.impossible) > 0, "%s", smilog.ImpossibleNote(p.impossible))
	note(p.repeats > 0, "nvidia-smi prints whole seconds, so a GPU's first sample in each counts, and %d others were left out. "+
		"If those are of other nodes, %s.", p.repeats, howToLabel)
	note(p.undated && p.severalTimes, "Output with no date above it is taken to come %s after the last; --interval overrides this.", p.options.Interval)
	note(p.clockSet, "The clock goes back by an hour on a Sunday night, which is read as the end of summer time.")
	note(p.numberedHere, "The text does not give every GPU's index, so the numbers here may differ from nvidia-smi's; go by the bus id.")
	note(p.failedSensor != "", "nvidia-smi shows an error in place of a reading of %s. If it stays, look for an XID: dmesg | grep Xid", p.failedSensor)
	return notes
}
