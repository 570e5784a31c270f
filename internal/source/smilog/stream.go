package smilog

import (
	"io"
	"iter"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// The head of a log is held in memory and sorted by time. Long rows make it shorter.
	headRows, headBytes = 1 << 15, 6 << 20
	// The rest is read in chunks, while earlier ones are judged.
	chunkRows, chunkBytes = 1 << 11, 1 << 20
	chunksAhead           = 2
	// A device with so few rows, where another has many, is an index or id that was cut off.
	strayRows, manyRows = 2, 50
	// Two loggers that share a file are out of step by less than this.
	longStepBack = time.Minute
)

// Stream is a log, read once from its start to its end in bounded memory.
type Stream struct {
	reader *reader
	head   []entry
	// ahead is the chunk after the last one that was given out. It shows
	// whether that one's new devices are strays, and holds its late rows.
	ahead []entry
	ended bool
	err   error

	rows, strays int
	anyReading   bool
	failure      error
	unordered    bool
	// partlySorted says that the head lacks rows of its time, which come later.
	partlySorted bool
}

// Open reads the head of a log. It refuses at once a log that ends there and cannot be trusted.
func Open(input io.Reader, options Options) (*Stream, error) {
	reader, err := newReader(input, options)
	if err != nil {
		return nil, err
	}
	s := &Stream{reader: reader}
	s.ahead, _ = s.read(nil, headRows, headBytes)
	sortByTime(s.ahead)
	if s.err == nil {
		s.err = reader.checkRounds(s.ahead)
	}
	s.head = s.advance(nil)
	reader.nameFirstHost()
	reader.started, s.partlySorted = true, reader.byGPU && !s.ended
	if s.err != nil || (s.ended && len(s.ahead) == 0) {
		if _, err := s.End(); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// read fills a chunk, whose storage it reuses, and reports whether a GPU's time goes back in it.
func (s *Stream) read(chunk []entry, rows int, bytes int64) (_ []entry, stepsBack bool) {
	chunk = chunk[:0]
	for limit := s.reader.lines.source.bytes + bytes; !s.ended && len(chunk) < rows && s.reader.lines.source.bytes < limit; {
		if len(chunk) == cap(chunk) { // append's small steps would leave four heads' worth of garbage
			chunk = slices.Grow(chunk, min(rows-len(chunk), max(64, 3*len(chunk))))
		}
		e := &chunk[:len(chunk)+1][len(chunk)]
		if err := s.reader.next(e); err != nil {
			s.ended = true
			if err != io.EOF { //nolint:errorlint // a wrapped one is a failure
				s.err = err
			}
			break
		}
		stepsBack = stepsBack || e.sample.Time.Before(e.from.lastTime)
		e.from.lastTime, chunk = e.sample.Time, chunk[:len(chunk)+1]
	}
	return chunk, stepsBack
}

// advance reads one more chunk into the spare storage, and returns the chunk before it without its strays.
func (s *Stream) advance(spare []entry) []entry {
	chunk := s.ahead
	var stepsBack bool
	s.ahead, stepsBack = s.read(spare, chunkRows, chunkBytes)
	if stepsBack {
		tail := chunk[max(0, len(chunk)-chunkRows):]
		both := slices.Concat(tail, s.ahead)
		sortByTime(both)
		copy(s.ahead, both[copy(tail, both):])
	}
	isStray := func(e *entry) bool {
		return e.from.rows <= strayRows && !e.from.failed && s.reader.mostRows >= manyRows
	}
	kept := 0
	for i := range chunk {
		e := &chunk[i]
		if isStray(e) {
			s.strays++
			continue
		}
		s.count(e)
		if kept < i {
			chunk[kept], chunk[i] = chunk[i], chunk[kept] // each keeps storage of its own
		}
		kept++
	}
	return chunk[:kept]
}

func (s *Stream) count(e *entry) {
	s.rows++
	if e.failure != nil {
		s.failure = e.failure
		return
	}
	s.anyReading = s.anyReading || !e.sample.Empty()
}

func sortByTime(entries []entry) {
	byTime := func(a, b entry) int { return a.sample.Time.Compare(b.sample.Time) }
	if !slices.IsSortedFunc(entries, byTime) {
		slices.SortStableFunc(entries, byTime)
	}
}

// Head yields the rounds that are in memory.
func (s *Stream) Head() iter.Seq[[]gpu.Observation] {
	return s.withGone(func(yield func([]gpu.Observation) bool) {
		var rounds roundBuilder
		if rounds.add(s.head, yield) {
			rounds.end(yield)
		}
	})
}

func (s *Stream) withGone(rounds iter.Seq[[]gpu.Observation]) iter.Seq[[]gpu.Observation] {
	if s.partlySorted {
		return rounds
	}
	return gpu.WithGone(rounds)
}

// Rounds yields every round. The log is parsed meanwhile, on another goroutine.
func (s *Stream) Rounds() iter.Seq[[]gpu.Observation] {
	return s.withGone(func(yield func([]gpu.Observation) bool) {
		chunks, spares, stop := make(chan []entry, chunksAhead), make(chan []entry, chunksAhead+2), make(chan struct{})
		go s.parse(chunks, spares, stop)
		defer func() {
			close(stop)
			for range chunks { // until the parser has let go of the file
			}
		}()
		var rounds roundBuilder
		if !rounds.add(s.head, yield) {
			return
		}
		s.head = nil
		for chunk := range chunks {
			if !rounds.add(chunk, yield) {
				return
			}
			select {
			case spares <- chunk:
			default:
			}
		}
		rounds.end(yield)
		s.unordered = rounds.steppedBack
	})
}

func (s *Stream) parse(chunks chan<- []entry, spares <-chan []entry, stop <-chan struct{}) {
	defer close(chunks)
	for s.err == nil && len(s.ahead) > 0 {
		var spare []entry
		select {
		case spare = <-spares:
		default:
		}
		select {
		case chunks <- s.advance(spare):
		case <-stop:
			return
		}
	}
}

// roundBuilder groups rows into rounds. A round ends when a GPU comes again, or the time jumps back.
type roundBuilder struct {
	round       []gpu.Observation
	holds       [MaxGPUs]bool // by slot
	steppedBack bool
}

// add reports whether yield wants more. The last round stays open for the next chunk.
func (b *roundBuilder) add(chunk []entry, yield func([]gpu.Observation) bool) bool {
	for i := range chunk {
		e := &chunk[i]
		stepsBack := false
		if len(b.round) > 0 {
			latest := b.round[len(b.round)-1].Sample.Time
			stepsBack = e.sample.Time.Before(latest) && latest.Sub(e.sample.Time) > longStepBack
		}
		b.steppedBack = b.steppedBack || stepsBack
		if (b.holds[e.from.slot] || stepsBack) && !b.end(yield) {
			return false
		}
		b.round, b.holds[e.from.slot] = slices.Grow(b.round, 1)[:len(b.round)+1], true
		o := &b.round[len(b.round)-1]
		o.Device, o.XIDs, o.Impossible, o.Err = e.from.device, e.xids, e.impossible, e.failure
		o.Sample.CopyFrom(&e.sample) // the chunk may be reused before the round ends
	}
	return true
}

func (b *roundBuilder) end(yield func([]gpu.Observation) bool) bool {
	round := b.round
	b.round, b.holds = round[:0], [MaxGPUs]bool{}
	return len(round) == 0 || yield(round)
}
