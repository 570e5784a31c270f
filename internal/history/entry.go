package history

import (
	"database/sql"
	"math"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/diagnose/drift"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Entry is one look at a live GPU, of any length.
type Entry struct {
	// Time is when the look ended.
	Time       time.Time
	Device     gpu.Device
	Samples    []gpu.Sample
	Assessment diagnose.Assessment
}

// row is what is kept of an entry. A reading that is missing is NaN.
type row struct {
	drift.Point
	samples           int
	verdict, faults   string
	seconds, health   float64
	temperature, busy spread
	power, throttled  float64
}

type spread struct{ min, mean, max float64 }

const rowColumns = `time, samples, verdict, faults, seconds, health, temperature_min, temperature, temperature_max,
	busy_min, busy, busy_max, power, throttled, ecc_corrected, ecc_uncorrected,
	load_busy, load_memory_busy, load_power, load_temperature, load_clock, load_held`

// readings are the last of rowColumns, in their order.
func (r *row) readings() []*float64 {
	return []*float64{
		&r.seconds, &r.health, &r.temperature.min, &r.temperature.mean, &r.temperature.max,
		&r.busy.min, &r.busy.mean, &r.busy.max, &r.power, &r.throttled, &r.Corrected, &r.Uncorrected,
		&r.Load.Busy, &r.Load.MemoryBusy, &r.Load.Power, &r.Load.Temperature, &r.Load.Clock, &r.Load.Held,
	}
}

// values relies on SQLite to store NaN as NULL.
func (r *row) values() []any {
	values := []any{r.Time.UnixMilli(), r.samples, r.verdict, r.faults}
	for _, reading := range r.readings() {
		values = append(values, *reading)
	}
	return values
}

func scanRow(rows *sql.Rows) (r row, err error) {
	var milliseconds int64
	targets, readings := []any{&milliseconds, &r.samples, &r.verdict, &r.faults}, r.readings()
	stored := make([]sql.NullFloat64, len(readings))
	for i := range stored {
		targets = append(targets, &stored[i])
	}
	err = rows.Scan(targets...)
	for i, value := range stored {
		if *readings[i] = value.Float64; !value.Valid {
			*readings[i] = math.NaN()
		}
	}
	r.Time = time.UnixMilli(milliseconds)
	return r, err
}

// The reasons that NVSonar, too, calls throttling.
var throttling = []gpu.Reading{gpu.EventPowerCap, gpu.EventHardSlowdown, gpu.EventSoftThermal, gpu.EventHardThermal, gpu.EventPowerBrake}

func (e Entry) row() row {
	// of tallies the highest of the readings in each sample.
	of := func(readings ...gpu.Reading) spread {
		var all tally
		for i := range e.Samples {
			var one tally
			for _, r := range readings {
				one.add(e.Samples[i].Value(r), 1)
			}
			all.add(one.spread().max, 1)
		}
		return all.spread()
	}
	r := row{
		// The highest count, as a reset among the samples would hide the errors that led to it.
		Point:   drift.Point{Time: e.Time, Load: drift.LoadOf(e.Samples), Corrected: of(gpu.ECCCorrected).max, Uncorrected: of(gpu.ECCUncorrected).max},
		samples: len(e.Samples), verdict: string(e.Assessment.Verdict), health: math.NaN(),
		temperature: of(gpu.Temperature), busy: of(gpu.Busy), power: of(gpu.Power).mean, throttled: of(throttling...).mean,
	}
	if len(e.Samples) > 0 {
		r.seconds = e.Samples[len(e.Samples)-1].Time.Sub(e.Samples[0].Time).Seconds()
	}
	if health := e.Assessment.Health; health != nil {
		var faults []string
		for _, d := range health.Deductions {
			faults = append(faults, d.Finding)
		}
		r.health, r.faults = float64(health.Score), strings.Join(faults, " ")
	}
	return r
}

// tally gathers the values that are known.
type tally struct{ min, max, sum, weight float64 }

func (t *tally) add(value, weight float64) { t.merge(spread{value, value, value}, weight) }

func (t *tally) merge(s spread, weight float64) {
	switch {
	case math.IsNaN(s.min + s.mean + s.max):
	case t.weight == 0:
		*t = tally{s.min, s.max, s.mean * weight, weight}
	default:
		*t = tally{min(t.min, s.min), max(t.max, s.max), t.sum + s.mean*weight, t.weight + weight}
	}
}

func (t *tally) spread() spread {
	if t.weight == 0 {
		return spread{math.NaN(), math.NaN(), math.NaN()}
	}
	return spread{t.min, t.sum / t.weight, t.max}
}
