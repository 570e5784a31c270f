package e2e

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/history"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

func storedGPUs(t *testing.T, path string, args ...string) (gpus []history.GPU) {
	t.Helper()
	r := gpuwhy(t, nil, append([]string{"history", "--json", "--history", path}, args...)...)
	require.Zero(t, r.exit, r.stderr)
	require.NoError(t, json.Unmarshal([]byte(r.stdout), &gpus))
	return gpus
}

func awaitEntries(t *testing.T, path string, count int) {
	t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(poll) {
		if gpus := storedGPUs(t, path); len(gpus) > 0 && gpus[0].Entries >= count {
			return
		}
	}
	t.Fatalf("%s never held %d entries", path, count)
}

func TestHistoryWithNothingToShow(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	r := gpuwhy(t, []string{"HOME=" + home, "GPUWHY_HISTORY="}, "history", "--gpu", "-1")
	assert.Equal(t, result{stdout: "No history for the last 7 days in " + home + "/.local/state/gpuwhy/history.sqlite.\ngpuwhy report, run and benchmark add to it.\n"}, r)
	assert.NoDirExists(t, filepath.Join(home, ".local"))
	assert.Equal(t, result{stdout: "[]\n"}, gpuwhy(t, nil, "history", "--json"))
	assert.Contains(t, gpuwhy(t, []string{"GPUWHY_HISTORY=off"}, "history").stdout, "The history is off")

	for args, exit := range map[string]int{
		"--days -1": 2, "--gpu x": 2, "extra": 2, "--import-nvsonar a b": 2, "--import-nvsonar --history off": 2,
		"--import-nvsonar": 1, "--import-nvsonar " + home: 1, "--history " + home: 1, "--history " + testtools.WriteFile(t, "notes", "mine"): 1,
	} {
		r := gpuwhy(t, nil, strings.Fields("history "+args)...)
		assert.Equal(t, exit, r.exit, args)
		assert.Regexp(t, `^Error: .*\n$`, r.stderr, args)
	}
}

func TestHistoryFindsDriftInNVSonarsFiles(t *testing.T) {
	t.Parallel()
	home, path := t.TempDir(), filepath.Join(t.TempDir(), "history.sqlite")
	folder := filepath.Join(home, ".nvsonar", "history")
	require.NoError(t, os.MkdirAll(folder, 0o755))
	for index := range 2 {
		var lines string
		for age := range 60 {
			lines += fmt.Sprintf(`{"timestamp": %d, "gpu_index": %d, "gpu_name": "Synthetic", "gpu_utilization": 99, "temperature": %d, "power_usage": 300}`+"\n",
				time.Now().Add(-time.Duration(24*age+2)*time.Hour).Unix(), index, 75-index*age/5)
		}
		require.NoError(t, os.WriteFile(filepath.Join(folder, fmt.Sprintf("gpu%d_2026-01-01.jsonl", index)), []byte(lines+strings.Repeat("{torn", index)), 0o600))
	}
	r := gpuwhy(t, []string{"HOME=" + home, "GPUWHY_HISTORY=" + path}, "history", "--import-nvsonar")
	require.Zero(t, r.exit, r.stderr)
	assert.Contains(t, r.stderr, "gpu1_2026-01-01.jsonl:61: ")
	assert.Contains(t, r.stderr, "120 added, 0 already there, 0 left out by the retention, 1 bad")
	assert.Contains(t, r.stdout, "GPU 0 (Synthetic): steady where")
	assert.Contains(t, r.stdout, "GPU 1 (Synthetic): degraded")
	assert.Contains(t, r.stdout, "7 in 7 entries")

	for _, flag := range [][]string{{"--import-nvsonar", folder}, {"--import-nvsonar=" + folder}} {
		gpus := storedGPUs(t, path, append(flag, "--gpu", "1", "--days", "90")...)
		require.Len(t, gpus, 1)
		assert.Equal(t, []int{1, 60}, []int{gpus[0].Index, gpus[0].Entries})
	}
}

func withHistory(path, interval string) string {
	return fmt.Sprintf(`{receivers: {nvidia_gpu: {history: {path: %q, interval: %s}}}}`, path, interval)
}

func TestTheReceiverStoresOnlyLiveGPUsAndWritesAtExit(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "history.sqlite")
	c := startCollector(t, append(standin.New(t, standin.Scenario(t, "h100")).Env(), "REPLAY="+inRepo(t, "testdata/synthetic.csv")), withHistory(path, "1h"))
	c.await(1, "gpuwhy_source_up", "source=replay")
	s := c.await(100, "gpuwhy_health_score", "source=nvml")
	require.Zero(t, c.stop())
	gpus := storedGPUs(t, path)
	require.Len(t, gpus, 1)
	assert.Equal(t, labelsOf(s.series("gpuwhy_health_score", "source=nvml")[0])["hw_id"], *gpus[0].UUID)
	assert.Equal(t, []any{1, 100.0, 64.0}, []any{gpus[0].Entries, gpus[0].Health.Min, gpus[0].Temperature.Mean})
}

func TestATroubledHistorySilencesNothing(t *testing.T) {
	t.Parallel()
	path := testtools.WriteFile(t, "history.sqlite", "someone's notes")
	c := startCollector(t, standin.New(t, standin.Scenario(t, "h100")).Env(), withHistory(path, "1s"))
	const sampled = "gpuwhy_bottleneck_time_seconds_total"
	samplePast := func(seconds float64) {
		c.until(func(t *assert.CollectT, s scrape) { assert.Greater(t, s.sum(sampled), seconds) })
	}
	samplePast(3.5)
	assert.Equal(t, 1, strings.Count(c.log(), "The history cannot be written"))
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "someone's notes", string(content))

	require.NoError(t, os.Remove(path))
	c.awaitLog("The history is written again")
	awaitEntries(t, path, 2)

	// Sampling and scrapes go on while another process holds the lock.
	db, err := sql.Open("sqlite", path+"?_txlock=exclusive&_pragma=busy_timeout(60000)")
	require.NoError(t, err)
	defer db.Close()
	before := storedGPUs(t, path)[0].Entries
	lock, err := db.Begin()
	require.NoError(t, err)
	samplePast(c.scrape(t).sum(sampled) + 3)
	require.NoError(t, lock.Rollback())
	awaitEntries(t, path, before+2)
}
