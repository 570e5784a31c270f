package monitor

import (
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/source/smilog"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

// replayed plays a log for ten simulated minutes, and returns its first and last snapshots.
func replayed(t *testing.T, config ReplayConfig) (first, last Source) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		m := Start(Config{Window: diagnose.DefaultWindow, Replay: &config}, zap.NewNop())
		synctest.Wait()
		require.Len(t, m.Snapshot(), 1, "the first verdict must not take a window to come")
		first = m.Snapshot()[0]
		time.Sleep(10 * time.Minute)
		last = m.Snapshot()[0]
		require.NoError(t, m.Stop(t.Context()))
	})
	return first, last
}

func TestAReplayCountsRealTimeAtAnyRate(t *testing.T) {
	log := "utilization.gpu [%], utilization.memory [%]\n" + strings.Repeat("99 %, 95 %\n", 20)
	for _, interval := range []time.Duration{time.Millisecond, 100 * time.Millisecond, 2 * time.Second, 30 * time.Minute} {
		first, last := replayed(t, ReplayConfig{testtools.WriteFile(t, "log", log), smilog.Options{Interval: interval}})
		assert.Equal(t, diagnose.MemoryBandwidthBound, first.GPUs[0].Verdict, interval)
		assert.InDelta(t, 600, last.GPUs[0].Time[diagnose.MemoryBandwidthBound].Seconds(), 6, interval)
	}
}

// The live rules and those for a whole recording are two paths to one answer.
func TestAReplayOfARealLogSpendsItsWorkUnderTheLabel(t *testing.T) {
	for _, row := range testtools.Table(t, "smi", "MANIFEST.tsv") {
		if row["verdict"] == "" {
			continue
		}
		t.Run(row["file"], func(t *testing.T) {
			config := ReplayConfig{Path: testtools.Corpus(t, "smi", row["file"])}
			config.PowerLimit, _ = strconv.ParseFloat(row["power_limit_w"], 64)
			if row["columns"] != "" {
				config.Columns = strings.Split(row["columns"], ",")
			}
			_, last := replayed(t, config)
			spent, lead := last.GPUs[len(last.GPUs)-1].Time, diagnose.Idle
			for _, verdict := range diagnose.Verdicts[1:] {
				if spent[verdict] > 0 && (lead == diagnose.Idle || spent[verdict] > spent[lead]) {
					lead = verdict
				}
			}
			assert.Contains(t, strings.Split(row["verdict"]+","+row["also_ok"], ","), string(lead), spent)
		})
	}
}
