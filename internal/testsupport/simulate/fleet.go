package simulate

import (
	"math"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Oddity is how one GPU of a fleet differs from the others.
type Oddity int

// The oddities. Only SlowClock and SlowHost make a straggler.
const (
	NoOddity Oddity = iota
	// SlowClock runs one GPU a fifth slower than it would.
	SlowClock
	// SlowHost leaves one GPU without kernels for a fifth of each step.
	SlowHost
	UnusedCard
	OtherModel
	SecondJob
)

// Fleet records GPUs that run one job, each with its own silicon, air and
// noise, and returns the index of the odd one.
func Fleet(seed uint64, size int, oddity Oddity) (recording *gpu.Recording, odd int) {
	d := newDice(seed)
	model, odd := d.IntN(len(Cards)), d.IntN(size)
	job := []Demand{Training, DenseMatmul, MixedWork, Decoding}[d.IntN(4)]
	job.Busy = min(job.Busy, d.between(0.88, 1.05))
	seed, length, interval := d.Uint64(), time.Duration(d.between(90, 240))*time.Second, d.interval()
	cold, warmUp := d.IntN(2) == 0, d.between(1, 12)

	// The allocator's cache fills at the start, and levels off.
	run := func(demand Demand) Workload {
		return Steady(demand).Holding(func(second float64) float64 { return demand.Held * (1 - 0.3*math.Exp(-second/warmUp)) })
	}
	others := job
	if oddity == SlowClock || oddity == SlowHost {
		// The others spend a fifth of each step spinning in the collective.
		others.Busy = 0.8*job.Busy + 0.2
		working := 0.8 * job.Busy / others.Busy
		others.SMs, others.Compute, others.Bandwidth = working*job.SMs, working*job.Compute, working*job.Bandwidth
	}
	gpus := make([]GPU, size)
	for i := range gpus {
		gpus[i] = GPU{Card: Cards[model], Work: run(others), Cold: cold}
	}
	g := &gpus[odd]
	switch oddity {
	case SlowClock:
		g.Work, g.LockedClock = run(job), 0.8*g.Card.BoostClock
	case SlowHost:
		job.Busy *= 0.8
		g.Work = run(job)
	case UnusedCard:
		g.Work = Steady(Nothing)
	case OtherModel:
		g.Card = Cards[(model+1+d.IntN(len(Cards)-1))%len(Cards)]
	case SecondJob:
		second := []Demand{Training, DenseMatmul, Decoding, TinyKernels}[d.IntN(4)]
		second.Busy, second.Held = d.between(0.3, 1), job.Held*d.between(0.2, 0.75)
		g.Work = run(second)
	case NoOddity:
	}
	return Record(seed, length, interval, gpus...), odd
}
