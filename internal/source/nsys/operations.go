package nsys

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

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

	howToExportPart = "export a part of it with nsys export --times"
)

// operationTable is a table of GPU operations. add gets a row of its own columns.
type operationTable struct {
	name, columns string
	add           func(place trace.Place, during trace.Interval, r row) error
}

// timelines is by GPU id.
type timelines map[int]*trace.Timeline

type traceReader struct {
	db      *database
	devices *devices
	builder *trace.Builder
	// names is by the id of a string.
	names map[int64]trace.KernelName
}

func readTrace(ctx context.Context, db *database, devices *devices, withCounters bool) (timelines, error) {
	t := &traceReader{db: db, devices: devices, builder: trace.NewBuilder(), names: map[int64]trace.KernelName{}}
	t.builder.WithCounters = withCounters
	tables := slices.DeleteFunc(t.operationTables(ctx), func(table operationTable) bool { return !db.has(table.name) })
	if len(tables) == 0 {
		return nil, nil
	}
	if err := t.reserve(ctx, tables); err != nil {
		return nil, err
	}
	var group errgroup.Group
	group.Go(func() error { return t.readRanges(ctx) })
	group.Go(func() error {
		for _, table := range tables {
			if err := t.readOperations(ctx, table); err != nil {
				return err
			}
		}
		t.builder.OperationsDone()
		return nil
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if err := t.readCalls(ctx); err != nil {
		return nil, err
	}
	return t.builder.Finish(func(id int) int { return int(devices.get(id).sms) }), nil
}

func (t *traceReader) operationTables(ctx context.Context) []operationTable {
	db, b := t.db, t.builder
	signature := "coalesce(" + db.optional(kernelTable, "demangledName") + ", shortName)"
	pageable := fmt.Sprintf("%s = %d OR %s = %[2]d", db.optional(copyTable, "srcKind"), pageableMemory, db.optional(copyTable, "dstKind"))
	evicts := fmt.Sprintf("%s = %d", db.optional(copyTable, "migrationCause"), evictionMigration)
	return []operationTable{
		{kernelTable, signature + ", min(65535, 1.0 * gridX * gridY * gridZ), " + db.optional(kernelTable, "correlationId"),
			func(place trace.Place, during trace.Interval, r row) error {
				name, err := t.kernelName(ctx, r.integer(0))
				if err != nil {
					return err
				}
				return b.AddKernel(trace.Kernel{Place: place, Interval: during, Name: name, Blocks: r.integer(1), Correlation: r.integer(2)})
			}},
		{graphTable, db.optional(graphTable, "correlationId"), func(place trace.Place, during trace.Interval, r row) error {
			name, err := b.KernelName([]byte(gpu.GraphKernel))
			if err != nil {
				return err
			}
			return b.AddKernel(trace.Kernel{Place: place, Interval: during, Name: name, Correlation: r.integer(0)})
		}},
		{memsetTable, "NULL", func(place trace.Place, during trace.Interval, _ row) error { return b.AddMemset(place, during) }},
		{copyTable, "copyKind, bytes, " + pageable + ", " + evicts, func(place trace.Place, during trace.Interval, r row) error {
			direction, ok := copyDirections[r.integer(0)]
			if !ok {
				return nil
			}
			return b.AddCopy(trace.Copy{
				Place: place, Interval: during, Direction: direction, Bytes: r.integer(1), Pageable: r.integer(2) == 1, Evicts: r.integer(3) == 1,
			})
		}},
	}
}

// each is the database's, but it collects the garbage that the driver makes of each row. Left alone, that would
// grow as large as all the kernels together.
func (t *traceReader) each(ctx context.Context, columns, source string, visit func(row)) error {
	const rowsPerCollection = 150_000
	rows := 0
	return t.db.each(ctx, columns, source, func(r row) {
		if rows++; rows%rowsPerCollection == 0 {
			runtime.GC()
		}
		visit(r)
	})
}

// kernelName looks each signature up once: one may be kilobytes long.
func (t *traceReader) kernelName(ctx context.Context, id int64) (trace.KernelName, error) {
	if name, ok := t.names[id]; ok {
		return name, nil
	}
	text, err := t.db.text(ctx, id)
	if err != nil {
		return 0, err
	}
	name, err := t.builder.KernelName([]byte(cmp.Or(text, fmt.Sprint("kernel ", id))))
	t.names[id] = name
	return name, err
}

func pastLimit(err error) error { return refusal(fmt.Sprintf("%v; %s", err, howToExportPart)) }

func (t *traceReader) reserve(ctx context.Context, tables []operationTable) error {
	all := 0
	for _, table := range tables {
		var rows int
		if err := t.db.QueryRowContext(ctx, "SELECT coalesce(max(rowid), 0) FROM "+table.name).Scan(&rows); err != nil {
			return err
		}
		if all += max(0, rows); rows > trace.MaxOperations || all > trace.MaxOperations {
			return pastLimit(trace.ErrTooManyOperations)
		}
	}
	t.builder.Reserve(all)
	return nil
}

// intervalOf is false for an event that the capture's end cut off, which has no end.
func intervalOf(r row) (during trace.Interval, whole bool, err error) {
	start, started := r.number(0)
	end, ended := r.number(1)
	if !started || !ended || end > trace.MaxTimestamp || start < -trace.MaxTimestamp {
		return during, false, errBadValue
	}
	return trace.Interval{Start: start, End: end}, end >= start, nil
}

func (t *traceReader) readOperations(ctx context.Context, table operationTable) error {
	var bad error
	var place trace.Place
	last := [2]int64{-1, -1}
	columns := "start, end, " + t.db.optional(table.name, "globalPid") + ", deviceId, " + table.columns
	err := t.each(ctx, columns, table.name, func(r row) {
		during, whole, err := intervalOf(r)
		if bad = cmp.Or(bad, err); bad != nil || !whole {
			return
		}
		if where := [2]int64{r.integer(2), r.integer(3)}; where != last {
			place, last = trace.Place{GPU: t.devices.ofProcess(where[0], where[1]).Index, Process: threadOf(where[0]).Process}, where
		}
		if bad = table.add(place, during, r[4:]); errors.Is(bad, trace.ErrTooManyKernels) {
			bad = pastLimit(bad)
		}
	})
	return cmp.Or(err, bad)
}
