// Package smitext reads what nvidia-smi prints for the screen: its default table and the answer to -q.
package smitext

import (
	"cmp"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
)

// chunkSize is the number of observations and processes that are held, and sorted by time, at once.
const chunkSize = 1 << 14

// Stream is such a text, read once from its start to its end in bounded memory.
type Stream struct {
	parser *parser
	chunk  []*gpu.Observation
}

// Open reads the head of the text. It refuses at once a text that ends there and cannot be trusted.
// Of the options it takes the power limit and the interval.
func Open(input io.Reader, options smilog.Options) (*Stream, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	options.Interval = cmp.Or(options.Interval, time.Second)
	s := &Stream{parser: newParser(input, options)}
	s.readChunk()
	if s.parser.ended {
		if _, err := s.End(); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Stream) readChunk() {
	p := s.parser
	p.ready, p.held = nil, 0
	for !p.ended && p.held < chunkSize {
		p.next()
	}
	s.chunk = p.ready
	slices.SortStableFunc(s.chunk, func(a, b *gpu.Observation) int { return a.Sample.Time.Compare(b.Sample.Time) })
}

// Head yields the rounds that are in memory.
func (s *Stream) Head() iter.Seq[[]gpu.Observation] { return rounds(slices.Values(s.chunk)) }

// Rounds yields every round.
func (s *Stream) Rounds() iter.Seq[[]gpu.Observation] {
	return rounds(func(yield func(*gpu.Observation) bool) {
		for ; len(s.chunk) > 0; s.readChunk() {
			for _, o := range s.chunk {
				if !yield(o) {
					return
				}
			}
		}
	})
}

// rounds ends a round when a GPU comes again.
func rounds(observations iter.Seq[*gpu.Observation]) iter.Seq[[]gpu.Observation] {
	return gpu.WithGone(func(yield func([]gpu.Observation) bool) {
		var round []gpu.Observation
		holds := map[string]bool{}
		for o := range observations {
			id := o.Device.ID()
			if holds[id] {
				if !yield(round) {
					return
				}
				round = round[:0]
				clear(holds)
			}
			round, holds[id] = append(round, *o), true
		}
		if len(round) > 0 {
			yield(round)
		}
	})
}
