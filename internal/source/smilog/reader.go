// Package smilog reads the logs with a line for each sample that nvidia-smi, dcgmi, GPU-Z and scripts write,
// and writes and reads gpuwhy's recordings, which are such logs with more columns.
package smilog

import (
	"cmp"
	"errors"
	"io"
	"slices"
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

// reader gives each row of a log its GPU and its time.
type reader struct {
	options   Options
	lines     *lineReader
	ahead     []row
	assigners []*gpuIndexAssigner // one for each node, if the rows have no index

	kind        string
	outages     []outage
	earlyErrors []ErrorLine // before their host's first row
	// started says that rounds are being given out, so that no device may change.
	started bool
	// byGPU says that one GPU's rows come after another's of the same time.
	byGPU      bool
	impossible map[gpu.Reading]int
	job        *gpu.Job

	ready         []row
	single        [1]row // backs ready, so that a row costs no allocation
	devices       map[identity]*logged
	strayNames    map[string]bool
	previous      *logged
	mostRows      int // of one device
	dropped       int
	untimed       bool
	numberedNodes bool          // only their UUIDs tell them apart
	interval      time.Duration // of rows with no time
}

// entry is a row whose GPU is known.
type entry struct {
	from       *logged
	sample     gpu.Sample
	xids       []gpu.XID
	impossible gpu.ReadingSet
	failure    error
}

// newReader reads far enough into the log to know that it is one.
func newReader(input io.Reader, options Options) (*reader, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	given, pairs, err := options.columns()
	if err != nil {
		return nil, err
	}
	r := &reader{options: options, lines: newLineReader(input, given, pairs), devices: map[identity]*logged{}, impossible: map[gpu.Reading]int{}}
	for len(r.ahead) < lookAhead {
		next, err := r.lines.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		r.ahead, r.kind = append(r.ahead, next.clone()), cmp.Or(r.kind, r.lines.layout.kind)
	}
	shown := time.Duration(r.lines.layout.interval * float64(time.Second))
	r.interval = cmp.Or(options.Interval, shown.Round(time.Millisecond), r.intervalOfDateLines())
	r.strayNames = namesSeenOnce(r.ahead)
	return r, nil
}

// intervalOfDateLines is 1 s, or less if the rounds would not fit between the date lines.
func (r *reader) intervalOfDateLines() time.Duration {
	first, last := &r.ahead[0], &r.ahead[len(r.ahead)-1]
	if first.stamp != "" || !first.timed || !last.sample.Time.After(first.sample.Time) {
		return time.Second
	}
	rounds := 0
	for i := 0; r.ahead[i].sample.Time.Before(last.sample.Time); i++ {
		if identityOf(&r.ahead[i].device) == identityOf(&first.device) {
			rounds++
		}
	}
	if !first.identified() {
		rounds /= r.assignerOf(first).gpus
	}
	step := last.sample.Time.Sub(first.sample.Time) / time.Duration(max(1, rounds))
	return min(time.Second, max(time.Millisecond, step.Truncate(time.Millisecond)))
}

// assignerOf returns the assigner of a row's node. One that comes late is taken to be like the first.
func (r *reader) assignerOf(next *row) *gpuIndexAssigner {
	host := clip(next.device.Host)
	if at := slices.IndexFunc(r.assigners, func(a *gpuIndexAssigner) bool { return a.host == host }); at >= 0 {
		return r.assigners[at]
	}
	a := &gpuIndexAssigner{host: strings.Clone(host)}
	rows := []row{*next}
	for i := range r.ahead {
		if r.ahead[i].device.Host == next.device.Host {
			rows = append(rows, r.ahead[i])
		}
	}
	// Rounds that lack a lost GPU would hide the count.
	if at := slices.IndexFunc(rows, func(r row) bool { return r.errors != nil }); at > maxCycle {
		rows = rows[:at]
	}
	if a.cycle = findCycle(rows); len(r.assigners) > 0 && len(rows) <= maxCycle {
		a.cycle = r.assigners[0].cycle
	}
	if r.options.GPUs > 0 && r.options.GPUs != a.gpus {
		a.cycle = cycle{gpus: r.options.GPUs}
	}
	if len(r.assigners) < MaxGPUs {
		r.assigners = append(r.assigners, a)
	}
	return a
}

// next overwrites the entry with the next row. After the last it returns io.EOF.
func (r *reader) next(e *entry) error {
	for {
		for len(r.ready) == 0 && len(r.outages) == 0 {
			if err := r.fill(); err != nil {
				return err
			}
		}
		if len(r.outages) > 0 {
			r.nextFailure(e)
			return nil
		}
		next := &r.ready[0]
		r.ready = r.ready[1:]
		known, err := r.deviceOf(next)
		if err != nil {
			return err
		}
		if known == nil {
			r.dropped++
			continue
		}
		if next.stamp == "" {
			next.sample.Time = r.countTime(known, next.sample.Time)
		}
		r.follow(known)
		if r.options.PowerLimit > 0 && next.failure == nil && !next.sample.Has(gpu.PowerLimit) {
			next.sample.Set(gpu.PowerLimit, r.options.PowerLimit)
		}
		r.count(known, next)
		r.addJob(next.job)
		e.from, e.xids, e.impossible, e.failure = known, next.xids, next.impossible, next.failure
		e.sample.CopyFrom(&next.sample)
		for i := range e.xids {
			if !e.xids[i].BeforeStart {
				e.xids[i].Time = next.sample.Time
			}
		}
		return nil
	}
}

// countTime gives a GPU its next time, for a row that has at most a date line above it.
func (r *reader) countTime(g *logged, dateLine time.Time) time.Time {
	if !dateLine.Equal(g.dateLine) {
		g.rounds = 0
	}
	// One whose rows had stopped joins the others' round.
	if p := r.previous; g.rounds > 0 && p.loggedHost == g.loggedHost && p.rounds > g.rounds+strayRows {
		if g.rounds = p.rounds; p.device.Index < g.device.Index {
			g.rounds--
		}
	}
	r.untimed = r.untimed || g.rounds > 0 || dateLine.IsZero()
	at := cmp.Or(dateLine, time.Unix(0, 0).UTC()).Add(time.Duration(g.rounds) * r.interval)
	if r.untimed && g.rows > 0 && !dateLine.IsZero() && !dateLine.Before(g.dateLine) && !at.After(g.latest) {
		at = g.latest.Add(time.Millisecond) // the rounds before it came faster than the interval
	}
	g.rounds, g.dateLine = g.rounds+1, dateLine
	return at
}

func (r *reader) follow(g *logged) {
	if r.previous != nil && r.previous.follower != g {
		r.previous.follower = g
	}
	r.previous = g
}

func (r *reader) count(g *logged, next *row) {
	at := next.sample.Time
	if step := time.Duration(at.UnixMicro()-g.latest.UnixMicro()) * time.Microsecond; g.rows > 0 && step > 0 {
		g.step = min(step, cmp.Or(2*g.step, step)) // a pause is no step
	}
	g.coverage.add(at, g.rows == 0)
	g.rows, g.latest = g.rows+1, at
	if r.mostRows = max(r.mostRows, g.rows); next.failure == nil {
		g.read = at
	} else {
		g.failed = true
	}
	if next.origin != g.origin && !r.started { // a shell loop may write several headers in turn
		g.origin = next.origin
		g.device.Origin.Columns.Join(next.origin.Columns)
	}
	for reading := range next.impossible.All() {
		r.impossible[reading]++
	}
}

// fill takes one more row.
func (r *reader) fill() error {
	var next *row
	if len(r.ahead) > 0 {
		next, r.ahead = &r.ahead[0], r.ahead[1:]
		if len(r.ahead) == 0 {
			r.ahead = nil // frees the rows
		}
	} else {
		var err error
		if next, err = r.lines.next(); err != nil {
			for _, a := range r.assigners {
				if r.ready = a.endRound(); len(r.ready) > 0 {
					return nil
				}
				a.drop()
			}
			r.placeErrors(r.lines.errors, nil)
			if r.lines.errors = nil; len(r.outages) > 0 && errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
	}
	if next.errors != nil {
		r.placeErrors(next.errors, next)
	}
	if next.identified() {
		r.single[0] = *next
		r.ready = r.single[:]
	} else {
		r.ready = r.assignerOf(next).take(next.clone())
	}
	return nil
}

// skipped is the number of incomplete lines so far.
func (r *reader) skipped() int {
	skipped := r.lines.incomplete + r.dropped
	for _, a := range r.assigners {
		skipped += a.dropped
	}
	return skipped
}
