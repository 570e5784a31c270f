package smilog

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// identity is what tells one GPU's rows from another's.
type identity struct {
	index             int
	host, uuid, busID string
}

func identityOf(d *gpu.Device) identity {
	if d.UUID != "" { // two tasks of one node see the same GPU
		return identity{d.Index, "", d.UUID, d.BusID}
	}
	return identity{d.Index, d.Host, "", d.BusID}
}

// owned returns the identity cut to size, and holding on to no line.
func (i identity) owned() identity {
	return identity{i.index, strings.Clone(clip(i.host)), strings.Clone(clip(i.uuid)), strings.Clone(clip(i.busID))}
}

// isAnonymous reports whether another node's GPU may have the same identity.
func (i identity) isAnonymous() bool { return i.host == "" && i.uuid == "" }

// nameHost names the node of a new device, where the log gives only a number or nothing.
func (r *reader) nameHost(d *gpu.Device) {
	if _, err := strconv.Atoi(d.Host); err == nil && r.lines.source.labelled {
		d.Host = "task " + d.Host
	} else if word := r.lines.layout.hostWord; err == nil && word != "" {
		d.Host = word + " " + d.Host
	}
	if d.Host != "" || d.Instance != "" {
		return
	}
	same := 0
	for _, other := range r.devices {
		if other.device.Index == d.Index && other.device.Instance == "" && other.loggedHost == "" && (d.UUID == "" || other.device.UUID != d.UUID) &&
			(other.rows > strayRows || r.mostRows < manyRows) {
			same++
		}
	}
	switch {
	case same == 0:
	case d.UUID == "": // the same index on another bus is another machine's GPU
		d.Host = "bus " + d.BusID
	case !strings.HasPrefix(d.UUID, "MIG-"):
		d.Host, r.numberedNodes = "node "+strconv.Itoa(same+1), true
	}
}

// nameFirstHost names the devices that came before it was known that there are several nodes or runs.
func (r *reader) nameFirstHost() {
	for _, known := range r.devices {
		switch {
		case known.device.Host != "":
		case r.numberedNodes:
			known.device.Host = "node 1"
		case r.lines.clocks.runs:
			known.device.Host = "run 1"
		}
	}
}

func errUntoldNodes(sign string) error {
	return fmt.Errorf("%s, so it holds the logs of several nodes, and nothing tells them apart; give each node a file of its own, "+
		"name the column that tells them apart with --columns NAME=host, or record with uuid in the query or with srun -l", sign)
}

// So many rows in order are a log, and no chance.
const rowsInOrder = 5

// coverage finds a GPU whose rows go through the same time twice.
type coverage struct {
	first, last, previous time.Time
	// until is the end of the time that is being gone through again.
	until             time.Time
	inOrder, repeated int
}

func (c *coverage) add(t time.Time, isFirst bool) {
	switch {
	case isFirst:
		c.first, c.last, c.until = t, t, t
	case t.Before(c.previous):
		// Two loggers of one node that share a file go back only a little.
		if c.inOrder = 0; t.Sub(c.first) < c.last.Sub(t) {
			c.until = c.last
		}
	case t.After(c.last):
		c.last = t
	case t.After(c.first) && t.Before(c.until):
		if c.inOrder++; c.inOrder >= rowsInOrder {
			c.repeated++
		}
	}
	c.previous = t
}

// checkClock refuses a log that starts again, unless its rows say whose they are.
func (r *reader) checkClock() error {
	goesBack := r.lines.clocks.any(func(c *clock) bool { return c.anonymous && c.repeated >= rowsInOrder })
	for _, known := range r.devices {
		goesBack = goesBack || (known.key.isAnonymous() && 4*known.coverage.repeated > known.rows)
	}
	if goesBack {
		return errUntoldNodes("its clock goes back and covers the same time again")
	}
	return nil
}

// checkRounds refuses rows, in order of time, that have one index and come from several GPUs.
func (r *reader) checkRounds(entries []entry) error {
	samples := map[*logged][]*gpu.Sample{}
	for i := range entries {
		if e := &entries[i]; e.failure == nil && e.from.key.isAnonymous() && len(r.assigners) == 0 {
			samples[e.from] = append(samples[e.from], &e.sample)
		}
	}
	for i := range entries {
		from := entries[i].from
		if of, ok := samples[from]; ok && areOfSeveralGPUs(of, r.lines.clocks.current != nil) {
			return errUntoldNodes(from.device.Label() + " comes more than once in a round, with readings that differ")
		}
		delete(samples, from)
	}
	return nil
}

var (
	// No GPU's differ so much within a second.
	steadyReadings = []difference{{gpu.Temperature, 5}, {gpu.MemoryTotal, 16 * gpu.MiB}}
	// No GPU's differ so much at one instant.
	instantReadings = append([]difference{{gpu.Busy, 50}, {gpu.Power, 100}}, slowReadings...)
)

func areOfSeveralGPUs(samples []*gpu.Sample, stamped bool) bool {
	const leastSamples, mostNodes = 8, 16
	if len(samples) < leastSamples {
		return false
	}
	readings := slowReadings
	if together := takenTogether(samples); stamped && 4*len(together) >= len(samples) {
		// Stamps in whole seconds do not show that two samples are of one instant.
		apart, telling := 0.0, steadyReadings
		if slices.ContainsFunc(samples, func(s *gpu.Sample) bool { return s.Time.Nanosecond()%1e8 != 0 }) {
			telling = instantReadings
		}
		for _, i := range together {
			apart += unlike(samples[i], samples[i-1], telling)
		}
		if 2*apart > float64(len(together)) {
			return true
		}
		readings = instantReadings
	}
	// Nodes whose clocks differ take turns.
	distance := func(lag int) (mean float64) {
		for i := lag; i < len(samples); i++ {
			mean += unlike(samples[i], samples[i-lag], readings) / float64(len(samples)-lag)
		}
		return mean
	}
	neighbours := distance(1)
	for n := 2; neighbours > 0.6 && n <= min(mostNodes, len(samples)/leastSamples); n++ {
		if distance(n) < neighbours/6 {
			return true
		}
	}
	return false
}

// takenTogether returns the samples that follow the previous one by under a tenth of the usual step.
func takenTogether(samples []*gpu.Sample) (together []int) {
	usual := samples[len(samples)-1].Time.Sub(samples[0].Time) / time.Duration(len(samples)-1)
	var steps []time.Duration
	for i := 1; i < len(samples); i++ {
		steps = append(steps, samples[i].Time.Sub(samples[i-1].Time))
	}
	usual = min(usual, slices.Sorted(slices.Values(steps))[len(steps)*19/20]) // a pause lengthens the mean
	for i, step := range steps {
		if step <= usual/10 {
			together = append(together, i+1)
		}
	}
	return together
}
