package owner

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
)

// A job's cgroup is job_ and its id or, from Slurm 26.05, its SLUID. The first match counts: a job may name the cgroups under its own.
var slurmCgroup = regexp.MustCompile(`(?m)/(?:slurm(?:_[^/\n]+)?/uid_\d+|[^/\n]*slurmstepd\.scope)/(?:job_(\d{1,10})|(s[0-9A-Z]{13}))(?:/|$)`)

// slurmJobOf is empty for a process outside Slurm, or one that cannot be seen.
func slurmJobOf(procRoot string, pid int) string {
	cgroups, _ := os.ReadFile(filepath.Join(procRoot, strconv.Itoa(pid), "cgroup"))
	match := slurmCgroup.FindSubmatch(cgroups)
	if match == nil {
		return ""
	}
	return string(match[1]) + string(match[2])
}
