// Package owner finds out whose work each GPU does: a pod's or a Slurm job's.
package owner

import (
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Tracker names the owners of one round after another.
type Tracker struct {
	// JobDir, if set, has the files in which Slurm's prolog names each GPU's jobs.
	JobDir string
	// JobDirErr says why some of those could not be read in the last round.
	JobDirErr error

	procRoot string
	slurm    bool

	minors map[string]string // by PCI address
	jobs   map[int]string    // of the last round's processes
	pids   map[string][]int  // on each device, as last listed
}

// NewTracker reads under procRoot, and finds Slurm's jobs if told to.
func NewTracker(procRoot string, slurm bool) *Tracker {
	return &Tracker{procRoot: procRoot, slurm: slurm, minors: map[string]string{}}
}

// Assign sets the owners of each device and its processes. Those of a GPU with MIG instances are its instances'.
func (t *Tracker) Assign(round []gpu.Observation, pods Allocations) {
	jobs, pids := make(map[int]string, len(t.jobs)), make(map[string][]int, len(t.pids))
	files := listJobFiles(t.JobDir)
	var whole gpu.Device
	for i := range round {
		o := &round[i]
		if o.Device.Instance == "" {
			if whole = o.Device; i+1 < len(round) && round[i+1].Device.Instance != "" {
				continue
			}
		}
		if len(pods) > 0 {
			for _, name := range t.namesOf(o.Device, whole) {
				o.Owners = append(o.Owners, pods[name]...)
			}
			if o.Owners == nil && o.Device.Instance != "" {
				o.Owners = slices.Clone(pods[whole.UUID]) // a pod that has the whole card made instances of it
			}
			o.Owners = distinct(o.Owners)
		}
		itsPods := o.Owners
		if t.slurm {
			pids[o.Device.ID()] = t.addJobs(o, jobs)
		}
		allot(o, files.jobsOn(o.Device, whole), itsPods)
	}
	t.jobs, t.pids, t.JobDirErr = jobs, pids, files.err
}

// addJobs returns the processes that it went by. A GPU that has just failed lists none,
// and its owner most needs to know: then those of its last list count, while they live.
func (t *Tracker) addJobs(o *gpu.Observation, jobs map[int]string) (pids []int) {
	var pod gpu.Owner
	if len(o.Owners) == 1 {
		pod = o.Owners[0] // Slurm may run inside one
	}
	var owners []gpu.Owner
	add := func(pid int, job string) gpu.Owner {
		owner := pod
		if owner.SlurmJob = job; job != "" {
			owners, pids = append(owners, owner), append(pids, pid)
		}
		return owner
	}
	for i, p := range o.Processes {
		job, known := t.jobs[p.PID]
		if !known {
			job = slurmJobOf(t.procRoot, p.PID)
		}
		jobs[p.PID], o.Processes[i].Owner = job, add(p.PID, job)
	}
	if o.Processes == nil {
		for _, pid := range t.pids[o.Device.ID()] {
			add(pid, slurmJobOf(t.procRoot, pid))
		}
	}
	if len(owners) > 0 && len(o.Owners) <= 1 {
		o.Owners = distinct(owners)
	}
	return pids
}

func distinct(owners []gpu.Owner) []gpu.Owner {
	slices.SortFunc(owners, gpu.Owner.Compare)
	return slices.Compact(owners)
}
