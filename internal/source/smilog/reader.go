// Package smilog reads the logs with a line for each sample that nvidia-smi, dcgmi, GPU-Z and scripts write,
// and writes and reads gpuwhy's recordings, which are such logs with more columns.
package smilog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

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
	// Columns names the columns, as --query-gpu does, in place of a header,
	// or holds THEIRS=OURS pairs that correct a header.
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
	case o.PowerLimit < 0 || math.IsNaN(o.PowerLimit) || o.PowerLimit > gpu.Watts.Max:
		return fmt.Errorf("the power limit must be in watts, between 0 and %g", gpu.Watts.Max)
	case o.Interval < 0:
		return errors.New("the interval must not be negative")
	case o.GPUs < 0 || o.GPUs > MaxGPUs:
		return fmt.Errorf("the number of GPUs must be between 1 and %d", MaxGPUs)
	}
	_, _, err := o.columns()
	return err
}

// columns returns the layout of a list of positions, or else the pairs.
func (o Options) columns() (*layout, []pair, error) {
	pairs, err := parsePairs(o.Columns)
	if len(o.Columns) == 0 || pairs != nil || err != nil {
		return nil, pairs, err
	}
	l, err := newLayout(o.Columns)
	if err == nil && l.readings() == 0 {
		err = fmt.Errorf("the columns %q name no reading; use --query-gpu's names, such as utilization.gpu", strings.Join(o.Columns, ","))
	}
	return l, nil, err
}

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

type logged struct {
	device gpu.Device
	// slot is the same for devices with one id, as a round holds only one of them.
	slot int

	key        identity
	loggedHost string // as the rows have it
	coverage   coverage
	rows       int
	failed     bool
	lastTime   time.Time
	origin     *gpu.Origin // of its last row
	// rounds counts its rows with no time of their own since dateLine, which is zero if there was none.
	rounds   int
	dateLine time.Time
	// latest is the time of its last row or error, and read that of its last readings.
	latest, read time.Time
	step         time.Duration // between its rows
	// follower came next the last time, and most likely does again.
	follower *logged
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

// namesSeenOnce finds the names that a splice made, so that no GPU is named after one.
func namesSeenOnce(rows []row) map[string]bool {
	once := map[string]bool{}
	if len(rows) > maxCycle { // more than one round
		for _, next := range rows {
			_, seen := once[next.device.Name]
			once[next.device.Name] = !seen
		}
	}
	return once
}

// deviceOf returns nil for a row whose name is not its GPU's: a splice.
func (r *reader) deviceOf(next *row) (*logged, error) {
	known := r.find(identityOf(&next.device))
	if next.erred && (known == nil || next.unnumbered) {
		if known = r.erredDevice(next); known == nil && next.unnumbered {
			return nil, nil
		}
	}
	if known == nil {
		if r.strayNames[next.device.Name] {
			delete(r.strayNames, next.device.Name)
			return nil, nil
		}
		if len(r.devices) == MaxGPUs {
			return nil, fmt.Errorf("it holds more than %d GPUs, the most that one log may; split it by machine", MaxGPUs)
		}
		known = r.add(next)
	}
	name, knownName := next.device.Name, known.device.Name
	if name != knownName && knownName != "" && clip(name) != "" && clip(name) != knownName {
		return nil, nil
	}
	return known, nil
}

func (r *reader) find(key identity) *logged {
	if r.previous != nil && r.previous.follower != nil && r.previous.follower.key == key {
		return r.previous.follower
	}
	return r.devices[identity{key.index, clip(key.host), clip(key.uuid), clip(key.busID)}]
}

func (r *reader) add(first *row) *logged {
	device := first.device
	device.Origin = *first.origin
	if p := r.previous; p != nil && p.loggedHost == device.Host && first.timed && p.latest.Sub(first.sample.Time) > longStepBack {
		r.byGPU = true
	}
	if !first.indexed {
		device.IndexAssumed = true
		for _, other := range r.devices {
			if device.Host == "" || other.loggedHost == clip(device.Host) {
				device.Index++
			}
		}
	}
	for _, text := range []*string{&device.Host, &device.UUID, &device.BusID, &device.Name, &device.Driver, &device.CUDA, &device.Parent, &device.Instance} {
		*text = strings.Clone(clip(*text))
	}
	known := &logged{slot: len(r.devices), key: identityOf(&first.device).owned(), loggedHost: device.Host}
	if same := r.sameGPU(&device); same == nil {
		r.nameHost(&device)
	} else if same.read.IsZero() && !r.started {
		known.slot, same.device = same.slot, device
	} else {
		known.slot, device = same.slot, same.device
	}
	known.device = device
	for _, other := range r.devices {
		if other.device.ID() == device.ID() {
			known.slot = other.slot
		}
	}
	r.devices[known.key] = known
	return known
}

// sameGPU knows a GPU again that has another index since one before it was lost, or that had only errors so far.
func (r *reader) sameGPU(d *gpu.Device) *logged {
	for _, other := range r.devices {
		if o := &other.device; (d.UUID != "" && o.UUID == d.UUID) ||
			(other.failed && other.read.IsZero() && o.UUID == "" && o.Index == d.Index && other.loggedHost == d.Host) {
			return other
		}
	}
	return nil
}

// clip makes text fit for a label.
func clip(text string) string {
	if text = text[:min(len(text), maxNameBytes)]; utf8.ValidString(text) {
		return text
	}
	return strings.ToValidUTF8(text, "")
}

// skipped is the number of incomplete lines so far.
func (r *reader) skipped() int {
	skipped := r.lines.incomplete + r.dropped
	for _, a := range r.assigners {
		skipped += a.dropped
	}
	return skipped
}
