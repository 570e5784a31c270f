package host_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/host"
)

// machine is synthetic: files in the kernel's form, for what a test cannot plant on a real one.
type machine struct {
	t      *testing.T
	root   string
	reader *host.Reader
	second int
}

func newMachine(t *testing.T, job int) *machine {
	t.Helper()
	m := &machine{t: t, root: t.TempDir()}
	m.write("proc/stat", "")
	var err error
	m.reader, err = host.NewReader(host.Options{ProcRoot: filepath.Join(m.root, "proc"), SysRoot: filepath.Join(m.root, "sys"), Job: job})
	require.NoError(t, err)
	return m
}

func (m *machine) write(path, format string, args ...any) {
	path = filepath.Join(m.root, path)
	require.NoError(m.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(m.t, os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o644))
}

// task has rates: % of a core, and bytes and faults a second.
type task struct {
	pid, parent, tid, threads, pages, core int
	name, state                            string
	cpu, queued, read, faults              int
}

// run writes the tasks' totals after one more second, and reads a GPU that lists the given processes.
func (m *machine) run(tasks []task, listed ...int) gpu.Observation {
	m.second++
	for _, k := range tasks {
		dir := fmt.Sprintf("proc/%d", k.pid)
		if k.tid != 0 {
			dir += fmt.Sprintf("/task/%d", k.tid)
		}
		m.write(dir+"/stat", "%d (%s) %s %d 0 0 0 0 0 0 0 %d 0 %d 0 0 0 20 0 %d 0 5 0 %d 0 %s%d 0 0 0 0 0\n", max(k.pid, k.tid), k.name, (k.state + "S")[:1],
			k.parent, k.faults*m.second, k.cpu*m.second, max(1, k.threads), k.pages, strings.Repeat("0 ", 13), k.core)
		m.write(dir+"/schedstat", "0 %d 1\n", k.queued*m.second*1e7)
		m.write(dir+"/io", "rchar: 0\nwchar: 0\nsyscr: 0\nsyscw: 0\nread_bytes: %d\nwrite_bytes: 0\ncancelled_write_bytes: 0\n", k.read*m.second)
		m.write(dir+"/status", "Uid:\t1000\t1000\t1000\t1000\nCpus_allowed_list:\t0-1\n")
	}
	m.write("proc/stat", "cpu0 0 0 0 %d 0 0 0 0 0 0\ncpu1 0 0 0 0 0 0 0 0 0 0\ncpu2 0 0 0 %[1]d 0 0 0 0 0 0\n", 100*m.second)
	round := []gpu.Observation{{Device: gpu.Device{BusID: "00000000:3B:00.0"}}}
	for _, pid := range listed {
		round[0].Processes = append(round[0].Processes, gpu.Process{PID: pid})
	}
	m.reader.Read(time.Unix(int64(m.second), 0), round, func(*gpu.Observation) bool { return true })
	return round[0]
}

func assertReadings(t *testing.T, want map[gpu.Reading]float64, o gpu.Observation) {
	t.Helper()
	for reading, value := range want {
		assert.InDelta(t, value, o.Sample.Value(reading), 0.011*max(1, value), reading.String())
	}
}

var loader = []task{
	{pid: 10, parent: 1, name: "bash", pages: 1},
	{pid: 11, parent: 10, name: "a) b (c", pages: 900, cpu: 20},
	{pid: 12, parent: 11, pages: 800, cpu: 100, queued: 30},
	{pid: 13, parent: 11, pages: 800, cpu: 100, state: "D", read: 5e6, faults: 7},
	{pid: 14, parent: 11, pages: 10, cpu: 1},
	{pid: 20, parent: 1, name: "neighbour", pages: 5000, cpu: 100, read: 9e9},
}

func TestAJobIsItsGPUsProcessAndItsDescendants(t *testing.T) {
	for name, c := range map[string]struct {
		job    int
		listed []int
	}{"listed by the driver": {0, []int{11}}, "in a container": {10, nil}, "under another PID": {10, []int{4_000_000}}} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, c.job)
			first := m.run(loader, c.listed...)
			assert.True(t, first.Sample.Empty(), "a rate needs two readings")
			o := m.run(loader, c.listed...)
			assertReadings(t, map[gpu.Reading]float64{
				gpu.HostCPU: 2.21, gpu.HostMainThread: 20, gpu.HostWorkerCPU: 2.01, gpu.HostWorkerLoad: 99.5, gpu.HostRunQueue: 0.3,
				gpu.HostBlocked: 1, gpu.HostRead: 5e6, gpu.HostMajorFaults: 7, gpu.HostCores: 2,
			}, o)
			assertReadings(t, map[gpu.Reading]float64{gpu.HostFreeCores: 1}, m.run(loader, c.listed...))
			for _, absent := range []gpu.Reading{gpu.HostQuota, gpu.HostThrottled, gpu.HostIOPressure, gpu.HostFarNode} {
				assert.False(t, o.Sample.Has(absent), absent.String())
			}
			if c.job == 0 {
				assert.InDelta(t, 20, *o.Processes[0].CPU, 0.1)
				assert.Equal(t, 1000, *o.Processes[0].UID)
			}
		})
	}
}

func TestAProcessThatCannotBeSeenGivesNoReadings(t *testing.T) {
	m := newMachine(t, 0)
	m.run(loader, 999)
	o := m.run(loader, 999)
	assert.True(t, o.Sample.Empty())
}

func TestTheTightestQuotaHolds(t *testing.T) {
	for name, c := range map[string]struct{ cgroups, folder, file, quota string }{
		"version 2":         {"0::/pods/a/b\n", "pods/a", "cpu.max", "200000 100000\n"},
		"version 1":         {"3:cpu,cpuacct:/pods/a/b\n2:memory:/x\n0::/\n", "cpu,cpuacct/pods/a", "cpu.cfs_quota_us", "200000\n"},
		"seen from inside":  {"3:cpu,cpuacct:/docker/a\n", "cpu,cpuacct", "cpu.cfs_quota_us", "200000\n"},
		"another namespace": {"0::/../../a/b\n", "pods/a", "cpu.max", "200000 100000\n"},
	} {
		m, folder := newMachine(t, 0), "sys/fs/cgroup/"+c.folder+"/"
		m.write("proc/11/cgroup", "%s", c.cgroups)
		m.write(folder+c.file, "%s", c.quota)
		m.write(folder+"cpu.cfs_period_us", "100000\n")
		m.write(folder+"b/cpu.max", "max 100000\n")
		var o gpu.Observation
		for second := range 2 {
			m.write(folder+"cpu.stat", "nr_periods %d\nnr_throttled %d\n", 10*second, 6*second)
			m.write("proc/pressure/memory", "some avg10=0.00 avg60=0.00 avg300=0.00 total=%d\nfull avg10=0.00 total=0\n", 300_000*second)
			o = m.run(loader, 11)
		}
		t.Run(name, func(t *testing.T) {
			assertReadings(t, map[gpu.Reading]float64{gpu.HostQuota: 2, gpu.HostThrottled: 60, gpu.HostMemoryPressure: 30}, o)
		})
	}
}

func TestTheCollectorsOwnQuotaIsNotAnotherContainers(t *testing.T) {
	for ours, holds := range map[string]bool{"/pods/job": true, "/pods/gpuwhy": false} {
		m := newMachine(t, 0)
		m.write("proc/11/cgroup", "3:cpu:/pods/job\n")
		m.write("proc/99/cgroup", "3:cpu:%s\n", ours)
		require.NoError(t, os.Symlink("99", filepath.Join(m.root, "proc/self")))
		m.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n")
		m.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n")
		m.run(loader, 11)
		o := m.run(loader, 11)
		assert.Equal(t, holds, o.Sample.Has(gpu.HostQuota), ours)
	}
}

func TestAProcessOnAnotherNodeIsMarked(t *testing.T) {
	for core, far := range map[int]float64{3: 0, 8: 0, 5: 1} {
		m, tasks := newMachine(t, 0), []task{{pid: 11, core: core}}
		m.write("sys/bus/pci/devices/0000:3b:00.0/local_cpulist", "0-3,8\n")
		m.run(tasks, 11)
		assertReadings(t, map[gpu.Reading]float64{gpu.HostFarNode: far}, m.run(tasks, 11))
	}
}

func TestTheBusyFewOfManyThreadsAreFound(t *testing.T) {
	const threads = 200
	m, tasks := newMachine(t, 0), []task{{pid: 11, threads: threads, cpu: 350}}
	for tid := 11; tid < 11+threads; tid++ {
		tasks = append(tasks, task{pid: 11, tid: tid, cpu: map[int]int{11: 30, 40: 20, 90: 100, 150: 100, 205: 100}[tid], name: map[int]string{40: "pt_autograd_0"}[tid]})
	}
	m.run(tasks, 11)
	o := m.run(tasks, 11)
	assert.Less(t, o.Sample.Value(gpu.HostWorkerCPU), 3.0, "one reading takes only some of them")
	for range 8 {
		o = m.run(tasks, 11)
	}
	assertReadings(t, map[gpu.Reading]float64{gpu.HostCPU: 3.5, gpu.HostMainThread: 50, gpu.HostWorkerCPU: 3, gpu.HostWorkerLoad: 100}, o)
}
