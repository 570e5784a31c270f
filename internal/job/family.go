package job

import "github.com/prometheus/procfs"

// Descends reports whether a process is the ancestor or one of its descendants.
func Descends(pid, ancestor int) bool {
	for pid != ancestor {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return false
		}
		stat, err := process.Stat()
		if err != nil || stat.PPID == 0 {
			return false
		}
		pid = stat.PPID
	}
	return true
}
