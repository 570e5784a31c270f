package smitext

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	// Within a second, one GPU seldom changes by so many degrees, or by such a share of its memory.
	unlikeDegrees, unlikeMemory = 3, 0.1
	// A process that others replaced does not come back, unless they are of different nodes.
	rememberedPIDs, mostReturns = 16, 3
)

// device is a GPU through all the outputs of its node.
type device struct {
	gpu.Device
	last *gpu.Observation
	// dated is the time of the last output with a date.
	dated    time.Time
	replaced []int // PIDs
	returns  int

	// repeats counts the looks within a second of a sample, and unlike those that seemed to show another GPU.
	samples, repeats, unlike int
}

// isSeveral reports whether a second look, taken often, mostly showed another GPU.
func (d *device) isSeveral() bool { return 2*d.unlike > d.repeats && 4*d.unlike > d.samples }

// observe adds what an output showed of a GPU, unless it may be of another node.
func (n *node) observe(o gpu.Observation) {
	o.Device.Host, o.Device.Driver, o.Device.CUDA = n.host, n.driver, n.cuda
	d := n.identify(o.Device)
	if d == nil {
		return
	}
	o.Device, o.Sample.Time = d.Device, n.now
	o.Impossible = o.Sample.DropImpossible()
	for reading := range o.Impossible.All() {
		n.impossible[reading]++
	}
	if o.Err != nil {
		o.Sample, o.Processes = gpu.Sample{Time: n.now}, nil
	} else if n.options.PowerLimit > 0 && !o.Sample.Has(gpu.PowerLimit) && d.Instance == "" {
		o.Sample.Set(gpu.PowerLimit, n.options.PowerLimit)
	}
	if !n.stamp.IsZero() {
		if n.now.Before(d.dated) {
			n.fail(severalNodes("the clock goes back to " + n.stamp.Format(time.ANSIC)))
			return
		}
		if n.now.Equal(d.dated) {
			n.repeat(d, &o)
			return
		}
		d.dated = n.now
	}
	if d.last != nil {
		n.severalTimes = true
		if !n.now.After(d.last.Sample.Time) { // the last had no date
			o.Sample.Time = d.last.Sample.Time.Add(time.Millisecond)
		}
		if d.countReturns(&o) >= mostReturns {
			n.fail(severalNodes("the processes of " + d.Label() + " take turns from one output to the next"))
		}
	}
	d.last, d.samples = &o, d.samples+1
	n.ready, n.held, n.observed = append(n.ready, &o), n.held+1+len(o.Processes), n.observed+1
}

// repeat takes a second look at a GPU within one second. One that asked for other readings completes the first.
func (n *node) repeat(d *device, again *gpu.Observation) {
	first := d.last
	a, b := &first.Sample, &again.Sample
	apart := func(r gpu.Reading) float64 { return math.Abs(a.Value(r) - b.Value(r)) }
	unlike := apart(gpu.Temperature) >= unlikeDegrees || apart(gpu.MemoryUsed) >= unlikeMemory*a.Value(gpu.MemoryTotal) ||
		otherProcesses(first, again)
	if !unlike && first.Err == nil && readings(a) != readings(b) && again.Err == nil {
		b.Merge(a)
		first.Sample, first.Device = *b, again.Device
		first.Impossible.Join(again.Impossible)
		return
	}
	if again.Err != nil && first.Err == nil {
		first.Err, first.Sample = again.Err, gpu.Sample{Time: a.Time}
	}
	n.repeats, d.repeats = n.repeats+1, d.repeats+1
	if unlike {
		d.unlike++
	}
}

func readings(s *gpu.Sample) (has [gpu.Readings]bool) {
	for r := range s.All() {
		has[r] = true
	}
	return has
}

// otherProcesses reports whether both have processes, and none in common.
func otherProcesses(a, b *gpu.Observation) bool {
	return len(a.Processes) > 0 && len(b.Processes) > 0 && !slices.ContainsFunc(a.Processes, func(p gpu.Process) bool {
		return slices.ContainsFunc(b.Processes, func(other gpu.Process) bool { return other.PID == p.PID })
	})
}

func (d *device) countReturns(o *gpu.Observation) int {
	if otherProcesses(d.last, o) {
		if slices.Contains(d.replaced, o.Processes[0].PID) {
			d.returns++
		}
		d.replaced = append(d.replaced[max(0, len(d.replaced)+1-rememberedPIDs):], d.last.Processes[0].PID)
	}
	return d.returns
}

// identify finds a GPU by its bus id, or else its index. It returns nil after a failure.
func (n *node) identify(shown gpu.Device) *device {
	d := n.find(func(d *device) bool {
		return shown.BusID != "" && d.BusID == shown.BusID && d.Instance == shown.Instance && agree(d.UUID, shown.UUID)
	})
	if d == nil {
		d = n.find(func(d *device) bool { return d.Index == shown.Index && d.Instance == shown.Instance })
	}
	if d == nil {
		return n.add(shown)
	}
	if !agree(d.BusID, shown.BusID) || !sameName(d.Name, shown.Name) {
		n.fail(severalNodes(fmt.Sprintf("%s is %q at %s, and later %q at %s", d.Label(), d.Name, d.BusID, shown.Name, shown.BusID)))
		return nil
	}
	// The UUID is not filled in later, as the judge would take that for another GPU.
	if len(shown.Name) > len(d.Name) {
		d.Name = shown.Name
	}
	d.Origin.Columns.Join(shown.Origin.Columns)
	d.BusID, d.Partitioned = cmp.Or(d.BusID, shown.BusID), d.Partitioned || shown.Partitioned
	return d
}

func (n *node) add(shown gpu.Device) *device {
	if n.gpus++; n.gpus > maxGPUs {
		n.fail(errTooMany)
		return nil
	}
	if shown.Index == noIndex {
		// -q lists the GPUs in the order of their indexes.
		n.numberedHere = n.numberedHere || n.query.attached != len(n.shown) || len(n.devices) >= len(n.shown)
		for shown.Index = 0; n.find(func(d *device) bool { return d.Index == shown.Index }) != nil; {
			shown.Index++
		}
	}
	if parent := n.find(func(d *device) bool { return d.Index == shown.Index && d.Instance == "" }); parent != nil {
		shown.Parent = parent.ID()
	}
	d := &device{Device: shown}
	n.devices = append(n.devices, d)
	return d
}

func (n *node) find(is func(*device) bool) *device {
	if i := slices.IndexFunc(n.devices, is); i >= 0 {
		return n.devices[i]
	}
	return nil
}

func agree(a, b string) bool { return a == b || a == "" || b == "" }

// sameName allows for the table's "..." and for the brand that newer drivers put first.
func sameName(a, b string) bool {
	a, b = strings.TrimPrefix(a, "NVIDIA "), strings.TrimPrefix(b, "NVIDIA ")
	startOfA, aIsCut := strings.CutSuffix(a, "...")
	startOfB, bIsCut := strings.CutSuffix(b, "...")
	return agree(a, b) || (aIsCut && strings.HasPrefix(b, startOfA)) || (bIsCut && strings.HasPrefix(a, startOfB))
}
