package nvidiagpureceiver

import (
	"github.com/gpuwhy/gpuwhy/internal/live"
	"github.com/gpuwhy/gpuwhy/internal/source/host"
)

// HostConfig says whether to read what a job does on its machine while its GPU waits.
type HostConfig struct {
	Enabled bool `mapstructure:"enabled"`
	// SysRoot is where the host's /sys is. Its /proc is the owners' ProcRoot.
	SysRoot string `mapstructure:"sys_root"`
}

func (c HostConfig) reader(procRoot string) *live.Host {
	if !c.Enabled {
		return nil
	}
	return &live.Host{Options: host.Options{ProcRoot: procRoot, SysRoot: c.SysRoot}, OnlyWhileWaiting: true}
}
