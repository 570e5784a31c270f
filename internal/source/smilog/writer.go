package smilog

import (
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/inert"
)

// Writer writes a recording.
type Writer struct {
	csv   *csv.Writer
	start time.Time
}

// NewWriter returns a writer that starts with the header at its first round.
func NewWriter(w io.Writer) *Writer { return &Writer{csv: csv.NewWriter(w)} }

// WriteRound writes a row for each device, and flushes them: a recorder that is killed loses at most one round.
func (w *Writer) WriteRound(round []gpu.Observation) error { return w.WriteJobRound(round, &gpu.Job{}) }

// WriteJobRound also writes what is new of a job: at most MaxRowSteps groups of steps, and its end.
func (w *Writer) WriteJobRound(round []gpu.Observation, job *gpu.Job) error {
	var rows [][]string
	for i := range round {
		o := &round[i]
		if w.start.IsZero() {
			w.start, rows = o.Sample.Time, append(rows, recordingHeader())
		}
		// The distance is by the monotonic clock, which no one can set.
		at := w.start.Add(o.Sample.Time.Sub(w.start)).UTC()
		d := &o.Device
		fields := []string{
			at.Format("2006-01-02T15:04:05.000Z"), strconv.Itoa(d.Index),
			inert.Cell(d.UUID), inert.Cell(d.Name), inert.Cell(d.BusID), inert.Cell(d.Driver),
		}
		for _, reading := range recordedReadings {
			fields = append(fields, formatReading(o.Sample.Get(reading)))
		}
		for _, c := range jobColumns {
			fields = append(fields, inert.Cell(c.write(job)))
		}
		job = &gpu.Job{}
		for _, detail := range recordedDetails {
			fields = append(fields, inert.Cell(detail.write(o)))
		}
		rows = append(rows, fields)
	}
	return w.csv.WriteAll(rows)
}

var identityColumns = []string{"timestamp", "index", "uuid", "name", "pci.bus_id", "driver_version"}

func recordingHeader() []string {
	header := slices.Clone(identityColumns)
	for _, reading := range recordedReadings {
		header = append(header, recordedPrefix+reading.Spec().Name)
	}
	for _, c := range jobColumns {
		header = append(header, recordedPrefix+c.name)
	}
	for _, detail := range recordedDetails {
		header = append(header, recordedPrefix+detail.name)
	}
	return header
}

func formatReading(value float64, taken bool) string {
	if !taken {
		return ""
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}
