package nsys

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/gpuwhy/gpuwhy/internal/trace"
)

// scanner reads every counter sample of a report, in one pass over its table.
type scanner struct {
	db        *database
	catalog   *catalog
	judged    bool
	timelines timelines
	// complete: every metric is wanted, so no row needs to be filtered out.
	complete bool
}

// tallies is by GPU id.
type tallies [maxGPUs]*tally

const (
	// Each worker has its own tallies, so their number bounds the memory.
	maxWorkers = 4
	// Fewer rows than this take less time than a second connection.
	rowsPerWorker = 100_000
)

var errBadValue = errors.New("a sample is not a number in range")

func (s *scanner) scan(ctx context.Context) (*tallies, error) {
	ids := map[int64]bool{}
	for _, metrics := range s.catalog.byGPU {
		for _, m := range metrics {
			ids[m.id] = true
		}
	}
	switch {
	case len(ids) == 0:
		return &tallies{}, nil
	case s.catalog.inJSON:
		return s.scanJSON(ctx)
	}
	filter := ""
	if !s.complete {
		filter = " AND " + oneOf("metricId", slices.Sorted(maps.Keys(ids)))
	}
	bounds, err := s.split(ctx)
	if err != nil {
		return nil, err
	}
	parts := make([]tallies, len(bounds)-1)
	group, ctx := errgroup.WithContext(ctx)
	for i := range parts {
		group.Go(func() error { return s.scanRows(ctx, bounds[i], bounds[i+1], filter, &parts[i]) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	all := &parts[0]
	for i := range parts[1:] {
		for id, t := range &parts[i+1] {
			if all[id] == nil {
				all[id] = t
			} else if t != nil {
				all[id].merge(t)
			}
		}
	}
	return all, nil
}

func oneOf(column string, values []int64) string {
	texts, mask := make([]string, len(values)), int64(0)
	for i, value := range values {
		texts[i], mask = strconv.FormatInt(value, 10), mask|1<<(value&63)
	}
	// For a longer list SQLite looks each row up in a b-tree; a bit mask is quicker.
	if len(values) > 2 && slices.Min(values) >= 0 && slices.Max(values) < 63 {
		return fmt.Sprintf("(1 << %s) & %d", column, mask)
	}
	return column + " IN (" + strings.Join(texts, ", ") + ")"
}

// split returns rowids that part the table among the workers, between two samples.
func (s *scanner) split(ctx context.Context) ([]int64, error) {
	var first, last sql.NullInt64
	err := s.db.QueryRowContext(ctx, "SELECT (SELECT min(rowid) FROM GPU_METRICS), (SELECT max(rowid) FROM GPU_METRICS)").Scan(&first, &last)
	if err != nil {
		return nil, err
	}
	rows := last.Int64 - first.Int64
	workers := max(1, min(int64(runtime.GOMAXPROCS(0)), maxWorkers, rows/rowsPerWorker))
	bounds := []int64{-math.MaxInt64} // the ends are left open, as the first and last rowid may be damaged
	for i := int64(1); i < workers; i++ {
		var bound int64
		err := s.db.QueryRowContext(ctx, `SELECT rowid FROM GPU_METRICS WHERE rowid > ?1 AND
			timestamp != (SELECT timestamp FROM GPU_METRICS WHERE rowid >= ?1 LIMIT 1) LIMIT 1`, first.Int64+rows/workers*i).Scan(&bound)
		if errors.Is(err, sql.ErrNoRows) {
			break
		} else if err != nil {
			return nil, err
		}
		bounds = append(bounds, bound)
	}
	return append(bounds, math.MaxInt64), nil
}

func (s *scanner) scanRows(ctx context.Context, from, to int64, filter string, into *tallies) error {
	var slots [maxGPUs][]int // by metricId: the metric's place, plus one
	for id, metrics := range s.catalog.byGPU {
		for i, m := range metrics {
			slots[id] = append(slots[id], make([]int, max(0, int(m.id)+1-len(slots[id])))...)
			slots[id][m.id] = i + 1
		}
	}
	// A worker that starts in the middle of a GPU's samples must not drop its first as invalid.
	err := s.db.each(ctx, "typeId & 0xFFFFFFFF", "GPU_METRICS WHERE rowid = ?", func(r row) {
		if id := int(r.integer(0)); id < maxGPUs && len(slots[id]) > 0 {
			s.tallyOf(into, id).seen = true
		}
	}, from-1)
	if err != nil {
		return err
	}
	const columns = "timestamp, typeId & 0xFFFFFFFF, metricId, value"
	rows := "GPU_METRICS WHERE rowid >= ? AND rowid < ?" + filter
	var bad error
	var reached [3]int64
	err = s.db.each(ctx, columns, rows, func(r row) {
		id, metricID := r.integer(1), r.integer(2)
		reached = [3]int64{r.integer(0), id, metricID}
		if id >= maxGPUs || metricID < 0 || metricID >= int64(len(slots[id])) || slots[id][metricID] == 0 {
			return
		}
		if !s.take(into, int(id), slots[id][metricID]-1, r) {
			bad = errBadValue
		}
	}, from, to)
	into.flush()
	if err != nil {
		return err
	}
	// SQLite ends a range with no complaint at a damaged rowid that lies past it.
	err = s.db.each(ctx, columns, "(SELECT * FROM "+rows+" ORDER BY rowid DESC LIMIT 1)", func(r row) {
		if reached != [3]int64{r.integer(0), r.integer(1), r.integer(2)} {
			bad = errors.New("its samples break off")
		}
	}, from, to)
	return cmp.Or(err, bad)
}

func (s *scanner) scanJSON(ctx context.Context) (*tallies, error) {
	var slots [maxGPUs]map[string]int
	for id, metrics := range s.catalog.byGPU {
		slots[id] = map[string]int{}
		for i, m := range metrics {
			slots[id][m.stored] = i
		}
	}
	var bad error
	into := &tallies{}
	err := s.db.each(ctx, "e.rawTimestamp, e.typeId & 0xFF, f.key, f.value + 0",
		"GENERIC_EVENTS e, json_each(e.data) f WHERE "+oneOf("e.typeId", s.catalog.types), func(r row) {
			id := int(r.integer(1))
			if slot, ok := slots[id][r.text(2)]; ok && !s.take(into, id, slot, r) {
				bad = errBadValue
			}
		})
	into.flush()
	return into, cmp.Or(err, bad)
}

// take adds a row whose first column is the time and whose fourth is the value.
func (s *scanner) take(into *tallies, id, slot int, r row) bool {
	time, timed := r.number(0)
	value, valued := r.number(3)
	if !timed || !valued || time > trace.MaxTimestamp || time < -trace.MaxTimestamp {
		return false
	}
	s.tallyOf(into, id).add(time, slot, value)
	return true
}

func (s *scanner) tallyOf(all *tallies, id int) *tally {
	if all[id] == nil {
		all[id] = newTally(s.catalog.byGPU[id], s.judged, s.timelines[id])
	}
	return all[id]
}

func (all *tallies) flush() {
	for _, t := range all {
		if t != nil {
			t.flush()
			t.place()
		}
	}
}
