package kineto

import "github.com/gpuwhy/gpuwhy/internal/trace"

// year2001 is in Unix ns. A time past it is a date, and one before it counts from some base.
const year2001 = 978_307_200e9

// clock counts from the first event that it is shown, since dates in ns are too large to add up.
type clock struct{ origin int64 }

// interval is false for an event with no valid time. The profiler writes 0 for a start that it did not see.
func (c *clock) interval(e *event) (trace.Interval, bool) {
	start, started := nanoseconds(e.ts)
	took, ended := nanoseconds(e.dur)
	if !started || !ended || start == 0 {
		return trace.Interval{}, false
	}
	if c.origin == 0 {
		c.origin = start
	}
	during := trace.Interval{Start: start - c.origin, End: start - c.origin + took}
	return during, during.Start >= -trace.MaxTimestamp && during.End <= trace.MaxTimestamp
}

// epoch returns the Unix ns at which the clock read 0, and whether that is a real date.
func (c *clock) epoch(base int64) (int64, bool) {
	epoch := c.origin
	if epoch < year2001 {
		epoch += base
	}
	return epoch, epoch >= year2001
}
