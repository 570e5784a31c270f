package trace

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// Thread is a thread of the host.
type Thread struct{ Process, ID int64 }

// Launches collects the host's calls that started kernels on one GPU. The zero value is ready to use.
type Launches struct {
	byThread  map[Thread][]launch
	processes map[int64]bool
	callTime  time.Duration
}

type launch struct {
	at         int64
	kernelTime time.Duration // after accumulate, with that of all earlier launches of the thread
}

// Add takes a call, in any order, with the time of all the kernels that it started.
func (l *Launches) Add(thread Thread, call Interval, kernelTime time.Duration) {
	if l.byThread == nil {
		l.byThread, l.processes = map[Thread][]launch{}, map[int64]bool{}
	}
	earlier := l.byThread[thread]
	if earlier == nil {
		l.processes[thread.Process] = true
	}
	l.byThread[thread] = append(earlier, launch{call.Start, kernelTime})
	l.callTime += call.Duration()
}

func (l *Launches) traced() bool { return l.byThread != nil }

// accumulate prepares for kernelTimeBefore.
func (l *Launches) accumulate() {
	for _, list := range l.byThread {
		slices.SortFunc(list, func(a, b launch) int { return cmp.Compare(a.at, b.at) })
		for i := 1; i < len(list); i++ {
			list[i].kernelTime += list[i-1].kernelTime
		}
	}
}

func kernelTimeBefore(list []launch, at int64) time.Duration {
	if i := sort.Search(len(list), func(i int) bool { return list[i].at >= at }); i > 0 {
		return list[i-1].kernelTime
	}
	return 0
}
