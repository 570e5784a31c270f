package main

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/bench"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/history"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

func TestTheViewKeepsTheTestsOfAStoppedBenchmark(t *testing.T) {
	stopped, cancel := context.WithCancel(t.Context())
	cancel()
	var f viewFlags
	f.report.live.history.path = filepath.Join(t.TempDir(), "history.sqlite")
	device := gpu.Device{UUID: "GPU-a"}
	assert.Contains(t, f.keepScores(stopped, []bench.Result{
		{Device: device, ID: "memory_read", Value: 300, Unit: "GB/s"}, {Device: device, ID: "memory_write", Value: 280, Unit: "GB/s"},
	}), "300.0 GB/s")
	text, err := historyText(t.Context(), f.report.live.history, nil, defaultHistoryDays)
	require.NoError(t, err)
	assert.Contains(t, text, "memory_read in GB/s: 300.0")
	assert.Equal(t, 1, strings.Count(text, "Needs 4"), text)
}

func TestStoringOutlivesAnInterruptAndOnlyWarns(t *testing.T) {
	t.Chdir(t.TempDir())
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	entry := history.Entry{Time: time.Now(), Device: gpu.Device{UUID: "GPU-a"}}
	var warnings strings.Builder
	f := historyFlags{filepath.Join(t.TempDir(), "history.sqlite")}
	f.store(interrupted, &warnings, entry)
	f.storeScores(interrupted, &warnings, history.Scores{Time: entry.Time, Device: entry.Device, Values: []history.Score{{ID: "fp32", Value: 50, Unit: "TFLOPS"}}})
	text, err := historyText(t.Context(), f, nil, defaultHistoryDays)
	require.NoError(t, err)
	assert.Contains(t, text, "1 entry")
	assert.Contains(t, text, "fp32 in TFLOPS: 50.0")

	(&historyFlags{history.Off}).store(t.Context(), &warnings, entry)
	assert.NoFileExists(t, history.Off)
	assert.Empty(t, warnings.String())

	(&historyFlags{testtools.WriteFile(t, "notes", "mine")}).store(t.Context(), &warnings, entry)
	assert.Regexp(t, `^Warning: .*not a gpuwhy history.*\n$`, warnings.String())
}
