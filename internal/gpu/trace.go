package gpu

import "time"

// Trace is what a CUDA trace shows of one GPU.
type Trace struct {
	Profiler Profiler
	// OfPyTorch says that the program is one, whatever traced it.
	OfPyTorch bool
	// Rank is nil, and Ranks 0, where the trace does not state them.
	Rank  *int
	Ranks int

	// Span is the time that every share is of, and Extent says what it covers.
	Span     time.Duration
	Extent   Extent
	Division Division
	// Kernels holds the kernels that took the most time, the longest first. Work holds all, by their kind.
	Kernels []Kernel
	Work    []Work
	// Gaps adds up to Division.Gaps, the longest first.
	Gaps []Gaps
	// Edges is the time of the marked steps before the first operation and after the last, which is outside the span.
	Edges Gaps
	// Communication is the time with a collective running, whether behind other kernels or not.
	Communication time.Duration
	Launch        Launch
	// Steps is nil where none were found.
	Steps *TraceSteps
	// Copies and Ranges are totals of all the trace.
	Copies []Copies
	Ranges []Range
	Loader Loader
}

// Profiler is what wrote a trace.
type Profiler uint8

// The profilers.
const (
	NsightSystems Profiler = iota
	PyTorchProfiler
)

// Extent is the part of a trace that is judged.
type Extent string

// The extents. Reports hold these words.
const (
	AllOperations Extent = "all_operations"
	// AllKernels leaves out the copies before the first kernel and after the last.
	AllKernels Extent = "all_kernels"
	// MainWork leaves out a little work that one long pause parts from the rest.
	MainWork    Extent = "main_work"
	SteadySteps Extent = "steady_steps"
)

// Loader is what a trace shows of PyTorch's DataLoader.
type Loader uint8

// The loaders.
const (
	NoLoaderSeen Loader = iota
	LoaderWithoutWorkers
	LoaderWithWorkers
)

// TraceSteps is the steps of a trace, each timed from the end of the kernels of the one before to the end of its own.
type TraceSteps struct {
	Steps
	// Marker is the name of the ranges that mark them. It is empty for a pattern of kernels that repeats.
	Marker string
	// Kernels and Typical are the means of the steps after the warm-up.
	Kernels int
	Typical Division
	// Communication has the time with a collective running in each of the first steps, those of the warm-up too.
	Communication []time.Duration
}

// Activity is what the host did while the GPU had nothing to run.
type Activity string

// The activities. Reports hold these words.
const (
	Loading   Activity = "data_loading"
	Compiling Activity = "compiling"
	// LoadingKernels is what CUDA does when a kernel is first used.
	LoadingKernels Activity = "loading_kernels"
	Checkpointing  Activity = "checkpoint"
	Allocating     Activity = "allocating"
	Synchronizing  Activity = "synchronizing"
	// Dispatch is the framework's own work from one launch to the next.
	Dispatch Activity = "dispatch"
	// HostCode is any other work in a long gap.
	HostCode Activity = "host_code"
	// Queued is a long gap before a kernel that had been launched already.
	Queued Activity = "queued"
)

// LongGap parts the gaps of dispatch from those in which the host does something else.
const LongGap = time.Millisecond

// Gaps sums up the GPU's idle time under one activity of the host, in one of its ranges.
type Gaps struct {
	Activity Activity
	// Range is empty where none explains the gaps. Inner is an operator or a function that fills the longest.
	Range, Inner  string
	Count         int
	Time, Longest time.Duration
	// Brief is the part in gaps under LongGap, and AfterSync that in gaps which began with a synchronising call.
	Brief, AfterSync time.Duration
	// BetweenSteps is the part between the ranges that mark steps.
	BetweenSteps time.Duration
}

// Join adds other gaps.
func (g *Gaps) Join(other Gaps) {
	if other.Longest > g.Longest {
		g.Longest, g.Inner = other.Longest, other.Inner
	}
	g.Count, g.Time, g.Brief = g.Count+other.Count, g.Time+other.Time, g.Brief+other.Brief
	g.AfterSync, g.BetweenSteps = g.AfterSync+other.AfterSync, g.BetweenSteps+other.BetweenSteps
}

// Work sums up the kernels of one kind. Its time is their part of the Division: kernels that run together share it.
type Work struct {
	KernelKind
	Launches int
	Time     time.Duration
}

// IsPyTorch reports whether advice may name PyTorch's settings.
func (t *Trace) IsPyTorch() bool { return t.OfPyTorch || t.Profiler == PyTorchProfiler }

// WorkOf adds up the matching kinds.
func (t *Trace) WorkOf(match func(KernelKind) bool) (sum Work) {
	for _, w := range t.Work {
		if match(w.KernelKind) {
			sum.Launches, sum.Time = sum.Launches+w.Launches, sum.Time+w.Time
		}
	}
	return sum
}

// Collectives is the work of that class. Its time is that with no other kernel beside them.
func (t *Trace) Collectives() Work {
	return t.WorkOf(func(k KernelKind) bool { return k.Class == Collective })
}

// Share is a part of the span, from 0 to 1.
func (t *Trace) Share(part time.Duration) float64 { return float64(part) / float64(max(1, t.Span)) }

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

// Copying is the time of the copies to and from the GPU.
func (d Division) Copying() time.Duration { return d.HostToDevice + d.DeviceToHost + d.PeerToPeer }

// Total is all of the time.
func (d Division) Total() time.Duration {
	return d.Kernels + d.Collectives + d.WithinDevice + d.Copying() + d.Gaps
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
	// Function is the bare name, as ncu takes it.
	Name, Function string
	KernelKind
	Launches int
	// Time is from each start to its end, and Own its part of the Division, as in Work.
	Time, Own time.Duration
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

// Range sums up the host's ranges whose names differ at most in their numbers.
type Range struct {
	Name  string
	Count int
	Time  time.Duration // on the host
	// KernelTime is that of the kernels launched inside the range on this GPU.
	// It is nil where the trace lacks the launch calls.
	KernelTime *time.Duration
}

// Launch is what it costs to start the kernels.
type Launch struct {
	// InGraphs counts the kernels that CUDA graphs launched.
	Kernels, InGraphs int
	// ShortGaps is the time in gaps under 100 µs, which are the launches themselves.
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
