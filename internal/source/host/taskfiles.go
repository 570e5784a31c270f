package host

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// The three files of a task are read hundreds of times a second. procfs makes more
// system calls for each and parses with fmt, so these are read by hand.

// taskStat holds the fields of a task's stat file that are used. Times are in seconds.
type taskStat struct {
	name, state                        string
	parent, threadCount, pages, core   int
	started, cpu, ioDelay, majorFaults float64
}

// smallFile returns the first KiB, which is more than a task's files hold, or "".
func smallFile(path string) string {
	file, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	var buffer [1024]byte
	length, _ := unix.Read(file, buffer[:]) // -1 for a task that has ended
	_ = unix.Close(file)                    // it was only read
	return string(buffer[:max(0, length)])
}

func number(text string) float64 {
	if value, err := strconv.ParseUint(text, 10, 64); err == nil {
		return float64(value)
	}
	return absent
}

// readStat fails for a task that has ended or is hidden.
func readStat(folder string) (taskStat, bool) {
	text := smallFile(folder + "/stat")
	// The name may hold spaces and brackets.
	nameFrom, nameTo := strings.IndexByte(text, '(')+1, strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[nameTo+1:])
	const first, last = 3, 42 // numbered as in proc_pid_stat(5)
	if nameTo < nameFrom || len(fields) <= last-first {
		return taskStat{}, false
	}
	field := func(n int) float64 { return number(fields[n-first]) }
	return taskStat{
		name: text[nameFrom:nameTo], state: fields[0],
		parent: int(field(4)), threadCount: int(field(20)), pages: int(field(24)), core: int(field(39)),
		started: field(22), cpu: (field(14) + field(15)) / ticks, ioDelay: field(42) / ticks, majorFaults: field(12),
	}, true
}

// readRunQueue returns the seconds that a task has waited for a core.
func readRunQueue(folder string) float64 {
	if fields := strings.Fields(smallFile(folder + "/schedstat")); len(fields) > 1 {
		return number(fields[1]) / 1e9
	}
	return absent
}

func readIO(folder string) (read, written float64) {
	text := smallFile(folder + "/io")
	after := func(key string) float64 {
		_, rest, _ := strings.Cut(text, key)
		value, _, _ := strings.Cut(rest, "\n")
		return number(value)
	}
	return after("\nread_bytes: "), after("\nwrite_bytes: ")
}
