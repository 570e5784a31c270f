package nsys

import (
	"cmp"
	"context"

	"github.com/gpuwhy/gpuwhy/internal/trace"
)

const (
	callTable  = "CUPTI_ACTIVITY_KIND_RUNTIME"
	rangeTable = "NVTX_EVENTS"
)

// threadOf splits a globalTid, whose low 24 bits are the thread.
func threadOf(globalTID int64) trace.Thread {
	return trace.Thread{Process: globalTID >> 24, ID: globalTID & 0xFFFFFF}
}

// CUDA has under a thousand functions.
const mostCallNames = 10_000

func (t *traceReader) readCalls(ctx context.Context) error {
	if !t.db.has(callTable) {
		return nil
	}
	var bad error
	kinds := map[int64]trace.CallKind{}
	columns := "start, end, globalTid, " + t.db.optional(callTable, "correlationId") + ", " + t.db.optional(callTable, "nameId")
	err := t.each(ctx, columns, callTable, func(r row) {
		kind, known := kinds[r.integer(4)]
		if !known && len(kinds) < mostCallNames {
			name, err := t.db.text(ctx, r.integer(4))
			if kind, bad = trace.KindOfCall([]byte(name)), cmp.Or(bad, err); name == "" {
				kind = trace.LaunchCall // it counts as one only if a kernel has its correlation
			}
			kinds[r.integer(4)] = kind
		}
		if during, whole, _ := intervalOf(r); whole {
			t.builder.AddCall(trace.Call{Interval: during, Thread: threadOf(r.integer(2)), Correlation: r.integer(3), Kind: kind})
		}
	})
	return cmp.Or(err, bad)
}

func (t *traceReader) readRanges(ctx context.Context) error {
	if !t.db.has(rangeTable) {
		return nil
	}
	text := t.db.optional(rangeTable, "text")
	if t.db.has("StringIds") {
		text = "coalesce(" + text + ", (SELECT value FROM StringIds WHERE id = " + t.db.optional(rangeTable, "textId") + "))"
	}
	var name []byte
	return t.each(ctx, "start, end, globalTid, "+text, rangeTable+" WHERE end > start", func(r row) {
		if during, whole, _ := intervalOf(r); whole {
			name = append(name[:0], r.text(3)...)
			t.builder.AddRange(trace.Range{Interval: during, Thread: threadOf(r.integer(2)), Name: name, Kind: trace.Annotation})
		}
	})
}
