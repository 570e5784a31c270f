package owner

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzCgroups(f *testing.F) {
	f.Add("0::/system.slice/slurmstepd.scope/job_4711/step_0\n")
	f.Add("4:cpu:/slurm_node/uid_1/job_7\n0::/a_slurmstepd.scope/s5K1KKYAYG5D00/x")
	proc := f.TempDir()
	require.NoError(f, os.Mkdir(filepath.Join(proc, "1"), 0o700))
	f.Fuzz(func(t *testing.T, cgroups string) {
		require.NoError(t, os.WriteFile(filepath.Join(proc, "1", "cgroup"), []byte(cgroups), 0o600))
		job := slurmJobOf(proc, 1)
		require.Regexp(t, `^\w{0,14}$`, job)
		require.Contains(t, cgroups, job)
	})
}
