package live

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/input"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/kinetotest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/nsystest"
)

// reportFrom returns 0.1 s of memory-bound work that starts at the given second.
func reportFrom(t *testing.T, second int, sms string) []byte {
	t.Helper()
	content, err := os.ReadFile(nsystest.New(t, 1).Counters(0, time.Duration(second)*time.Second, time.Millisecond, 100, nsystest.Work(sms, "5", "85")...).Done())
	require.NoError(t, err)
	return content
}

func watching(t *testing.T, path string) (*monitor.Monitor, *observer.ObservedLogs) {
	t.Helper()
	core, logs := observer.New(zap.WarnLevel)
	source := &SavedReports{Path: path, Nsys: Nsys{Options: nsys.Options{Means: nsys.ParseSelector("SMs Active")}}}
	m := monitor.Start(monitor.Config{Window: diagnose.DefaultWindow, Sources: []monitor.Source{source}}, zap.New(core))
	t.Cleanup(func() { assert.NoError(t, m.Stop(context.Background())) })
	return m, logs
}

// awaitMean returns the time of all reports so far, once the latest has the mean.
func awaitMean(t *testing.T, m *monitor.Monitor, mean float64) (total time.Duration) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		sources := m.Snapshot()
		require.Len(c, sources, 1)
		means, _ := sources[0].Detail.(Means)
		require.Len(c, means, 1)
		assert.InDelta(c, mean, means[0].Value, 0)
		total = sources[0].GPUs[0].Time[diagnose.MemoryBandwidthBound].Round(10 * time.Millisecond)
	}, time.Minute, 20*time.Millisecond)
	return total
}

func TestAFolderShowsItsNewestReportAndCountsEachOnce(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write := func(name string, content []byte) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	m, logs := watching(t, dir)
	require.Eventually(t, func() bool { return len(m.Snapshot()) == 1 }, time.Minute, 20*time.Millisecond)
	require.ErrorContains(t, m.Snapshot()[0].Err, "no nsys report or PyTorch trace is there yet")

	first, second := reportFrom(t, 0, "91"), reportFrom(t, 1, "92")
	write("notes.txt", []byte("not a report"))
	write("z.sqlite", first)
	write("copy.sqlite", first)
	write("a.sqlite", second[:len(second)/2])
	assert.Equal(t, 100*time.Millisecond, awaitMean(t, m, 91))
	require.Eventually(t, func() bool { return logs.FilterMessage("A report cannot be read").Len() == 1 }, time.Minute, 20*time.Millisecond)

	write("a.sqlite", second)
	assert.Equal(t, 200*time.Millisecond, awaitMean(t, m, 92))
	require.NoError(t, os.Remove(filepath.Join(dir, "a.sqlite")))
	assert.Equal(t, 200*time.Millisecond, awaitMean(t, m, 91))
}

func TestAGlobLeavesAReportThatIsOpenAndOneThatIsUnchanged(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := func(name string) string { return filepath.Join(dir, name) }
	require.NoError(t, os.WriteFile(path("run-1"), reportFrom(t, 0, "91"), 0o600))
	require.NoError(t, os.WriteFile(path("other"), reportFrom(t, 5, "95"), 0o600))
	m, _ := watching(t, path("run-*"))
	awaitMean(t, m, 91)

	// If run-1 were read again, its new content would count as another recording.
	before, err := os.Stat(path("run-1"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path("run-1"), reportFrom(t, 1, "99"), 0o600))
	require.NoError(t, os.Chtimes(path("run-1"), time.Time{}, before.ModTime()))
	writer, err := os.Create(path("run-2"))
	require.NoError(t, err)
	_, err = writer.Write(reportFrom(t, 1, "92"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path("run-3"), reportFrom(t, 2, "93"), 0o600))
	assert.Equal(t, 200*time.Millisecond, awaitMean(t, m, 93))

	require.NoError(t, writer.Close())
	require.NoError(t, os.Remove(path("run-3")))
	assert.Equal(t, 300*time.Millisecond, awaitMean(t, m, 92))
}

func TestOnlyAWholeAndLaterExportStandsInForItsReport(t *testing.T) {
	t.Parallel()
	export, recorded := reportFrom(t, 0, "91"), time.Now().Add(-time.Hour)
	listed := func(export []byte, exported time.Time) (names []string) {
		dir := t.TempDir()
		write := func(name string, content []byte, at time.Time) {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
			require.NoError(t, os.Chtimes(filepath.Join(dir, name), at, at))
		}
		write("run.nsys-rep", []byte("NVIDIA Tegra Profiler Report"), recorded)
		write("run.sqlite", export, exported)
		files, _, err := input.ListProfiles(dir)
		require.NoError(t, err)
		for _, file := range files {
			names = append(names, file.Name())
		}
		return names
	}
	assert.Equal(t, []string{"run.sqlite"}, listed(export, recorded.Add(time.Minute)))
	assert.Equal(t, []string{"run.sqlite", "run.nsys-rep"}, listed(export, recorded.Add(-time.Minute)))
	assert.Equal(t, []string{"run.nsys-rep", "run.sqlite"}, listed(export[:len(export)/2], recorded.Add(time.Minute)))
}

func TestRanksWithTheSameIndexStayApartAndATraceIsReadOnceWhole(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	traceOf := func(process kinetotest.Process) []byte {
		content, err := os.ReadFile(kinetotest.New(t, process).Train(kinetotest.Training{Steps: 5, Kernels: 10}).Done())
		require.NoError(t, err)
		return content
	}
	write := func(name string, content []byte) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	write("config.json", []byte(`{"lr": 0.1}`))
	m, logs := watching(t, dir)
	awaitIDs := func(want ...string) {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			var ids []string
			for _, source := range m.Snapshot() {
				for _, g := range source.GPUs {
					ids = append(ids, g.Device.ID())
				}
			}
			assert.ElementsMatch(c, want, ids)
		}, time.Minute, 20*time.Millisecond)
	}
	require.Eventually(t, func() bool { return len(m.Snapshot()) == 1 }, time.Minute, 20*time.Millisecond)

	late := traceOf(kinetotest.Process{Rank: 1, Ranks: 16, Host: "node1"})
	write("late.json.tmp", late[:len(late)/2])
	write("alone.json", traceOf(kinetotest.Process{Ranks: 1}))
	write("rank0.json", traceOf(kinetotest.Process{Ranks: 16}))
	write("rank8.json", traceOf(kinetotest.Process{Rank: 8, Ranks: 16}))
	awaitIDs("gpu-0", "rank-0/gpu-0", "rank-8/gpu-0")

	write("late.json.tmp", late)
	require.NoError(t, os.Rename(filepath.Join(dir, "late.json.tmp"), filepath.Join(dir, "late.json")))
	awaitIDs("gpu-0", "rank-0/gpu-0", "rank-8/gpu-0", "node1/rank-1/gpu-0")
	assert.Zero(t, logs.FilterMessage("A report cannot be read").Len())
}
