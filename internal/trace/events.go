package trace

import (
	"bytes"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Interval is in ns on the profiler's clock. End is not before Start.
type Interval struct{ Start, End int64 }

// Duration is the interval's length.
func (i Interval) Duration() time.Duration { return time.Duration(i.End - i.Start) }

func (i Interval) overlap(other Interval) time.Duration {
	return time.Duration(max(0, min(i.End, other.End)-max(i.Start, other.Start)))
}

func (i Interval) holds(at int64) bool { return at >= i.Start && at <= i.End }

// Place is a process on a GPU, which is numbered from 0 to MaxGPUs-1.
type Place struct {
	GPU     int
	Process int64
}

// Thread is a thread of the host.
type Thread struct{ Process, ID int64 }

// Kernel is one run of a kernel.
type Kernel struct {
	Place
	Interval
	Name KernelName
	// Blocks is the size of its grid, or 0 if unknown.
	Blocks int64
	// Correlation is that of the call that launched it.
	Correlation int64
}

// Copy is one copy of memory.
type Copy struct {
	Place
	Interval
	Direction gpu.Direction
	Bytes     int64
	// Pageable says that the host's memory is not pinned.
	Pageable bool
	// Evicts says that unified memory is moved out to make room.
	Evicts bool
}

// Call is one call of CUDA's runtime or driver.
type Call struct {
	Interval
	Thread      Thread
	Correlation int64
	Kind        CallKind
}

// CallKind is what a call does.
type CallKind uint8

// The kinds of call.
const (
	OtherCall CallKind = iota
	LaunchCall
	GraphLaunchCall
	SyncCall
	CopyCall
	AllocationCall
	ModuleCall
)

var callWords = []struct {
	word []byte
	kind CallKind
}{
	{[]byte("GraphLaunch"), GraphLaunchCall}, {[]byte("Launch"), LaunchCall}, {[]byte("Synchronize"), SyncCall}, {[]byte("Memcpy"), CopyCall},
	{[]byte("Malloc"), AllocationCall}, {[]byte("Alloc"), AllocationCall}, {[]byte("Free"), AllocationCall}, {[]byte("HostRegister"), AllocationCall},
	{[]byte("cuMemCreate"), AllocationCall}, {[]byte("cuMemMap"), AllocationCall}, {[]byte("cuMemUnmap"), AllocationCall}, {[]byte("cuMemSetAccess"), AllocationCall},
	{[]byte("ModuleLoad"), ModuleCall}, {[]byte("LibraryLoad"), ModuleCall}, {[]byte("cuLink"), ModuleCall}, {[]byte("GraphInstantiate"), ModuleCall},
	{[]byte("Func"), ModuleCall}, {[]byte("Occupancy"), ModuleCall}, // a question about a kernel loads it
}

// KindOfCall tells a call by its function's name.
func KindOfCall(name []byte) CallKind {
	for _, c := range callWords {
		if bytes.Contains(name, c.word) {
			return c.kind
		}
	}
	return OtherCall
}

// Range is a named stretch of a thread's time.
type Range struct {
	Interval
	Thread Thread
	Name   []byte
	Kind   RangeKind
}

// RangeKind says who named a range.
type RangeKind uint8

// The kinds of range.
const (
	// Annotation is an NVTX range or a record_function, by the user or a library.
	Annotation RangeKind = iota
	Operator
	// Frame is a call of a Python function.
	Frame
)
