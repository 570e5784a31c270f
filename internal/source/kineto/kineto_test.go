package kineto

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/kinetotest"
)

func contentOf(tb testing.TB, trace *kinetotest.Trace) string {
	text, err := os.ReadFile(trace.Done())
	require.NoError(tb, err)
	return string(text)
}

func training(tb testing.TB, steps int) string {
	loop := kinetotest.Training{Steps: steps, Loading: 2 * time.Millisecond, Kernels: 10, Frames: 2}
	return contentOf(tb, kinetotest.New(tb, kinetotest.Process{GPU: 3, Rank: 11, Ranks: 16, Host: "node2"}).Train(loop))
}

func mustRead(t *testing.T, text string) *gpu.Recording {
	t.Helper()
	recording, err := Read(strings.NewReader(text))
	require.NoError(t, err)
	return recording
}

func span(category, name, ts, dur, args string) string {
	return fmt.Sprintf(`{"ph": "X", "cat": "%s", "name": "%s", "pid": 0, "tid": 7, "ts": %s, "dur": %s, "args": {%s}}`, category, name, ts, dur, args)
}

func kernel(ts, dur string) string { return span("kernel", "gemm", ts, dur, `"device": 0`) }

func traceOf(events ...string) string {
	return `{"schemaVersion": 1, "traceEvents": [` + strings.Join(events, ",\n") + `]}`
}

func TestATraceGivesItsDeviceRankDateAndSteps(t *testing.T) {
	recording := mustRead(t, training(t, 8))
	require.Len(t, recording.Tracks, 1)
	track := recording.Tracks[0]
	assert.True(t, recording.Profiled)
	assert.True(t, recording.Dated)
	assert.Empty(t, recording.Notes)
	assert.Equal(t, gpu.Device{Host: "node2", Index: 3, Name: kinetotest.GPUName}, track.Device)
	assert.WithinDuration(t, kinetotest.Start, track.Samples[0].Time, 10*time.Millisecond)
	assert.Equal(t, gpu.PyTorchProfiler, track.Trace.Profiler)
	assert.Equal(t, []int{11, 16}, []int{*track.Trace.Rank, track.Trace.Ranks})
	assert.Equal(t, gpu.LoaderWithoutWorkers, track.Trace.Loader)
	assert.NotNil(t, track.Trace.Steps)
	assert.NotNil(t, track.Trace.Launch.CallTime)
	assert.InDelta(t, 100, track.Trace.Kernels[0].Readings.Value(gpu.KernelFill), 0)
	assert.InDelta(t, 0.5, track.Trace.Division.Gaps.Seconds()/track.Trace.Span.Seconds(), 0.04)
}

func TestEveryLayoutReadsTheSame(t *testing.T) {
	text := training(t, 40) // longer than the first window
	want := mustRead(t, text)
	head, rest, _ := strings.Cut(text, `"traceEvents"`)
	keys := strings.TrimSuffix(strings.TrimSpace(head)[1:], ",")
	withFirst := func(member string) string { return "{" + member + ",\n" + keys + `, "traceEvents"` + rest }
	for name, other := range map[string]string{
		"keys last":      `{"traceEvents"` + strings.TrimSuffix(rest, "}\n") + "," + keys + "}",
		"one line":       strings.ReplaceAll(text, "\n", ""),
		"CRLF":           strings.ReplaceAll(text, "\n", "\r\n"),
		"long metadata":  withFirst(`"metadata": {"host_name": "other", "notes": "` + strings.Repeat("x", 1<<20) + `"}`),
		"huge metadata":  withFirst(`"metadata": [` + strings.Repeat("1234567,", maxValueBytes/7) + `1]`),
		"many groups":    strings.Replace(text, `"world_size": 16`, `"world_size": 16, "pg_config": [`+strings.Repeat("1234567,", maxValueBytes/7)+`1]`, 1),
		"no device arg":  strings.ReplaceAll(text, `"device": 3, `, ""),
		"quoted numbers": strings.NewReplacer(`"pid": 4242`, `"pid": "4242"`, `"tid": 7,`, `"tid": "stream 7",`).Replace(text),
		"2021":           strings.NewReplacer(`"kernel"`, `"Kernel"`, "cuda_runtime", "Runtime", "cpu_op", "Operator", "user_annotation", "Operator").Replace(text),
		"driver calls":   strings.NewReplacer("cuda_runtime", "cuda_driver", "cudaLaunchKernel", "cuLaunchKernelEx").Replace(text),
		"escapes":        strings.ReplaceAll(text, "<", `\u003c`),
		"not work":       strings.Replace(text, `"traceEvents": [`, `"traceEvents": [`+span("gpu_user_annotation", "a", "5", "9", "")+","+span("cuda_sync", "b", "5", "9", "")+",", 1),
	} {
		got, err := Read(iotest.HalfReader(strings.NewReader(other)))
		require.NoError(t, err, name)
		assert.Equal(t, fmt.Sprint(want.Tracks[0].Device, want.Notes, want.Tracks[0].Samples), fmt.Sprint(got.Tracks[0].Device, got.Notes, got.Tracks[0].Samples), name)
		assert.Equal(t, want.Tracks[0].Trace.Steps, got.Tracks[0].Trace.Steps, name)
		assert.Equal(t, want.Tracks[0].Trace.Rank, got.Tracks[0].Trace.Rank, name)
		assert.Equal(t, want.Tracks[0].Trace.Kernels[0].Name, got.Tracks[0].Trace.Kernels[0].Name, name)
	}
}

func TestABareListOfEventsIsRead(t *testing.T) {
	recording := mustRead(t, "[\n"+span("Kernel", "gemm", "1623142623531625", "20", `"device": 1`)+",\n]")
	assert.Equal(t, gpu.Device{Index: 1}, recording.Tracks[0].Device)
	assert.Nil(t, recording.Tracks[0].Trace.Rank)
}

func TestTimesAreExact(t *testing.T) {
	for text, want := range map[string]int64{
		"1712195498123456.789": 1712195498123456789, "1623142623531625": 1623142623531625000, "0": 0, "2.08": 2080, `"7.5"`: 7500,
		"2.0799999999999996": 2080, "10.530000000000001": 10530, "1e-3": 1, "1.5E+3": 1500000,
	} {
		got, ok := nanoseconds([]byte(text))
		assert.True(t, ok, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "-1", "null", `"N/A"`, `"NaN"`, "1e30", "18446744073709551", strings.Repeat("9", 40), "[1]"} {
		_, ok := nanoseconds([]byte(text))
		assert.False(t, ok, text)
	}
	track := mustRead(t, traceOf(kernel("1712195498123456.789", "1.001"), kernel("1712195498123457.791", "1"))).Tracks[0]
	assert.Equal(t, gpu.Division{Kernels: 2001, Gaps: 1}, track.Trace.Division)
	assert.Equal(t, int64(1712195498123456789), track.Samples[0].Time.UnixNano())
}

func TestOnlyRealDatesAreDates(t *testing.T) {
	withBase := func(ts string) string {
		return `{"traceEvents": [` + kernel(ts, "9") + `], "baseTimeNanoseconds": 1711964646000000000}`
	}
	assert.False(t, mustRead(t, traceOf(kernel("919730532354.005", "9"))).Dated)
	assert.Equal(t, int64(1711964646000005000), mustRead(t, withBase("5")).Tracks[0].Samples[0].Time.UnixNano())
	assert.Equal(t, int64(1712195498123456000), mustRead(t, withBase("1712195498123456")).Tracks[0].Samples[0].Time.UnixNano())
}

func TestWorkWithNoValidTimeIsLeftOutAndCounted(t *testing.T) {
	recording := mustRead(t, traceOf(kernel("0", "1623142623531625"), kernel("1623142623531625", "10"), kernel("1623142623531635", "0"),
		kernel("1623142623531700", "-1"), kernel(`"N/A"`, "3"), span("user_annotation", "early", "0", "5", "")))
	assert.Equal(t, 10*time.Microsecond, recording.Tracks[0].Trace.Span)
	assert.Contains(t, strings.Join(recording.Notes, " "), "no valid time: 3 of 5.")
}

func TestCopiesHaveDirectionSizeAndMemory(t *testing.T) {
	var events []string
	for i, name := range []string{"HtoD (Pageable -> Device)", "HtoD (Pinned -> Device)", "DtoH (Device -> Pinned)", "PtoP (Device -> Device)",
		"DtoD (Device -> Device)", "HtoH (Pageable -> Pinned)"} {
		events = append(events, span("gpu_memcpy", "Memcpy "+name, fmt.Sprint(100+10*i), "10", `"bytes": 1000`))
	}
	const each = 10 * time.Microsecond
	trace := mustRead(t, traceOf(append(events, span("gpu_memset", "Memset (Device)", "150", "10", ""))...)).Tracks[0].Trace
	assert.Equal(t, gpu.Division{WithinDevice: 2 * each, HostToDevice: 2 * each, DeviceToHost: each, PeerToPeer: each}, trace.Division)
	assert.Contains(t, trace.Copies, gpu.Copies{Direction: gpu.HostToDevice, Count: 2, Bytes: 2000, Time: 2 * each, PageableBytes: 1000, PageableTime: each})
}

func TestEachGPUOfAProcessHasItsTrack(t *testing.T) {
	tracks := mustRead(t, `{"traceEvents": [`+span("kernel", "a", "5", "9", `"device": 2, "grid": [5, 2, 1]`)+","+kernel("5", "9")+
		`], "deviceProperties": [{"id": 1, "name": "B"}, {"id": 2, "name": "C\u00e9", "numSms": 40}]}`).Tracks
	require.Len(t, tracks, 2)
	assert.Equal(t, []gpu.Device{{}, {Index: 2, Name: "Cé"}}, []gpu.Device{tracks[0].Device, tracks[1].Device})
	assert.InDelta(t, 25, tracks[1].Trace.Kernels[0].Readings.Value(gpu.KernelFill), 0)
}
