package nvml

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func FuzzKernelLog(f *testing.F) {
	f.Add("4,1,2,-;NVRM: Xid (PCI:0000:3b:00): 79, pid=1, name=x, GPU has fallen off the bus.\n")
	f.Add("NVRM: Xid (ffffffff:01:00.0 GPU-I:05): 999999,\nNVRM: Xid (:): 1,")
	f.Fuzz(func(t *testing.T, lines string) {
		for line := range strings.Lines(lines) {
			if logged, ok := parseXIDLine([]byte(line)); ok {
				require.Regexp(t, `^[0-9A-F]{8}:[0-9A-F]{2,8}:[0-9A-F]{2,8}\.0$`, logged.busID)
				require.GreaterOrEqual(t, logged.sinceBoot, time.Duration(0))
			}
		}
	})
}

func FuzzMeminfo(f *testing.F) {
	f.Add("MemTotal:  128 kB\nMemFree: 1 kB\nMemAvailable: 64 kB\n")
	f.Add("MemTotal: 1 kB\nMemAvailable: 2 kB\n")
	f.Fuzz(func(t *testing.T, meminfo string) {
		var s gpu.Sample
		setHostMemory(&s, meminfo)
		if used, ok := s.Get(gpu.MemoryUsed); ok {
			require.GreaterOrEqual(t, used, 0.0)
		}
	})
}
