package gpu

import "time"

// Trace is what a CUDA trace shows of one GPU, from its first operation to its last.
type Trace struct {
	Span     time.Duration
	Division Division
	// Kernels holds the kernels that took the most time, the longest first.
	Kernels []Kernel
	Copies  []Copies
	Ranges  []Range
	Launch  Launch
	// Waits is the time in gaps longer than a launch, without those of set-up.
	Waits time.Duration
}

// Division parts a trace's span with no overlap. Time in which several things
// run goes to the first of them here.
type Division struct {
	Kernels      time.Duration
	Collectives  time.Duration
	WithinDevice time.Duration // copies and fills in the GPU's own memory
	HostToDevice time.Duration
	DeviceToHost time.Duration
	PeerToPeer   time.Duration
	Gaps         time.Duration
}

// Part is one named part of a Division.
type Part struct {
	Name string
	Time time.Duration
}

// Parts lists the division in order.
func (d Division) Parts() []Part {
	return []Part{
		{"kernels", d.Kernels}, {"collectives", d.Collectives}, {string(WithinDevice), d.WithinDevice},
		{string(HostToDevice), d.HostToDevice}, {string(DeviceToHost), d.DeviceToHost}, {string(PeerToPeer), d.PeerToPeer},
		{"gaps", d.Gaps},
	}
}

// Kernel sums up the launches of one kernel.
type Kernel struct {
	Name       string
	Launches   int
	Time       time.Duration
	Collective bool
	// Readings holds KernelFill, and the means of the counter samples that
	// were taken while this kernel ran alone.
	Readings Sample
	Samples  int
}

// Direction is where a copy goes.
type Direction string

// The directions of copies.
const (
	HostToDevice Direction = "host_to_device"
	DeviceToHost Direction = "device_to_host"
	PeerToPeer   Direction = "peer_to_peer"
	WithinDevice Direction = "within_device"
)

// Copies sums up the copies in one direction, hidden behind kernels or not.
type Copies struct {
	Direction Direction
	Count     int
	Bytes     int64
	Time      time.Duration
	// The part whose host memory is not pinned, and so cannot overlap a kernel.
	PageableBytes int64
	PageableTime  time.Duration
}

// Range sums up the NVTX ranges of one name.
type Range struct {
	Name  string
	Count int
	Time  time.Duration // on the host
	// KernelTime is that of the kernels launched inside the range on this GPU.
	// It is nil where the trace lacks the launch calls.
	KernelTime *time.Duration
	// Waits is the part of Trace.Waits that passed inside the range.
	Waits time.Duration
}

// Launch is what it costs to start the kernels.
type Launch struct {
	Kernels int
	// ShortGaps is the time in gaps so brief that they are the launches themselves.
	ShortGaps time.Duration
	// CallTime is the host's time in the launch calls; nil where those are not traced.
	CallTime *time.Duration
}

// CounterStats is one hardware counter of a profile.
type CounterStats struct {
	Name string
	Unit string // "%", "MHz" or "" for a count
	// Recording covers every sample. Working covers the first kernel's start to
	// the last one's end or, with no trace, the samples with an SM active.
	Recording, Working Stats
}

// Stats describes a set of samples. It is void when Count is 0.
type Stats struct {
	Count                    int64
	Mean, P50, P90, P99, Max float64
}
