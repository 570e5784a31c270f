package nsys

import (
	"context"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/trace"
)

// devices is the machine's GPUs, and how each process numbered them.
type devices struct {
	byID    map[int]*device
	byCUDA  map[int]int    // a CUDA ordinal to an id
	byPID   map[[2]int]int // a pid and its ordinal to an id; this wins
	started int64          // Unix ns of timestamp 0, or 0
}

type device struct {
	gpu.Device
	sms int64
}

const maxGPUs = trace.MaxGPUs

func readDevices(ctx context.Context, db *database) (*devices, error) {
	d := &devices{byID: map[int]*device{}, byCUDA: map[int]int{}, byPID: map[[2]int]int{}}
	if table := "TARGET_INFO_GPU"; db.has(table) {
		columns := "id"
		for _, column := range []string{"name", "busLocation", "uuid", "smCount", "cuDevice"} {
			columns += ", " + db.optional(table, column)
		}
		err := db.each(ctx, columns, table, func(r row) {
			g := d.get(int(r.integer(0)))
			g.Name, g.BusID = trace.ClipName(r.text(1)), trace.ClipName(r.text(2))
			g.UUID, g.sms = nvmlUUID(trace.ClipName(r.text(3))), r.integer(4)
			// Windows also lists its other display adapters, with no SMs and the ordinal 0.
			if !r.null(5) && (r.null(4) || g.sms > 0) {
				d.byCUDA[int(r.integer(5))] = g.Index
			}
		})
		if err != nil {
			return nil, err
		}
	}
	if table := "TARGET_INFO_CUDA_DEVICE"; db.has(table) {
		err := db.each(ctx, "pid, cudaId, gpuId", table+" WHERE gpuId IS NOT NULL", func(r row) {
			d.byPID[[2]int{int(r.integer(0)), int(r.integer(1))}] = int(r.integer(2))
		})
		if err != nil {
			return nil, err
		}
	}
	if table := "TARGET_INFO_SESSION_START_TIME"; db.has(table) {
		return d, db.each(ctx, db.optional(table, "utcEpochNs"), table, func(r row) { d.started = r.integer(0) })
	}
	return d, nil
}

func (d *devices) get(id int) *device {
	id &= maxGPUs - 1
	if d.byID[id] == nil {
		d.byID[id] = &device{Device: gpu.Device{Index: id}}
	}
	return d.byID[id]
}

// ofProcess returns the GPU that a process knows by a CUDA ordinal.
func (d *devices) ofProcess(globalPID, ordinal int64) *device {
	if id, ok := d.byPID[[2]int{int(globalPID >> 24 & 0xFFFFFF), int(ordinal)}]; ok {
		return d.get(id)
	}
	if id, ok := d.byCUDA[int(ordinal)]; ok {
		return d.get(id)
	}
	return d.get(int(ordinal))
}

// nvmlUUID adds the prefix that nsys drops, so that series join with NVML's.
func nvmlUUID(uuid string) string {
	if uuid == "" || strings.HasPrefix(uuid, "GPU-") || strings.HasPrefix(uuid, "MIG-") {
		return uuid
	}
	return "GPU-" + uuid
}
