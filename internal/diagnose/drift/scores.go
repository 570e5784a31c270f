package drift

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
)

// Score is one result of one benchmark. Higher is better.
type Score struct {
	Time       time.Time
	ID         string
	Value      float64
	Unit       string
	PowerLimit float64 // W; 0 where the GPU states none
	// Shared marks a run beside another job, which says nothing of the hardware.
	Shared bool
}

const (
	// One slow run may be chance, so this many must be, against as many earlier ones or more.
	recentRuns = 2
	pastRuns   = 5
	fallFrom   = 0.05
	// A copy over PCIe also depends on the host's load, and on the CPU socket that the run lands on.
	pcieFallFrom = 0.2
)

func checkScores(scores []Score) (checks []Check) {
	byID := map[string][]Score{}
	for _, s := range scores {
		if !s.Shared {
			byID[s.ID] = append(byID[s.ID], s)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		checks = append(checks, checkScore(byID[id]))
	}
	return checks
}

func checkScore(runs []Score) Check {
	last := runs[len(runs)-1]
	runs = slices.DeleteFunc(runs, func(s Score) bool { return s.Unit != last.Unit || math.Abs(s.PowerLimit-last.PowerLimit) >= 1 })
	check := Check{Name: "benchmark_" + last.ID, Status: Steady}
	if len(runs) < 2*recentRuns {
		check.Status, check.Detail = Unknown, fmt.Sprintf("Needs %d runs on a free GPU at the same power limit; has %d.", 2*recentRuns, len(runs))
		return check
	}
	var values []float64
	for _, s := range runs {
		values = append(values, s.Value)
	}
	split := len(runs) - recentRuns
	past, recent := median(values[:min(split, pastRuns)]), slices.Max(values[split:])
	check.Detail = fmt.Sprintf("%.1f %s from %s, %.1f by %s (%+.0f%%).", past, last.Unit, date(runs[0].Time), recent, date(last.Time), 100*(recent/past-1))
	least, action := fallFrom, "Run gpuwhy benchmark again and see whether it reports throttling; check for a new driver, clock setting or ECC mode."
	if strings.HasPrefix(last.ID, "pcie") {
		least, action = pcieFallFrom, "Compare LnkCap with LnkSta in lspci -vv, and run the benchmark on the CPU socket next to the GPU."
	}
	if recent <= (1-least)*past {
		check.Status, check.Severity, check.Action = Degraded, diagnose.Warning, action
	}
	return check
}
