package nsys

import (
	"database/sql"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/nsystest"
)

func everyStep(start, took time.Duration) nsystest.Repeat {
	return nsystest.Repeat{Start: start, Took: took, Period: 10 * ms, Count: 10}
}

func TestTimeIsDividedWithNoOverlap(t *testing.T) {
	path := nsystest.New(t, 1).
		Copies(nsystest.HostToDevice, nsystest.Pageable, 1000, everyStep(0, 3*ms)). // its last 2 ms lie behind the kernel
		Kernels("gemm", 500, everyStep(1*ms, 4*ms)).
		Kernels("ncclDevKernel_AllReduce", 8, everyStep(4*ms, 3*ms)).
		Copies(nsystest.DeviceToHost, nsystest.Pinned, 50, everyStep(7*ms+50*us, 950*us)).
		Ranges("forward", everyStep(0, 2*ms)).Ranges("step", everyStep(0, 9*ms)).Done()
	trace := readAll(t, path).Tracks[0].Trace

	assert.Equal(t, 98*ms, trace.Span)
	assert.Equal(t, gpu.Division{Kernels: 40 * ms, Collectives: 20 * ms, HostToDevice: 10 * ms, DeviceToHost: 9500 * us, Gaps: 18500 * us}, trace.Division)
	assert.Equal(t, []gpu.Copies{
		{Direction: gpu.HostToDevice, Count: 10, Bytes: 10000, Time: 30 * ms, PageableBytes: 10000, PageableTime: 30 * ms},
		{Direction: gpu.DeviceToHost, Count: 10, Bytes: 500, Time: 9500 * us},
	}, trace.Copies)
	assert.Equal(t, gpu.Launch{Kernels: 20, ShortGaps: 500 * us, CallTime: new(80 * us)}, trace.Launch)
	assert.Equal(t, []gpu.Range{
		{Name: "step", Count: 10, Time: 90 * ms, KernelTime: new(70 * ms)}, {Name: "forward", Count: 10, Time: 20 * ms, KernelTime: new(40 * ms)},
	}, trace.Ranges)
	require.Len(t, trace.Kernels, 2)
	assert.Equal(t, []gpu.KernelClass{gpu.MatrixProduct, gpu.Collective}, []gpu.KernelClass{trace.Kernels[0].Class, trace.Kernels[1].Class})
	assert.InDelta(t, 8, trace.Kernels[1].Readings.Value(gpu.KernelFill), 1e-9)
}

func TestAKernelGetsTheCountersOfTheTimeThatItRanAlone(t *testing.T) {
	inGEMM := "t % 10000000 < 6000000"
	path := nsystest.New(t, 1).Kernels("gemm", 500, everyStep(0, 7*ms)).Kernels("add", 500, everyStep(6*ms, 4*ms)).
		Counters(0, 0, 100*us, 1000, nsystest.Work("99", "iif("+inGEMM+", 85, 0)", "iif("+inGEMM+", 20, 88)")...).Done()
	kernels := readAll(t, path).Tracks[0].Trace.Kernels
	assert.Equal(t, []any{"gemm", 600, 85.0}, []any{kernels[0].Name, kernels[0].Samples, kernels[0].Readings.Value(gpu.TensorActive)})
	assert.Equal(t, []any{"add", 300, 88.0}, []any{kernels[1].Name, kernels[1].Samples, kernels[1].Readings.Value(gpu.DRAMActive)})
}

func TestAProcesssOwnOrdinalsWin(t *testing.T) {
	e := nsystest.New(t, 3).Kernels("gemm", 500, everyStep(0, 9*ms))
	e.Exec("CREATE TABLE TARGET_INFO_CUDA_DEVICE (gpuId, cudaId, pid); INSERT INTO TARGET_INFO_CUDA_DEVICE VALUES (1, 0, 7), (2, 0, 4242)")
	report := readAll(t, e.Done())
	require.Len(t, report.Tracks, 1)
	assert.Equal(t, nsystest.UUID(2), report.Tracks[0].Device.UUID)
}

func TestADisplayAdapterTakesNoKernels(t *testing.T) {
	e := nsystest.New(t, 2).Kernels("gemm", 500, everyStep(0, 9*ms)).Exec("UPDATE TARGET_INFO_GPU SET cuDevice = 0, smCount = 0 WHERE id = 1")
	assert.Zero(t, readAll(t, e.Done()).Tracks[0].Device.Index)
}

func TestVerdictsOfSyntheticProfiles(t *testing.T) {
	type export = nsystest.Export
	for name, c := range map[string]struct {
		build   func(*export) *export
		verdict diagnose.Verdict
		note    string
	}{
		"short kernels": {func(e *export) *export {
			return e.Kernels("tiny", 500, nsystest.Repeat{Took: 3 * us, Period: 10 * us, Count: 2000})
		}, diagnose.Underutilized, ""},
		"few blocks": {func(e *export) *export { return e.Kernels("narrow", 4, everyStep(0, 9900*us)) }, diagnose.Underutilized, ""},
		"host work":  {func(e *export) *export { return e.Kernels("gemm", 500, everyStep(0, 3*ms)) }, diagnose.DataStarved, ""},
		"copies in every step": {func(e *export) *export {
			return e.Copies(nsystest.HostToDevice, nsystest.Pageable, 1<<26, everyStep(0, 8*ms)).Kernels("gemm", 500, everyStep(8*ms, 2*ms))
		}, diagnose.TransferBound, ""},
		"collectives": {func(e *export) *export {
			return e.Kernels("ncclKernel_AllReduce", 8, everyStep(0, 7*ms)).Kernels("gemm", 500, everyStep(7*ms, 3*ms))
		}, diagnose.TransferBound, ""},
		"a name that only sounds like a collective's": {func(e *export) *export {
			return e.Kernels("small_gather", 500, everyStep(0, 9900*us))
		}, diagnose.MemoryBandwidthBound, ""},
		"a slow start": {func(e *export) *export {
			return e.Kernels("gemm", 500, nsystest.Repeat{Took: ms, Period: 60 * ms, Count: 3}).Kernels("gemm", 500, everyStep(200*ms, 9900*us))
		}, diagnose.ComputeBound, "count as set-up"},
		"a hung collective": {func(e *export) *export {
			return e.Kernels("ncclKernel_AllReduce", 8, nsystest.Repeat{Took: 20 * time.Second})
		}, diagnose.Stalled, ""},
		"evictions": {func(e *export) *export {
			return e.Kernels("gemm", 500, everyStep(0, 10*ms)).Copies(12, 0, 1<<21, everyStep(0, 4*ms)).Exec("UPDATE " + copyTable + " SET migrationCause = 4")
		}, diagnose.MemoryCapacityBound, ""},
		"busy, with no counters and a name that tells nothing": {func(e *export) *export { return e.Kernels("solve", 500, everyStep(0, 9900*us)) }, diagnose.Unknown, ""},
		"weights loaded before the loop": {func(e *export) *export {
			return e.Copies(nsystest.HostToDevice, nsystest.Pinned, 1<<34, nsystest.Repeat{Took: 500 * ms}).Kernels("gemm", 500, everyStep(500*ms, 10*ms)).
				Counters(0, 0, 100*us, 6000, nsystest.Work("iif(i < 5000, 0, 99)", "iif(i < 5000, 0, 85)", "10")...)
		}, diagnose.ComputeBound, "count as set-up"},
		"the nsys exporter's 99 Hz": {func(e *export) *export {
			return e.Kernels("add", 500, nsystest.Repeat{Took: 900 * us, Period: ms, Count: 2000}).Counters(0, 0, time.Second/99, 198, nsystest.Work("89", "0", "78")...)
		}, diagnose.MemoryBandwidthBound, ""},
		"work shorter than a sample": {func(e *export) *export {
			return e.Kernels("gemm", 500, nsystest.Repeat{Start: 50 * ms, Took: 2 * ms}).Counters(0, 0, 10*ms, 20, nsystest.Work("iif(i = 5, 20, 0)", "0", "0")...)
		}, diagnose.ComputeBound, "raise --gpu-metrics-frequency"},
		"another process": {func(e *export) *export {
			return e.Kernels("tiny", 1, everyStep(0, 5*us)).Counters(0, 0, 100*us, 1000, nsystest.Work("99", "85", "10")...)
		}, diagnose.ComputeBound, "another process shares"},
	} {
		t.Run(name, func(t *testing.T) {
			report := readAll(t, c.build(nsystest.New(t, 1)).Done())
			a := assess.Recording(&report.Recording, diagnose.DefaultWindow)[0]
			assert.Equal(t, c.verdict, a.Verdict, a.Detail)
			assert.Contains(t, strings.Join(report.Notes, "\n"), c.note)
			assert.Equal(t, c.note == "", len(report.Notes) == 0, report.Notes)
		})
	}
}

func TestTheRangeToBlameIsOneInWhichTheGPUWaits(t *testing.T) {
	// In each 10 ms the GPU works for the last 4. The host has launched that work by then, and waits for it.
	loop := func() *nsystest.Export {
		return nsystest.New(t, 1).Kernels("gemm", 500, everyStep(6*ms, 4*ms)).
			Ranges("load model", nsystest.Repeat{Start: -80 * ms, Took: 70 * ms}).Ranges("synchronize", everyStep(6*ms, 4*ms))
	}
	detail := func(e *nsystest.Export) string {
		a := assess.Recording(&readAll(t, e.Done()).Recording, diagnose.DefaultWindow)[0]
		require.Equal(t, diagnose.DataStarved, a.Verdict)
		return a.Detail
	}
	assert.NotContains(t, detail(loop()), `"`)
	assert.Contains(t, detail(loop().Ranges("load batch", everyStep(0, 4*ms))), `the host loads data, in "load batch"`)
}

func TestRunningOutOfTemporarySpaceIsNoDamage(t *testing.T) {
	db, err := sql.Open("sqlite", ":memory:")
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Exec("PRAGMA max_page_count = 2; CREATE TABLE t AS SELECT zeroblob(100000)")
	assert.True(t, lacksTemporarySpace(err), err)
	_, err = db.Exec("SELECT missing")
	assert.False(t, lacksTemporarySpace(err), err)
}
