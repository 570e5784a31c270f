package accuracy_test

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/input"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/accuracy"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/corpus"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

func telemetry(t *testing.T, name string) string {
	t.Helper()
	return filepath.Join(testtools.Corpus(t), "telemetry", name)
}

func judged(t *testing.T, name string, columns ...string) []diagnose.Assessment {
	t.Helper()
	var options input.Options
	options.Log.Columns = columns
	file, err := input.Open(t.Context(), telemetry(t, name), options)
	require.NoError(t, err)
	defer file.Close()
	result, err := assess.Stream(file.Stream, diagnose.DefaultWindow)
	require.NoError(t, err)
	return result.Assessments
}

func TestWithoutItsCountersWasteIsNeverWellUsed(t *testing.T) {
	rows, err := corpus.ReadTable(telemetry(t, "MANIFEST.tsv"))
	require.NoError(t, err)
	files := 0
	for _, row := range rows {
		if !strings.HasPrefix(row["file"], "h100x8") {
			continue
		}
		files++
		with, without := judged(t, row["file"]), judged(t, row["file"], strings.Split(row["columns"], ",")...)
		for i, a := range without {
			assert.Equal(t, without[0].Verdict, a.Verdict, row["file"])
			assert.Equal(t, with[0].Verdict, with[i].Verdict, row["file"])
			assert.LessOrEqual(t, a.Confidence, with[i].Confidence+0.1, row["file"])
			if v := with[i].Verdict; v == diagnose.Underutilized || v == diagnose.DataStarved {
				assert.False(t, accuracy.Comforts(a), row["file"])
			}
		}
	}
	assert.Equal(t, 4, files)
}

func TestTheCeilingsOfASweepHold(t *testing.T) {
	text, err := os.ReadFile(telemetry(t, "sweep-times.csv"))
	require.NoError(t, err)
	runs, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	require.NoError(t, err)
	seconds := map[float64]float64{}
	for _, run := range runs {
		milliwatts, _ := strconv.ParseFloat(run[0], 64)
		seconds[milliwatts/1000], _ = strconv.ParseFloat(run[2], 64)
	}
	priced := map[float64]bool{}
	for _, p := range judged(t, "sweep-all.csv.gz")[0].Phases {
		require.NotNil(t, p.Cost.ClockToPower, p.PowerLimit)
		ceiling := p.Time.Share(diagnose.Throttled)
		assert.LessOrEqual(t, 1-seconds[130]/seconds[p.PowerLimit], *p.Cost.ClockToPower+0.03, p.PowerLimit)
		assert.True(t, p.PowerLimit < 115 || ceiling < 0.1, "%g W: %g", p.PowerLimit, ceiling)
		priced[p.PowerLimit] = true
	}
	assert.Len(t, priced, len(runs))
}
