package nsys

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	callTable  = "CUPTI_ACTIVITY_KIND_RUNTIME"
	rangeTable = "NVTX_EVENTS"
	topRanges  = 10
)

// launch is a call that started kernels.
type launch struct {
	at      int64
	kernels int64 // ns of kernel time, of this launch and all before it on the thread
}

// launches is by GPU, then by thread, in order of time.
type launches map[int]map[int64][]launch

// readHostSide adds what the host's events tell: the launch calls' cost and the NVTX ranges.
func readHostSide(ctx context.Context, db *database, devices *devices, sweeps map[int]*sweep) error {
	all, err := readLaunches(ctx, db, devices, sweeps)
	if err != nil || !db.has(rangeTable) || len(sweeps) == 0 {
		return err
	}
	name := db.optional(rangeTable, "text")
	if db.has("StringIds") {
		name = "coalesce(" + name + ", (SELECT value FROM StringIds WHERE id = " + db.optional(rangeTable, "textId") + "))"
	}
	totals := map[int]map[string]*gpu.Range{}
	for id := range sweeps {
		totals[id] = map[string]*gpu.Range{}
	}
	err = db.each(ctx, "start, end, globalTid, "+name, rangeTable+" WHERE end > start", func(r row) {
		start, end, thread := r.integer(0), r.integer(1), r.integer(2)
		for id, byName := range totals {
			if r.text(3) == "" || (len(sweeps) > 1 && all[id] != nil && !all.byProcessOf(thread, id)) {
				continue
			}
			total := byName[r.text(3)]
			if total == nil {
				total = &gpu.Range{Name: clip(r.text(3))}
				if byName[r.text(3)] = total; all[id] != nil {
					total.KernelTime = new(time.Duration)
				}
			}
			total.Count, total.Time = total.Count+1, total.Time+time.Duration(end-start)
			total.Waits += sweeps[id].waitedBefore(end) - sweeps[id].waitedBefore(start)
			if total.KernelTime != nil {
				*total.KernelTime += time.Duration(kernelTimeBefore(all[id][thread], end) - kernelTimeBefore(all[id][thread], start))
			}
		}
	})
	for id, byName := range totals {
		ranked := slices.SortedFunc(maps.Values(byName), func(a, b *gpu.Range) int {
			return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Name, b.Name))
		})
		for _, total := range ranked[:min(topRanges, len(ranked))] {
			sweeps[id].Ranges = append(sweeps[id].Ranges, *total)
		}
	}
	return err
}

// byProcessOf reports whether the thread's process launched anything on the GPU.
func (all launches) byProcessOf(thread int64, id int) bool {
	for launcher := range all[id] {
		if launcher>>24 == thread>>24 {
			return true
		}
	}
	return false
}

func kernelTimeBefore(list []launch, at int64) int64 {
	if i := sort.Search(len(list), func(i int) bool { return list[i].at >= at }); i > 0 {
		return list[i-1].kernels
	}
	return 0
}

func (s *sweep) waitedBefore(at int64) time.Duration {
	i := sort.Search(len(s.waits), func(i int) bool { return s.waits[i].end > at })
	if i == len(s.waits) {
		return s.Waits
	}
	w := s.waits[i]
	return w.total - min(w.took, time.Duration(w.end-at))
}

func readLaunches(ctx context.Context, db *database, devices *devices, sweeps map[int]*sweep) (launches, error) {
	all := launches{}
	if !db.has(callTable) || db.optional(kernelTable, "correlationId") == "NULL" {
		return all, nil
	}
	// One call starts all the kernels of a graph, so they are summed first.
	err := db.each(ctx, "c.start, c.end, c.globalTid, k.globalPid, k.deviceId, k.took",
		callTable+" c CROSS JOIN (SELECT correlationId, globalPid, deviceId, sum(max(0, end - start)) AS took FROM "+kernelTable+" GROUP BY 1, 2, 3) k "+
			"ON k.correlationId = c.correlationId AND k.globalPid >> 24 = c.globalTid >> 24", func(r row) {
			id := devices.ofProcess(r.integer(3), r.integer(4)).Index
			s := sweeps[id]
			if s == nil {
				return
			}
			if all[id] == nil {
				all[id], s.Launch.CallTime = map[int64][]launch{}, new(time.Duration)
			}
			*s.Launch.CallTime += time.Duration(r.integer(1) - r.integer(0))
			all[id][r.integer(2)] = append(all[id][r.integer(2)], launch{r.integer(0), r.integer(5)})
		})
	for _, byThread := range all {
		for _, list := range byThread {
			slices.SortFunc(list, func(a, b launch) int { return cmp.Compare(a.at, b.at) })
			for i := 1; i < len(list); i++ {
				list[i].kernels += list[i-1].kernels
			}
		}
	}
	return all, err
}
