package kineto

import (
	"bytes"
	"fmt"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/trace"
)

// collector hands the events to a trace.Builder, and keeps what tells whose trace it is.
type collector struct {
	builder *trace.Builder
	clock   clock
	threads threads
	// work counts the kernels, copies and fills that were added, and untimed those that were not.
	work, untimed int
	signs
}

func newCollector() *collector { return &collector{builder: trace.NewBuilder()} }

func (c *collector) take(e *event) error {
	kind := categoryOf(e.category)
	c.note(e, kind)
	if !e.isSpan() || kind == unused || kind == otherMaker {
		return nil
	}
	during, timed := c.clock.interval(e)
	switch {
	case kind.isGPUWork() && timed:
		return c.addWork(e, kind, during)
	case kind.isGPUWork():
		c.untimed++
	case kind == cudaCall && timed:
		correlation, _ := integer(e.correlation)
		c.builder.AddCall(trace.Call{Interval: during, Thread: c.threads.of(e), Correlation: correlation, Kind: trace.KindOfCall(e.name)})
	case timed:
		c.builder.AddRange(trace.Range{Interval: during, Thread: c.threads.of(e), Name: textOf(e.name), Kind: rangeKind(kind)})
	}
	return nil
}

func rangeKind(kind category) trace.RangeKind {
	switch kind {
	case operator:
		return trace.Operator
	case stackFrame:
		return trace.Frame
	}
	return trace.Annotation
}

func (c *collector) addWork(e *event, kind category, during trace.Interval) (err error) {
	index, ok := integer(e.device)
	if !ok { // a copy between GPUs has fromDevice and toDevice in its place
		index, ok = integer(e.pid)
	}
	if !ok || index >= trace.MaxGPUs {
		c.unplaced = true
		return nil
	}
	place := trace.Place{GPU: int(index)}
	switch kind {
	case kernelRun:
		err = c.addKernel(e, place, during)
	case memoryFill:
		err = c.builder.AddMemset(place, during)
	default:
		direction, ok := directionOf(e.name)
		if !ok {
			return nil
		}
		size, _ := integer(e.bytes)
		err = c.builder.AddCopy(trace.Copy{
			Place: place, Interval: during, Direction: direction, Bytes: min(size, maxCopyBytes), Pageable: bytes.Contains(e.name, []byte("Pageable")),
		})
	}
	if err != nil {
		return fmt.Errorf("%w; %s", err, howToShorten)
	}
	c.work++
	return nil
}

// maxCopyBytes is above any GPU's memory, and keeps the sums from overflowing.
const maxCopyBytes = 1 << 40

func (c *collector) addKernel(e *event, place trace.Place, during trace.Interval) error {
	name, err := c.builder.KernelName(textOf(e.name))
	if err != nil {
		return err
	}
	correlation, _ := integer(e.correlation)
	return c.builder.AddKernel(trace.Kernel{Place: place, Interval: during, Name: name, Blocks: blocks(e.grid), Correlation: correlation})
}

// directionOf reads a name such as "Memcpy HtoD (Pageable -> Device)", where A is an array on the GPU.
// A copy from host to host is not the GPU's.
func directionOf(name []byte) (gpu.Direction, bool) {
	_, rest, _ := bytes.Cut(name, []byte("Memcpy "))
	switch string(rest[:min(len(rest), len("HtoD"))]) {
	case "HtoH":
		return "", false
	case "HtoD", "HtoA":
		return gpu.HostToDevice, true
	case "DtoH", "AtoH":
		return gpu.DeviceToHost, true
	case "PtoP":
		return gpu.PeerToPeer, true
	}
	return gpu.WithinDevice, true
}
