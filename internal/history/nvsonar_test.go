package history

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

func line(at time.Time) string {
	return fmt.Sprintf(`{"timestamp": %d.25, "gpu_index": 0, "gpu_name": "Synthetic A", "gpu_utilization": 99, "memory_utilization": 40, "memory_used_pct": 50.0, `+
		`"temperature": 60, "power_usage": 300.0, "gpu_clock": 1900, "max_gpu_clock": 1980, "clock_reduction_pct": 4.0, "bottleneck": "compute_bound", `+
		`"ecc_correctable": 0, "ecc_uncorrectable": 0, "pcie_degraded": false, "throttled": true}`+"\n", at.Unix())
}

func imported(t *testing.T, s *Store, content string) Imported {
	in, err := s.ImportNVSonar(t.Context(), []string{testtools.WriteFile(t, "gpu0.jsonl", content)})
	require.NoError(t, err)
	return in
}

func TestImportingTwiceAddsNothing(t *testing.T) {
	s, old := opened(t, newPath(t)), time.Now().Add(-30*day).Truncate(time.Hour)
	content := line(old.Add(-500*day)) + line(old) + line(old.Add(time.Minute)) + line(time.Now())
	assert.Equal(t, Imported{Files: 1, Added: 2, Pruned: 2}, imported(t, s, content))
	first := all(t, s)
	assert.Equal(t, Imported{Files: 1, Present: 2, Pruned: 2}, imported(t, s, "\ufeff"+strings.ReplaceAll(content, "\n", "\r\n\r\n")))
	assert.Equal(t, first, all(t, s))
	assert.Equal(t, []any{&Range{60, 60, 60}, new(100.0), (*Errors)(nil), (*Range)(nil)}, []any{first[0].Temperature, first[0].Throttled, first[0].ECC, first[0].Health})
}

func TestBadLinesAreCountedAndNamed(t *testing.T) {
	good := line(time.Now())
	with := func(from, to string) string { return strings.Replace(good, from, to, 1) }
	in := imported(t, opened(t, newPath(t)), good[:90]+"\n"+with(`: 60`, `: "hot"`)+with(`"gpu_index": 0,`, "")+with(".25", "000")+with(": 99", ": 990")+"[]\nnull\n"+
		with(`"temperature": 60`, `"temperature": null, "new": 1`)+strings.Repeat("x", 2*longestLine))
	assert.Equal(t, []int{1, 8}, []int{in.Added, in.Bad})
	want := []string{":1: it is not one whole", ":2: temperature cannot be a JSON string", ":3: it lacks", ":4: timestamp", ":5: gpu_utilization 990", "2 more bad lines", ":9: the rest"}
	require.Len(t, in.Problems, len(want))
	for i := range want {
		assert.Contains(t, in.Problems[i], want[i])
	}
}

func TestImportedEntriesGoToTheOneGPUThatFits(t *testing.T) {
	s, now := opened(t, newPath(t)), time.Now()
	imported(t, s, line(now.Add(-day)))
	assert.Nil(t, all(t, s)[0].UUID)

	require.NoError(t, s.Add(t.Context(), entry(cardA, now, 60, 0), entry(gpu.Device{Index: 1, UUID: "GPU-b", Name: cardA.Name}, now, 60, 0)))
	gpus := all(t, s)
	require.Len(t, gpus, 2)
	assert.Equal(t, []any{"GPU-a", 2, 1}, []any{*gpus[0].UUID, gpus[0].Entries, gpus[1].Entries})

	require.NoError(t, s.Add(t.Context(), entry(gpu.Device{UUID: "GPU-replacement", Name: cardA.Name}, now, 60, 0)))
	assert.Len(t, all(t, s), 4)
}
