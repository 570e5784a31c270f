// Package trace turns the operations that a profiler saw on one GPU into a
// gpu.Trace and samples. It knows no file format.
//
// A reader adds kernels and copies to a Builder in any order, and Finish gives
// their Timeline. Launches and Host add what the host did meanwhile.
package trace

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// MaxOperations bounds the memory for a file's traces, at 24 bytes each. The reader enforces it, over all GPUs.
	MaxOperations = 50_000_000
	// MaxKernels bounds the names on one GPU, each of which has totals of its own. A large model has a few thousand.
	MaxKernels = 100_000
	// MaxTimestamp is 30 years in ns. Past it, on either side of 0, a sum of two could overflow. The reader enforces it.
	MaxTimestamp = 1e18

	maxNameBytes = 256
)

// ErrTooManyKernels says that a trace has more than MaxKernels names.
var ErrTooManyKernels = fmt.Errorf("it names more than %d different kernels on one GPU, the most that gpuwhy reads", MaxKernels)

// Interval is in ns on the profiler's clock. End is not before Start.
type Interval struct{ Start, End int64 }

// Duration is the interval's length.
func (i Interval) Duration() time.Duration { return time.Duration(i.End - i.Start) }

// Kernel is one run of a kernel.
type Kernel struct {
	Interval
	Name string
	// Blocks is the size of its grid, and SMs the GPU's. Each is 0 if unknown.
	Blocks, SMs int64
}

// Copy is one copy of memory.
type Copy struct {
	Interval
	Direction gpu.Direction
	Bytes     int64
	// Pageable says that the host's memory is not pinned.
	Pageable bool
	// Evicts says that unified memory is moved out to make room.
	Evicts bool
}

// kind is what an operation does. Where several run, the lowest gets the time.
type kind uint8

const (
	kernelOp kind = iota
	collectiveOp
	withinDeviceOp
	hostToDeviceOp
	deviceToHostOp
	peerToPeerOp

	kindCount
)

func (k kind) isKernel() bool { return k <= collectiveOp }

func copyKind(direction gpu.Direction) kind {
	switch direction {
	case gpu.HostToDevice:
		return hostToDeviceOp
	case gpu.DeviceToHost:
		return deviceToHostOp
	case gpu.PeerToPeer:
		return peerToPeerOp
	}
	return withinDeviceOp
}

// operation is kept small, since a trace has millions.
type operation struct {
	start, end int64
	name       int32  // a kernel's index in Builder.kernels
	fill       uint16 // tenths of a % of the SMs that a kernel has blocks for; 0 is unknown
	kind       kind
	evicts     bool
}

type kernelTotal struct {
	gpu.Kernel
	filled float64 // % fill times ns
}

// Builder collects the operations of one GPU. The zero value is ready to use.
type Builder struct {
	operations []operation
	kernels    []kernelTotal
	indexOf    map[string]int32 // by kernel name
	copies     [kindCount]gpu.Copies
}

// The last group must not match the "all" in "small_gather".
var collectiveName = regexp.MustCompile(`(?i)^nccl|nvshmem|cross_device_reduce|reduce_?scatter|(^|[^m]|[^s]m)all_?(reduce|gather|to_?all)`)

// AddKernel fails only with ErrTooManyKernels.
func (b *Builder) AddKernel(k Kernel) error {
	index, ok := b.indexOf[k.Name]
	if !ok {
		if len(b.kernels) == MaxKernels {
			return ErrTooManyKernels
		}
		if b.indexOf == nil {
			b.indexOf = map[string]int32{}
		}
		index = int32(len(b.kernels))
		b.indexOf[k.Name] = index
		first := gpu.Kernel{Name: ClipName(k.Name), Collective: collectiveName.MatchString(k.Name)}
		b.kernels = append(b.kernels, kernelTotal{Kernel: first})
	}
	op, total := operation{start: k.Start, end: k.End, name: index}, &b.kernels[index]
	if blocks := min(k.Blocks, k.SMs); blocks > 0 {
		op.fill = uint16(max(1, 1000*blocks/k.SMs))
	}
	if total.Collective {
		op.kind = collectiveOp
	}
	total.Launches++
	total.Time += k.Duration()
	total.filled += float64(op.fill) / 10 * float64(k.Duration())
	b.operations = append(b.operations, op)
	return nil
}

// AddCopy takes a copy in one of the four directions.
func (b *Builder) AddCopy(c Copy) {
	kind := copyKind(c.Direction)
	total := &b.copies[kind]
	total.Direction = c.Direction
	total.Count++
	total.Bytes += c.Bytes
	total.Time += c.Duration()
	if c.Pageable && (kind == hostToDeviceOp || kind == deviceToHostOp) {
		total.PageableBytes += c.Bytes
		total.PageableTime += c.Duration()
	}
	b.operations = append(b.operations, operation{start: c.Start, end: c.End, kind: kind, evicts: c.Evicts})
}

// AddMemset takes a fill of the GPU's memory, which is busy time but no copy.
func (b *Builder) AddMemset(during Interval) {
	b.operations = append(b.operations, operation{start: during.Start, end: during.End, kind: withinDeviceOp})
}

// Finish returns the timeline, or nil if nothing was added. It empties the builder, to free the operations.
func (b *Builder) Finish() *Timeline {
	if len(b.operations) == 0 {
		return nil
	}
	timeline := sweep(b)
	*b = Builder{}
	return timeline
}

// ClipName makes a name from a profile fit for labels and tables: valid UTF-8, and short.
func ClipName(name string) string {
	return strings.Clone(strings.ToValidUTF8(name[:min(len(name), maxNameBytes)], ""))
}
