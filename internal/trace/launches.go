package trace

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// launches joins kernels to the calls that launched them.
type launches struct {
	processes map[int64]uint8
	// waiting has the calls that came before the last kernel.
	waiting []launch
	// ops is by process and correlation, once matching has started.
	ops      []operation
	matching bool
	next     int // after the latest match
	byGPU    [MaxGPUs]launched
}

type launch struct {
	Interval
	correlation uint32
	thread      threadNumber
	process     uint8
	graph       bool
}

// launched sums up the launches on one GPU.
type launched struct {
	calls, inGraphs int
	time            time.Duration
	byThread        map[threadNumber]int
}

func newLaunches() launches { return launches{processes: map[int64]uint8{}} }

// numberOf wraps around, so that in a trace of over 256 processes a kernel may get the wrong launch.
func (l *launches) numberOf(process int64) uint8 {
	number, ok := l.processes[process]
	if !ok {
		number = uint8(len(l.processes))
		l.processes[process] = number
	}
	return number
}

func (l *launches) add(c Call, thread threadNumber) {
	call := launch{c.Interval, uint32(c.Correlation), thread, l.numberOf(c.Thread.Process), c.Kind == GraphLaunchCall}
	if l.matching {
		l.match(call)
	} else if len(l.waiting) < MaxOperations {
		l.waiting = append(l.waiting, call)
	}
}

func keyOf(process uint8, correlation uint32) uint64 {
	return uint64(process)<<32 | uint64(correlation)
}

func (op *operation) key() uint64 { return keyOf(op.process, op.correlation) }

func (l *launches) startMatching(ops []operation) {
	if l.matching {
		return
	}
	slices.SortFunc(ops, func(a, b operation) int { return cmp.Compare(a.key(), b.key()) })
	l.ops, l.matching = ops, true
	for _, call := range l.waiting {
		l.match(call)
	}
	l.waiting = nil
}

// match dates a launch by the middle of its call, which lies within the ranges around it however the clock is rounded.
func (l *launches) match(call launch) {
	if call.correlation == 0 {
		return
	}
	key, first := keyOf(call.process, call.correlation), l.next
	if first == len(l.ops) || l.ops[first].key() != key { // calls mostly come in order
		first = sort.Search(len(l.ops), func(i int) bool { return l.ops[i].key() >= key })
	}
	// A second call with the same number would go over all its kernels again.
	for l.next = first; l.next < len(l.ops) && l.ops[l.next].key() == key && l.ops[l.next].lead == notLaunched; l.next++ {
		op := &l.ops[l.next]
		op.lead = float32(op.Start - (call.Start+call.End)/2)
		total := &l.byGPU[op.gpu]
		if call.graph {
			total.inGraphs++
		}
		if l.next > first {
			continue
		}
		if total.byThread == nil {
			total.byThread = map[threadNumber]int{}
		}
		total.calls, total.time = total.calls+1, total.time+call.Duration()
		total.byThread[call.thread]++
	}
}
