package nsys

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/testsupport/nsystest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

// These tests run the real nsys. Where it would need a GPU, a stand-in adds the counters.

var defaults = Options{Means: ParseSelector(DefaultMetrics)}

func captureOf(command ...string) Capture {
	return Capture{Command: command, Devices: "all", Frequency: 99}
}

// standIn also checks, at the test's end, that no temporary file or process is left.
func standIn(t *testing.T) (*nsystest.StandIn, Tool) {
	t.Helper()
	s, temporary := nsystest.NewStandIn(t, nsystest.Steady(t, 98, 10, 85)), filepath.Join(t.TempDir(), "100%p")
	require.NoError(t, os.Mkdir(temporary, 0o700))
	t.Setenv("TMPDIR", temporary)
	t.Cleanup(func() {
		left, err := os.ReadDir(temporary)
		require.NoError(t, err)
		assert.Empty(t, left)
		environments, _ := filepath.Glob("/proc/[0-9]*/environ")
		for _, path := range environments {
			environment, _ := os.ReadFile(path)
			assert.False(t, strings.Contains(string(environment), "TMPDIR="+temporary), "%s lives on", path)
		}
	})
	return s, Tool{Path: s.Path, Timeout: 2 * time.Minute}
}

func TestACommandIsProfiledAndItsReportKeptPrivate(t *testing.T) {
	s, tool := standIn(t)
	t.Setenv("JOB_SETTING", "kept")
	out := filepath.Join(t.TempDir(), "out")
	capture := captureOf("sh", "-c", `echo "$1 $JOB_SETTING" > "$0"`, out, "two words")
	capture.Output = out
	require.NoError(t, os.WriteFile(out+".sqlite", nil, 0o644))

	report, err := tool.Profile(t.Context(), capture, defaults)
	require.NoError(t, err)
	require.NoError(t, report.Warning)
	assert.InDelta(t, 98, report.Means[0].Value, 0)
	assert.Equal(t, "two words kept\n", string(contentOf(t, out)))
	assert.Subset(t, s.Calls("profile")[0], []string{"--gpu-metrics-devices=all", "--gpu-metrics-frequency=99"})
	for suffix, form := range map[string]Form{".nsys-rep": Native, ".sqlite": Export} {
		info, head, err := readHead(out + suffix)
		require.NoError(t, err)
		assert.Equal(t, form, FormOf(head))
		assert.Equal(t, os.FileMode(0o600), info.Mode())
	}
}

func TestWithNoCommandTheGPUIsSampledWithNoSecrets(t *testing.T) {
	_, tool := standIn(t)
	t.Setenv("TOKEN", "hunter2")
	capture := captureOf()
	capture.Duration, capture.Output = 200*ms, filepath.Join(t.TempDir(), "out")
	_, err := tool.Profile(t.Context(), capture, defaults)
	require.NoError(t, err)
	export := string(contentOf(t, capture.Output+".sqlite"))
	assert.True(t, strings.Contains(export, "GPUWHY_RUN"), "nsys stores the environment")
	assert.False(t, strings.Contains(export, "hunter2"))
}

func TestATroubleThatLeavesAGoodReportIsAWarning(t *testing.T) {
	_, tool := standIn(t)
	capture := captureOf("sh", "-c", "exit 3")
	capture.Output = filepath.Join(t.TempDir(), "missing", "out")
	report, err := tool.Profile(t.Context(), capture, defaults)
	require.NoError(t, err)
	assert.ErrorContains(t, report.Warning, "exit status 3")
	assert.ErrorContains(t, report.Warning, "cannot be kept")
}

func TestDurationEndsACommandWithAGoodReport(t *testing.T) {
	_, tool := standIn(t)
	capture := captureOf("sleep", "600")
	capture.Duration = 500 * ms
	report, err := tool.Profile(t.Context(), capture, defaults)
	require.NoError(t, err)
	assert.NoError(t, report.Warning)
}

func TestACancelledRunLeavesNoChild(t *testing.T) {
	_, tool := standIn(t)
	pidFile := filepath.Join(t.TempDir(), "pid")
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		assert.Eventually(t, func() bool { _, err := os.Stat(pidFile); return err == nil }, time.Minute, 20*ms)
	}()
	// It ignores SIGTERM, and its child drops the mark.
	_, err := tool.Profile(ctx, captureOf("sh", "-c", `trap '' TERM; env -i TMPDIR="$TMPDIR" sleep 600 & echo $$ > "$0.new"; mv "$0.new" "$0"; wait`, pidFile), defaults)
	require.ErrorIs(t, err, context.Canceled)
	semaphores, _ := filepath.Glob("/dev/shm/sem.NSys-process_waiter-" + strings.TrimSpace(string(contentOf(t, pidFile))) + "-*")
	assert.Empty(t, semaphores)
}

func TestARunIsBounded(t *testing.T) {
	_, tool := standIn(t)
	tool.MaxBytes = 4 << 20
	_, err := tool.Profile(t.Context(), captureOf("sh", "-c", "head -c 9000000 /dev/zero; sleep 600"), defaults)
	require.ErrorContains(t, err, "outgrew 4 MiB")
	tool.Timeout = time.Second
	_, err = tool.Profile(t.Context(), captureOf("sleep", "600"), defaults)
	assert.ErrorContains(t, err, "did not end within 1s")
}

func TestTheRealNsysRefusalsAreNamed(t *testing.T) {
	if _, err := os.Stat("/dev/nvidiactl"); err == nil {
		testtools.Skip(t, "needs a machine with no GPU")
	}
	_, withGPU := standIn(t)
	for devices, cause := range map[string]string{"all": "it found no GPU", "0": "names a GPU that it does not know", "none": "holds neither GPU metrics"} {
		capture := captureOf("true")
		capture.Devices = devices
		_, err := Tool{}.Profile(t.Context(), capture, defaults)
		assert.ErrorContains(t, err, cause)
	}
	_, err := withGPU.Profile(t.Context(), captureOf("no-such-program"), defaults)
	require.ErrorContains(t, err, "the command to profile was not found")
	_, err = Tool{Path: "/no/nsys"}.Profile(t.Context(), captureOf("true"), defaults)
	assert.ErrorContains(t, err, "install Nsight Systems")
}

// A GPU is needed to provoke these, so the words are checked against the program itself.
func TestRefusalsThatNeedAGPUAreNamed(t *testing.T) {
	s, tool := standIn(t)
	program := string(contentOf(t, testtools.Program(t, "nsys")))
	for words, remedy := range map[string]string{
		"Insufficient privilege, see https://developer.nvidia.com/ERR_NVGPUCTRPERM": "NVreg_RestrictProfilingToAdminUsers=0",
		"Already under profiling":  "dcgmi profile --pause",
		"database or disk is full": "the disk is full",
	} {
		if !strings.Contains(words, "disk") {
			assert.True(t, strings.Contains(program, words), words)
			words = "None of the installed GPUs are supported:\n\tGA100 - " + words
		}
		s.Refuse(words)
		_, err := tool.Profile(t.Context(), captureOf("true"), defaults)
		assert.ErrorContains(t, err, remedy)
		assert.ErrorIs(t, err, ErrTool)
	}
}

func TestEveryFlagIsInTheRealHelp(t *testing.T) {
	help, err := exec.Command(testtools.Program(t, "nsys"), "profile", "--help").Output()
	require.NoError(t, err)
	capture := Capture{Command: []string{"true"}, Duration: time.Second, MetricSet: "ga100"}
	for _, argument := range capture.arguments("base", false) {
		if flag, _, ok := strings.Cut(argument, "="); ok {
			assert.True(t, strings.Contains(string(help), flag+"="), flag)
		}
	}
	assert.Equal(t, "--gpu-metrics-device=", capture.arguments("base", true)[1])
}

const annotated = `#include <nvtx3/nvToolsExt.h>
#include <unistd.h>
int main(void) {
	for (int i = 0; i < 3; i++) { nvtxRangePushA("load batch"); usleep(2000); nvtxRangePop(); }
}`

func TestANativeReportIsConvertedWithItsNVTXRanges(t *testing.T) {
	installed, err := filepath.EvalSymlinks(testtools.Program(t, "nsys"))
	require.NoError(t, err)
	program := filepath.Join(t.TempDir(), "annotated")
	output, err := exec.Command("cc", "-I", filepath.Join(filepath.Dir(installed), "nvtx", "include"), "-o", program,
		testtools.WriteFile(t, "annotated.c", annotated), "-ldl").CombinedOutput()
	require.NoError(t, err, string(output))
	recorded := nsystest.Record(t, program)
	_, tool := standIn(t)

	r, err := tool.start(t.Context())
	require.NoError(t, err)
	defer r.end()
	export, err := r.export(recorded, "--tables", tablesRead)
	require.NoError(t, err)
	traced := readAll(t, nsystest.Open(t, export).Kernels("gemm", 1, nsystest.Repeat{Took: ms}).Done()).Tracks
	require.Len(t, traced[0].Trace.Ranges, 1)
	assert.Equal(t, []any{"load batch", 3}, []any{traced[0].Trace.Ranges[0].Name, traced[0].Trace.Ranges[0].Count})
	assert.GreaterOrEqual(t, traced[0].Trace.Ranges[0].Time, 6*ms)
}

func TestANativeReportIsReadByItsContentAndLeftAlone(t *testing.T) {
	content := string(contentOf(t, nsystest.Record(t, "true")))
	_, tool := standIn(t)
	for _, name := range []string{"a.nsys-rep", "a.qdrep", "-a b"} {
		path := testtools.WriteFile(t, name, content)
		report, err := tool.Read(t.Context(), path, defaults)
		require.NoError(t, err, name)
		assert.InDelta(t, 98, report.Means[0].Value, 0)
		beside, _ := os.ReadDir(filepath.Dir(path))
		assert.Len(t, beside, 1)
	}
	_, err := tool.Read(t.Context(), testtools.WriteFile(t, "cut", content[:len(content)/2]), defaults)
	require.ErrorContains(t, err, "cut off or damaged")
	assert.False(t, errors.Is(err, ErrTool), "trying again cannot help")
	_, err = Tool{}.Read(t.Context(), testtools.WriteFile(t, "cpu", content), defaults)
	assert.ErrorContains(t, err, "neither GPU metrics nor a CUDA trace")
}
