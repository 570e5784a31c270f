package host

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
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
	id     int
	folder string
	taskStat
	totals, rates counts
	// measured says that there are rates. blocked: it is in a wait that only I/O and paging cause for long.
	measured, blocked bool
	readAt            time.Time
}

// update reads a task. One that is new since the last reading did all its work in that time.
func (t *task) update(r *Reader, isNew, withIO bool) bool {
	stat, ok := readStat(t.folder)
	if !ok || stat.state == "Z" {
		return false
	}
	before, since := t.totals, t.readAt
	if t.readAt.IsZero() || stat.started != t.started {
		before, since = counts{}, time.Time{}
		if isNew {
			since = r.before
		}
	}
	t.totals.cpu, t.totals.ioDelay, t.totals.majorFaults = stat.cpu, stat.ioDelay, stat.majorFaults
	t.taskStat, t.blocked, t.readAt = stat, stat.state == "D", r.now
	// What has slept all the time has nothing new in its other files.
	if !t.measured || t.totals.cpu != before.cpu || stat.state != "S" {
		t.totals.runQueue = readRunQueue(t.folder)
		if withIO {
			t.totals.read, t.totals.written = readIO(t.folder)
		}
	}
	if t.measured = r.now.After(since) && !since.IsZero(); t.measured {
		t.rates = t.totals.since(before, r.now.Sub(since).Seconds())
	}
	return true
}

// process is a task whose CPU time, faults and bytes are those of all its threads. Its waits are its main thread's.
type process struct {
	task

	// threads is kept for a process that feeds a GPU. unread holds those whose turn is yet to come.
	threads   map[int]*task
	threadsAt time.Time
	unread    procfs.Procs
	place     *placement
}

// process returns nil for one that has ended or is hidden.
func (r *Reader) process(pid int) *process {
	p := r.processes[pid]
	if p != nil && p.readAt.Equal(r.now) {
		return p
	}
	if p == nil {
		p = &process{task: task{id: pid, folder: r.folderOf(pid)}}
	}
	if !p.update(r, r.family.has(pid) && r.family.members[pid].firstSeen.Equal(r.now), true) {
		return nil
	}
	r.processes[pid] = p
	return p
}

func (r *Reader) folderOf(pid int) string { return r.ProcRoot + "/" + strconv.Itoa(pid) }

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
			t = &task{id: tid, folder: p.folder + "/task/" + strconv.Itoa(tid)}
		}
		if left--; t.readAt.Equal(r.now) {
			return
		}
		if t.update(r, false, false) {
			p.threads[tid], explained = t, explained+t.rates.cpu
		} else {
			delete(p.threads, tid)
		}
	}
	read(p.id)
	for _, tid := range slices.Sorted(maps.Keys(p.threads)) {
		if t := p.threads[tid]; left > mostThreads/4 && (!t.measured || t.blocked || t.rates.cpu >= idleBelow) {
			read(tid)
		}
	}
	// With the CPU time accounted for, the search is only for a thread that waits for I/O.
	if bytes := p.rates.read + p.rates.written; p.measured && p.rates.cpu-explained < idleBelow {
		const logBytes = 1e5 // a second; nearly every job writes a log
		if bytes == 0 || math.IsNaN(bytes) {
			return
		} else if bytes < logBytes {
			left = min(left, mostThreads/4)
		}
	}
	if len(p.unread) == 0 {
		p.unread, _ = r.fs.AllThreads(p.id) // if it has ended, there are none
	}
	for ; left > 0 && len(p.unread) > 0; p.unread = p.unread[1:] {
		read(p.unread[0].PID)
	}
	maps.DeleteFunc(p.threads, func(_ int, t *task) bool { return r.now.Sub(t.readAt) > time.Minute })
}

// feedsGPU is true of the main thread, and of PyTorch's for the backward pass, which takes turns with it.
func (t *task) feedsGPU(pid int) bool {
	return t.id == pid || strings.HasPrefix(t.name, "pt_autograd")
}

// placement is where a process may run, and as whom. It seldom changes.
type placement struct {
	cores           []uint64
	uid             *int
	cgroups         []procfs.Cgroup
	firstAt, readAt time.Time
}

func (p *process) placement(r *Reader) *placement {
	// A job pins itself to its cores as it starts, so the first readings go stale sooner.
	const shortest, longest = time.Second, 10 * time.Second
	first := r.now
	if p.place != nil {
		if first = p.place.firstAt; r.now.Sub(p.place.readAt) < min(longest, max(shortest, p.place.readAt.Sub(first)/4)) {
			return p.place
		}
	}
	p.place = &placement{readAt: r.now, firstAt: first}
	proc, err := r.fs.Proc(p.id)
	if err != nil {
		return p.place
	}
	if status, err := proc.NewStatus(); err == nil {
		p.place.cores, p.place.uid = status.CpusAllowedList, new(int(status.UIDs[0]))
	}
	p.place.cgroups, _ = proc.Cgroups() // without them, there is no quota to tell of
	slices.SortFunc(p.place.cgroups, func(a, b procfs.Cgroup) int { return cmp.Compare(b.HierarchyID, a.HierarchyID) })
	return p.place
}
