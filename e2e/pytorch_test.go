package e2e

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gpuwhy/gpuwhy/internal/report"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/standin"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

// The job adds its own memory, process and utilisation.
const cardForPyTorch = `
driver 570.133.20
cuda 12080
name NVIDIA A100-SXM4-80GB (simulated)
busy 0
memory_busy 30
memory_total 81920
memory_used 4
power 320
power_limit 400
temperature 60
sm_clock 1410
max_sm_clock 1410
reasons 0
`

// train runs testdata/train.py under gpuwhy run, and returns the report on its GPU and the recording.
func train(t *testing.T, args ...string) (report.GPU, string) {
	t.Helper()
	python := os.Getenv("GPUWHY_PYTORCH")
	if python == "" || runtime.NumCPU() < 2 {
		testtools.Missing(t, "two cores, and GPUWHY_PYTORCH naming a Python that has PyTorch")
	}
	dir := t.TempDir()
	output, recording := filepath.Join(dir, "report.json"), filepath.Join(dir, "run.csv")
	variables := append(standin.New(t, cardForPyTorch).Env(), "PYTHONPATH="+inRepo(t, "python"), "PYTHONDONTWRITEBYTECODE=1")
	r := gpuwhy(t, variables, append([]string{
		"run", "--json", "--output", output, "--record", recording, "--interval=125ms", "--kernel-log=", "--", python, inRepo(t, "e2e/testdata/train.py"),
	}, args...)...)
	require.Zero(t, r.exit, r.stderr)
	text, err := os.ReadFile(output)
	require.NoError(t, err)
	var job struct{ GPUs []report.GPU }
	require.NoError(t, json.Unmarshal(text, &job))
	require.Len(t, job.GPUs, 1)
	return job.GPUs[0], recording
}

// crowdACore keeps two other processes busy on one core until the test ends, and returns the core.
func crowdACore(t *testing.T) string {
	t.Helper()
	var allowed, one unix.CPUSet
	require.NoError(t, unix.SchedGetaffinity(0, &allowed))
	core := 0
	for !allowed.IsSet(core) {
		core++
	}
	one.Set(core)
	for range 2 {
		neighbour := exec.CommandContext(t.Context(), "sh", "-c", "while :; do :; done")
		require.NoError(t, neighbour.Start())
		t.Cleanup(func() { _ = neighbour.Wait() }) // it was killed
		require.NoError(t, unix.SchedSetaffinity(neighbour.Process.Pid, &one))
	}
	return strconv.Itoa(core)
}

// fileOnDisk is not in the temporary folder, which may be in memory.
func fileOnDisk(t *testing.T) string {
	t.Helper()
	data := make([]byte, 128<<20)
	_, _ = rand.Read(data) // it never fails
	path := filepath.Join(inRepo(t, "bin"), "test-data")
	file, err := os.Create(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.Remove(path)) })
	_, err = file.Write(data)
	require.NoError(t, cmp.Or(err, file.Sync(), file.Close()))
	return path
}

// TestAloneThePlantedCauseIsNamed repeats each job GPUWHY_RUNS times, and wants 95% of the causes right.
// One miss is allowed however few the runs, since another program on the machine can be a true cause.
func TestAloneThePlantedCauseIsNamed(t *testing.T) {
	repeats, _ := strconv.Atoi(os.Getenv("GPUWHY_RUNS")) // unset is 0
	var runs int
	var misses []string
	for cause, plant := range map[string]func(*testing.T) []string{
		"workers_cpu":    func(*testing.T) []string { return nil },
		"main_thread":    func(*testing.T) []string { return []string{"--workers=0"} },
		"asleep":         func(*testing.T) []string { return []string{"--loading=sleep"} },
		"cpu_contention": func(t *testing.T) []string { return []string{"--load-seconds=0.1", "--core=" + crowdACore(t)} },
		"storage":        func(t *testing.T) []string { return []string{"--loading=read", "--data=" + fileOnDisk(t)} },
		"none":           func(*testing.T) []string { return []string{"--load-seconds=0.01", "--kernel-seconds=0.3"} },
	} {
		t.Run(cause, func(t *testing.T) {
			args := plant(t)
			for range max(1, repeats) {
				g, _ := train(t, args...)
				if runs++; *cmp.Or(g.Analysis.Cause, new("none")) != cause {
					misses = append(misses, fmt.Sprintf("%s: %s: %s", cause, g.Analysis.Bottleneck, g.Analysis.Detail))
				}
			}
		})
	}
	t.Logf("%d of %d right; missed: %q", runs-len(misses), runs, misses)
	assert.LessOrEqual(t, len(misses), max(1, runs/20), misses)
}

func TestAloneFollowingTheAdviceSpeedsTheJobUp(t *testing.T) {
	slow, before := train(t, "--steps=30")
	require.NotEmpty(t, slow.Recommendations)
	advice := slow.Recommendations[0]
	workers := regexp.MustCompile(`num_workers=(\d+)`).FindStringSubmatch(advice.Actions[0])
	ceiling := regexp.MustCompile(`up to ([\d.]+) times as fast`).FindStringSubmatch(advice.Explanation)
	require.NotNil(t, workers, advice)
	require.NotNil(t, ceiling, advice)
	_, after := train(t, "--steps=30", "--workers="+workers[1])
	_, again := train(t, "--steps=30")

	speed := func(a, b string) report.Speed {
		var item struct{ Speed report.Speed }
		r := gpuwhy(t, nil, "compare", "--json", a, b)
		require.NoError(t, json.Unmarshal([]byte(r.stdout), &item), r.stderr)
		return item.Speed
	}
	gain := speed(before, after)
	require.Equal(t, "faster", gain.Change)
	most, err := strconv.ParseFloat(ceiling[1], 64)
	require.NoError(t, err)
	t.Logf("%.2f times as fast with %s workers, of at most %g", *gain.Ratio, workers[1], most)
	assert.LessOrEqual(t, *gain.Low, most)
	assert.Equal(t, "same", speed(before, again).Change)
}
