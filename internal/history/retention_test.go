package history

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/diagnose/drift"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// writeOn makes an empty write so many days from now.
func writeOn(tb testing.TB, s *Store, days ...int) {
	for _, d := range days {
		s.now = func() time.Time { return time.Now().Add(time.Duration(d) * (day + time.Second)) }
		require.NoError(tb, s.Add(tb.Context()))
	}
}

func TestThinningKeepsFaultsAndErrors(t *testing.T) {
	s, hour := opened(t, newPath(t)), time.Now().Add(-20*day).Truncate(time.Hour)
	var entries []Entry
	for i, corrected := range []float64{0, 0, 0, 0, 2, 5, 0, 0, 6, 7, 8, 8} {
		entries = append(entries, entry(cardA, hour.Add(time.Duration(i)*time.Minute), 60, corrected), entry(cardA, time.Now().Add(-time.Duration(i)*time.Minute), 60, 8))
	}
	entries[4].Assessment.Health.Score = 45
	require.NoError(t, s.Add(t.Context(), entries...))
	for _, d := range []int{1, 2} {
		writeOn(t, s, d)
		g := all(t, s)[0]
		assert.Equal(t, 5+12, g.Entries)
		assert.InDelta(t, 45, g.Health.Min, 0)
		assert.Equal(t, new(13.0), g.NewErrors.Corrected)
	}
}

func TestEveryWriterKeepsToTheRetention(t *testing.T) {
	path, now := newPath(t), time.Now()
	s := opened(t, path)
	require.NoError(t, s.SetRetention(t.Context(), 1000*day))
	require.NoError(t, s.Add(t.Context(), entry(cardA, now.Add(-900*day), 60, 0), entry(cardA, now.Add(-1100*day), 60, 0)))
	require.NoError(t, s.AddScores(t.Context(), Scores{Time: now.Add(-1100 * day), Device: gpu.Device{UUID: "GPU-gone"}, Values: []Score{{"fp32", 1, "TFLOPS"}}}))
	writeOn(t, opened(t, path), 1, 5000, 2) // the clock is wrong once
	gpus := all(t, s)
	require.Len(t, gpus, 1)
	assert.Equal(t, 1, gpus[0].Entries)
	writeOn(t, s, 101, 102)
	assert.Empty(t, all(t, s))
}

func TestAFullFileGivesUpDetailBeforeReach(t *testing.T) {
	path, now := newPath(t), time.Now()
	s := opened(t, path)
	var entries []Entry
	for d := 300; d > 0; d-- {
		entries = append(entries, entry(cardA, now.Add(-time.Duration(d)*day), 70-float64(d)/30, 0))
	}
	for i := range 3000 {
		entries = append(entries, entry(cardA, now.Add(-time.Duration(i)*time.Second), 70, 0))
	}
	fill := func(limit int64) GPU {
		execute(t, path, fmt.Sprint("UPDATE retention SET bytes = ", limit))
		require.NoError(t, s.Add(t.Context(), entries...))
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.LessOrEqual(t, info.Size(), limit)
		return all(t, s)[0]
	}
	g := fill(200 << 10)
	assert.WithinDuration(t, entries[0].Time, *g.From, time.Second)
	assert.Equal(t, drift.Degraded, g.Checks[0].Status)
	g = fill(56 << 10)
	assert.True(t, g.From.After(entries[0].Time))
	assert.WithinDuration(t, now, *g.To, time.Hour)
}

// BenchmarkFullHistory has eight GPUs for the whole retention, at the receiver's default interval.
func BenchmarkFullHistory(b *testing.B) {
	path, now := newPath(b), time.Now()
	s := opened(b, path)
	for i := range 8 {
		var entries []Entry
		for age, step := DefaultRetention, time.Hour; age > 0; age -= step {
			if age < wholeFor {
				step = 10 * time.Minute
			}
			entries = append(entries, entry(gpu.Device{Index: i, UUID: fmt.Sprint("GPU-", i)}, now.Add(-age), 60.5, 0))
		}
		require.NoError(b, s.Add(b.Context(), entries...))
	}
	b.Run("OpenAndAdd", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, opened(b, path).Add(b.Context(), entry(cardA, time.Now(), 60, 0)))
		}
		info, err := os.Stat(path)
		require.NoError(b, err)
		b.ReportMetric(float64(info.Size())/(1<<20), "MiB")
	})
	b.Run("Read", func(b *testing.B) {
		for b.Loop() {
			all(b, s)
		}
	})
}
