package history

import (
	"bytes"
	"database/sql"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/diagnose/drift"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

var cardA = gpu.Device{UUID: "GPU-a", Name: "Synthetic A"}

func newPath(tb testing.TB) string { return filepath.Join(tb.TempDir(), "history.sqlite") }

func opened(tb testing.TB, path string) *Store {
	tb.Helper()
	s, err := Open(tb.Context(), path)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, s.Close()) })
	return s
}

func all(tb testing.TB, s *Store) []GPU {
	tb.Helper()
	gpus, err := s.Read(tb.Context(), Query{})
	require.NoError(tb, err)
	return gpus
}

func execute(t *testing.T, path, statements string) {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Exec(statements)
	require.NoError(t, err)
}

func entry(device gpu.Device, at time.Time, temperature, corrected float64) Entry {
	s := gpu.Sample{Time: at}
	s.SetReasons(0)
	for r, value := range map[gpu.Reading]float64{gpu.Busy: 99.5, gpu.MemoryBusy: 40.5, gpu.Power: 300.5, gpu.SMClock: 1900.5,
		gpu.Temperature: temperature, gpu.ECCCorrected: corrected, gpu.ECCUncorrected: 0} {
		s.Set(r, value)
	}
	return Entry{at, device, []gpu.Sample{s}, diagnose.Assessment{Diagnosis: diagnose.Diagnosis{Verdict: diagnose.ComputeBound}, Health: &diagnose.Health{Score: 100}}}
}

func TestDefaultPath(t *testing.T) {
	for _, test := range [][4]string{
		{"/a/h.db", "/state", "/home", "/a/h.db"}, {"off", "/state", "/home", Off}, {"", "/state", "/home", "/state/gpuwhy/history.sqlite"},
		{"", "relative", "/home", "/home/.local/state/gpuwhy/history.sqlite"}, {"", "", "", Off},
	} {
		t.Setenv("GPUWHY_HISTORY", test[0])
		t.Setenv("XDG_STATE_HOME", test[1])
		t.Setenv("HOME", test[2])
		assert.Equal(t, test[3], DefaultPath())
	}
}

func TestAGPUIsKnownByItsUUID(t *testing.T) {
	s, now := opened(t, filepath.Join(t.TempDir(), "new ?#% folder", "h.sqlite")), time.Now()
	moved, other := cardA, gpu.Device{UUID: "GPU-b", Name: "B\x1b[2J"}
	moved.Index = 3
	require.NoError(t, s.Add(t.Context(), entry(cardA, now.Add(-time.Hour), 60, 0), entry(moved, now, 70, 2), Entry{Time: now, Device: other},
		entry(gpu.Device{UUID: "MIG-a", Instance: "1/0"}, now, 1, 0), entry(gpu.Device{}, now, 1, 0)))
	require.NoError(t, s.AddScores(t.Context(), Scores{Time: now, Device: moved, PowerLimit: math.NaN(), Values: []Score{{"fp32", 50, "TFLOPS"}, {"memory_copy", math.NaN(), "GB/s"}}}))
	gpus := all(t, s)
	require.Len(t, gpus, 2)
	assert.Equal(t, Period{From: gpus[0].From, To: gpus[0].From, Entries: 1, Faults: []string{}}, gpus[0].Period, "what was not read is absent")
	assert.Equal(t, 3, gpus[1].Index)
	assert.Equal(t, &Range{60, 65, 70}, gpus[1].Temperature)
	assert.Equal(t, &Errors{new(2.0), new(0.0)}, gpus[1].NewErrors)
	assert.Len(t, gpus[1].Scores, 1)
	assert.NotContains(t, Text(gpus), "\x1b")

	gpus, err := s.Read(t.Context(), Query{GPUs: []int{3}, Since: now.Add(-time.Minute)})
	require.NoError(t, err)
	require.Len(t, gpus, 1)
	assert.Equal(t, 1, gpus[0].Entries)
	assert.Equal(t, new(2.0), gpus[0].NewErrors.Corrected, "counted from the entry before")
}

func TestReadingMakesNoFile(t *testing.T) {
	path := newPath(t)
	_, err := OpenExisting(t.Context(), path)
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.NoFileExists(t, path)
}

func version1(t *testing.T) string {
	statements, err := os.ReadFile("testdata/version1.sql")
	require.NoError(t, err)
	path := newPath(t)
	execute(t, path, "BEGIN;"+string(statements)+"COMMIT")
	return path
}

func TestVersion1OpensWhole(t *testing.T) {
	s := opened(t, version1(t))
	gpus := all(t, s)
	require.Len(t, gpus, 2)
	a, lost := gpus[0], gpus[1]
	assert.Equal(t, []any{1, "GPU-synthetic-a", "Synthetic A", true, 7, 61, 6}, []any{a.Index, *a.UUID, a.Name, a.Imported, a.Entries, a.Samples, len(a.Scores)})
	at := time.UnixMilli(1767700800000)
	assert.Equal(t, Period{&at, &at, 1, 10, &Range{40, 40, 40}, &Range{69, 70, 72}, &Range{97, 99, 100}, new(301.0), new(1700.0), new(20.0),
		&Errors{new(1.0), new(1.0)}, new("compute_bound"), []string{"ecc_uncorrected"}}, a.Days[6])
	require.Len(t, a.Checks, 4)
	for _, check := range a.Checks {
		assert.Equal(t, drift.Degraded, check.Status, check.Name)
	}
	assert.Equal(t, &Range{}, lost.Health)
	assert.Nil(t, lost.Temperature)
	for line := range strings.Lines(Text(gpus)) {
		assert.LessOrEqual(t, len(line), 81, line)
	}

	s.now = func() time.Time { return at.Add(2 * day) }
	require.NoError(t, s.Add(t.Context(), entry(gpu.Device{UUID: *a.UUID}, s.now(), 70, 5)))
	assert.Equal(t, 8, all(t, s)[0].Entries)
}

func folder(t *testing.T, path string) map[string]string {
	files := map[string]string{}
	names, err := filepath.Glob(path + "*")
	require.NoError(t, err)
	for _, name := range names {
		content, err := os.ReadFile(name)
		require.NoError(t, err)
		files[name] = string(content)
	}
	return files
}

func TestARefusedFileIsLeftUntouched(t *testing.T) {
	const page = 4096
	run := func(statements string) func(*testing.T, string) {
		return func(t *testing.T, path string) { execute(t, path, statements) }
	}
	edit := func(change func([]byte) []byte) func(*testing.T, string) {
		return func(t *testing.T, path string) {
			require.NoError(t, os.WriteFile(path, change([]byte(folder(t, path)[path])), 0o600))
		}
	}
	for name, test := range map[string]struct {
		spoil func(*testing.T, string)
		want  error
	}{
		"newer":           {run("PRAGMA user_version = 2"), ErrNewer},
		"foreign":         {run("PRAGMA application_id = 0"), ErrForeign},
		"text":            {edit(func([]byte) []byte { return []byte("notes\n") }), ErrForeign},
		"a table is gone": {run("DROP TABLE scores"), ErrDamaged},
		"cut short":       {edit(func(b []byte) []byte { return b[:len(b)-page] }), ErrDamaged},
		"a page of junk":  {edit(func(b []byte) []byte { copy(b[4*page:], bytes.Repeat([]byte{0xa5}, page)); return b }), ErrDamaged},
		"foreign, with a log to replay": {func(t *testing.T, path string) {
			source := newPath(t)
			db, err := sql.Open("sqlite", source)
			require.NoError(t, err)
			defer db.Close()
			_, err = db.Exec("PRAGMA journal_mode = WAL; CREATE TABLE theirs (x)")
			require.NoError(t, err)
			for _, suffix := range []string{"", "-wal"} {
				require.NoError(t, os.WriteFile(path+suffix, []byte(folder(t, source)[source+suffix]), 0o600))
			}
		}, ErrForeign},
	} {
		t.Run(name, func(t *testing.T) {
			path := version1(t)
			test.spoil(t, path)
			before := folder(t, path)
			_, err := Open(t.Context(), path)
			assert.ErrorIs(t, err, test.want)
			_, err = OpenExisting(t.Context(), path)
			assert.ErrorIs(t, err, test.want)
			assert.Equal(t, before, folder(t, path))
		})
	}
}

func TestAFileUpgradedWhileOpenIsNotWritten(t *testing.T) {
	path := newPath(t)
	s := opened(t, path)
	execute(t, path, "PRAGMA user_version = 2")
	before := folder(t, path)
	assert.ErrorIs(t, s.Add(t.Context(), entry(cardA, time.Now(), 60, 0)), ErrNewer)
	assert.Equal(t, before, folder(t, path))
}
