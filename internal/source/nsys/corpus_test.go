package nsys

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

func TestEveryRealReportIsReadWithTheExpectedMeans(t *testing.T) {
	expected := testtools.Table(t, "nsys", "EXPECTED.tsv")
	checked := 0
	for _, file := range testtools.Table(t, "nsys", "MANIFEST.tsv") {
		t.Run(file["file"], func(t *testing.T) {
			rows := slices.DeleteFunc(slices.Clone(expected), func(row map[string]string) bool { return row["file"] != file["file"] })
			var selector Selector
			for _, row := range rows {
				selector = append(selector, ParseSelector(row["metric"])...)
			}
			report, err := ReadExport(t.Context(), testtools.Corpus(t, "nsys", file["file"]), Options{Means: selector, AllCounters: true})
			require.NoError(t, err)
			assert.Empty(t, report.Unmatched)
			for _, track := range report.Tracks {
				assert.NotEmpty(t, track.Samples)
				assert.Regexp(t, "^GPU-[0-9a-f-]{36}$", track.Device.UUID)
			}
			for _, row := range rows {
				checkMeans(t, report, row)
				checked++
			}
		})
	}
	assert.Len(t, expected, checked)
}

func checkMeans(t *testing.T, report *Report, row map[string]string) {
	t.Helper()
	number := func(column string) float64 {
		value, err := strconv.ParseFloat(row[column], 64)
		require.NoError(t, err)
		return value
	}
	id, m := int(number("gpu")), newMetric(0, row["metric"])
	i := slices.IndexFunc(report.Means, func(mean Mean) bool { return mean.Device.Index == id && mean.Help == row["metric"] })
	require.NotEqual(t, -1, i, row)
	assert.InDelta(t, number("mean_all"), report.Means[i].Value, 1e-4, row)

	track := report.Tracks[slices.IndexFunc(report.Tracks, func(track gpu.Track) bool { return track.Device.Index == id })]
	counter := counterNamed(t, track, m.name)
	if m.invalidFirst {
		assert.EqualValues(t, number("count")-1, counter.Recording.Count, row)
		assert.Less(t, counter.Recording.Max, 2900.0, "the invalid is left out")
	} else {
		assert.EqualValues(t, number("count"), counter.Recording.Count, row)
	}
	if row["mean_kernel_span"] != "" {
		assert.InDelta(t, number("mean_kernel_span"), counter.Working.Mean/m.scale(), 1e-4, row)
	}
}

func TestBothFormsOfOneRecordingAgree(t *testing.T) {
	table, inJSON := readAll(t, testtools.Corpus(t, "nsys", "a100-2.sqlite.gz")), readAll(t, testtools.Corpus(t, "nsys", "a100-4.sqlite.gz"))
	assert.ElementsMatch(t, table.Tracks[0].Counters, inJSON.Tracks[0].Counters)
	assert.Equal(t, table.Tracks[0].Samples, inJSON.Tracks[0].Samples)
}

func TestKernelsOfARealReportGoToTheGPUOfTheirOrdinal(t *testing.T) {
	report := readAll(t, testtools.Corpus(t, "nsys", "a40x4-1.sqlite.gz"))
	require.Len(t, report.Tracks, 1)
	assert.Equal(t, 1, report.Tracks[0].Device.Index)
	assert.Equal(t, 6, report.Tracks[0].Trace.Launch.Kernels)
}
