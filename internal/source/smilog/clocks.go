package smilog

import (
	"strconv"
	"time"
)

// GPUs whose stamps are this close when the second first comes share a clock.
const sameClock = time.Minute

// clocks keeps a clock for each node, so that the start of the next node's log is not taken for a clock being set.
type clocks struct {
	byGPU   map[identity]*clock
	current *clock
	// runs says that elapsed time started again, in rows that do not say whose they are.
	runs bool
}

// read gives the row its time. unit is that of elapsed time, or empty.
func (c *clocks) read(r *row, unit string) bool {
	if c.current != nil && r.stamp == c.current.stamp && unit == "" { // the next GPU of the round
		r.sample.Time = c.current.now
		return true
	}
	key := identityOf(&r.device)
	own := c.byGPU[key]
	if own == nil || own.unit != unit {
		if own = c.start(key, r.stamp, unit); own == nil {
			return false
		}
	}
	var ok bool
	r.sample.Time, ok = own.read(r.stamp)
	c.current = own
	if own.restarts > 0 && key.isAnonymous() {
		r.device.Host, c.runs = "run "+strconv.Itoa(own.restarts+1), true
	}
	return ok
}

func (c *clocks) start(key identity, stamp, unit string) *clock {
	fresh := &clock{unit: unit, anonymous: key.isAnonymous()}
	at, ok := fresh.read(stamp)
	if !ok {
		return nil
	}
	if c.current != nil && unit == "" && c.current.unit == "" && at.Sub(c.current.last[0]).Abs() < sameClock {
		fresh = c.current
	}
	if len(c.byGPU) < 4*MaxGPUs { // incomplete lines bring ids of their own
		c.byGPU[key.owned()] = fresh
	}
	return fresh
}

// any reports whether a clock passes the test.
func (c *clocks) any(test func(*clock) bool) bool {
	for _, each := range c.byGPU {
		if test(each) {
			return true
		}
	}
	return false
}
