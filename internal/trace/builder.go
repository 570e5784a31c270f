// Package trace turns what a profiler saw into a gpu.Trace and samples for each GPU. It knows no file format.
//
// A reader adds kernels, copies, calls and ranges to a Builder in any order, and Finish gives the timelines.
package trace

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/trace/signature"
)

const (
	// MaxOperations bounds the memory for a file's kernels and copies, at 32 bytes each.
	MaxOperations = 50_000_000
	// MaxKernels bounds the signatures, each of which has totals of its own. A large model has a few thousand.
	MaxKernels = 100_000
	// MaxGPUs is what nsys's 8-bit device field can hold.
	MaxGPUs = 256
	// MaxTimestamp is 30 years in ns. Past it, on either side of 0, a sum of two could overflow. The reader enforces it.
	MaxTimestamp = 1e18

	maxNameBytes = 256
)

// The errors of a trace that is past a limit.
var (
	ErrTooManyOperations = fmt.Errorf("it traces more than %d million kernels and copies, the most that gpuwhy reads", MaxOperations/1_000_000)
	ErrTooManyKernels    = fmt.Errorf("it names more than %d different kernels, the most that gpuwhy reads", MaxKernels)
	ErrGPUNumber         = fmt.Errorf("it has a GPU whose number is not from 0 to %d", MaxGPUs-1)
)

// KernelName stands for a signature.
type KernelName int32

// Builder collects the events of one file.
type Builder struct {
	// WithCounters prepares the timelines for SoleKernel, which takes memory.
	WithCounters bool

	operations  []operation
	kernels     []signature.Kernel // by KernelName
	bySignature map[string]KernelName
	byKernel    map[signature.Kernel]KernelName
	copies      map[int]*[kindCount]gpu.Copies // by GPU
	ofPyTorch   bool
	launches    launches
	host        host
}

// NewBuilder returns an empty builder.
func NewBuilder() *Builder {
	return &Builder{
		bySignature: map[string]KernelName{}, byKernel: map[signature.Kernel]KernelName{}, copies: map[int]*[kindCount]gpu.Copies{},
		launches: newLaunches(), host: newHost(),
	}
}

// Reserve makes room for so many kernels and copies, which spares growing.
func (b *Builder) Reserve(operations int) { b.operations = slices.Grow(b.operations, operations) }

// KernelName is the same for signatures that differ in nothing that matters. It fails only with ErrTooManyKernels.
func (b *Builder) KernelName(text []byte) (KernelName, error) {
	// What tells a kernel comes early, and the cut bounds the memory.
	const longest = 4096
	text = text[:min(len(text), longest)]
	if name, ok := b.bySignature[string(text)]; ok {
		return name, nil
	}
	if len(b.bySignature) == MaxKernels {
		return 0, ErrTooManyKernels
	}
	b.ofPyTorch = b.ofPyTorch || bytes.Contains(text, []byte("at::native"))
	kernel := signature.Read(string(text))
	kernel.Name, kernel.Function = ClipName(kernel.Name), ClipName(kernel.Function)
	name, ok := b.byKernel[kernel]
	if !ok {
		name = KernelName(len(b.kernels))
		b.byKernel[kernel], b.kernels = name, append(b.kernels, kernel)
	}
	b.bySignature[string(text)] = name
	return name, nil
}

// AddKernel takes one run of a kernel.
func (b *Builder) AddKernel(k Kernel) error {
	op := operation{Interval: k.Interval, name: k.Name, correlation: uint32(k.Correlation), blocks: uint16(min(max(0, k.Blocks), math.MaxUint16))}
	return b.add(k.Place, op)
}

// AddCopy takes a copy in one of the four directions.
func (b *Builder) AddCopy(c Copy) error {
	kind := copyKind(c.Direction)
	name := nameOfCopy(kind)
	if c.Evicts {
		name = evictionName
	}
	if err := b.add(c.Place, operation{Interval: c.Interval, name: name}); err != nil {
		return err
	}
	if b.copies[c.GPU] == nil {
		b.copies[c.GPU] = new([kindCount]gpu.Copies)
	}
	total := &b.copies[c.GPU][kind]
	total.Direction = c.Direction
	total.Count++
	total.Bytes += c.Bytes
	total.Time += c.Duration()
	if c.Pageable && (kind == hostToDeviceOp || kind == deviceToHostOp) {
		total.PageableBytes += c.Bytes
		total.PageableTime += c.Duration()
	}
	return nil
}

// AddMemset takes a fill of the GPU's memory, which is busy time but no copy.
func (b *Builder) AddMemset(place Place, during Interval) error {
	return b.add(place, operation{Interval: during, name: nameOfCopy(withinDeviceOp)})
}

func (b *Builder) add(place Place, op operation) error {
	switch {
	case len(b.operations) == MaxOperations:
		return ErrTooManyOperations
	case place.GPU < 0 || place.GPU >= MaxGPUs:
		return ErrGPUNumber
	}
	op.gpu, op.process, op.lead = uint8(place.GPU), b.launches.numberOf(place.Process), notLaunched
	b.operations = append(b.operations, op)
	return nil
}

// OperationsDone says that no more kernels follow. The launch calls that come after it take no memory.
func (b *Builder) OperationsDone() { b.launches.startMatching(b.operations) }

// AddCall takes any call, and keeps what it needs.
func (b *Builder) AddCall(c Call) {
	if c.Kind == LaunchCall || c.Kind == GraphLaunchCall {
		b.launches.add(c, b.host.numberOf(c.Thread))
	}
	b.host.addCall(c)
}

// AddRange copies what it keeps of the name. One goroutine may add ranges while another adds kernels and copies.
func (b *Builder) AddRange(r Range) { b.host.addRange(r) }

// Finish returns a timeline for each GPU with an operation. It is told a GPU's number of SMs, or 0. The builder is spent.
func (b *Builder) Finish(smsOf func(gpu int) int) map[int]*Timeline {
	b.OperationsDone()
	b.host.finish()
	ops := b.operations
	slices.SortFunc(ops, func(a, b operation) int {
		if a.gpu != b.gpu {
			return int(a.gpu) - int(b.gpu)
		}
		return cmp.Compare(a.Start, b.Start)
	})
	all := map[int]*Timeline{}
	for len(ops) > 0 {
		id, count := int(ops[0].gpu), len(ops)
		if other := slices.IndexFunc(ops, func(op operation) bool { return int(op.gpu) != id }); other >= 0 {
			count = other
		}
		all[id] = b.timeline(id, ops[:count], smsOf(id), count == len(b.operations))
		ops = ops[count:]
	}
	*b = Builder{}
	return all
}

func (b *Builder) timeline(id int, ops operations, sms int, onlyGPU bool) *Timeline {
	t, launched := &Timeline{}, b.launches.byGPU[id]
	host := b.host.viewFrom(launched, onlyGPU)
	steps := findSteps(ops, host, len(b.kernels))
	t.measure(ops, steps, len(b.kernels))
	t.setUpActivity = host.activityOutside(t.Judged, t.whole)
	if t.hasMarks && t.Extent != gpu.SteadySteps {
		t.Edges = gpu.Gaps{Activity: host.activityOutside(t.whole, t.marked), Time: t.marked.Duration() - t.marked.overlap(t.whole)}
	}
	t.Ranges, t.Loader = host.sumUpRanges(ops), host.loader()
	t.OfPyTorch = b.ofPyTorch || t.Loader != gpu.NoLoaderSeen
	if launched.calls > 0 {
		t.Launch.CallTime, t.Launch.InGraphs = new(launched.time), launched.inGraphs
	}
	for _, copies := range cmp.Or(b.copies[id], new([kindCount]gpu.Copies)) {
		if copies.Count > 0 {
			t.Copies = append(t.Copies, copies)
		}
	}
	s := newSweeper(t, b.kernels, newBlamer(host, steps), steps)
	s.sms, s.keepsAloneRuns = sms, b.WithCounters
	s.sweep(ops)
	return t
}

// ClipName makes a name from a profile fit for labels and tables: valid UTF-8, and short.
func ClipName(name string) string {
	return strings.Clone(strings.ToValidUTF8(name[:min(len(name), maxNameBytes)], ""))
}
