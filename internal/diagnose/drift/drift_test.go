package drift

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

func spaced(step time.Duration, loads ...Load) (points []Point) {
	for i, load := range loads {
		points = append(points, Point{origin.Add(time.Duration(i) * step), load, absent, absent})
	}
	return points
}

func TestEvidenceIsCountedInDays(t *testing.T) {
	good, bad := Load{100, 40, 300, 60, 1900, 0}, Load{100, 40, 300, 70, 1500, 0}
	checks := Find(spaced(24*time.Hour, good, good, good, bad, bad, bad), nil, origin)
	assert.Equal(t, "At the same power: 60 C from 2026-01-01, 70 C by 2026-01-06.", checks[0].Detail)
	assert.Equal(t, []Status{Degraded, Degraded}, []Status{checks[0].Status, checks[1].Status})
	for _, c := range Find(spaced(time.Hour, good, good, good, bad, bad, bad), nil, origin) {
		assert.Equal(t, Unknown, c.Status, c.Name)
	}
	assert.Equal(t, Steady, checkHeat(spaced(24*time.Hour, good, good, good, good, good, bad)).Status)
}

func TestAClockThatMayHaveBeenHeldIsNotJudged(t *testing.T) {
	good := Load{100, 40, 300, 60, 1900, 0}
	for _, held := range []float64{100, absent} {
		slow := Load{100, 40, 300, 60, 1500, held}
		assert.Equal(t, Unknown, checkClock(spaced(24*time.Hour, good, good, good, slow, slow, slow)).Status)
	}
}

func TestOnlyASettledLoadCounts(t *testing.T) {
	power := func(busy float64, temperatures ...float64) float64 {
		samples := make([]gpu.Sample, len(temperatures))
		for i, temperature := range temperatures {
			samples[i].Set(gpu.Busy, busy)
			samples[i].Set(gpu.Power, 200)
			samples[i].Set(gpu.Temperature, temperature)
		}
		return LoadOf(samples).Power
	}
	assert.Positive(t, power(99, 30, 50, 70, 71))
	assert.Positive(t, power(99, 70))
	for _, unsettled := range []float64{power(99, 30, 40, 50, 60), power(10, 40, 40), power(99)} {
		assert.False(t, unsettled > 0)
	}
}

func TestNewErrors(t *testing.T) {
	for name, test := range map[string]struct {
		step     time.Duration
		counts   [][2]float64
		detail   string
		severity diagnose.Severity
	}{
		"old errors":       {time.Hour, [][2]float64{{7, 1}, {7, 1}, {7, 1}}, "No new", ""},
		"a reset":          {time.Hour, [][2]float64{{7, 1}, {0, 0}}, "No new", ""},
		"across a reset":   {time.Hour, [][2]float64{{7, 0}, {9, 0}, {3, 0}}, "5 corrected, 0 uncorrected", ""},
		"one shows it":     {time.Hour, [][2]float64{{7, 1}, {2, 1}}, "2 corrected, 1 uncorrected", diagnose.Critical},
		"a missed reading": {time.Hour, [][2]float64{{7, 0}, {absent, absent}, {7, 0}}, "No new", ""},
		"two writers":      {time.Second, [][2]float64{{500, 1}, {502, 1}, {501, 1}, {503, 1}}, "3 corrected, 0 uncorrected", ""},
		"day after day":    {24 * time.Hour, [][2]float64{{0, 0}, {1, 0}, {2, 0}, {3, 0}}, "3 corrected", diagnose.Warning},
		"a flood":          {time.Hour, [][2]float64{{0, 0}, {400, 0}}, "400 corrected", diagnose.Warning},
		"no ECC":           {time.Hour, [][2]float64{{absent, absent}, {absent, absent}}, "Needs two", ""},
	} {
		var points []Point
		for i, c := range test.counts {
			points = append(points, Point{origin.Add(time.Duration(i) * test.step), NoLoad, c[0], c[1]})
		}
		check := checkErrors(points, origin)
		assert.Contains(t, check.Detail, test.detail, name)
		assert.Equal(t, test.severity, check.Severity, name)
		assert.NotEqual(t, Degraded, checkErrors(points, origin.AddDate(1, 0, 0)).Status, name)
	}
}

func TestScores(t *testing.T) {
	status := func(id string, values ...float64) Status {
		var scores []Score
		for _, value := range values {
			scores = append(scores, Score{ID: id, Value: value})
		}
		return checkScores(scores)[0].Status
	}
	assert.Equal(t, Unknown, status("fp32", 100, 50, 50))
	assert.Equal(t, Steady, status("fp32", 100, 100, 100, 50))
	assert.Equal(t, Degraded, status("fp32", 100, 100, 90, 90))
	assert.Equal(t, Steady, status("pcie_to_host", 100, 100, 90, 90))
	assert.Equal(t, Degraded, status("pcie_to_host", 100, 100, 50, 50))
}
