package nvidiagpureceiver

import (
	"fmt"
	"strings"
	"time"
)

// OwnersConfig says where to learn whose work each live GPU does.
type OwnersConfig struct {
	// KubeletSocket is the socket of the kubelet's pod-resources API. Empty turns pods off.
	KubeletSocket   string        `mapstructure:"kubelet_socket"`
	KubeletInterval time.Duration `mapstructure:"kubelet_interval"`
	// Slurm finds the job in the cgroup of each process on a GPU.
	Slurm bool `mapstructure:"slurm"`
	// SlurmJobDir has a prolog's files, which name the jobs that each GPU is allocated to. Empty reads none.
	SlurmJobDir string `mapstructure:"slurm_job_dir"`
	// ProcRoot is where the host's /proc is.
	ProcRoot string `mapstructure:"proc_root"`
}

func defaultOwnersConfig() OwnersConfig {
	return OwnersConfig{KubeletInterval: 2 * time.Second, Slurm: true, ProcRoot: "/proc"}
}

// Validate reports a setting that cannot work.
func (c *OwnersConfig) Validate() error {
	if c.KubeletInterval < shortestSampleInterval || c.KubeletInterval > time.Minute {
		return fmt.Errorf("kubelet_interval must be between 100ms and 1m, and have a unit; it is %s", c.KubeletInterval)
	}
	if strings.Contains(c.KubeletSocket, "://") {
		return fmt.Errorf("kubelet_socket must be a path, with no scheme; it is %s", c.KubeletSocket)
	}
	return nil
}
