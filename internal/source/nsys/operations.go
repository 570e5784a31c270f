package nsys

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// kind is what an operation does. Where several run, the lowest gets the time.
type kind uint8

const (
	kernelOp kind = iota
	collectiveOp
	withinDeviceOp
	hostToDeviceOp
	deviceToHostOp
	peerToPeerOp

	kindCount
)

var directions = map[kind]gpu.Direction{
	withinDeviceOp: gpu.WithinDevice, hostToDeviceOp: gpu.HostToDevice, deviceToHostOp: gpu.DeviceToHost, peerToPeerOp: gpu.PeerToPeer,
}

// copyKinds follows CUPTI's numbering. A copy from host to host is not the GPU's.
var copyKinds = map[int64]kind{
	1: hostToDeviceOp, 3: hostToDeviceOp, 11: hostToDeviceOp,
	2: deviceToHostOp, 4: deviceToHostOp, 12: deviceToHostOp,
	5: withinDeviceOp, 6: withinDeviceOp, 7: withinDeviceOp, 8: withinDeviceOp,
	10: peerToPeerOp, 13: peerToPeerOp,
}

const (
	kernelTable = "CUPTI_ACTIVITY_KIND_KERNEL"
	copyTable   = "CUPTI_ACTIVITY_KIND_MEMCPY"

	pageableMemory    = 0 // of ENUM_CUDA_MEM_KIND
	evictionMigration = 4 // of ENUM_CUDA_UNIF_MEM_MIGRATION

	// MaxOperations bounds the memory for a trace, at 24 bytes each.
	MaxOperations = 50_000_000
	// MaxKernels bounds the names of a trace, each of which has totals of its own. A large model has a few thousand.
	MaxKernels = 100_000
	// graphName stands for the kernels of a CUDA graph, which nsys traces as one.
	graphName = "(CUDA graph)"

	howToExportPart = "export a part of it with nsys export --times"
)

// The "all" of "small" is none.
var collectiveName = regexp.MustCompile(`(?i)^nccl|nvshmem|cross_device_reduce|reduce_?scatter|(^|[^m]|[^s]m)all_?(reduce|gather|to_?all)`)

type operation struct {
	start, end int64
	name       int32  // a kernel's place in operations.kernels
	fill       uint16 // tenths of a % of the SMs that a kernel has blocks for; 0 is unknown
	kind       kind
	evicts     bool
}

// operations is all that was traced on one GPU.
type operations struct {
	list    []operation
	kernels []kernelTotal
	places  map[string]int32
	copies  [kindCount]gpu.Copies
}

type kernelTotal struct {
	gpu.Kernel
	filled float64 // fill times ns
}

type traceReader struct {
	db      *database
	devices *devices
	byGPU   map[int]*operations
	count   int
	bad     error
}

func readOperations(ctx context.Context, db *database, devices *devices) (map[int]*operations, error) {
	t := &traceReader{db: db, devices: devices, byGPU: map[int]*operations{}}
	kernelName := "(SELECT value FROM StringIds WHERE id = shortName)"
	if !db.has("StringIds") {
		kernelName = "'kernel ' || shortName"
	}
	for _, table := range []struct {
		name, columns string
		add           func(o *operations, d *device, op operation, r row)
	}{
		{kernelTable, kernelName + ", 1.0 * gridX * gridY * gridZ", func(o *operations, d *device, op operation, r row) {
			if blocks := min(r.integer(5), d.sms); blocks > 0 {
				op.fill = uint16(max(1, 1000*blocks/d.sms))
			}
			o.addKernel(op, r.text(4))
		}},
		{"CUPTI_ACTIVITY_KIND_GRAPH_TRACE", "NULL", func(o *operations, _ *device, op operation, _ row) { o.addKernel(op, graphName) }},
		{"CUPTI_ACTIVITY_KIND_MEMSET", "NULL", func(o *operations, _ *device, op operation, _ row) {
			op.kind = withinDeviceOp
			o.list = append(o.list, op)
		}},
		{copyTable, fmt.Sprintf("copyKind, bytes, %s = %d OR %s = %[2]d, %[4]s = %d", db.optional(copyTable, "srcKind"), pageableMemory,
			db.optional(copyTable, "dstKind"), db.optional(copyTable, "migrationCause"), evictionMigration),
			func(o *operations, _ *device, op operation, r row) {
				var ok bool
				if op.kind, ok = copyKinds[r.integer(4)]; ok {
					op.evicts = r.integer(7) == 1
					o.addCopy(op, r.integer(5), r.integer(6) == 1)
				}
			}},
	} {
		if err := t.read(ctx, table.name, table.columns, table.add); err != nil {
			return nil, err
		}
	}
	return t.byGPU, nil
}

func (t *traceReader) read(ctx context.Context, table, columns string, add func(*operations, *device, operation, row)) error {
	if !t.db.has(table) {
		return nil
	}
	var rows int
	if err := t.db.QueryRowContext(ctx, "SELECT coalesce(max(rowid), 0) FROM "+table).Scan(&rows); err != nil {
		return err
	}
	if t.count += rows; t.count > MaxOperations {
		return refusal(fmt.Sprintf("it traces more than %d million kernels and copies, the most that gpuwhy reads; %s",
			MaxOperations/1_000_000, howToExportPart))
	}
	err := t.db.each(ctx, "start, end, "+t.db.optional(table, "globalPid")+", deviceId, "+columns, table, func(r row) {
		start, started := r.number(0)
		end, ended := r.number(1)
		switch {
		case t.bad != nil:
		case !started || !ended || end > maxTimestamp || start < -maxTimestamp:
			t.bad = errBadValue
		case end >= start: // an operation that the capture's end cut off has none
			d := t.devices.ofProcess(r.integer(2), r.integer(3))
			if t.byGPU[d.Index] == nil {
				t.byGPU[d.Index] = &operations{places: map[string]int32{}}
			}
			if add(t.byGPU[d.Index], d, operation{start: start, end: end}, r); len(t.byGPU[d.Index].kernels) > MaxKernels {
				t.bad = refusal(fmt.Sprintf("it names more than %d different kernels on one GPU, the most that gpuwhy reads; %s", MaxKernels, howToExportPart))
			}
		}
	})
	return cmp.Or(err, t.bad)
}

func (o *operations) addKernel(op operation, name string) {
	place, ok := o.places[name]
	if !ok {
		place = int32(len(o.kernels))
		o.places[name] = place
		o.kernels = append(o.kernels, kernelTotal{Kernel: gpu.Kernel{Name: clip(name), Collective: collectiveName.MatchString(name)}})
	}
	k := &o.kernels[place]
	k.Launches++
	k.Time += time.Duration(op.end - op.start)
	k.filled += float64(op.fill) / 10 * float64(op.end-op.start)
	if op.name = place; k.Collective {
		op.kind = collectiveOp
	}
	o.list = append(o.list, op)
}

func (o *operations) addCopy(op operation, bytes int64, pageable bool) {
	c, took := &o.copies[op.kind], time.Duration(op.end-op.start)
	c.Direction, c.Count, c.Bytes, c.Time = directions[op.kind], c.Count+1, c.Bytes+bytes, c.Time+took
	if pageable && (op.kind == hostToDeviceOp || op.kind == deviceToHostOp) {
		c.PageableBytes, c.PageableTime = c.PageableBytes+bytes, c.PageableTime+took
	}
	o.list = append(o.list, op)
}
