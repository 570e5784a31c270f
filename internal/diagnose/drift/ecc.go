package drift

import (
	"fmt"
	"math"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

// Errors counts ECC errors.
type Errors struct{ Corrected, Uncorrected float64 }

// Two writers' readings of a counter can be some seconds out of order. A fall
// this soon is that, unless it is to zero.
const outOfOrder = 30 * time.Second

// NewErrors returns the errors that each point adds to those before it. The
// counters start again with the driver, so one that fell counts whole. The first
// reading adds none, as its errors may be of any age.
func NewErrors(points []Point) []Errors {
	fresh := make([]Errors, len(points))
	last := Point{Corrected: absent, Uncorrected: absent}
	for i, p := range points {
		fresh[i] = Errors{absent, absent}
		if math.IsNaN(p.Corrected) && math.IsNaN(p.Uncorrected) {
			continue
		}
		reset := p.Corrected < last.Corrected || p.Uncorrected < last.Uncorrected
		if reset && p.Time.Sub(last.Time) < outOfOrder && (p.Corrected > 0 || p.Uncorrected > 0) {
			continue
		}
		if reset {
			last.Corrected, last.Uncorrected = 0*last.Corrected, 0*last.Uncorrected // one never read stays so
		}
		last.Time = p.Time
		fresh[i] = Errors{advance(&last.Corrected, p.Corrected), advance(&last.Uncorrected, p.Uncorrected)}
	}
	return fresh
}

func advance(counter *float64, to float64) float64 {
	from := *counter
	if math.IsNaN(to) {
		return absent
	}
	if *counter = to; math.IsNaN(from) {
		return 0
	}
	return to - from
}

// A corrected error now and then is ECC doing its job. A weak cell keeps coming back, or comes in floods.
const (
	recurringDays = 3
	floodFrom     = 100
)

func checkErrors(points []Point, since time.Time) Check {
	check := Check{Name: "ecc", Status: Steady, Detail: "No new memory errors."}
	var total Errors
	readings, recent, days := 0, 0, map[string]bool{}
	for i, fresh := range NewErrors(points) {
		if math.IsNaN(fresh.Corrected) && math.IsNaN(fresh.Uncorrected) {
			continue
		}
		if readings++; points[i].Time.Before(since) {
			continue
		}
		if recent++; fresh.Corrected > 0 {
			total.Corrected += fresh.Corrected
			days[date(points[i].Time)] = true
		}
		if fresh.Uncorrected > 0 {
			total.Uncorrected += fresh.Uncorrected
		}
	}
	if readings < 2 || recent == 0 {
		return Check{Name: check.Name, Status: Unknown, Detail: "Needs two readings of the ECC counters."}
	}
	if total != (Errors{}) {
		check.Detail = fmt.Sprintf("New memory errors: %.0f corrected, %.0f uncorrected.", total.Corrected, total.Uncorrected)
	}
	switch {
	case total.Uncorrected > 0:
		check.Status, check.Severity = Degraded, diagnose.Critical
		check.Action = "Results may be wrong. Drain and reset the GPU (gpuwhy release comes first); if errors come back, send the vendor the output of nvidia-bug-report.sh."
	case len(days) >= recurringDays || total.Corrected >= floodFrom:
		check.Status, check.Severity = Degraded, diagnose.Warning
		check.Action = "If they keep coming, send the vendor the output of nvidia-smi -q -d ECC,ROW_REMAPPER."
	}
	return check
}
