package kineto

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASoundFileWithNoWorkOfAnNVIDIAGPUSaysWhatItIs(t *testing.T) {
	operator, work := span("cpu_op", "aten::mm", "5", "9", ""), kernel("5", "9")
	for _, c := range []struct {
		text, reason string
		isTrace      bool
	}{
		{traceOf(operator), "holds no GPU activity; add ProfilerActivity.CUDA", true},
		{traceOf(), "holds no GPU activity", true},
		{traceOf(span("cuda_runtime", "cudaDeviceSynchronize", "5", "9", "")), "CUDA calls but no GPU activity", true},
		{traceOf(work, span("cuda_runtime", "hipLaunchKernel", "5", "9", "")), "an AMD GPU (ROCm), which is not NVIDIA's", true},
		{`{"traceEvents": [` + work + `], "deviceProperties": [{"id": 0, "name": "AMD Instinct MI300X"}]}`, "MI300X", true},
		{traceOf(work, span("xpu_runtime", "urEnqueueKernelLaunch", "5", "9", "")), "Intel GPU", true},
		{traceOf(span("mtia_ccp_events", "pe_exe", "5", "9", "")), "MTIA", true},
		{"[" + operator + `, {"ph": "s", "cat": "async_npu", "ts": "5.1"}]`, "Ascend NPU", true},
		{`[{"name": "aten::t", "ph": "X", "ts": 16.54, "dur": 10.5, "tid": 1, "pid": "CPU functions", "args": {}}]`, "old autograd profiler", false},
		{`{"schema": "1.1.1-chakra.0.0.4", "pid": 1, "nodes": [`, "execution trace", false},
		{`{"displayTimeUnit": "ns", "traceEvents": [{"ph": "X", "pid": 1, "tid": 2, "ts": 5, "dur": 9, "name": "fusion.1"}, {}]}`, "JAX's", false},
		{`{"lr": 0.1}`, "neither a PyTorch trace nor an nvidia-smi log", false},
		{`[[1, 2], [3, 4]]`, "neither a PyTorch trace", false},
		{`[{"loss": 2}, 3]`, "neither a PyTorch trace", false},
	} {
		_, err := Read(strings.NewReader(c.text))
		require.ErrorContains(t, err, c.reason)
		refusal, ok := errors.AsType[Refusal](err)
		assert.True(t, ok, c.reason)
		assert.Equal(t, c.isTrace, refusal.IsTrace, c.reason)
		assert.NotContains(t, err.Error(), "idle")
	}
}

func TestALogIsNoTrace(t *testing.T) {
	for _, text := range []string{
		"", "index, name\n0, T4\n", `{"lr": 0.1}` + "\nindex, name\n", "{'loss': 2}\n", "[2025-03-20 10:00:00] start\n", "[0] NVIDIA T4\n", "123\n",
		`saving "traceEvents": [ to a file`,
	} {
		assert.False(t, LooksLike([]byte(text)), text)
		assert.False(t, IsJSON([]byte(text)), text)
	}
}
