package history

import (
	"context"
	"database/sql"
	"time"
)

const (
	day = 24 * time.Hour
	// DefaultRetention lets a GPU be compared with the same season of the year before.
	DefaultRetention = 400 * day
	defaultBytes     = 64 << 20
	// Entries older than this are thinned.
	wholeFor = 14 * day
)

// SetRetention sets how long every writer of this file keeps entries and scores.
func (s *Store) SetRetention(ctx context.Context, age time.Duration) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "UPDATE retention SET milliseconds = ?", age.Milliseconds())
		return err
	})
}

// thinning keeps, of each GPU's hour, the first entry, each new low of health,
// and those that a count of new ECC errors needs: the last, and both sides of a reset.
const thinning = `DELETE FROM entries WHERE (gpu, time) IN (
	SELECT gpu, time FROM (
		SELECT gpu, time, row_number() OVER hour = 1
			OR health < coalesce(min(health) OVER (hour ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 101)
			OR errors > lead(errors, 1, 0) OVER hour OR errors < lag(errors) OVER hour AS kept
		FROM (SELECT gpu, time, health, coalesce(ecc_corrected, 0) + coalesce(ecc_uncorrected, 0) AS errors FROM entries WHERE time >= ? AND time < ?)
		WINDOW hour AS (PARTITION BY gpu, time / 3600000 ORDER BY time))
	WHERE kept IS NOT TRUE)`

// prune keeps the file within its limits. It does its work once a day, when the
// file is full, or when old entries were just added. Oversized asks for a VACUUM.
func prune(ctx context.Context, tx *sql.Tx, now time.Time, addedOld bool) (oversized bool, err error) {
	p := pruner{ctx: ctx, tx: tx}
	var age, limit, last, thinned int64
	if err := tx.QueryRowContext(ctx, "SELECT milliseconds, bytes, pruned, thinned FROM retention").Scan(&age, &limit, &last, &thinned); err != nil {
		return false, err
	}
	if addedOld || now.Sub(time.UnixMilli(last)).Abs() >= day {
		// Age counts back from the previous pruning, so that one write under a wrong clock erases nothing.
		trusted := min(now.UnixMilli(), last)
		p.dropBefore(trusted - age)
		from := time.UnixMilli(thinned)
		if addedOld {
			from = time.Time{}
		}
		before := time.UnixMilli(trusted).Add(-wholeFor)
		p.thin(from, before)
		p.exec("UPDATE retention SET pruned = ?, thinned = ?", now.UnixMilli(), before.UnixMilli())
	}
	if p.used() > limit {
		// Detail goes before reach, as slow drift shows only against old entries. The slack saves the next writes this work.
		target := limit * 4 / 5
		for _, before := range []time.Time{now.Add(-day), now.Add(time.Hour)} {
			if p.used() > target {
				p.thin(time.Time{}, before)
			}
		}
		for p.used() > target {
			const times = "SELECT time FROM entries UNION ALL SELECT time FROM scores"
			tenth := p.number("SELECT coalesce((" + times + " ORDER BY 1 LIMIT 1 OFFSET (SELECT count(*) / 10 FROM (" + times + "))), -1)")
			if tenth < 0 {
				break
			}
			p.dropBefore(tenth + 1)
		}
	}
	return p.number("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size") > limit, p.err
}

// pruner does nothing more after its first error.
type pruner struct {
	ctx context.Context
	tx  *sql.Tx
	err error
}

func (p *pruner) exec(statement string, args ...any) {
	if p.err == nil {
		_, p.err = p.tx.ExecContext(p.ctx, statement, args...)
	}
}

func (p *pruner) number(query string) (n int64) {
	if p.err == nil {
		p.err = p.tx.QueryRowContext(p.ctx, query).Scan(&n)
	}
	return n
}

func (p *pruner) used() int64 {
	return p.number("SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size")
}

func (p *pruner) thin(from, before time.Time) {
	p.exec(thinning, from.Truncate(time.Hour).UnixMilli(), before.Truncate(time.Hour).UnixMilli())
}

func (p *pruner) dropBefore(milliseconds int64) {
	p.exec("DELETE FROM entries WHERE time < ?", milliseconds)
	p.exec("DELETE FROM scores WHERE time < ?", milliseconds)
	p.exec("DELETE FROM gpus WHERE NOT EXISTS (SELECT 1 FROM entries WHERE gpu = id) AND NOT EXISTS (SELECT 1 FROM scores WHERE gpu = id)")
}
