package simulate

import "math"

// Demand is what a job asks of a GPU at one instant, in shares from 0 to 1.
type Demand struct {
	Busy float64 // of the time, with a kernel running
	// Of each unit's peak, while a kernel runs at the full clock.
	SMs, Compute, Bandwidth float64
	Held                    float64 // of the memory
	CopyIn, CopyOut         float64 // of the PCIe link's nominal rate
}

// Workload gives the demand at each second of a run.
type Workload func(second float64) Demand

// Demands of typical work.
var (
	Nothing     = Demand{}
	LoadedModel = Demand{Held: 0.85}
	Training    = Demand{Busy: 0.97, SMs: 0.95, Compute: 0.66, Bandwidth: 0.25, Held: 0.7, CopyIn: 0.02}
	DenseMatmul = Demand{Busy: 1, SMs: 1, Compute: 0.95, Bandwidth: 0.3, Held: 0.4}
	Decoding    = Demand{Busy: 0.98, SMs: 0.9, Compute: 0.12, Bandwidth: 0.85, Held: 0.9}
	MixedWork   = Demand{Busy: 0.98, SMs: 0.95, Compute: 0.52, Bandwidth: 0.55, Held: 0.6}
	TinyKernels = Demand{Busy: 0.9, SMs: 0.12, Compute: 0.05, Bandwidth: 0.04, Held: 0.1}
	Spinning    = Demand{Busy: 1, SMs: 0.1, Held: 0.7}
	Copying     = Demand{Busy: 0.2, SMs: 0.9, Compute: 0.1, Bandwidth: 0.5, Held: 0.3, CopyIn: 0.7, CopyOut: 0.05}
)

// Steady asks for the same all the time.
func Steady(d Demand) Workload { return func(float64) Demand { return d } }

// Bursts works for on seconds, then leaves the GPU alone for off seconds.
func Bursts(d Demand, on, off float64) Workload {
	return Alternate(d, on, Demand{Held: d.Held}, off)
}

// Alternate takes turns between two demands.
func Alternate(first Demand, firstSeconds float64, then Demand, thenSeconds float64) Workload {
	return func(second float64) Demand {
		if math.Mod(second, firstSeconds+thenSeconds) < firstSeconds {
			return first
		}
		return then
	}
}

// Then changes to another workload at the given second.
func (w Workload) Then(at float64, next Workload) Workload {
	return func(second float64) Demand {
		if second < at {
			return w(second)
		}
		return next(second - at)
	}
}

// Holding replaces the share of memory that the workload holds.
func (w Workload) Holding(share func(second float64) float64) Workload {
	return func(second float64) Demand {
		d := w(second)
		d.Held = share(second)
		return d
	}
}
