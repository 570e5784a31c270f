package host

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// machine follows the cores themselves.
type machine struct {
	cores, before map[int64]procfs.CPUStat
	seconds       float64
	readAt        time.Time
	near          map[string]coreRanges // by the GPU's bus id
}

// freeCores is how many of the given cores had nothing to run.
func (m *machine) freeCores(r *Reader, cores []uint64) float64 {
	if !m.readAt.Equal(r.now) {
		if m.before = m.cores; !m.readAt.Equal(r.before) {
			m.before = nil
		}
		stat, _ := r.fs.Stat() // without it, no core is known
		m.cores, m.seconds, m.readAt = stat.CPU, r.now.Sub(m.readAt).Seconds(), r.now
	}
	if len(m.before) == 0 || len(m.cores) == 0 || len(cores) == 0 {
		return absent
	}
	free := 0.0
	for _, core := range cores {
		now, then := m.cores[int64(core)], m.before[int64(core)]
		free += min(1, max(0, now.Idle+now.Iowait-then.Idle-then.Iowait)/m.seconds)
	}
	return free
}

type coreRanges [][2]uint64

func (ranges coreRanges) has(core uint64) bool {
	for _, r := range ranges {
		if core >= r[0] && core <= r[1] {
			return true
		}
	}
	return false
}

// coresNear returns those of the GPU's NUMA node, or nil where the kernel does not say.
func (m *machine) coresNear(r *Reader, busID string) coreRanges {
	ranges, known := m.near[busID]
	if known || busID == "" {
		return ranges
	}
	list, _ := os.ReadFile(filepath.Join(r.SysRoot, "bus", "pci", "devices", gpu.KernelBusID(busID), "local_cpulist"))
	for item := range strings.SplitSeq(strings.TrimSpace(string(list)), ",") {
		from, to, _ := strings.Cut(item+"-"+item, "-")
		to, _, _ = strings.Cut(to, "-")
		first, firstErr := strconv.ParseUint(from, 10, 32)
		last, lastErr := strconv.ParseUint(to, 10, 32)
		if firstErr == nil && lastErr == nil {
			ranges = append(ranges, [2]uint64{first, last})
		}
	}
	if m.near == nil {
		m.near = map[string]coreRanges{}
	}
	m.near[busID] = ranges
	return ranges
}
