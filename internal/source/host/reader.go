// Package host reads what the processes of each GPU's job do on their machine, from Linux's /proc and cgroups.
// It never opens a command line or an environment. What may not be read is absent.
package host

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Options says where to read, and whose job it is.
type Options struct {
	// ProcRoot and SysRoot default to /proc and /sys.
	ProcRoot, SysRoot string
	// Job, if set, is the process whose descendants are the job of any GPU that shows no process of its own.
	Job int
}

// These bound the cost of one reading of one GPU's job.
const mostProcesses, mostThreads = 256, 64

// Reader gives each reading over the time since it last read the same job. It is not safe for concurrent use.
type Reader struct {
	Options
	fs        procfs.FS
	family    family
	processes map[int]*process
	cgroups   map[string]*cgroup
	machine   machine
	// underLauncher: Options.Job is gpuwhy run, which is no part of the job that it started.
	underLauncher bool
	// now and before are the times of this reading and of the last.
	now, before time.Time
}

// NewReader fails where there is no /proc.
func NewReader(options Options) (*Reader, error) {
	options.ProcRoot, options.SysRoot = cmp.Or(options.ProcRoot, "/proc"), cmp.Or(options.SysRoot, "/sys")
	fs, err := procfs.NewFS(options.ProcRoot)
	r := &Reader{Options: options, fs: fs, processes: map[int]*process{}, cgroups: map[string]*cgroup{}}
	if job, err := procfs.NewProc(options.Job); err == nil {
		theirs, _ := job.Executable()
		ours, _ := os.Executable()
		r.underLauncher = theirs == ours && options.Job != os.Getpid()
	}
	return r, err
}

// Read adds the host's readings to the samples of the wanted GPUs, and each process's CPU use and user to its entry.
func (r *Reader) Read(now time.Time, round []gpu.Observation, wanted func(*gpu.Observation) bool) {
	r.before, r.now = r.now, now
	for i := range round {
		if o := &round[i]; o.Err == nil && (len(o.Processes) > 0 || r.Job != 0) && wanted(o) {
			r.family.refresh(r)
			r.readJob(o)
		}
	}
	maps.DeleteFunc(r.processes, func(_ int, p *process) bool { return !p.readAt.Equal(now) })
	maps.DeleteFunc(r.cgroups, func(_ string, c *cgroup) bool { return !c.readAt.Equal(now) })
}

func (r *Reader) readJob(o *gpu.Observation) {
	feeders, members := r.jobOf(o)
	if len(feeders) == 0 {
		return
	}
	var all load
	for _, p := range members {
		all.add(p, slices.Contains(feeders, p))
	}
	place := feeders[0].placement(r)
	limits, free := r.cgroupOf(place), r.machine.freeCores(r, place.cores)
	o.Processes = slices.Clone(o.Processes)
	for i := range o.Processes {
		if p := r.processes[o.Processes[i].PID]; p != nil && p.measured {
			o.Processes[i].CPU, o.Processes[i].UID = new(100*p.rates.cpu), p.placement(r).uid
		}
	}
	if !feeders[0].measured {
		return
	}
	o.Sample = o.Sample.Clone()
	all.store(&o.Sample)
	limits.store(&o.Sample)
	if len(place.cores) > 0 {
		o.Sample.Set(gpu.HostCores, float64(len(place.cores)))
	}
	if limits.quota > 0 {
		free = min(free, max(0, limits.quota-all.cpu))
	}
	o.Sample.Set(gpu.HostFreeCores, free)
	if near := r.machine.coresNear(r, o.Device.BusID); near != nil {
		o.Sample.SetFlag(gpu.HostFarNode, !near.has(uint64(feeders[0].core)))
	}
}

// jobOf returns the processes that give the GPU its work, and those with all their descendants.
func (r *Reader) jobOf(o *gpu.Observation) (feeders, members []*process) {
	var listed []int
	for _, p := range WorkingProcesses(o.Processes) {
		if r.family.has(p.PID) {
			listed = append(listed, p.PID)
		}
	}
	roots := listed
	if len(listed) == 0 && r.Job != 0 {
		roots = []int{r.Job}
	}
	for _, pid := range r.family.descendants(roots, os.Getpid()) {
		if p := r.process(pid); p != nil && (pid != r.Job || !r.underLauncher) {
			members = append(members, p)
		}
	}
	if feeders = slices.DeleteFunc(slices.Clone(members), func(p *process) bool { return !slices.Contains(listed, p.id) }); len(feeders) == 0 {
		feeders = likeliestFeeders(members)
	}
	for _, p := range feeders {
		p.readThreads(r)
	}
	return feeders, members
}

// WorkingProcesses leaves out a display server, or a rank that only holds a context on this GPU.
func WorkingProcesses(listed []gpu.Process) []gpu.Process {
	most := 0.0
	for _, p := range listed {
		most = max(most, *cmp.Or(p.Memory, new(0.0)))
	}
	return slices.DeleteFunc(slices.Clone(listed), func(p gpu.Process) bool { return p.Memory != nil && *p.Memory < most/4 })
}

// likeliestFeeders is for a container, where the driver names no process. A launcher is small beside
// the process that holds the model, and workers are that one's children. Members come parents first.
func likeliestFeeders(members []*process) (feeders []*process) {
	largest := 0
	for _, p := range members {
		largest = max(largest, p.pages)
	}
	for _, p := range members {
		if 2*p.pages >= largest && (feeders == nil || p.parent == feeders[0].parent) {
			feeders = append(feeders, p)
		}
	}
	return feeders
}
