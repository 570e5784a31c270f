// Package kinetotest writes synthetic traces in the form that PyTorch's profiler has since 2024.
package kinetotest

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Names of copies and of the DataLoader's ranges, as PyTorch writes them.
const (
	PageableUpload = "Memcpy HtoD (Pageable -> Device)"
	PinnedUpload   = "Memcpy HtoD (Pinned -> Device)"
	Download       = "Memcpy DtoH (Device -> Pageable)"

	LoaderWithoutWorkers = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
	LoaderWithWorkers    = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"
)

// GPUName is that of the trace's GPU, which has 108 SMs.
const GPUName = "NVIDIA A100-SXM4-80GB (synthetic)"

const (
	baseTime = 1_790_857_026_000_000_000
	// sinceBase is when time 0 of a synthetic trace is.
	sinceBase = 1000 * time.Hour
	pid       = 4242
	callTime  = 4 * time.Microsecond
)

// Start is the date of time 0.
var Start = time.Unix(0, baseTime).Add(sinceBase).UTC()

// Process is the one that a trace is of. The zero value is no part of a distributed job, and uses GPU 0.
type Process struct {
	GPU         int
	Rank, Ranks int
	Host        string
}

// Trace is a file that is being written. Names go into it unescaped, as in PyTorch.
type Trace struct {
	tb          testing.TB
	file        *os.File
	out         *bufio.Writer
	gpu         int
	correlation int
}

// New starts a trace in a folder of its own.
func New(tb testing.TB, p Process) *Trace {
	tb.Helper()
	file, err := os.Create(filepath.Join(tb.TempDir(), fmt.Sprintf("rank%d.pt.trace.json", p.Rank)))
	require.NoError(tb, err)
	t := &Trace{tb: tb, file: file, out: bufio.NewWriterSize(file, 1<<16), gpu: p.GPU}
	t.printf(`
{
  "schemaVersion": 1,
  "deviceProperties": [
    {"id": %d, "name": "%s", "totalGlobalMem": 85899345920, "computeMajor": 8, "computeMinor": 0, "warpSize": 32, "numSms": 108}
  ],
`, p.GPU, GPUName)
	if p.Ranks > 0 {
		t.printf(`  "distributedInfo": {"backend": "nccl", "rank": %d, "world_size": %d},`+"\n", p.Rank, p.Ranks)
	}
	if p.Host != "" {
		t.printf(`  "host_name": "%s",`+"\n", p.Host)
	}
	t.printf(`  "displayTimeUnit": "ms",
  "baseTimeNanoseconds": %d,
  "traceEvents": [`, baseTime)
	return t
}

// printf leaves any error to Done.
func (t *Trace) printf(format string, args ...any) { _, _ = fmt.Fprintf(t.out, format, args...) }

func micros(d time.Duration) string { return fmt.Sprintf("%d.%03d", d/1000, d%1000) }

func (t *Trace) span(category, name string, pid, tid int, start, took time.Duration, args string) *Trace {
	t.printf(`
  {
    "ph": "X", "cat": "%s", "name": "%s", "pid": %d, "tid": %d,
    "ts": %s, "dur": %s,
    "args": {
      %s
    }
  },`, category, name, pid, tid, micros(sinceBase+start), micros(took), args)
	return t
}

// flow is the arrow from a call to its work, which a reader has to pass over.
func (t *Trace) flow(phase string, pid, tid int, at time.Duration) {
	t.printf(`
  {
    "ph": "%s", "id": %d, "pid": %d, "tid": %d, "ts": %s,
    "cat": "ac2g", "name": "ac2g"
  },`, phase, t.correlation, pid, tid, micros(sinceBase+at))
}

// Range adds a record_function, or a step if it is named ProfilerStep#N.
func (t *Trace) Range(name string, start, took time.Duration) *Trace {
	return t.span("user_annotation", name, pid, pid, start, took, `"External id": 1,"Record function id": 0, "Ev Idx": 0`)
}

// Operator adds one such as aten::linear, with its shapes.
func (t *Trace) Operator(name string, start, took time.Duration) *Trace {
	return t.span("cpu_op", name, pid, pid, start, took, `"External id": 2,"Sequence number": 4, "Fwd thread id": 0, "Record function id": 0, `+
		`"Concrete Inputs": ["", "", ""], "Input type": ["float", "float", "float"], "Input Dims": [[64, 1024], [4096, 1024], [4096]], "Ev Idx": 1`)
}

// Frame adds a call of a Python function, named as "model.py(12): forward".
func (t *Trace) Frame(name string, start, took time.Duration) *Trace {
	return t.span("python_function", name, pid, pid, start, took, `"Python parent id": 1204, "Python id": 1205, "Ev Idx": 3127`)
}

// Call adds a call of CUDA's runtime, such as cudaStreamSynchronize.
func (t *Trace) Call(name string, start, took time.Duration) *Trace {
	t.correlation++
	t.span("cuda_runtime", name, pid, pid, start, took, fmt.Sprintf(`"External id": 2, "cbid": 211, "correlation": %d`, t.correlation))
	t.flow("s", pid, pid, start)
	return t
}

func (t *Trace) work(category, name string, start, took time.Duration, args string) *Trace {
	const stream = 7
	t.span(category, name, t.gpu, stream, start, took,
		fmt.Sprintf(`"External id": 2, "device": %d, "context": 1, "stream": %d, "correlation": %d, %s`, t.gpu, stream, t.correlation, args))
	t.flow("f", t.gpu, stream, start)
	return t
}

// Kernel adds a kernel that fills the GPU, and the call that launched it.
func (t *Trace) Kernel(name string, launched, start, took time.Duration) *Trace {
	return t.Call("cudaLaunchKernel", launched, callTime).KernelOfLastCall(name, start, took)
}

// KernelOfLastCall adds a kernel alone, as those of one cudaGraphLaunch are.
func (t *Trace) KernelOfLastCall(name string, start, took time.Duration) *Trace {
	return t.work("kernel", name, start, took, `"queued": 0, "registers per thread": 96, "shared memory": 32768, "blocks per SM": 9.481482, `+
		`"warps per SM": 37.925926, "grid": [32, 32, 1], "block": [128, 1, 1], "est. achieved occupancy %": 31`)
}

// Copy adds a copy with one of the names above, and its call.
func (t *Trace) Copy(name string, bytes int, called, start, took time.Duration) *Trace {
	return t.Call("cudaMemcpyAsync", called, callTime).work("gpu_memcpy", name, start, took, fmt.Sprintf(`"bytes": %d, "memory bandwidth (GB/s)": 11.5`, bytes))
}

// Done ends the file, and returns its path.
func (t *Trace) Done() string {
	t.tb.Helper()
	t.printf(`
  {
    "name": "Record Window End", "ph": "i", "s": "g",
    "pid": "", "tid": "", "ts": %s
  }
  ],
  "traceName": "synthetic.json"
}
`, micros(sinceBase+time.Hour))
	require.NoError(t.tb, cmp.Or(t.out.Flush(), t.file.Close()))
	return t.file.Name()
}
