package nsys

import (
	"context"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/trace"
)

const (
	callTable  = "CUPTI_ACTIVITY_KIND_RUNTIME"
	rangeTable = "NVTX_EVENTS"
)

// readHostSide adds what the host's events tell: the launch calls' cost and the NVTX ranges.
func readHostSide(ctx context.Context, db *database, devices *devices, all timelines) error {
	launches, err := readLaunches(ctx, db, devices)
	if err != nil {
		return err
	}
	var hosts []*trace.Host
	for id, timeline := range all {
		hosts = append(hosts, trace.NewHost(timeline, launches[id]))
	}
	if err := readRanges(ctx, db, hosts); err != nil {
		return err
	}
	for _, host := range hosts {
		host.Finish()
	}
	return nil
}

// threadOf splits a globalTid, whose low 24 bits are the thread.
func threadOf(globalTID int64) trace.Thread {
	return trace.Thread{Process: globalTID >> 24, ID: globalTID & 0xFFFFFF}
}

func readLaunches(ctx context.Context, db *database, devices *devices) (*[maxGPUs]trace.Launches, error) {
	byGPU := new([maxGPUs]trace.Launches)
	if !db.has(callTable) || db.optional(kernelTable, "correlationId") == "NULL" {
		return byGPU, nil
	}
	// One call starts all the kernels of a graph, so they are summed first.
	const (
		kernels = "SELECT correlationId, globalPid, deviceId, sum(max(0, end - start)) AS took FROM " + kernelTable + " GROUP BY 1, 2, 3"
		calls   = callTable + " c CROSS JOIN (" + kernels + ") k ON k.correlationId = c.correlationId AND k.globalPid >> 24 = c.globalTid >> 24"
	)
	return byGPU, db.each(ctx, "c.start, c.end, c.globalTid, k.globalPid, k.deviceId, k.took", calls, func(r row) {
		id, call := devices.ofProcess(r.integer(3), r.integer(4)).Index, trace.Interval{Start: r.integer(0), End: r.integer(1)}
		byGPU[id].Add(threadOf(r.integer(2)), call, time.Duration(r.integer(5)))
	})
}

func readRanges(ctx context.Context, db *database, hosts []*trace.Host) error {
	if !db.has(rangeTable) || len(hosts) == 0 {
		return nil
	}
	text := db.optional(rangeTable, "text")
	if db.has("StringIds") {
		text = "coalesce(" + text + ", (SELECT value FROM StringIds WHERE id = " + db.optional(rangeTable, "textId") + "))"
	}
	return db.each(ctx, "start, end, globalTid, "+text, rangeTable+" WHERE end > start", func(r row) {
		during, thread, name := trace.Interval{Start: r.integer(0), End: r.integer(1)}, threadOf(r.integer(2)), r.text(3)
		for _, host := range hosts {
			// With one GPU, the ranges of a process that launches nothing, such as a data loader, are about it too.
			if name != "" && (len(hosts) == 1 || host.MayUseGPU(thread.Process)) {
				host.AddRange(name, thread, during)
			}
		}
	})
}
