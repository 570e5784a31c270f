package history

import (
	"context"
	"database/sql"
	"math"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Scores is one run of benchmarks on one GPU.
type Scores struct {
	Time   time.Time
	Device gpu.Device
	// PowerLimit is in watts, and 0 if unknown. Only runs at one limit are compared.
	PowerLimit float64
	// Shared says that another job was using the GPU. Such a run is never compared.
	Shared bool
	Values []Score
}

// Score is the result of one benchmark. Higher is better.
type Score struct {
	// ID is memory_read, memory_write, memory_copy, fp32, pcie_to_device or pcie_to_host.
	ID    string
	Value float64
	Unit  string
}

// A MIG instance has no hardware of its own, and a GPU with no UUID cannot be told from its replacement.
func storable(d gpu.Device) bool { return d.UUID != "" && d.Instance == "" }

// Add stores all of the entries or none. It leaves out MIG instances and GPUs with no UUID.
func (s *Store) Add(ctx context.Context, entries ...Entry) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		for _, e := range entries {
			if !storable(e.Device) {
				continue
			}
			id, err := register(ctx, tx, e.Device.UUID, e.Device)
			if err != nil {
				return err
			}
			r := e.row()
			if _, err := tx.ExecContext(ctx, insertRow, append(r.values(), id)...); err != nil {
				return err
			}
		}
		return nil
	})
}

// AddScores stores the runs as Add does entries. It leaves out a benchmark that gave no positive value.
func (s *Store) AddScores(ctx context.Context, runs ...Scores) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		for _, run := range runs {
			for _, score := range run.Values {
				if !storable(run.Device) || !(score.Value > 0 && score.Value < math.Inf(1)) {
					continue
				}
				id, err := register(ctx, tx, run.Device.UUID, run.Device)
				if err != nil {
					return err
				}
				if _, err := tx.ExecContext(ctx, "INSERT INTO scores VALUES (?, ?, ?, ?, ?, coalesce(?, 0), ?) ON CONFLICT DO NOTHING",
					id, run.Time.UnixMilli(), score.ID, score.Value, score.Unit, run.PowerLimit, run.Shared); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

var insertRow = "INSERT INTO entries (" + rowColumns + ", gpu) VALUES (?" + strings.Repeat(", ?", strings.Count(rowColumns, ",")+1) + ") ON CONFLICT DO NOTHING"

func register(ctx context.Context, tx *sql.Tx, key string, d gpu.Device) (id int64, err error) {
	err = tx.QueryRowContext(ctx, `INSERT INTO gpus (key, name, first_index, last_index) VALUES (?1, ?2, ?3, ?3)
		ON CONFLICT (key) DO UPDATE SET name = coalesce(nullif(?2, ''), name), last_index = ?3 RETURNING id`, key, d.Name, d.Index).Scan(&id)
	return id, err
}
