package smilog

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// errorLines is one error of nvidia-smi's, as often as it came between two rows. Each time stands for a round.
type errorLines struct {
	ErrorLine
	label string
	count int
	// first and last are from the date lines above them, if there are any.
	first, last time.Time
}

// noteError reports whether the line is an error in place of rows.
func (r *lineReader) noteError(line string) bool {
	e, ok := ParseErrorLine(line)
	if !ok || (r.layout != nil && r.layout.origin.Kind == gpu.FromDriver) {
		return false
	}
	at := slices.IndexFunc(r.errors, func(old errorLines) bool { return old.ErrorLine == e && old.label == r.label })
	if at >= 0 {
		r.errors[at].count, r.errors[at].last = r.errors[at].count+1, r.blockTime
	} else if len(r.errors) < MaxGPUs {
		r.errors = append(r.errors, errorLines{e, strings.Clone(r.label), 1, r.blockTime, r.blockTime})
	}
	return true
}

// outage is the failed rounds of a GPU that are still to be given out.
type outage struct {
	of     *logged
	err    error
	rounds int
	at     time.Time
	step   time.Duration
}

// nextFailure takes the outages in turn, so that their rounds stay whole.
func (r *reader) nextFailure(e *entry) {
	o := r.outages[0]
	if r.outages = r.outages[1:]; o.rounds > 1 {
		r.outages = append(r.outages, outage{o.of, o.err, o.rounds - 1, o.at.Add(o.step), o.step})
	}
	e.sample.Reset()
	e.from, e.xids, e.impossible, e.failure, e.sample.Time = o.of, nil, gpu.ReadingSet{}, o.err, o.at
	if r.untimed {
		e.sample.Time = r.countTime(o.of, o.of.dateLine)
	}
	o.of.latest, o.of.failed = e.sample.Time, true
}

// placeErrors finds the GPUs and the times of the errors before a row, which is nil at the log's end.
func (r *reader) placeErrors(lines []errorLines, next *row) {
	// A line that names its GPU has the better words.
	slices.SortStableFunc(lines, func(a, b errorLines) int { return cmp.Or(b.Index-a.Index, len(b.BusID)-len(a.BusID)) })
	for _, line := range lines {
		peers := r.gpusBeside(line.label)
		if len(peers) == 0 {
			r.earlyErrors = append(r.earlyErrors[:min(len(r.earlyErrors), MaxGPUs)], line.ErrorLine)
			continue
		}
		newest := slices.MaxFunc(peers, func(a, b *logged) int { return a.read.Compare(b.read) })
		span := errorSpan{from: newest.read, step: cmp.Or(newest.step, r.interval)}
		switch {
		case next == nil || clip(next.device.Host) != newest.loggedHost:
		case next.timed && !next.sample.Time.Before(span.from):
			span.to = next.sample.Time
		case r.untimed && line.count == 1 && len(peers) > 1: // the others go on
			if span.to = span.from; next.device.Index <= r.previous.device.Index {
				span.to = span.to.Add(span.step)
			}
		}
		failed := r.namedBy(line.ErrorLine, peers)
		if failed == nil {
			if failed = span.missing(peers, line.count); line.BusID != "" && len(failed) > 1 {
				line.Words = "GPU " + line.BusID + ": " + line.Words
			}
		}
		for _, g := range failed {
			if !slices.ContainsFunc(r.outages, func(o outage) bool { return o.of == g }) {
				r.outages = append(r.outages, span.outage(g, &line))
			}
		}
		if len(failed) == 1 && len(peers) > 1 && line.count == 1 && next != nil && !next.identified() && !failed[0].read.IsZero() {
			r.assignerOf(next).skip(failed[0].device.Index)
		}
	}
}

// gpusBeside lists the whole GPUs of the labelled host, or else of the last row's.
func (r *reader) gpusBeside(label string) []*logged {
	gpus := slices.DeleteFunc(slices.Collect(maps.Values(r.devices)), func(g *logged) bool {
		if label != "" {
			return g.loggedHost != label
		}
		return g.device.Instance != "" || g.device.Host != r.previous.device.Host
	})
	slices.SortFunc(gpus, func(a, b *logged) int { return cmp.Or(a.device.Compare(b.device), a.slot-b.slot) })
	return slices.CompactFunc(gpus, func(a, b *logged) bool { return a.slot == b.slot })
}

// namedBy returns the GPU that a line names, if the log tells which that is. One that has never had a row is added.
func (r *reader) namedBy(line ErrorLine, peers []*logged) []*logged {
	isEarly := slices.Contains(r.earlyErrors, line)
	if isEarly && len(r.assigners) > 0 {
		line.Index = NoIndex // the others were numbered without it
	}
	at := slices.IndexFunc(peers, func(g *logged) bool { return line.BusID != "" && FullBusID(g.device.BusID) == line.BusID })
	if at < 0 {
		at = slices.IndexFunc(peers, func(g *logged) bool { return g.device.Index == line.Index })
	}
	if at >= 0 {
		return peers[at : at+1]
	}
	// In the first round, its row may be still to come.
	if (line.Index == NoIndex && (!isEarly || line.BusID == "")) || r.mostRows < 2 || len(r.devices) == MaxGPUs {
		return nil
	}
	device := gpu.Device{Host: peers[0].device.Host, Index: max(0, line.Index), BusID: line.BusID, Origin: peers[0].device.Origin}
	for slices.ContainsFunc(peers, func(g *logged) bool { return g.device.Index == device.Index }) {
		device.Index++
	}
	g := &logged{device: device, slot: len(r.devices), key: identityOf(&device), loggedHost: peers[0].loggedHost, rounds: peers[0].rounds - 1}
	r.devices[g.key] = g
	return []*logged{g}
}

// errorSpan is the time between two rows of a host. to is zero if the second is not known.
type errorSpan struct {
	from, to time.Time
	step     time.Duration
}

// missing returns the GPUs whose rows an error stands in for, where it names none.
func (s errorSpan) missing(gpus []*logged, rounds int) []*logged {
	since := s.to.Add(-s.step * 3 / 2)
	if s.to.IsZero() {
		since = s.from.Add(-s.step / 2)
	}
	late := slices.DeleteFunc(slices.Clone(gpus), func(g *logged) bool { return !g.read.Before(since) })
	if s.to.IsZero() && (len(late) == 0 || rounds > len(late)) {
		return gpus
	}
	return late
}

func (s errorSpan) outage(g *logged, lines *errorLines) outage {
	o := outage{of: g, err: lines.Err(), rounds: lines.count, at: lines.first, step: s.step}
	if !lines.first.IsZero() {
		o.step = lines.last.Sub(lines.first) / time.Duration(max(1, o.rounds-1))
		return o
	}
	// A call that fails can be slower or faster than one that works.
	const mostSlower = 5
	if even := s.to.Sub(s.from) / time.Duration(o.rounds+1); o.rounds > 1 && !s.to.IsZero() && even <= mostSlower*s.step {
		o.step = even
	}
	if o.at = g.latest.Add(o.step); o.at.Before(s.from) {
		o.at = s.from
	}
	if !s.to.IsZero() && o.at.After(s.to) {
		o.at = s.to
	}
	return o
}

// erredDevice finds the GPU of a row that has errors in place of some of its ids.
func (r *reader) erredDevice(next *row) *logged {
	d := &next.device
	if next.unnumbered && d.UUID+d.BusID == "" && r.previous != nil {
		return r.previous.follower
	}
	agree := func(shown, known string) bool { return shown == "" || shown == known }
	var found *logged
	for _, g := range r.devices {
		if g.loggedHost == d.Host && g.device.Instance == "" && agree(d.UUID, g.device.UUID) && agree(d.BusID, g.device.BusID) &&
			(!next.indexed || g.device.Index == d.Index) && (found == nil || g == r.previous.follower || (found != r.previous.follower && g.slot < found.slot)) {
			found = g
		}
	}
	return found
}
