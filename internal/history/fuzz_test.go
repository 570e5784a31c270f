package history

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

func FuzzNVSonarsLine(f *testing.F) {
	now := time.Unix(2e9, 0)
	f.Add(line(now))
	f.Add(`{"timestamp":1e-9,"gpu_index":32767,"gpu_name":"\ud800 x","ecc_correctable":1.8e19,"temperature":null}`)
	f.Fuzz(func(t *testing.T, text string) {
		entry, err := parseLine([]byte(text), now)
		if err != nil {
			return
		}
		require.True(t, json.Valid([]byte(text)))
		require.WithinRange(t, entry.Time, time.Unix(0, 0), now.Add(day))
		require.LessOrEqual(t, len(entry.Device.Name), longestName)
		r := entry.row()
		require.NotEmpty(t, r.values())
	})
}

func TestTheImportNamesWhatIsPastItsLimits(t *testing.T) {
	s, good := opened(t, newPath(t)), line(time.Now())
	for cause, content := range map[string]string{
		"longer than 128 bytes": strings.Replace(good, "Synthetic A", strings.Repeat("x", longestName+1), 1),
		"longer than 1 MiB":     strings.Repeat("x", longestLine+1),
		"end with CR alone":     strings.ReplaceAll(good+good, "\n", "\r"),
	} {
		assert.Contains(t, fmt.Sprint(imported(t, s, content).Problems), cause)
	}
	var many strings.Builder
	for i := range mostImportedGPUs + 1 {
		many.WriteString(strings.Replace(good, "Synthetic A", fmt.Sprint(i), 1))
	}
	_, err := s.ImportNVSonar(t.Context(), []string{testtools.WriteFile(t, "gpu0.jsonl", many.String())})
	assert.ErrorContains(t, err, ":1025: the files name more than 1024 GPUs")
}
