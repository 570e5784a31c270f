package kineto

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

func TestCorpusAgreesWithItsManifest(t *testing.T) {
	refused := map[string]string{"cpu-only.json.gz": "holds no GPU activity", "rocm.json.gz": "not NVIDIA's"}
	for _, row := range testtools.Table(t, "traces", "MANIFEST.tsv") {
		if !strings.HasPrefix(row["format"], "PyTorch") {
			continue
		}
		t.Run(row["file"], func(t *testing.T) {
			file, err := os.Open(testtools.Corpus(t, "traces", row["file"]))
			require.NoError(t, err)
			defer file.Close()
			recording, err := Read(file)
			if reason, ok := refused[row["file"]]; ok {
				require.ErrorContains(t, err, reason)
				return
			}
			require.NoError(t, err)
			require.Len(t, recording.Tracks, 1)
			track := recording.Tracks[0]
			assert.True(t, recording.Dated)
			assert.Equal(t, row["gpu"], track.Device.Name)
			assert.NotRegexp(t, "invalid|cut off|no valid time", strings.Join(recording.Notes, " "))
			if _, rank, ok := strings.Cut(row["format"], "ranks: rank "); ok {
				assert.Equal(t, rank, strconv.Itoa(*track.Trace.Rank)+" of "+strconv.Itoa(track.Trace.Ranks))
			}
			idle, err := strconv.ParseFloat(row["idle_pct"], 64)
			require.NoError(t, err)
			assert.InDelta(t, idle, 100*track.Trace.Division.Gaps.Seconds()/track.Trace.Span.Seconds(), 2, track.Trace.Extent)
		})
	}
}
