package bench

import (
	"errors"
	"fmt"
	"math"
	"unsafe"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	giga, tera = 1e9, 1e12

	// At 8 TB/s a pass over this much still lasts some fifty times the gap between two launches.
	largestBuffer = 2048 * gpu.MiB
	// A buffer this many times the L2 cache leaves it little to serve.
	cachesPerBuffer = 8
	smallestBuffer  = 8 * gpu.MiB
	largestTransfer = 256 * gpu.MiB

	// Many short blocks keep the SMs within 1% of each other at the end of a launch.
	fmaBlocksPerSM = 96
)

// bufferSize leaves half of the free memory to others, even with the two buffers of a copy.
func (s *session) bufferSize(least, most uint64) uint64 {
	var free, total uint64
	s.do("reading the free memory", func() status { return s.cuda.MemoryInfo(&free, &total) })
	size := min(most, free/4) &^ (gpu.MiB - 1)
	if size < least {
		s.fail(fmt.Errorf("%d MiB of GPU memory is free, and the test needs %d", free/gpu.MiB, 4*least/gpu.MiB))
	}
	return size
}

// buffers is the state of a memory test.
type buffers struct {
	*session
	size       uint64
	data, sums address
}

const bytesPerSum = warpWords * wordBytes

func newBuffers(s *session, a attributes) *buffers {
	cache := uint64(math.Ceil(float64(a[l2Bytes])/gpu.MiB)) * gpu.MiB
	size := s.bufferSize(min(largestBuffer, max(smallestBuffer, cachesPerBuffer*cache)), largestBuffer)
	return &buffers{s, size, s.allocate(size), s.allocate(size / bytesPerSum * wordBytes)}
}

func (b *buffers) over(name string, addresses ...address) func() {
	arguments := make([]uint64, len(addresses))
	for i, at := range addresses {
		arguments[i] = uint64(at)
	}
	return b.kernel(name, b.size/blockBytes, arguments...)
}

func (b *buffers) checkSums() {
	sums := make([]uint32, b.size/bytesPerSum)
	b.download(sums, b.sums)
	b.expect(sums, warpSum)
}

func memoryRead(s *session, a attributes) float64 {
	b := newBuffers(s, a)
	b.over("memory_write", b.data)()
	seconds := b.time(b.over("memory_read", b.data, b.sums))
	b.checkSums()
	return float64(b.size) / seconds / giga
}

func memoryWrite(s *session, a attributes) float64 {
	b := newBuffers(s, a)
	seconds := b.time(b.over("memory_write", b.data))
	b.over("memory_read", b.data, b.sums)()
	b.checkSums()
	return float64(b.size) / seconds / giga
}

func memoryCopy(s *session, a attributes) float64 {
	b := newBuffers(s, a)
	target := b.allocate(b.size)
	b.over("memory_write", b.data)()
	seconds := b.time(b.over("memory_copy", b.data, target))
	b.over("memory_read", target, b.sums)()
	b.checkSums()
	return 2 * float64(b.size) / seconds / giga
}

func fp32(s *session, a attributes) float64 {
	if a[smCount] <= 0 {
		s.fail(errors.New("CUDA does not say how many SMs the GPU has"))
		return 0
	}
	blocks := uint64(a[smCount]) * fmaBlocksPerSM
	threads := blocks * blockThreads
	target := s.allocate(threads * wordBytes)
	seconds := s.time(s.kernel("fp32", blocks, uint64(target), uint64(math.Float32bits(fmaScale)), fmaLoops))
	results, want := make([]uint32, threads), laneResults(fmaLoops)
	s.download(results, target)
	s.expect(results, func(thread int) uint32 { return want[thread%warpThreads] })
	return 2 * float64(threads) * fmaChains * stepsPerLoop * fmaLoops / seconds / tera
}

// transferBuffers returns pinned host memory that holds the pattern, and as much GPU memory that does not.
func (s *session) transferBuffers(a attributes) (host []uint32, device address, size uint64) {
	if a[integrated] != 0 {
		s.fail(errors.New("the GPU shares the host's memory, so there is no link to measure"))
	}
	size = s.bufferSize(smallestBuffer, largestTransfer)
	device = s.allocate(size)
	var pinned *uint32
	if s.do("allocating pinned host memory", func() status { return s.cuda.AllocatePinned(&pinned, size) }); s.err == nil {
		host = unsafe.Slice(pinned, size/wordBytes)
	}
	for i := range host {
		host[i] = patternAt(i)
	}
	return host, device, size
}

func patternAt(i int) uint32 { return pattern(uint32(i)) }

func pcieToDevice(s *session, a attributes) float64 {
	host, device, size := s.transferBuffers(a)
	seconds := s.time(func() {
		s.do("copying to the GPU", func() status { return s.cuda.QueueUpload(device, host, size, defaultStream) })
	})
	clear(host)
	s.download(host, device)
	s.expect(host, patternAt)
	return float64(size) / seconds / giga
}

func pcieToHost(s *session, a attributes) float64 {
	host, device, size := s.transferBuffers(a)
	s.do("copying to the GPU", func() status { return s.cuda.Upload(device, host, size) })
	clear(host)
	seconds := s.time(func() {
		s.do("copying to the host", func() status { return s.cuda.QueueDownload(host, device, size, defaultStream) })
	})
	s.expect(host, patternAt)
	return float64(size) / seconds / giga
}
