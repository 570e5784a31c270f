package host

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// ticks is the kernel's USER_HZ, which is the same on every architecture that has an NVIDIA driver.
const ticks = 100

var absent = math.NaN()

// counts holds a task's totals, or their rates. Times are in seconds, and what may not be read is NaN.
type counts struct{ cpu, runQueue, ioDelay, majorFaults, read, written float64 }

func (c counts) since(before counts, seconds float64) counts {
	rate := func(now, then float64) float64 { return max(0, now-then) / seconds }
	return counts{
		rate(c.cpu, before.cpu), rate(c.runQueue, before.runQueue), rate(c.ioDelay, before.ioDelay),
		rate(c.majorFaults, before.majorFaults), rate(c.read, before.read), rate(c.written, before.written),
	}
}

// task is a process or a thread.
type task struct {
	procfs.Proc
	name          string
	started       uint64
	totals, rates counts
	// measured says that there are rates. blocked: it is in a wait that only I/O and paging cause for long.
	measured, blocked bool
	readAt            time.Time
}

// update reads a task. One that is new since the last reading did all its work in that time.
func (t *task) update(r *Reader, isNew, withIO bool) (stat procfs.ProcStat, ok bool) {
	stat, err := t.Stat()
	if err != nil || stat.State == "Z" {
		return stat, false
	}
	before, since := t.totals, t.readAt
	if t.readAt.IsZero() || stat.Starttime != t.started {
		before, since = counts{}, time.Time{}
		if isNew {
			since = r.before
		}
	}
	t.totals.cpu, t.totals.ioDelay, t.totals.majorFaults = float64(stat.UTime+stat.STime)/ticks, float64(stat.DelayAcctBlkIOTicks)/ticks, float64(stat.MajFlt)
	t.name, t.started, t.blocked, t.readAt = stat.Comm, stat.Starttime, stat.State == "D", r.now
	// What has slept all the time has nothing new in its other files.
	if !t.measured || t.totals.cpu != before.cpu || stat.State != "S" {
		t.readWaitsAndIO(withIO)
	}
	if t.measured = r.now.After(since) && !since.IsZero(); t.measured {
		t.rates = t.totals.since(before, r.now.Sub(since).Seconds())
	}
	return stat, true
}

func (t *task) readWaitsAndIO(withIO bool) {
	t.totals.runQueue, t.totals.read, t.totals.written = absent, absent, absent
	if schedstat, err := t.Schedstat(); err == nil {
		t.totals.runQueue = float64(schedstat.WaitingNanoseconds) / 1e9
	}
	if !withIO {
		return
	}
	if io, err := t.IO(); err == nil {
		t.totals.read, t.totals.written = float64(io.ReadBytes), float64(io.WriteBytes)
	}
}

// process is a task whose CPU time, faults and bytes are those of all its threads. Its waits are its main thread's.
type process struct {
	task
	parent, pages, threadCount int
	core                       uint

	// threads is kept for a process that feeds a GPU. turn is where the reading of its idle threads goes on.
	threads   map[int]*task
	threadsAt time.Time
	turn      int
	place     *placement
}

// process returns nil for one that has ended or is hidden.
func (r *Reader) process(pid int) *process {
	p := r.processes[pid]
	if p != nil && p.readAt.Equal(r.now) {
		return p
	}
	if p == nil {
		proc, err := r.fs.Proc(pid)
		if err != nil {
			return nil
		}
		p = &process{task: task{Proc: proc}}
	}
	stat, ok := p.update(r, r.family.has(pid) && r.family.members[pid].firstSeen.Equal(r.now), true)
	if !ok {
		return nil
	}
	p.parent, p.pages, p.threadCount, p.core, r.processes[pid] = stat.PPID, stat.RSS, stat.NumThreads, stat.Processor, p
	return p
}

// readThreads reads the main thread and those that were at work, and takes the others in turns.
func (p *process) readThreads(r *Reader) {
	if p.threadsAt.Equal(r.now) {
		return
	}
	if p.threadsAt = r.now; p.threads == nil {
		p.threads = map[int]*task{}
	}
	if p.threadCount == 1 {
		clear(p.threads)
		return
	}
	explained, left := 0.0, mostThreads
	read := func(tid int) {
		t := p.threads[tid]
		if t == nil {
			proc, err := r.fs.Thread(p.PID, tid)
			if err != nil {
				return
			}
			t = &task{Proc: proc}
		}
		if left--; t.readAt.Equal(r.now) {
			return
		}
		if _, ok := t.update(r, false, false); ok {
			p.threads[tid], explained = t, explained+t.rates.cpu
		} else {
			delete(p.threads, tid)
		}
	}
	read(p.PID)
	for _, tid := range slices.Sorted(maps.Keys(p.threads)) {
		if t := p.threads[tid]; left > mostThreads/4 && (!t.measured || t.blocked || t.rates.cpu >= idleBelow) {
			read(tid)
		}
	}
	if p.measured && p.rates.cpu-explained < idleBelow && !(p.rates.read+p.rates.written > 0) {
		return
	}
	all, _ := r.fs.AllThreads(p.PID) // if it has ended, there are none
	for range min(left, len(all)) {
		p.turn = (p.turn + 1) % len(all)
		read(all[p.turn].PID)
	}
	maps.DeleteFunc(p.threads, func(_ int, t *task) bool { return r.now.Sub(t.readAt) > time.Minute })
}

// feedsGPU is true of the main thread, and of PyTorch's for the backward pass, which takes turns with it.
func (t *task) feedsGPU(pid int) bool {
	return t.PID == pid || strings.HasPrefix(t.name, "pt_autograd")
}

// placement is where a process may run, and as whom. It seldom changes.
type placement struct {
	cores   []uint64
	uid     *int
	cgroups []procfs.Cgroup
	readAt  time.Time
}

func (p *process) placement(r *Reader) *placement {
	const lasts = 10 * time.Second
	if p.place != nil && r.now.Sub(p.place.readAt) < lasts {
		return p.place
	}
	p.place = &placement{readAt: r.now}
	if status, err := p.NewStatus(); err == nil {
		p.place.cores, p.place.uid = status.CpusAllowedList, new(int(status.UIDs[0]))
	}
	p.place.cgroups, _ = p.Cgroups() // without them, there is no quota to tell of
	slices.SortFunc(p.place.cgroups, func(a, b procfs.Cgroup) int { return cmp.Compare(b.HierarchyID, a.HierarchyID) })
	return p.place
}
