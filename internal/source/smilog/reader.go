// Package smilog reads the logs that nvidia-smi writes with --query-gpu and dmon.
package smilog

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// MaxGPUs is the most GPUs that one log may hold.
	MaxGPUs = 256
	// Rows read ahead to count the GPUs of a log that does not number them.
	lookAhead = 1024
	// Longer text in a name or an id is cut: it ends up in labels.
	maxNameBytes = 128
)

// Options supplies what a log does not say itself.
type Options struct {
	// Columns names the columns, as --query-gpu does, in place of a header.
	Columns []string
	// PowerLimit, in watts, is used where the log has none.
	PowerLimit float64
	// Interval is the time between the rounds of a log with no time. Default 1 s.
	Interval time.Duration
	// GPUs is the number of GPUs in a log with no index. Default: counted.
	GPUs int
}

// Validate reports an option that no log could satisfy.
func (o Options) Validate() error {
	switch {
	case o.PowerLimit < 0 || math.IsNaN(o.PowerLimit) || o.PowerLimit > watts.max:
		return fmt.Errorf("the power limit must be in watts, between 0 and %g", watts.max)
	case o.Interval < 0:
		return errors.New("the interval must not be negative")
	case o.GPUs < 0 || o.GPUs > MaxGPUs:
		return fmt.Errorf("the number of GPUs must be between 1 and %d", MaxGPUs)
	}
	_, err := o.layout()
	return err
}

func (o Options) layout() (*layout, error) {
	if len(o.Columns) == 0 {
		return nil, nil
	}
	l, err := newLayout(queryColumns, o.Columns, ",")
	if err == nil && l.readings() == 0 {
		err = fmt.Errorf("the columns %q name no reading; use --query-gpu's names, such as utilization.gpu", strings.Join(o.Columns, ","))
	}
	return l, err
}

// Reader streams the samples of a log.
type Reader struct {
	options Options
	lines   *lineReader
	ahead   []row
	cycle   cycle

	round    []row // of a log with no index, until it is whole
	ready    []row
	lastTime time.Time
	devices  map[string]*logged
	dropped  int
	untimed  bool
}

type logged struct {
	device gpu.Device
	rows   int
}

// NewReader reads far enough into the log to know that it is one.
func NewReader(input io.Reader, options Options) (*Reader, error) {
	given, err := options.layout()
	if err != nil {
		return nil, err
	}
	if options.Interval == 0 {
		options.Interval = time.Second
	}
	r := &Reader{options: options, lines: newLineReader(input, given), devices: map[string]*logged{}}
	for len(r.ahead) < lookAhead {
		next, err := r.lines.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		r.ahead = append(r.ahead, next)
	}
	if !r.ahead[0].identified() {
		r.cycle = findCycle(r.ahead)
	}
	if options.GPUs > 0 && options.GPUs != r.cycle.gpus {
		r.cycle = cycle{gpus: options.GPUs}
	}
	return r, nil
}

// Next returns the next sample and its GPU, or io.EOF after the last.
func (r *Reader) Next() (gpu.Device, gpu.Sample, error) {
	for {
		for len(r.ready) == 0 {
			if err := r.fill(); err != nil {
				return gpu.Device{}, gpu.Sample{}, err
			}
		}
		next := &r.ready[0]
		r.ready = r.ready[1:]
		known, err := r.deviceOf(next)
		if err != nil {
			return gpu.Device{}, gpu.Sample{}, err
		}
		if known == nil {
			r.dropped++
			continue
		}
		if !next.timed {
			r.untimed = true
			next.sample.Time = time.Unix(0, 0).UTC().Add(time.Duration(known.rows) * r.options.Interval)
		}
		if r.options.PowerLimit > 0 && !next.sample.Has(gpu.PowerLimit) {
			next.sample.Set(gpu.PowerLimit, r.options.PowerLimit)
		}
		known.rows++
		return known.device, next.sample, nil
	}
}

// fill takes one more row. A round with a row missing is dropped whole, as
// nothing says which GPUs its other rows belong to.
func (r *Reader) fill() error {
	var next row
	if len(r.ahead) > 0 {
		next, r.ahead = r.ahead[0], r.ahead[1:]
	} else {
		var err error
		if next, err = r.lines.next(); err != nil {
			r.dropRound()
			return err
		}
	}
	if next.identified() {
		r.ready = []row{next}
		return nil
	}
	if next.newBlock || (r.cycle.gap > 0 && next.sample.Time.Sub(r.lastTime) > r.cycle.gap) {
		r.dropRound()
	}
	r.lastTime = next.sample.Time
	next.device.Index, next.indexed = len(r.round), true
	if r.round = append(r.round, next); len(r.round) >= r.cycle.gpus {
		r.ready, r.round = r.round, nil
	}
	return nil
}

func (r *Reader) dropRound() {
	r.dropped += len(r.round)
	r.round = nil
}

// deviceOf returns nil for a row whose name is not its GPU's: a splice.
func (r *Reader) deviceOf(next *row) (*logged, error) {
	device := next.device
	key := device.UUID + device.BusID
	if next.indexed {
		key += string(rune(device.Index))
	}
	known := r.devices[key]
	if known == nil {
		if len(r.devices) == MaxGPUs {
			return nil, fmt.Errorf("it holds more than %d GPUs, the most that one log may; split it by machine", MaxGPUs)
		}
		if !next.indexed {
			device.Index = len(r.devices)
		}
		for _, text := range []*string{&device.UUID, &device.BusID, &device.Name, &device.Driver} {
			*text = strings.Clone(clip(*text))
		}
		known = &logged{device: device}
		r.devices[key] = known
	}
	if name := clip(next.device.Name); name != "" && known.device.Name != "" && name != known.device.Name {
		return nil, nil
	}
	return known, nil
}

func clip(text string) string {
	if len(text) <= maxNameBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxNameBytes], "")
}

// Skipped is the number of torn lines so far.
func (r *Reader) Skipped() int { return r.lines.torn + r.dropped }
