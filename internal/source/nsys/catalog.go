package nsys

import (
	"context"
	"fmt"
	"slices"

	"github.com/gpuwhy/gpuwhy/internal/trace"
)

// catalog is the counters that a report holds for each GPU.
type catalog struct {
	byGPU  [maxGPUs][]metric
	inJSON bool    // the samples are in GENERIC_EVENTS, as older exporters write them
	types  []int64 // of those events
}

// maxMetrics is several times what nsys's largest metric set has.
const maxMetrics = 1024

// realSamples holds for the typeId of a GPU's samples, whose low byte is the GPU.
// Overflow markers have more bits set.
const realSamples = "typeId & 0xFFFFFF00 = 0"

func readCatalog(ctx context.Context, db *database) (*catalog, error) {
	c := &catalog{}
	var overflow error
	add := func(typeID, id int64, name string) {
		metrics := &c.byGPU[typeID&0xFF]
		if len(*metrics) == maxMetrics || id < 0 || id >= 1<<16 {
			overflow = refusal(fmt.Sprintf("it names more than %d metrics for one GPU, which nsys never does; %s", maxMetrics, howToExport))
		} else if !slices.ContainsFunc(*metrics, func(m metric) bool { return m.id == id }) {
			*metrics = append(*metrics, newMetric(id, trace.ClipName(name)))
		}
	}
	var err error
	switch {
	case db.has("GPU_METRICS") && db.has("TARGET_INFO_GPU_METRICS"):
		err = db.each(ctx, "typeId, metricId, metricName", "TARGET_INFO_GPU_METRICS WHERE "+realSamples, func(r row) {
			add(r.integer(0), r.integer(1), r.text(2))
		})
	case db.has("GENERIC_EVENTS") && db.has("GENERIC_EVENT_TYPES") && db.has("GENERIC_EVENT_SOURCES"):
		c.inJSON = true
		err = db.each(ctx, "t.typeId, f.key, f.value ->> 'Name'",
			"GENERIC_EVENT_TYPES t JOIN GENERIC_EVENT_SOURCES s USING (sourceId), json_each(t.data, '$.Fields') f "+
				"WHERE s.data LIKE '%GpuMetrics%' AND t."+realSamples, func(r row) {
				if !slices.Contains(c.types, r.integer(0)) {
					c.types = append(c.types, r.integer(0))
				}
				add(r.integer(0), r.integer(1), r.text(2))
			})
	case db.has("GPU_METRICS"):
		err = refusal("it has GPU_METRICS without TARGET_INFO_GPU_METRICS, which names the metrics; export it again without --tables")
	}
	if err != nil {
		return nil, err
	}
	return c, overflow
}

// narrow drops the counters that nobody asked for, so that the scan skips their rows.
func (c *catalog) narrow(options Options) {
	if options.AllCounters {
		return
	}
	for id, metrics := range c.byGPU {
		keep := map[int64]bool{}
		for _, item := range options.Means {
			if i, _ := item.pick(metrics); i >= 0 {
				keep[metrics[i].id] = true
			}
		}
		c.byGPU[id] = slices.DeleteFunc(metrics, func(m metric) bool { return !keep[m.id] && (options.MeansOnly || m.role == noRole) })
	}
}
