package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/source/kineto"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/corpus"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/kinetotest"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/testtools"
)

var matrixProduct = regexp.MustCompile(`"name": "aten::(?:add)?mm",\s*("pid": \d+,\s*"tid": \d+,\s*"ts": ([\d.]+)),`)

// withKernels gives each matrix product of a trace a launch call and a kernel, as a GPU would have.
func withKernels(t *testing.T, trace string) string {
	products := matrixProduct.FindAllStringSubmatch(trace, -1)
	require.NotEmpty(t, products)
	events := `"traceEvents": [`
	for i, product := range products {
		events += fmt.Sprintf(`{"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", %s, "dur": 1, "args": {"correlation": %d}},
			{"ph": "X", "cat": "kernel", "name": "ampere_sgemm_128x64_nn", "pid": 0, "tid": 7, "ts": %s, "dur": 50, "args": {"device": 0, "correlation": %[2]d}},`,
			product[1], i+1, product[2])
	}
	return strings.Replace(trace, `"traceEvents": [`, events, 1)
}

func TestATraceOfTheRealPyTorchIsRead(t *testing.T) {
	t.Parallel()
	python, folder := os.Getenv("GPUWHY_PYTORCH"), t.TempDir()
	if python == "" {
		testtools.Missing(t, "GPUWHY_PYTORCH naming a Python that has PyTorch")
	}
	output, err := exec.Command(python, "-B", inRepo(t, "e2e/testdata/profiled.py"), folder).CombinedOutput()
	require.NoError(t, err, string(output))
	written, _ := filepath.Glob(filepath.Join(folder, "*.pt.trace.json.gz"))
	require.Len(t, written, 1)

	r := gpuwhy(t, nil, "report", written[0])
	assert.Equal(t, 1, r.exit)
	assert.Contains(t, r.stderr, "holds no GPU activity; add ProfilerActivity.CUDA")

	plain, err := corpus.Unpacked(written[0], t.TempDir())
	require.NoError(t, err)
	text, err := os.ReadFile(plain)
	require.NoError(t, err)
	onGPU := withKernels(t, string(text))
	g := reportOf(t, nil, testtools.WriteFile(t, "trace.json", onGPU))[0]
	assert.Equal(t, "PyTorch trace", g.Source.Kind)
	assert.Equal(t, "data_starved", g.Analysis.Bottleneck)

	recording, err := kineto.Read(strings.NewReader(onGPU))
	require.NoError(t, err)
	trace := recording.Tracks[0].Trace
	require.NotNil(t, trace.Steps)
	assert.Equal(t, "ProfilerStep#N", trace.Steps.Marker)
	assert.InDelta(t, 8, len(trace.Steps.Groups), 1) // the first may have no start
	assert.Equal(t, 2, trace.Steps.Kernels)
	assert.Equal(t, gpu.LoaderWithoutWorkers, trace.Loader)
	assert.Equal(t, gpu.Loading, trace.Gaps[0].Activity)
}

func starvedRank(t *testing.T, process kinetotest.Process) string {
	return kinetotest.New(t, process).Train(kinetotest.Training{Steps: 10, Loading: 30 * time.Millisecond, Kernels: 50}).Done()
}

func TestTheCollectorWatchesAFolderOfPyTorchTraces(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	c := startCollector(t, []string{"SQLITE=" + folder, "INTERVAL=1"})
	c.awaitLog("no nsys report or PyTorch trace is there yet")
	for name, path := range map[string]string{
		"rank0.json":  starvedRank(t, kinetotest.Process{Rank: 0, Ranks: 16}),
		"rank8.json":  starvedRank(t, kinetotest.Process{Rank: 8, Ranks: 16}),
		"cpu.json":    kinetotest.New(t, kinetotest.Process{}).Operator("aten::mm", 0, time.Second).Done(),
		"config.json": testtools.WriteFile(t, "config", `{"lr": 0.1}`),
	} {
		require.NoError(t, os.Rename(path, filepath.Join(folder, name)))
	}
	for _, id := range []string{"rank-0/gpu-0", "rank-8/gpu-0"} {
		s := c.await(1, "gpuwhy_bottleneck", "hw_id="+id, "verdict=data_starved")
		assert.Positive(t, s.sum("gpuwhy_nsys_time_seconds", "hw_id="+id, "part=gaps"))
	}
	c.awaitLog("holds no GPU activity")
	assert.NotContains(t, c.log(), "config.json")
}

func TestAFolderOfTracesIsJudgedWithoutItsOtherFiles(t *testing.T) {
	t.Parallel()
	folder := filepath.Dir(starvedRank(t, kinetotest.Process{}))
	cpuOnly := kinetotest.New(t, kinetotest.Process{}).Operator("aten::mm", 0, time.Second).Done()
	require.NoError(t, os.Rename(cpuOnly, filepath.Join(folder, "cpu.json")))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "config.json"), []byte(`{"lr": 0.1}`), 0o600))
	r := gpuwhy(t, nil, "report", folder)
	assert.Zero(t, r.exit, r.stderr)
	assert.Contains(t, r.stdout, "data_starved")
	assert.Regexp(t, `Skipped: \S+config.json: it is JSON.*\nSkipped: \S+cpu.json: it is a PyTorch trace that holds no GPU activity\n`, r.stderr)
}

func TestATraceOnAPipeIsReadUnderACapOnMemory(t *testing.T) {
	t.Parallel()
	const (
		head   = `{"schemaVersion": 1, "traceEvents": [`
		kernel = `{"ph": "X", "cat": "kernel", "name": "gemm", "pid": 0, "tid": 7, "ts": 5, "dur": 900}]}`
	)
	for cause, input := range map[string]io.Reader{
		"over 16 MiB":       repeated(head+`{"name": "`, endless, strings.Repeat("x", 1000)),
		"invalid JSON":      repeated(head+`{"args": `, endless, strings.Repeat("[", 1000)),
		"different kernels": numbered(head, endless, `{"ph": "X", "cat": "kernel", "name": "k%d", "pid": 0, "ts": 5, "dur": 1},`),
	} {
		r := underCap(t, 320, input, "report", "-")
		assert.Regexp(t, `^Error: standard input: .*`+cause+`.*; .*\n$`, r.stderr)
	}
	frames := numbered(head, 500_000, `{"ph": "X", "cat": "python_function", "name": "f%x", "pid": 1, "tid": %[1]d, "ts": 5, "dur": 5000},`)
	r := underCap(t, 320, io.MultiReader(frames, strings.NewReader(kernel)), "report", "-")
	assert.Zero(t, r.exit, r.stderr)
}
