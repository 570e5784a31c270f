package doctor

import (
	"fmt"
	"io/fs"
	"maps"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/source/nvml"
)

func TestWhatCannotBeReadOfTheHostIsNamedWithItsReason(t *testing.T) {
	type files = map[string]string // an empty one is not there
	const namespace, cgroups = "proc/self/ns/pid", "sys/fs/cgroup/"
	open := files{
		namespace: "pid:[4026531836]", "proc/self/stat": "7", "proc/1/stat": "1", "proc/self/schedstat": "5 0 1", "proc/self/io": "rchar: 1", "proc/1/io": "rchar: 1",
		"proc/sys/kernel/task_delayacct": "1", "proc/pressure/io": "some", cgroups + "cgroup.controllers": "cpuset cpu io",
	}
	for want, changes := range map[string]files{
		"":                                     {cgroups + "cpu/cpu.cfs_quota_us": "-1", cgroups + "cpu/release_agent": "\n"},
		"processes missing: .*":                {"proc/self/stat": ""},
		"processes partial: .*--pid host.*":    {namespace: "pid:[4026532201]"},
		"processes partial: .*hidepid.*":       {"proc/1/stat": ""},
		"run_queue missing: .*":                {"proc/self/schedstat": "0 0 0"},
		"io_bytes missing: .*":                 {"proc/self/io": ""},
		"io_bytes partial: .*CAP_SYS_PTRACE":   {"proc/1/io": ""},
		"io_delays missing: .*sysctl.*":        {"proc/sys/kernel/task_delayacct": "0"},
		"io_delays not_checked: .*":            {"proc/sys/kernel/task_delayacct": ""},
		"pressure missing: .*psi=1":            {"proc/pressure/io": ""},
		"cpu_quota missing: .*":                {cgroups + "cgroup.controllers": "cpuset io"},
		"cpu_quota partial: .*version 2; .*":   {cgroups + "cgroup.type": "domain"},
		"cpu_quota partial: .*version 1; on.*": {cgroups + "cpu,cpuacct/cpu.cfs_quota_us": "-1"},
	} {
		all, root := maps.Clone(open), fstest.MapFS{}
		maps.Copy(all, changes)
		for name, text := range all {
			if text != "" {
				root[name] = &fstest.MapFile{Data: []byte(text)}
			}
		}
		root[namespace].Mode = fs.ModeSymlink
		var lacking []string
		for _, c := range (host{root}).checkReadings() {
			if c.Status != nvml.Works {
				lacking = append(lacking, fmt.Sprintf("%s %s: %s -> %s", c.Name, c.Status, c.Detail, c.Remedy))
			}
		}
		assert.Regexp(t, "^"+want+"$", strings.Join(lacking, "\n"))
	}
}
