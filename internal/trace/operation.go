package trace

import (
	"math"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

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

// The names of copies are negative, which saves each operation a field.
func nameOfCopy(k kind) KernelName { return -KernelName(k) }

const evictionName = -KernelName(kindCount)

// operation is kept to 32 bytes, since a trace has millions.
type operation struct {
	Interval
	name        KernelName
	correlation uint32
	// lead is the ns from a kernel's launch to its start.
	lead         float32
	blocks       uint16
	gpu, process uint8
}

const notLaunched = math.MaxFloat32

func (op *operation) isKernel() bool { return op.name >= 0 }

// launch is when the host launched the kernel, if the trace holds that call.
func (op *operation) launch() (int64, bool) {
	if op.lead == notLaunched {
		return 0, false
	}
	return op.Start - int64(op.lead), true
}

// operations are those of one GPU, in the order of their starts.
type operations []operation

// kernelTime is that in which any kernel runs, within an interval.
func (ops operations) kernelTime(within Interval) (sum time.Duration) {
	for i := range ops {
		if op := &ops[i]; op.isKernel() && op.End > within.Start {
			sum += op.overlap(within)
			within.Start = op.End
		}
	}
	return sum
}
