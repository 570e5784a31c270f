package doctor

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
)

var (
	hostProcesses = Check{Name: "processes", title: "Processes", Adds: "why a GPU waits for any job on the machine; gpuwhy run and Python see their own job without it"}
	hostRunQueue  = Check{Name: "run_queue", title: "Waits for a core", Adds: "the cause cpu_contention"}
	hostIOBytes   = Check{Name: "io_bytes", title: "I/O bytes", Adds: "how fast a job reads and writes, which tells its own waits for storage from a neighbour's"}
	hostIODelays  = Check{Name: "io_delays", title: "I/O delays", Adds: "the exact time that a job waits for storage, in place of an estimate from its tasks' states"}
	hostPressure  = Check{Name: "pressure", title: "Pressure", Adds: "the cause host_memory, and more evidence for storage"}
	hostQuota     = Check{Name: "cpu_quota", title: "CPU quota", Adds: "the cause cpu_quota for any job on the machine"}
)

// checkReadings says what may be read of the jobs on this machine.
func (h host) checkReadings() []Check {
	return []Check{h.checkProcesses(), h.checkRunQueue(), h.checkIOBytes(), h.checkIODelays(), h.checkPressure(), h.checkQuota()}
}

func (h host) checkProcesses() Check {
	const firstNamespace = "pid:[4026531836]" // a constant of the kernel
	namespace, err := fs.ReadLink(h.root, "proc/self/ns/pid")
	switch {
	case !h.has("proc/self/stat"):
		return hostProcesses.is(missing, "/proc is not mounted", "mount it")
	case err == nil && namespace != firstNamespace:
		return hostProcesses.is(partial, "only those of this PID namespace can be seen",
			"give a container --pid host, or a pod hostPID (the Helm overlay host.yaml)")
	case h.text("proc/1/stat") == "":
		return hostProcesses.is(partial, "/proc hides other users' processes (hidepid)", "run as the job's user, or join the group in the gid option of /proc's mount")
	}
	return hostProcesses.is(nvml.Works, "all can be seen", "")
}

func (h host) checkRunQueue() Check {
	if counts := h.text("proc/self/schedstat"); counts == "" || counts == "0 0 0" {
		return hostRunQueue.is(missing, "the kernel keeps no /proc/PID/schedstat", "use a kernel built with CONFIG_SCHED_INFO")
	}
	return hostRunQueue.is(nvml.Works, "/proc/PID/schedstat", "")
}

func (h host) checkIOBytes() Check {
	switch {
	case h.text("proc/self/io") == "":
		return hostIOBytes.is(missing, "the kernel keeps no /proc/PID/io", "use a kernel built with CONFIG_TASK_IO_ACCOUNTING")
	case h.text("proc/1/io") == "":
		return hostIOBytes.is(partial, "/proc/PID/io can be read only for this user's processes", "run as the job's user, or as root with CAP_SYS_PTRACE")
	}
	return hostIOBytes.is(nvml.Works, "/proc/PID/io", "")
}

func (h host) checkIODelays() Check {
	switch h.text("proc/sys/kernel/task_delayacct") {
	case "1":
		return hostIODelays.is(nvml.Works, "kernel.task_delayacct is 1", "")
	case "0":
		return hostIODelays.is(missing, "the kernel's delay accounting is off", "run sysctl kernel.task_delayacct=1 before the job starts")
	}
	return hostIODelays.is(nvml.NotAsked, "there is no kernel.task_delayacct; before Linux 5.14, delays are counted wherever the kernel is built for it", "")
}

func (h host) checkPressure() Check {
	if h.text("proc/pressure/io") == "" {
		return hostPressure.is(missing, "/proc/pressure cannot be read", "boot Linux 4.20 or later with psi=1")
	}
	return hostPressure.is(nvml.Works, "/proc/pressure", "")
}

// checkQuota knows the machine's top cgroup by its files: version 1 has release_agent only there, and version 2 has cgroup.type only below.
func (h host) checkQuota() Check {
	const root, mount = "sys/fs/cgroup/", "mount the host's /sys read-only, and name it in the receiver's host.sys_root (the Helm overlay host.yaml)"
	isVersion1 := h.has(root+"cpu/cpu.cfs_quota_us") || h.has(root+"cpu,cpuacct/cpu.cfs_quota_us")
	version, seesAll := "cgroups version 2", !h.has(root+"cgroup.type")
	switch {
	case isVersion1:
		version, seesAll = "cgroups version 1", h.has(root+"cpu/release_agent") || h.has(root+"cpu,cpuacct/release_agent")
	case !slices.Contains(strings.Fields(h.text(root+"cgroup.controllers")), "cpu"):
		return hostQuota.is(missing, "/sys/fs/cgroup has no cpu controller", "in a container, "+mount)
	}
	if !seesAll {
		return hostQuota.is(partial, version+"; only this container's can be seen", mount)
	}
	return hostQuota.is(nvml.Works, version, "")
}
