package host

import (
	"slices"
	"time"
)

// family knows the parent of each process. Many kernels have no list of a process's
// children, so it lists /proc, and reads only the processes that are new.
type family struct {
	members  map[int]*member
	children map[int][]int
	readAt   time.Time
}

type member struct {
	parent int
	// firstSeen is zero for a process that may have run for any time before.
	firstSeen, lastSeen time.Time
}

func (f *family) refresh(r *Reader) {
	if f.readAt.Equal(r.now) {
		return
	}
	var firstSeen time.Time
	if f.members != nil && f.readAt.Equal(r.before) {
		firstSeen = r.now
	} else {
		f.members = map[int]*member{} // after a pause, a PID may be another process's
	}
	f.readAt = r.now
	all, _ := r.fs.AllProcs() // with no list there are no readings
	changed := false
	for _, p := range all {
		if f.members[p.PID] == nil {
			stat, _ := readStat(r.folderOf(p.PID)) // one that has ended is nobody's child
			f.members[p.PID], changed = &member{parent: stat.parent, firstSeen: firstSeen}, true
		}
		f.members[p.PID].lastSeen = r.now
	}
	if !changed && len(all) == len(f.members) {
		return
	}
	f.children = map[int][]int{}
	for pid, m := range f.members {
		if m.lastSeen.Equal(r.now) {
			f.children[m.parent] = append(f.children[m.parent], pid)
		} else {
			delete(f.members, pid)
		}
	}
	for _, children := range f.children {
		slices.Sort(children)
	}
}

func (f *family) has(pid int) bool { return f.members[pid] != nil }

// descendants lists the roots and then each generation, less one process and all under it.
func (f *family) descendants(roots []int, without int) []int {
	all := slices.Clone(roots)
	for i := 0; i < len(all); i++ {
		for _, child := range f.children[all[i]] {
			if child != without && len(all) < mostProcesses && !slices.Contains(roots, child) {
				all = append(all, child)
			}
		}
	}
	return all
}
