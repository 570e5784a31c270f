package host

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// cgroup follows the CPU quota that holds a job, and the pressure on it.
type cgroup struct {
	// quota is in cores, and 0 for none. It is that of the folder, which may be an ancestor's.
	quota, period      float64
	folder             string
	ioFile, memoryFile string

	// Seconds, and their share of the time since the last reading.
	totals, shares  struct{ throttled, io, memory float64 }
	readAt, foundAt time.Time
}

func (r *Reader) cgroupOf(place *placement) *cgroup {
	key := fmt.Sprint(place.cgroups)
	c := r.cgroups[key]
	if c == nil {
		c = &cgroup{}
		c.totals.throttled, c.totals.io, c.totals.memory = absent, absent, absent
		r.cgroups[key] = c
	}
	if c.readAt.Equal(r.now) {
		return c
	}
	if place.readAt.After(c.foundAt) {
		c.find(r, place.cgroups)
	}
	before, seconds := c.totals, r.now.Sub(c.readAt).Seconds()
	c.totals.io, c.totals.memory = numberIn(c.ioFile, stalledMicroseconds)/1e6, numberIn(c.memoryFile, stalledMicroseconds)/1e6
	if c.quota > 0 {
		c.totals.throttled = numberIn(filepath.Join(c.folder, "cpu.stat"), throttledPeriods) * c.period
	}
	share := func(now, then float64) float64 { return min(1, max(0, now-then)/seconds) }
	c.shares.throttled, c.shares.io, c.shares.memory = share(c.totals.throttled, before.throttled), share(c.totals.io, before.io), share(c.totals.memory, before.memory)
	c.readAt = r.now
	return c
}

// find takes the cgroups with those of version 1 first, as they hold the controller on a machine that has both.
func (c *cgroup) find(r *Reader, cgroups []procfs.Cgroup) {
	c.quota, c.foundAt = 0, r.now
	c.ioFile, c.memoryFile = filepath.Join(r.ProcRoot, "pressure", "io"), filepath.Join(r.ProcRoot, "pressure", "memory")
	for _, g := range cgroups {
		if g.HierarchyID != 0 && !slices.Contains(g.Controllers, "cpu") {
			continue
		}
		root := filepath.Join(r.SysRoot, "fs", "cgroup", strings.Join(g.Controllers, ","))
		own := folderOf(root, g.Path)
		// A container's root is its own cgroup, whose quota does not hold another container's job.
		if _, err := os.Stat(own); own == "" || (err != nil && r.isOutside(g)) {
			continue
		}
		if _, err := os.Stat(filepath.Join(own, "io.pressure")); err == nil {
			c.ioFile, c.memoryFile = filepath.Join(own, "io.pressure"), filepath.Join(own, "memory.pressure")
		}
		// The tightest quota of the ancestors holds. A container sees its own cgroup as the root.
		for folder := own; strings.HasPrefix(folder, root); folder = filepath.Dir(folder) {
			if quota, period := quotaIn(folder); quota > 0 && (c.quota == 0 || quota < c.quota) {
				c.quota, c.period, c.folder = quota, period, folder
			}
		}
	}
}

// isOutside reports whether a cgroup is known to be neither our own nor under it.
func (r *Reader) isOutside(g procfs.Cgroup) bool {
	self, err := r.fs.Self()
	if err != nil {
		return false
	}
	ours, _ := self.Cgroups() // without them, it is not known
	return slices.ContainsFunc(ours, func(own procfs.Cgroup) bool {
		return own.HierarchyID == g.HierarchyID && !strings.HasPrefix(g.Path+"/", strings.TrimSuffix(own.Path, "/")+"/")
	})
}

// folderOf also finds a cgroup outside our own namespace, whose path the kernel gives from ours: /../../pod/container.
func folderOf(root, path string) string {
	if !strings.HasPrefix(path, "/..") {
		return filepath.Join(root, path)
	}
	const deepest = 4
	for depth := range deepest {
		if found, _ := filepath.Glob(root + strings.Repeat("/*", depth) + filepath.Clean(path)); len(found) == 1 && filepath.Clean(path) != "/" {
			return found[0]
		}
	}
	return ""
}

var (
	firstNumber, secondNumber = regexp.MustCompile(`^(\d+)`), regexp.MustCompile(`^\S+ (\d+)`)
	throttledPeriods          = regexp.MustCompile(`(?m)^nr_throttled (\d+)`)
	stalledMicroseconds       = regexp.MustCompile(`^some .*total=(\d+)`)
)

// quotaIn returns cores and seconds, or NaN where there is no quota.
func quotaIn(folder string) (cores, period float64) {
	in := func(file string, pattern *regexp.Regexp) float64 {
		return numberIn(filepath.Join(folder, file), pattern) / 1e6
	}
	if quota := in("cpu.max", firstNumber); quota > 0 {
		period = in("cpu.max", secondNumber)
		return quota / period, period
	}
	period = in("cpu.cfs_period_us", firstNumber)
	return in("cpu.cfs_quota_us", firstNumber) / period, period
}

func numberIn(path string, pattern *regexp.Regexp) float64 {
	text, _ := os.ReadFile(path) // a file that is not there has no match
	match := pattern.FindSubmatch(text)
	if match == nil {
		return absent
	}
	number, _ := strconv.ParseFloat(string(match[1]), 64)
	return number
}

func (c *cgroup) store(s *gpu.Sample) {
	if c.quota > 0 {
		s.Set(gpu.HostQuota, c.quota)
		s.Set(gpu.HostThrottled, 100*c.shares.throttled)
	}
	s.Set(gpu.HostIOPressure, 100*c.shares.io)
	s.Set(gpu.HostMemoryPressure, 100*c.shares.memory)
}
