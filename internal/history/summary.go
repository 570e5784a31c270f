package history

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose/drift"
)

// GPU is the history of one GPU, as it is shown. What is unknown is nil.
type GPU struct {
	Index int `json:"index"`
	// UUID is nil for NVSonar's entries that match no one GPU.
	UUID *string `json:"uuid"`
	Name string  `json:"name"`
	// Imported says that NVSonar's entries are part of it.
	Imported bool `json:"imported"`
	Period
	// ECC is the latest count since the driver loaded.
	ECC *Errors `json:"ecc"`
	// Halves holds the earlier and the later half of the entries, whatever their load.
	Halves []Period      `json:"halves"`
	Days   []Period      `json:"days"`
	Scores []PastScore   `json:"benchmarks"`
	Checks []drift.Check `json:"checks"`
}

// Period sums up some entries. Its means weigh each by its length.
type Period struct {
	From        *time.Time `json:"from"`
	To          *time.Time `json:"to"`
	Entries     int        `json:"entries"`
	Samples     int        `json:"samples"`
	Health      *Range     `json:"health"`
	Temperature *Range     `json:"temperature_c"`
	Busy        *Range     `json:"gpu_utilization"`
	Power       *float64   `json:"power_usage_w"`
	LoadedClock *float64   `json:"loaded_clock_mhz"`
	Throttled   *float64   `json:"throttled_pct"`
	NewErrors   *Errors    `json:"new_ecc"`
	// Verdict is the one that held for longest.
	Verdict *string  `json:"bottleneck"`
	Faults  []string `json:"faults"`
}

// Range is how a reading varied.
type Range struct {
	Min  float64 `json:"min"`
	Mean float64 `json:"mean"`
	Max  float64 `json:"max"`
}

// Errors counts ECC errors.
type Errors struct {
	Corrected   *float64 `json:"correctable"`
	Uncorrected *float64 `json:"uncorrectable"`
}

// PastScore is a stored benchmark result.
type PastScore struct {
	Time   time.Time `json:"time"`
	ID     string    `json:"id"`
	Value  float64   `json:"value"`
	Unit   string    `json:"unit"`
	Shared bool      `json:"shared"`
}

// Halves of fewer entries than this say nothing.
const fewestToHalve = 10

func summarize(c card, rows []row, scores []drift.Score, since time.Time) GPU {
	points := make([]drift.Point, len(rows))
	for i, r := range rows {
		points[i] = r.Point
	}
	g := GPU{Index: c.index, UUID: &c.key, Name: c.name, Imported: c.imported != "",
		Halves: []Period{}, Days: []Period{}, Scores: []PastScore{}, Checks: drift.Find(points, scores, since)}
	if strings.HasPrefix(c.key, importedPrefix) {
		g.UUID, g.Imported = nil, true
	}
	first, _ := slices.BinarySearchFunc(rows, since, func(r row, t time.Time) int { return r.Time.Compare(t) })
	rows, fresh := rows[first:], drift.NewErrors(points)[first:]
	g.Period = periodOf(rows, fresh)
	if half := len(rows) / 2; len(rows) >= fewestToHalve {
		g.Halves = []Period{periodOf(rows[:half], fresh[:half]), periodOf(rows[half:], fresh[half:])}
	}
	start := 0
	for i, r := range rows {
		if counts := errorsOf(r.Corrected, r.Uncorrected); counts != nil {
			g.ECC = counts
		}
		if i+1 == len(rows) || rows[i+1].Time.Format(time.DateOnly) != r.Time.Format(time.DateOnly) {
			g.Days, start = append(g.Days, periodOf(rows[start:i+1], fresh[start:i+1])), i+1
		}
	}
	for _, s := range scores {
		if !s.Time.Before(since) {
			g.Scores = append(g.Scores, PastScore{s.Time, s.ID, s.Value, s.Unit, s.Shared})
		}
	}
	return g
}

func periodOf(rows []row, fresh []drift.Errors) Period {
	p := Period{Entries: len(rows), Faults: []string{}}
	var health, temperature, busy, power, clock, throttled, corrected, uncorrected tally
	verdicts := map[string]float64{}
	for i, r := range rows {
		weight := 1.0
		if r.seconds > weight {
			weight = r.seconds
		}
		p.Samples += r.samples
		health.add(r.health, weight)
		temperature.merge(r.temperature, weight)
		busy.merge(r.busy, weight)
		power.add(r.power, weight)
		clock.add(r.Load.Clock, weight)
		throttled.add(r.throttled, weight)
		corrected.add(fresh[i].Corrected, 1)
		uncorrected.add(fresh[i].Uncorrected, 1)
		if r.verdict != "" {
			verdicts[r.verdict] += weight
		}
		for fault := range strings.FieldsSeq(r.faults) {
			if !slices.Contains(p.Faults, fault) {
				p.Faults = append(p.Faults, fault)
			}
		}
	}
	if len(rows) > 0 {
		p.From, p.To = new(rows[0].Time), new(rows[len(rows)-1].Time)
	}
	for _, verdict := range slices.Sorted(maps.Keys(verdicts)) {
		if p.Verdict == nil || verdicts[verdict] > verdicts[*p.Verdict] {
			p.Verdict = &verdict
		}
	}
	p.Health, p.Temperature, p.Busy = rangeOf(health), rangeOf(temperature), rangeOf(busy)
	p.Power, p.LoadedClock, p.Throttled = shown(power.spread().mean), shown(clock.spread().mean), shown(throttled.spread().mean)
	p.NewErrors = errorsOf(corrected.spread().mean*corrected.weight, uncorrected.spread().mean*uncorrected.weight)
	return p
}

func shown(value float64) *float64 {
	if math.IsNaN(value) {
		return nil
	}
	return new(math.Round(10*value) / 10)
}

func rangeOf(t tally) *Range {
	if t.weight == 0 {
		return nil
	}
	return &Range{*shown(t.min), *shown(t.spread().mean), *shown(t.max)}
}

func errorsOf(corrected, uncorrected float64) *Errors {
	if math.IsNaN(corrected) && math.IsNaN(uncorrected) {
		return nil
	}
	return &Errors{shown(corrected), shown(uncorrected)}
}
