package nsys

import (
	"cmp"
	"context"
	"fmt"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/trace"
)

// copyDirections follows CUPTI's numbering. A copy from host to host is not the GPU's.
var copyDirections = map[int64]gpu.Direction{
	1: gpu.HostToDevice, 3: gpu.HostToDevice, 11: gpu.HostToDevice,
	2: gpu.DeviceToHost, 4: gpu.DeviceToHost, 12: gpu.DeviceToHost,
	5: gpu.WithinDevice, 6: gpu.WithinDevice, 7: gpu.WithinDevice, 8: gpu.WithinDevice,
	10: gpu.PeerToPeer, 13: gpu.PeerToPeer,
}

const (
	kernelTable = "CUPTI_ACTIVITY_KIND_KERNEL"
	graphTable  = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"
	memsetTable = "CUPTI_ACTIVITY_KIND_MEMSET"
	copyTable   = "CUPTI_ACTIVITY_KIND_MEMCPY"

	pageableMemory    = 0 // of ENUM_CUDA_MEM_KIND
	evictionMigration = 4 // of ENUM_CUDA_UNIF_MEM_MIGRATION

	// graphName stands for the kernels of a CUDA graph, which nsys traces as one.
	graphName = "(CUDA graph)"

	howToExportPart = "export a part of it with nsys export --times"
)

// operationTable is a table of GPU operations. add gets a row of its own columns.
type operationTable struct {
	name, columns string
	add           func(b *trace.Builder, d *device, during trace.Interval, r row) error
}

func operationTables(db *database) []operationTable {
	kernelName := "(SELECT value FROM StringIds WHERE id = shortName)"
	if !db.has("StringIds") {
		kernelName = "'kernel ' || shortName"
	}
	pageable := fmt.Sprintf("%s = %d OR %s = %[2]d", db.optional(copyTable, "srcKind"), pageableMemory, db.optional(copyTable, "dstKind"))
	evicts := fmt.Sprintf("%s = %d", db.optional(copyTable, "migrationCause"), evictionMigration)
	return []operationTable{
		{kernelTable, kernelName + ", 1.0 * gridX * gridY * gridZ", addKernel},
		{graphTable, "NULL", addGraph},
		{memsetTable, "NULL", addMemset},
		{copyTable, "copyKind, bytes, " + pageable + ", " + evicts, addCopy},
	}
}

func addKernel(b *trace.Builder, d *device, during trace.Interval, r row) error {
	return b.AddKernel(trace.Kernel{Interval: during, Name: r.text(0), Blocks: r.integer(1), SMs: d.sms})
}

func addGraph(b *trace.Builder, _ *device, during trace.Interval, _ row) error {
	return b.AddKernel(trace.Kernel{Interval: during, Name: graphName})
}

func addMemset(b *trace.Builder, _ *device, during trace.Interval, _ row) error {
	b.AddMemset(during)
	return nil
}

func addCopy(b *trace.Builder, _ *device, during trace.Interval, r row) error {
	if direction, ok := copyDirections[r.integer(0)]; ok {
		b.AddCopy(trace.Copy{
			Interval: during, Direction: direction, Bytes: r.integer(1), Pageable: r.integer(2) == 1, Evicts: r.integer(3) == 1,
		})
	}
	return nil
}

// timelines is by GPU id.
type timelines map[int]*trace.Timeline

type operationReader struct {
	db       *database
	devices  *devices
	builders [maxGPUs]trace.Builder
	rows     int
}

func readOperations(ctx context.Context, db *database, devices *devices) (timelines, error) {
	o := &operationReader{db: db, devices: devices}
	for _, table := range operationTables(db) {
		if err := o.read(ctx, table); err != nil {
			return nil, err
		}
	}
	all := timelines{}
	for id := range o.builders {
		if timeline := o.builders[id].Finish(); timeline != nil {
			all[id] = timeline
		}
	}
	return all, nil
}

func (o *operationReader) read(ctx context.Context, table operationTable) error {
	if !o.db.has(table.name) {
		return nil
	}
	var rows int
	if err := o.db.QueryRowContext(ctx, "SELECT coalesce(max(rowid), 0) FROM "+table.name).Scan(&rows); err != nil {
		return err
	}
	o.rows += rows
	if o.rows > trace.MaxOperations {
		return refusal(fmt.Sprintf("it traces more than %d million kernels and copies, the most that gpuwhy reads; %s",
			trace.MaxOperations/1_000_000, howToExportPart))
	}
	var bad error
	columns := "start, end, " + o.db.optional(table.name, "globalPid") + ", deviceId, " + table.columns
	err := o.db.each(ctx, columns, table.name, func(r row) {
		start, started := r.number(0)
		end, ended := r.number(1)
		switch {
		case bad != nil:
		case !started || !ended || end > trace.MaxTimestamp || start < -trace.MaxTimestamp:
			bad = errBadValue
		case end >= start: // an operation that the capture's end cut off has no end
			d := o.devices.ofProcess(r.integer(2), r.integer(3))
			if err := table.add(&o.builders[d.Index], d, trace.Interval{Start: start, End: end}, r[4:]); err != nil {
				bad = refusal(fmt.Sprintf("%v; %s", err, howToExportPart))
			}
		}
	})
	return cmp.Or(err, bad)
}
