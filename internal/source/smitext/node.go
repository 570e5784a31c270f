package smitext

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
)

const noIndex = smilog.NoIndex

// node reads the lines of one host.
type node struct {
	*parser
	host    string
	devices []*device

	// date is the last one seen, for the output that follows it.
	date time.Time
	// now is the time of the last output, step its distance from the one before, and shift what is added to dates.
	now         time.Time
	step, shift time.Duration
	everDated   bool

	output
	// lost holds the GPUs of error lines, which come before the output on the others, or in its place.
	lost []*gpu.Observation
}

// output is what one run of nvidia-smi printed.
type output struct {
	begun        bool
	stamp        time.Time
	driver, cuda string
	shown        []*gpu.Observation
	table        table
	query        query
}

// begin starts the next output.
func (n *node) begin() {
	n.finish()
	n.begun, n.stamp, n.date = true, n.date, time.Time{}
	n.shown, n.lost = n.lost, nil
}

func (n *node) show(o *gpu.Observation) {
	if len(n.shown) == maxGPUs {
		n.fail(errTooMany)
		return
	}
	n.shown = append(n.shown, o)
}

var errTooMany = fmt.Errorf("it has more than %d GPUs; split it", maxGPUs)

func (n *node) readLoss(line smilog.ErrorLine) {
	o := &gpu.Observation{Device: gpu.Device{Index: line.Index, BusID: line.BusID}, Err: line.Err()}
	if len(n.lost) == maxGPUs || slices.ContainsFunc(n.lost, func(other *gpu.Observation) bool { return other.Device == o.Device }) {
		n.finish()
		n.finishLost()
	}
	n.lost = append(n.lost, o)
}

// readLossOfAll takes an error with which nvidia-smi ends, having shown no GPU.
func (n *node) readLossOfAll(line smilog.ErrorLine) {
	n.finish()
	for _, d := range n.devices {
		isNamed := func(o *gpu.Observation) bool {
			return o.Device.Index == d.Index || (d.BusID != "" && o.Device.BusID == d.BusID)
		}
		if d.Instance == "" && !slices.ContainsFunc(n.lost, isNamed) {
			n.lost = append(n.lost, &gpu.Observation{Device: d.Device, Err: line.Err()})
		}
	}
	n.finishLost()
}

// finishLost ends a run of nvidia-smi that printed only errors, and so no date.
func (n *node) finishLost() {
	if len(n.lost) == 0 {
		return
	}
	n.undated = n.undated || n.now.IsZero()
	n.now = cmp.Or(n.now, time.Unix(0, 0)).Add(cmp.Or(n.step, n.options.Interval))
	n.shown, n.lost = n.lost, nil
	n.observeShown()
}

func (n *node) finish() {
	n.dropHalfRow()
	n.finishQueryGPU()
	// The judge takes a GPU with no readings for a broken one.
	n.shown = slices.DeleteFunc(n.shown, func(o *gpu.Observation) bool {
		return o.Err == nil && o.Sample.Empty() && o.Device.Instance == ""
	})
	if len(n.shown) > 0 {
		n.advanceClock()
	}
	n.observeShown()
}

func (n *node) observeShown() {
	// GPUs with an index go first, so that the others get the numbers that are left.
	for _, indexed := range []bool{true, false} {
		for _, o := range n.shown {
			if (o.Device.Index != noIndex) == indexed && n.err == nil {
				n.observe(*o)
			}
		}
	}
	n.output = output{}
}

func (n *node) advanceClock() {
	if n.stamp.IsZero() {
		n.undated, n.now = true, cmp.Or(n.now, time.Unix(0, 0)).Add(n.options.Interval)
		return
	}
	next := n.now.Add(cmp.Or(n.step, n.options.Interval))
	switch at := n.stamp.Add(n.shift); {
	case n.now.IsZero():
	case !n.everDated:
		n.shift = next.Sub(n.stamp)
	case n.stamp.Weekday() == time.Sunday && n.stamp.Hour() < 4 && next.Sub(at.Add(time.Hour)).Abs() < time.Minute:
		n.shift, n.clockSet = n.shift+time.Hour, true
	case at.After(n.now):
		n.step = at.Sub(n.now)
	}
	n.now, n.everDated = n.stamp.Add(n.shift), true
}
