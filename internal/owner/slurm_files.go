package owner

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// A file holds a few short lines. These bound what a wrong one can put into labels.
	maxJobFileBytes = 16 << 10
	maxJobWordBytes = 128
)

// jobFiles is one look at the folder in which Slurm's prolog keeps a file for each GPU, as for dcgm-exporter.
type jobFiles struct {
	folder  string
	present map[string]bool
	err     error
}

func listJobFiles(folder string) *jobFiles {
	f := &jobFiles{folder: folder}
	if folder == "" {
		return f
	}
	entries, err := os.ReadDir(folder)
	f.present, f.err = make(map[string]bool, len(entries)), err
	for _, entry := range entries {
		f.present[entry.Name()] = entry.Type().IsRegular() // opening a pipe would hold up the polls
	}
	return f
}

// jobsOn lists the jobs that were given a device. Whole is the device, or its parent.
func (f *jobFiles) jobsOn(d, whole gpu.Device) []gpu.Owner {
	if len(f.present) == 0 {
		return nil
	}
	index := strconv.Itoa(whole.Index)
	if d.Instance != "" {
		instance, _, _ := strings.Cut(d.Instance, "/")
		if jobs := f.read(d.UUID, index+"."+instance); len(jobs) > 0 {
			return jobs
		}
	}
	return f.read(whole.UUID, index)
}

func (f *jobFiles) read(names ...string) (jobs []gpu.Owner) {
	for _, name := range names {
		if !f.present[name] {
			continue
		}
		text, err := readHead(filepath.Join(f.folder, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // an epilog may have just removed it
			f.err = err
		}
		for line := range strings.Lines(text) {
			job, ok := parseJobLine(line)
			if ok && !slices.ContainsFunc(jobs, func(known gpu.Owner) bool { return known.SlurmJob == job.SlurmJob }) {
				jobs = append(jobs, job)
			}
		}
	}
	return jobs
}

// readHead leaves out a line that the limit cuts, which would pass for another job.
func readHead(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, maxJobFileBytes))
	text := string(head)
	if len(text) == maxJobFileBytes {
		text = text[:strings.LastIndexByte(text, '\n')+1]
	}
	return text, err
}

// parseJobLine reads JOB [USER [ACCOUNT]].
func parseJobLine(line string) (gpu.Owner, bool) {
	var words [3]string
	copy(words[:], strings.Fields(strings.ToValidUTF8(line, "")))
	tooLong := slices.ContainsFunc(words[:], func(word string) bool { return len(word) > maxJobWordBytes })
	return gpu.Owner{SlurmJob: words[0], SlurmUser: words[1], SlurmAccount: words[2]}, words[0] != "" && words[0][0] != '#' && !tooLong
}

// allot gives a GPU to the jobs that it was allocated to, in place of those of its processes.
func allot(o *gpu.Observation, jobs, pods []gpu.Owner) {
	if len(jobs) == 0 || len(pods) > 1 {
		return
	}
	if len(pods) == 1 { // Slurm may run inside one
		for i := range jobs {
			jobs[i].Namespace, jobs[i].Pod, jobs[i].Container = pods[0].Namespace, pods[0].Pod, pods[0].Container
		}
	}
	o.Owners = distinct(jobs)
	for i := range o.Processes {
		p := &o.Processes[i]
		if own := slices.IndexFunc(o.Owners, func(job gpu.Owner) bool { return job.SlurmJob == p.Owner.SlurmJob }); own >= 0 {
			p.Owner = o.Owners[own]
		} else if len(o.Owners) == 1 { // its cgroup may have the job's SLUID
			p.Owner = o.Owners[0]
		}
	}
}
