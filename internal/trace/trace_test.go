package trace

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// timeIn is the time that a reading's shares add up to.
func timeIn(samples []gpu.Sample, r gpu.Reading) (ns float64) {
	for _, s := range samples {
		ns += s.Value(r) / 100 * float64(s.Span)
	}
	return ns
}

func TestNothingAddedIsNoTimeline(t *testing.T) {
	assert.Nil(t, newScript(t).finish())
}

func TestOverlappingTimeGoesToTheKernel(t *testing.T) {
	b := newScript(t)
	b.kernel("ncclAllReduce", 4*ms, 7*ms)
	b.kernel("small_gather", 1*ms, 5*ms)
	require.NoError(t, b.AddCopy(Copy{Interval: between(0, 3*ms), Direction: gpu.HostToDevice, Bytes: 64, Pageable: true}))
	require.NoError(t, b.AddCopy(Copy{Interval: between(9*ms, 10*ms), Direction: gpu.PeerToPeer, Bytes: 8, Pageable: true}))
	require.NoError(t, b.AddMemset(Place{}, between(7*ms+ms/20, 8*ms)))
	timeline := b.finish()

	assert.Equal(t, gpu.Division{
		Kernels: 4 * ms, Collectives: 2 * ms, WithinDevice: ms - ms/20, HostToDevice: ms, PeerToPeer: ms, Gaps: ms + ms/20,
	}, timeline.Division)
	assert.Equal(t, []gpu.Copies{
		{Direction: gpu.HostToDevice, Count: 1, Bytes: 64, Time: 3 * ms, PageableBytes: 64, PageableTime: 3 * ms},
		{Direction: gpu.PeerToPeer, Count: 1, Bytes: 8, Time: ms},
	}, timeline.Copies)
	assert.Equal(t, gpu.Launch{Kernels: 2, ShortGaps: ms / 20}, timeline.Launch)
}

// The reference paints each µs with the lowest kind that covers it.
func TestRandomOperationsAgreeWithAPlainCount(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	directions := []gpu.Direction{gpu.WithinDevice, gpu.HostToDevice, gpu.DeviceToHost, gpu.PeerToPeer}
	for range 100 {
		b := newScript(t)
		const length = 40_000
		// Kernels at both ends of a marked step make the span the whole trace.
		b.annotate("ProfilerStep#1", 0, length*us)
		b.kernel("first", 0, 0)
		b.kernel("last", length*time.Microsecond, length*time.Microsecond)
		var covered [length][kindCount]bool
		for range random.IntN(200) {
			k, start := kind(random.IntN(int(kindCount))), random.IntN(length)
			end := min(length, start+random.IntN(1000))
			during := Interval{1000 * int64(start), 1000 * int64(end)}
			if k.isKernel() {
				b.add([]string{"gemm", "ncclKernel"}[k], Kernel{Interval: during})
			} else {
				require.NoError(t, b.AddCopy(Copy{Interval: during, Direction: directions[k-withinDeviceOp]}))
			}
			for i := start; i < end; i++ {
				covered[i][k] = true
			}
		}
		var want [kindCount + 1]time.Duration
		for _, kinds := range &covered {
			lead := kernelOp
			for lead < kindCount && !kinds[lead] {
				lead++
			}
			want[lead] += time.Microsecond
		}

		timeline := b.finish()
		for i, part := range timeline.Division.Parts() {
			require.Equal(t, want[i], part.Time, part.Name)
		}
		var gaps, work time.Duration
		for _, g := range timeline.Gaps {
			gaps += g.Time
		}
		work = timeline.WorkOf(func(gpu.KernelKind) bool { return true }).Time
		require.Equal(t, want[kindCount], gaps)
		require.InDelta(t, float64(want[kernelOp]+want[collectiveOp]), float64(work), 10)
		samples := timeline.Samples(0)
		require.LessOrEqual(t, len(samples), MaxBins)
		require.InDelta(t, float64(want[kernelOp]+want[collectiveOp]+want[withinDeviceOp]), timeIn(samples, gpu.Busy), 1)
		require.InDelta(t, float64(want[hostToDeviceOp]+want[deviceToHostOp]+want[peerToPeerOp]), timeIn(samples, gpu.CopyWait), 1)
	}
}

func TestAnUnknownFillIsAbsent(t *testing.T) {
	b := newScript(t)
	b.add("narrow", Kernel{Interval: between(0, 2*ms), Blocks: 25})
	b.kernel("unsized", 2*ms, 3*ms)
	timeline := b.finish()
	samples := timeline.Samples(0)

	assert.InDelta(t, 25, timeline.Kernels[0].Readings.Value(gpu.KernelFill), 1e-9)
	assert.InDelta(t, 25, samples[0].Value(gpu.KernelFill), 1e-9)
	assert.False(t, timeline.Kernels[1].Readings.Has(gpu.KernelFill))
	assert.False(t, samples[len(samples)-1].Has(gpu.KernelFill))
}

func TestCopiesBeforeALoopAreSetUp(t *testing.T) {
	b := newScript(t)
	require.NoError(t, b.AddCopy(Copy{Interval: between(0, 50*ms), Direction: gpu.HostToDevice}))
	for i := range time.Duration(loopLaunches) {
		b.kernel("gemm", (60+10*i)*ms, (70+10*i)*ms)
	}
	timeline := b.finish()

	assert.Equal(t, between(60*ms, 110*ms), timeline.Judged)
	assert.Equal(t, 50*ms, timeline.Span)
	assert.Equal(t, time.Unix(5, int64(60*ms)).In(gpu.StatedUTC), timeline.Samples(5e9)[0].Time)
	notes := timeline.Notes(gpu.Device{})
	require.Len(t, notes, 1)
	assert.Contains(t, notes[0], "count as set-up")
}

func TestALittleWorkBeyondALongPauseIsSetUp(t *testing.T) {
	b := newScript(t)
	b.kernel("init", 0, ms)
	b.kernel("sum", 600*ms, 601*ms)
	for i := range time.Duration(10) {
		b.kernel("gemm", (200+10*i)*ms, (210+10*i)*ms)
	}
	timeline := b.finish()
	assert.Equal(t, between(200*ms, 300*ms), timeline.Judged)
	assert.Equal(t, 10, timeline.Launch.Kernels)
	assert.Contains(t, timeline.Notes(gpu.Device{})[0], "Another 0.501 s")
}

func TestASlowStartNamesTheProfilersRemedy(t *testing.T) {
	b := newScript(t)
	for i := range time.Duration(16) {
		start := 60 * i * ms
		if i > 3 {
			start = (200 + 10*i) * ms
		}
		for j := range 1 + i { // no two steps are alike
			b.kernel("gemm "+strconv.Itoa(int(j)), start, start+10*ms)
		}
	}
	notes := b.finish().Notes(gpu.Device{})
	require.Len(t, notes, 1)
	assert.Contains(t, notes[0], "leave it out with nsys profile --delay.")
}

func TestOnlyAKernelThatRunsAloneOwnsAnInterval(t *testing.T) {
	b := newScript(t)
	b.WithCounters = true
	b.kernel("add", 6*ms, 10*ms)
	b.kernel("gemm", 0, 7*ms)
	timeline := b.finish()
	for during, want := range map[Interval]string{
		between(0, 6*ms): "gemm", between(8*ms, 9*ms): "add", between(5*ms, 8*ms): "", between(9*ms, 11*ms): "",
	} {
		name := ""
		if i, ok := timeline.SoleKernel(during); ok {
			name = timeline.Kernels[i].Name
		}
		assert.Equal(t, want, name, during)
	}
}

func TestKernelsThatRunTogetherShareTheTime(t *testing.T) {
	b := newScript(t)
	b.kernel("gemm", 0, 6*ms)
	b.kernel("add", 2*ms, 4*ms)
	b.kernel("ncclAllReduce", 5*ms, 10*ms)
	timeline := b.finish()

	assert.Equal(t, []time.Duration{5 * ms, 4 * ms, ms}, []time.Duration{timeline.Work[0].Time, timeline.Work[1].Time, timeline.Work[2].Time})
	assert.Equal(t, []time.Duration{6 * ms, 5 * ms}, []time.Duration{timeline.Kernels[0].Time, timeline.Kernels[0].Own})
	assert.Equal(t, []time.Duration{5 * ms, 4 * ms}, []time.Duration{timeline.Communication, timeline.Collectives().Time})
}

func TestKernelsOfOneNameAreToldApart(t *testing.T) {
	b := newScript(t)
	b.kernel("void layer_norm<float>(float*)", 0, 2*ms)
	b.kernel("void layer_norm<__half>(__half*)", 2*ms, 3*ms)
	kernels := b.finish().Kernels
	assert.Equal(t, []string{"layer_norm (fp32)", "layer_norm (fp16)"}, []string{kernels[0].Name, kernels[1].Name})
}

func TestARangeGetsTheKernelsThatTheLoopLaunchedWithinIt(t *testing.T) {
	b := newScript(t)
	b.launchFrom(mainThread, -ms, "gemm", 0, 2*ms)
	b.launchFrom(backwardThread, 6*ms, "gemm", 7*ms, 10*ms)
	b.annotate("backward", 5*ms, 10*ms)
	b.AddRange(Range{between(3*ms, 7*ms), sideThread, []byte("decode"), Annotation})
	timeline := b.finish()

	assert.Equal(t, []gpu.Range{
		{Name: "backward", Count: 1, Time: 5 * ms, KernelTime: new(3 * ms)}, {Name: "decode", Count: 1, Time: 4 * ms, KernelTime: new(time.Duration)},
	}, timeline.Ranges)
	assert.Equal(t, new(8*us), timeline.Launch.CallTime)

	b = newScript(t)
	b.kernel("gemm", 0, 2*ms)
	b.annotate("forward", 0, 10*ms)
	timeline = b.finish()
	assert.Nil(t, timeline.Ranges[0].KernelTime, "without launches it is unknown, not zero")
	assert.Nil(t, timeline.Launch.CallTime)
}

func TestNumberedRangesAreOneGroupInBoundedMemory(t *testing.T) {
	b := newScript(t)
	b.launch("gemm", 0, ms)
	const count = MaxMarks + 10
	for i := range time.Duration(count) {
		b.annotate(fmt.Sprintf("conv2d op %d, seq = %d", i, i/2), i*us, (i+1)*us)
	}
	assert.Less(t, len(b.host.annotations.kept), 2*KeptRanges)
	assert.Zero(t, b.host.marks)
	assert.Equal(t, []gpu.Range{{Name: "conv2d op N", Count: count, Time: count * us}}, b.finish().Ranges)
}

func TestEachGPUHasTheRangesOfItsOwnProcess(t *testing.T) {
	b := newScript(t)
	for i, name := range []string{"first", "second"} {
		thread := Thread{Process: int64(i), ID: 1}
		b.add("gemm", Kernel{Place: Place{i, thread.Process}, Interval: between(ms, 2*ms), Correlation: 7})
		b.AddCall(Call{between(0, us), thread, 7, LaunchCall})
		b.AddRange(Range{between(0, ms), thread, []byte(name), Annotation})
	}
	all := b.Finish(func(int) int { return 0 })
	assert.Equal(t, []gpu.Range{{Name: "first", Count: 1, Time: ms, KernelTime: new(ms)}}, all[0].Ranges)
	assert.Equal(t, []gpu.Range{{Name: "second", Count: 1, Time: ms, KernelTime: new(ms)}}, all[1].Ranges)
}

func TestKernelNamesAreBounded(t *testing.T) {
	b := newScript(t)
	b.kernel("x"+strings.Repeat("é", maxNameBytes), 0, ms)
	for i := range MaxKernels - 1 {
		b.kernel(strconv.Itoa(i), 0, 1)
	}
	_, err := b.KernelName([]byte("one more"))
	assert.ErrorIs(t, err, ErrTooManyKernels)
	b.kernel("0", 0, 1)
	kernels := b.finish().Kernels
	assert.Len(t, kernels, topKernels)
	assert.LessOrEqual(t, len(kernels[0].Name), maxNameBytes)
	assert.True(t, utf8.ValidString(kernels[0].Name))
}
