package history

import (
	"context"
	"database/sql"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose/drift"
)

// Query chooses what to show. Degradation is judged on all that is stored.
type Query struct {
	// GPUs holds the indexes that the GPUs last had; none means all.
	GPUs  []int
	Since time.Time
}

type card struct {
	key, name         string
	firstIndex, index int
	// imported is the key of the NVSonar entries that are taken for this card's.
	imported string
}

// Read returns the GPUs that have something since the query's time, by index.
func (s *Store) Read(ctx context.Context, q Query) ([]GPU, error) {
	var cards []card
	err := s.read(ctx, func(tx *sql.Tx) (err error) {
		cards, err = collect(ctx, tx, func(rows *sql.Rows) (c card, err error) {
			err = rows.Scan(&c.key, &c.name, &c.firstIndex, &c.index)
			return c, err
		}, "SELECT key, name, first_index, last_index FROM gpus ORDER BY last_index, id")
		return err
	})
	if err != nil {
		return nil, err
	}
	gpus := []GPU{}
	for _, c := range matchImported(cards) {
		if len(q.GPUs) > 0 && !slices.Contains(q.GPUs, c.index) {
			continue
		}
		rows, scores, err := s.load(ctx, c) // a transaction each, so that writers get a turn
		if err != nil {
			return nil, err
		}
		if g := summarize(c, rows, scores, q.Since); g.Entries+len(g.Scores) > 0 {
			gpus = append(gpus, g)
		}
	}
	return gpus, nil
}

// matchImported gives NVSonar's entries to the one card that was first seen with
// their index and name. It is done at each read, so the card may come later.
func matchImported(cards []card) []card {
	heirs := map[string][]int{}
	for i, c := range cards {
		if !strings.HasPrefix(c.key, importedPrefix) {
			key := importedKey(c.firstIndex, c.name)
			heirs[key] = append(heirs[key], i)
		}
	}
	for _, c := range cards {
		if only := heirs[c.key]; len(only) == 1 {
			cards[only[0]].imported = c.key
		}
	}
	return slices.DeleteFunc(cards, func(c card) bool { return len(heirs[c.key]) == 1 })
}

func (s *Store) load(ctx context.Context, c card) (entries []row, scores []drift.Score, err error) {
	const ofCard = " WHERE gpu = (SELECT id FROM gpus WHERE key = ?) ORDER BY time"
	err = s.read(ctx, func(tx *sql.Tx) error {
		for _, key := range []string{c.imported, c.key} {
			rows, err := collect(ctx, tx, scanRow, "SELECT "+rowColumns+" FROM entries"+ofCard, key)
			if err != nil {
				return err
			}
			if strings.HasPrefix(key, importedPrefix) {
				forgetZeroCounters(rows)
			}
			entries = append(entries, rows...)
		}
		scores, err = collect(ctx, tx, scanScore, "SELECT time, benchmark, value, unit, power_limit, shared FROM scores"+ofCard, c.key)
		return err
	})
	slices.SortStableFunc(entries, func(a, b row) int { return a.Time.Compare(b.Time) })
	return entries, scores, err
}

// NVSonar writes 0 for a GPU with no ECC too, so its zeros count only beside an error.
func forgetZeroCounters(rows []row) {
	if !slices.ContainsFunc(rows, func(r row) bool { return r.Corrected > 0 || r.Uncorrected > 0 }) {
		for i := range rows {
			rows[i].Corrected, rows[i].Uncorrected = math.NaN(), math.NaN()
		}
	}
}

func scanScore(rows *sql.Rows) (s drift.Score, err error) {
	var milliseconds int64
	err = rows.Scan(&milliseconds, &s.ID, &s.Value, &s.Unit, &s.PowerLimit, &s.Shared)
	s.Time = time.UnixMilli(milliseconds)
	return s, err
}

func collect[T any](ctx context.Context, tx *sql.Tx, scan func(*sql.Rows) (T, error), query string, args ...any) (all []T, err error) {
	rows, err := tx.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		item, err := scan(rows)
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, rows.Err()
}
