package assess

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc64"
	"io"
	"iter"
	"os"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// maxSpoolBytes holds some 50 million rows.
const maxSpoolBytes = 4 << 30

// spool keeps the rounds of many logs in one temporary file. Reading the logs
// again side by side would need a head in memory for each, and would fail for a pipe.
type spool struct {
	file *os.File
	size int64
	err  error
}

func (s *spool) Write(p []byte) (int, error) {
	if s.file == nil && s.err == nil {
		if s.file, s.err = os.CreateTemp("", "gpuwhy-logs"); s.err == nil {
			s.err = os.Remove(s.file.Name()) // so that no way of ending leaves it behind
		}
	}
	if s.err == nil && s.size+int64(len(p)) > maxSpoolBytes {
		s.err = fmt.Errorf("their readings take more than %d GiB", maxSpoolBytes>>30)
	}
	if s.err != nil {
		return 0, s.err
	}
	var n int
	n, s.err = s.file.WriteAt(p, s.size)
	s.size += int64(n)
	return n, s.err
}

// savedLog is one log's part of the spool.
type savedLog struct {
	spool        *spool
	offset, size int64
	// checksum is the same for copies of a log.
	checksum   uint64
	devices    []gpu.Device
	start, end time.Time
	err        error
}

// savedRow is an observation in a form that gob can write.
type savedRow struct {
	Device               int
	Time                 int64
	Span                 time.Duration
	Readings             []byte
	Values               []float64
	BusyTrace            []float32
	XIDs                 []gpu.XID
	Impossible           []byte
	Failure, FailureKind string
}

var checksumTable = crc64.MakeTable(crc64.ISO)

// save yields the rounds as it writes them.
func (l *savedLog) save(rounds iter.Seq[[]gpu.Observation]) iter.Seq[[]gpu.Observation] {
	return func(yield func([]gpu.Observation) bool) {
		checksum := crc64.New(checksumTable)
		out := bufio.NewWriterSize(io.MultiWriter(l.spool, checksum), 64<<10)
		encoder, places := gob.NewEncoder(out), map[gpu.Device]int{}
		var rows []savedRow
		for round := range rounds {
			rows = emptied(rows, len(round))
			for i := range round {
				place, known := places[round[i].Device]
				if !known {
					place = len(l.devices)
					places[round[i].Device], l.devices = place, append(l.devices, round[i].Device)
				}
				rows[i].fill(place, &round[i])
			}
			if at := round[0].Sample.Time; l.start.IsZero() {
				l.start, l.end = at, at
			} else if at.After(l.end) {
				l.end = at
			}
			_ = encoder.Encode(rows) // only writing can fail, and Flush says so
			if !yield(round) {
				break
			}
		}
		l.err = out.Flush()
		l.size, l.checksum = l.spool.size-l.offset, checksum.Sum64()
	}
}

// emptied keeps the rows' storage. Gob would leave an old value where the new one is zero.
func emptied(rows []savedRow, count int) []savedRow {
	rows = append(rows[:cap(rows)], make([]savedRow, max(0, count-cap(rows)))...)
	for i := range rows {
		rows[i] = savedRow{Readings: rows[i].Readings[:0], Values: rows[i].Values[:0]}
	}
	return rows[:count]
}

func (r *savedRow) fill(device int, o *gpu.Observation) {
	r.Device, r.Time, r.Span, r.BusyTrace, r.XIDs = device, o.Sample.Time.UnixMicro(), o.Sample.Span, o.Sample.BusyTrace, o.XIDs
	for reading, value := range o.Sample.All() {
		r.Readings, r.Values = append(r.Readings, byte(reading)), append(r.Values, value)
	}
	if o.Err != nil {
		r.Failure, r.FailureKind = o.Err.Error(), gpu.FailureKind(o.Err)
	}
	for reading := range o.Impossible.All() {
		r.Impossible = append(r.Impossible, byte(reading))
	}
}

// logReader reads a saved log round by round.
type logReader struct {
	log     *savedLog
	devices []gpu.Device
	decoder *gob.Decoder
	rows    []savedRow
	round   []gpu.Observation
}

// read starts at the first round, and gives the GPUs these identities.
func (l *savedLog) read(devices []gpu.Device) *logReader {
	return &logReader{log: l, devices: devices, decoder: gob.NewDecoder(io.NewSectionReader(l.spool.file, l.offset, l.size))}
}

// next overwrites the round, and empties it at the end.
func (r *logReader) next() bool {
	r.rows, r.round = emptied(r.rows, 0), r.round[:0]
	if err := r.decoder.Decode(&r.rows); err != nil {
		if !errors.Is(err, io.EOF) {
			r.log.err = err
		}
		return false
	}
	r.round = append(r.round[:cap(r.round)], make([]gpu.Observation, max(0, len(r.rows)-cap(r.round)))...)[:len(r.rows)]
	for i := range r.rows {
		row, o := &r.rows[i], &r.round[i]
		o.Sample.Reset()
		o.Device, o.XIDs, o.Impossible, o.Err = r.devices[row.Device], row.XIDs, gpu.ReadingSet{}, nil
		o.Sample.Time, o.Sample.Span, o.Sample.BusyTrace = time.UnixMicro(row.Time).In(r.log.start.Location()), row.Span, row.BusyTrace
		for k, reading := range row.Readings {
			o.Sample.Set(gpu.Reading(reading), row.Values[k])
		}
		for _, reading := range row.Impossible {
			o.Impossible.Add(gpu.Reading(reading))
		}
		if row.Failure != "" {
			o.Err = gpu.NewFailure(row.Failure, row.FailureKind)
		}
	}
	return true
}
