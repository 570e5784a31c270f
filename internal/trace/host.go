package trace

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// These bound the memory for the host's events, however many there are.
const (
	// MaxRangeNames counts names that differ in more than their numbers. Ranges with further names are left out.
	MaxRangeNames = 20_000
	// KeptRanges is how many of the longest annotations, calls, and operators or functions are sure to be kept, of each.
	KeptRanges = 1 << 17
	// MaxMarks is over all the ranges that may mark steps.
	MaxMarks = 1 << 18

	maxThreads = 1 << 16
)

// host keeps what the host did, as far as it may mark a step or explain a gap.
type host struct {
	threads  []Thread
	byThread map[Thread]threadNumber
	groups   []*group
	byKey    map[string]*group
	// Of these, only the longest are kept.
	annotations, inner, calls longest
	marks                     int

	// all has those three by their starts, once finished.
	all []stretch

	key     []byte
	numbers []int64
}

type threadNumber uint16

// group is one process's ranges whose names differ at most in their numbers.
type group struct {
	name    string // the first one's until finished
	process int64
	// byUser marks an annotation that no library made. Listed ones are in a report's table.
	byUser, listed bool
	activity       gpu.Activity
	numbers        []int64
	varies         []bool
	count          int
	time           time.Duration
	// marks has all the ranges, for as long as they may be steps.
	marks    []stretch
	mayMark  bool
	lastMark []int64 // its numbers
	repeats  int     // marks whose numbers did not go on from the one before
}

// stretch is a range, or a call if it has no group.
type stretch struct {
	Interval
	group  *group
	thread threadNumber
	call   CallKind
}

func byStart(a, b stretch) int {
	return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End))
}

// longest keeps the longest stretches.
type longest struct {
	kept     []stretch
	shortest time.Duration // that is still taken
}

func (l *longest) add(s stretch) {
	if s.Duration() < l.shortest {
		return
	}
	if l.kept = append(l.kept, s); len(l.kept) == KeptRanges+KeptRanges/2 {
		slices.SortFunc(l.kept, func(a, b stretch) int { return cmp.Compare(b.Duration(), a.Duration()) })
		l.kept, l.shortest = l.kept[:KeptRanges], l.kept[KeptRanges-1].Duration()+1
	}
}

func newHost() host {
	// A shorter operator or function cannot fill half of a long gap.
	return host{byThread: map[Thread]threadNumber{}, byKey: map[string]*group{}, inner: longest{shortest: gpu.LongGap / 2}}
}

// numberOf gives the threads past the limit one number.
func (h *host) numberOf(thread Thread) threadNumber {
	number, ok := h.byThread[thread]
	if !ok {
		if number = threadNumber(min(len(h.threads), maxThreads-1)); len(h.threads) < maxThreads {
			h.byThread[thread], h.threads = number, append(h.threads, thread)
		}
	}
	return number
}

// A call that only queues work returns sooner than this, even under a profiler.
const blockingCall = 100 * time.Microsecond

func (h *host) addCall(c Call) {
	switch {
	case c.Kind == OtherCall, c.Kind == GraphLaunchCall:
	case c.Kind == LaunchCall && c.Duration() < gpu.LongGap, (c.Kind == CopyCall || c.Kind == ModuleCall) && c.Duration() < blockingCall:
	default:
		h.calls.add(stretch{Interval: c.Interval, thread: h.numberOf(c.Thread), call: c.Kind})
	}
}

func (h *host) addRange(r Range) {
	if r.Kind != Annotation && r.Duration() < h.inner.shortest {
		return
	}
	g := h.groupOf(r)
	if g == nil {
		return
	}
	s := stretch{Interval: r.Interval, group: g, thread: h.numberOf(r.Thread)}
	g.count, g.time = g.count+1, g.time+r.Duration()
	for i, n := range h.numbers {
		g.varies[i] = g.varies[i] || n != g.numbers[i]
	}
	if g.mayMark {
		h.addMark(g, s)
	}
	if g.listed {
		h.annotations.add(s)
	} else {
		h.inner.add(s)
	}
}

func (h *host) addMark(g *group, s stretch) {
	// Steps count up. The numbers of layers start again in every step.
	if n := len(g.marks); n > 0 && slices.Compare(h.numbers, g.lastMark) != cmp.Compare(s.Start, g.marks[n-1].Start) {
		g.repeats++
	}
	g.marks, g.lastMark, h.marks = append(g.marks, s), append(g.lastMark[:0], h.numbers...), h.marks+1
	if h.marks == MaxMarks {
		most := slices.MaxFunc(h.groups, func(a, b *group) int { return len(a.marks) - len(b.marks) })
		h.marks, most.marks, most.mayMark = h.marks-len(most.marks), nil, false
	}
}

// groupOf leaves the name's numbers in h.numbers.
func (h *host) groupOf(r Range) *group {
	text := withoutSuffix(r.Name)
	h.key, h.numbers = splitNumbers(text, appendKey(h.key[:0], r), h.numbers[:0])
	g := h.byKey[string(h.key)]
	if g != nil || len(text) == 0 {
		return g
	}
	// The ranges that matter most still get in.
	if len(h.groups) >= MaxRangeNames && (r.Kind != Annotation || r.Duration() < gpu.LongGap || len(h.groups) == 2*MaxRangeNames) {
		return nil
	}
	name := ClipName(string(text))
	g = &group{name: name, process: r.Thread.Process, activity: activityOf(name, r.Kind), numbers: slices.Clone(h.numbers), varies: make([]bool, len(h.numbers))}
	g.listed = r.Kind == Annotation && !operatorName.MatchString(name)
	g.byUser = g.listed && !libraryName.MatchString(name)
	g.mayMark = g.byUser && g.activity == "" && (bareStepName.MatchString(name) || len(h.numbers) > 0 && (stepName.MatchString(name) || !otherUnitName.MatchString(name)))
	h.byKey[string(h.key)], h.groups = g, append(h.groups, g)
	return g
}

func (h *host) finish() {
	for _, g := range h.groups {
		g.name = nameWithN(g.name, g.varies)
		slices.SortFunc(g.marks, byStart)
	}
	h.all = slices.Concat(h.annotations.kept, h.inner.kept, h.calls.kept)
	h.annotations.kept, h.inner.kept, h.calls.kept = nil, nil, nil
	slices.SortFunc(h.all, byStart)
}
