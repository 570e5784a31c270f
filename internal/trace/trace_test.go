package trace

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const ms = time.Millisecond

func between(start, end time.Duration) Interval { return Interval{int64(start), int64(end)} }

func addKernel(t *testing.T, b *Builder, name string, start, end time.Duration) {
	t.Helper()
	require.NoError(t, b.AddKernel(Kernel{Interval: between(start, end), Name: name}))
}

// timeIn is the time that a reading's shares add up to.
func timeIn(samples []gpu.Sample, r gpu.Reading) (ns float64) {
	for _, s := range samples {
		ns += s.Value(r) / 100 * float64(s.Span)
	}
	return ns
}

func TestNothingAddedIsNoTimeline(t *testing.T) {
	assert.Nil(t, new(Builder).Finish())
}

func TestOverlappingTimeGoesToTheKernel(t *testing.T) {
	var b Builder
	addKernel(t, &b, "ncclAllReduce", 4*ms, 7*ms)
	addKernel(t, &b, "small_gather", 1*ms, 5*ms)
	b.AddCopy(Copy{Interval: between(0, 3*ms), Direction: gpu.HostToDevice, Bytes: 64, Pageable: true, Evicts: true})
	b.AddCopy(Copy{Interval: between(9*ms, 10*ms), Direction: gpu.PeerToPeer, Bytes: 8, Pageable: true})
	b.AddMemset(between(7*ms+ms/20, 8*ms))
	timeline := b.Finish()

	assert.Equal(t, gpu.Division{
		Kernels: 4 * ms, Collectives: 2 * ms, WithinDevice: ms - ms/20, HostToDevice: ms, PeerToPeer: ms, Gaps: ms + ms/20,
	}, timeline.Division)
	assert.Equal(t, []gpu.Copies{
		{Direction: gpu.HostToDevice, Count: 1, Bytes: 64, Time: 3 * ms, PageableBytes: 64, PageableTime: 3 * ms},
		{Direction: gpu.PeerToPeer, Count: 1, Bytes: 8, Time: ms},
	}, timeline.Copies)
	assert.Equal(t, gpu.Launch{Kernels: 2, ShortGaps: ms / 20}, timeline.Launch)
	assert.Equal(t, ms, timeline.Waits)
	assert.InDelta(t, float64(3*ms), timeIn(timeline.Samples(0), gpu.PagingWait), 1)
}

// The reference paints each µs with the lowest kind that covers it.
func TestRandomOperationsAgreeWithAPlainCount(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	directions := []gpu.Direction{gpu.WithinDevice, gpu.HostToDevice, gpu.DeviceToHost, gpu.PeerToPeer}
	for range 100 {
		var b Builder
		const length = 40_000
		// Kernels at both ends make the judged interval the whole trace.
		addKernel(t, &b, "first", 0, 0)
		addKernel(t, &b, "last", length*time.Microsecond, length*time.Microsecond)
		var covered [length][kindCount]bool
		for range random.IntN(200) {
			k, start := kind(random.IntN(int(kindCount))), random.IntN(length)
			end := min(length, start+random.IntN(1000))
			during := Interval{1000 * int64(start), 1000 * int64(end)}
			if k.isKernel() {
				require.NoError(t, b.AddKernel(Kernel{Interval: during, Name: []string{"gemm", "nccl"}[k]}))
			} else {
				b.AddCopy(Copy{Interval: during, Direction: directions[k-withinDeviceOp]})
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

		timeline := b.Finish()
		for i, part := range timeline.Division.Parts() {
			require.Equal(t, want[i], part.Time, part.Name)
		}
		samples := timeline.Samples(0)
		require.LessOrEqual(t, len(samples), MaxBins)
		require.InDelta(t, float64(want[kernelOp]+want[collectiveOp]+want[withinDeviceOp]), timeIn(samples, gpu.Busy), 1)
		require.InDelta(t, float64(want[hostToDeviceOp]+want[deviceToHostOp]+want[peerToPeerOp]), timeIn(samples, gpu.CopyWait), 1)
	}
}

func TestAnUnknownFillIsAbsent(t *testing.T) {
	var b Builder
	require.NoError(t, b.AddKernel(Kernel{Interval: between(0, 2*ms), Name: "narrow", Blocks: 27, SMs: 108}))
	require.NoError(t, b.AddKernel(Kernel{Interval: between(2*ms, 3*ms), Name: "unsized", Blocks: 27}))
	timeline := b.Finish()
	samples := timeline.Samples(0)

	assert.InDelta(t, 25, timeline.Kernels[0].Readings.Value(gpu.KernelFill), 1e-9)
	assert.InDelta(t, 25, samples[0].Value(gpu.KernelFill), 1e-9)
	assert.False(t, timeline.Kernels[1].Readings.Has(gpu.KernelFill))
	assert.False(t, samples[len(samples)-1].Has(gpu.KernelFill))
}

func TestCopiesBeforeALoopAreSetUp(t *testing.T) {
	var b Builder
	b.AddCopy(Copy{Interval: between(0, 50*ms), Direction: gpu.HostToDevice})
	for i := range time.Duration(loopLaunches) {
		addKernel(t, &b, "gemm", (60+10*i)*ms, (70+10*i)*ms)
	}
	timeline := b.Finish()

	assert.Equal(t, between(60*ms, 110*ms), timeline.Judged)
	assert.Equal(t, 110*ms, timeline.Span)
	assert.Zero(t, timeline.Waits)
	assert.Equal(t, time.Unix(5, int64(60*ms)).UTC(), timeline.Samples(5e9)[0].Time)
	notes := timeline.Notes(gpu.Device{}, "a delay")
	require.Len(t, notes, 1)
	assert.Contains(t, notes[0], "count as set-up")
}

func TestASlowStartNamesTheProfilersRemedy(t *testing.T) {
	var b Builder
	addKernel(t, &b, "gemm", 0, ms)
	for i := range time.Duration(10) {
		addKernel(t, &b, "gemm", (200+10*i)*ms, (210+10*i)*ms)
	}
	notes := b.Finish().Notes(gpu.Device{}, "a delay")
	require.Len(t, notes, 1)
	assert.Contains(t, notes[0], "leave it out with a delay.")
}

func TestOnlyAKernelThatRunsAloneOwnsAnInterval(t *testing.T) {
	var b Builder
	addKernel(t, &b, "add", 6*ms, 10*ms)
	addKernel(t, &b, "gemm", 0, 7*ms)
	timeline := b.Finish()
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

func TestARangeGetsItsOwnThreadsKernelsAndTheWaitsWithinIt(t *testing.T) {
	twoKernels := func() *Timeline {
		var b Builder
		addKernel(t, &b, "gemm", 0, 2*ms)
		addKernel(t, &b, "gemm", 7*ms, 10*ms)
		return b.Finish()
	}
	main, loader := Thread{Process: 1, ID: 1}, Thread{Process: 1, ID: 2}
	var launches Launches
	launches.Add(main, between(6*ms, 7*ms), 3*ms)
	launches.Add(main, between(-ms, 0), 2*ms)
	timeline := twoKernels()
	host := NewHost(timeline, launches)
	host.AddRange("load", loader, between(3*ms, 7*ms))
	host.AddRange("step", main, between(5*ms, 10*ms))
	host.Finish()

	assert.Equal(t, []gpu.Range{
		{Name: "step", Count: 1, Time: 5 * ms, KernelTime: new(3 * ms), Waits: 2 * ms},
		{Name: "load", Count: 1, Time: 4 * ms, KernelTime: new(time.Duration), Waits: 4 * ms},
	}, timeline.Ranges)
	assert.Equal(t, new(2*ms), timeline.Launch.CallTime)
	assert.True(t, host.MayUseGPU(1))
	assert.False(t, host.MayUseGPU(2))

	timeline = twoKernels()
	host = NewHost(timeline, Launches{})
	host.AddRange("step", main, between(5*ms, 10*ms))
	host.Finish()
	assert.Nil(t, timeline.Ranges[0].KernelTime, "without launches it is unknown, not zero")
	assert.Nil(t, timeline.Launch.CallTime)
	assert.True(t, host.MayUseGPU(2))
}

func TestKernelNamesAreBounded(t *testing.T) {
	var b Builder
	addKernel(t, &b, "x"+strings.Repeat("é", maxNameBytes), 0, ms)
	for i := range MaxKernels - 1 {
		addKernel(t, &b, strconv.Itoa(i), 0, 1)
	}
	assert.ErrorIs(t, b.AddKernel(Kernel{Name: "one more"}), ErrTooManyKernels)
	assert.NoError(t, b.AddKernel(Kernel{Name: "0"}))
	kernels := b.Finish().Kernels
	assert.Len(t, kernels, topKernels)
	assert.Len(t, kernels[0].Name, maxNameBytes-1, "half a letter is dropped")
}
