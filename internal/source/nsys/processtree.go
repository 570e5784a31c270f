package nsys

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// processTree is the processes of one call of nsys. Its process group is not enough:
// nsys starts its agent and the profiled command in sessions of their own, and
// both live on when it is killed. They are found by a mark in their environment.
type processTree struct {
	leader int
	mark   string
}

// Each signal gets this long to work.
const signalTimeout = time.Second

func (f processTree) end() {
	groups := map[int]bool{f.leader: true}
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		signalled := map[int]bool{}
		for deadline := time.Now().Add(signalTimeout); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
			members := f.members(groups)
			if len(members) == 0 {
				removeSemaphores(groups)
				return
			}
			for _, pid := range members {
				if !signalled[pid] {
					signalled[pid] = syscall.Kill(pid, signal) == nil
				}
			}
		}
	}
}

// members lists the living processes that have the mark or are in one of the
// groups. A marked process adds its group, which catches a child that cleared its environment.
func (f processTree) members(groups map[int]bool) []int {
	entries, _ := os.ReadDir("/proc")
	var members []int
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		group, alive := groupOf(pid)
		if alive && group != syscall.Getpgrp() && (groups[group] || f.marks(pid)) {
			groups[group], members = true, append(members, pid)
		}
	}
	return members
}

func groupOf(pid int) (group int, alive bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// State, parent and group follow the name, which may hold anything.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 3 || fields[0][0] == 'Z' {
		return 0, false
	}
	group, err := strconv.Atoi(string(fields[2]))
	return group, err == nil
}

func (f processTree) marks(pid int) bool {
	environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return slices.ContainsFunc(bytes.Split(environment, []byte{0}), func(entry []byte) bool { return string(entry) == f.mark })
}

// removeSemaphores deletes the one file outside its folder that a killed nsys
// leaves. It is named after the command's pid and the pid namespace.
func removeSemaphores(groups map[int]bool) {
	var namespace syscall.Stat_t
	if syscall.Stat("/proc/self/ns/pid", &namespace) != nil {
		return
	}
	for pid := range groups {
		paths, _ := filepath.Glob(fmt.Sprintf("/dev/shm/sem.NSys-process_waiter-%d-%d-*", pid, namespace.Ino))
		for _, path := range paths {
			_ = os.Remove(path) // nsys may be removing it too
		}
	}
}
