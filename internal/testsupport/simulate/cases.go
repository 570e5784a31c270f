package simulate

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Case is a synthetic recording of one GPU, with the verdict that it was built to show.
type Case struct {
	Name      string
	Verdict   diagnose.Verdict
	Recording *gpu.Recording
}

// dice draws the particulars of a scene.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, math.MaxUint64))} }

func (d dice) between(low, high float64) float64 { return low + (high-low)*d.Float64() }

func (d dice) interval() time.Duration {
	return []time.Duration{500 * time.Millisecond, time.Second, 2 * time.Second}[d.IntN(3)]
}

func always[T any](value T) func(float64) T { return func(float64) T { return value } }

func doing(demand Demand) func(Card, dice) GPU {
	return func(Card, dice) GPU { return GPU{Work: Steady(demand)} }
}

var scenes = []struct {
	name    string
	verdict diagnose.Verdict
	build   func(Card, dice) GPU
	// logged, where set, is all that the recording holds.
	logged []gpu.Reading
}{
	{name: "unused", verdict: diagnose.Idle, build: doing(Nothing)},
	{name: "server with no requests", verdict: diagnose.Idle, build: doing(LoadedModel)},
	{name: "trickle of small requests", verdict: diagnose.LightLoad, build: func(_ Card, d dice) GPU {
		demand := MixedWork
		demand.Busy = d.between(0.04, 0.12)
		return GPU{Work: Steady(demand)}
	}},
	{name: "a request a minute", verdict: diagnose.LightLoad, build: func(_ Card, d dice) GPU {
		return GPU{Work: Bursts(Decoding, d.between(2, 3), d.between(50, 70))}
	}},
	{name: "slow data loader", verdict: diagnose.DataStarved, build: func(_ Card, d dice) GPU {
		return GPU{Work: Bursts(Training, d.between(1, 3), d.between(3, 8))}
	}},
	{name: "host work in every step", verdict: diagnose.DataStarved, build: func(_ Card, d dice) GPU {
		demand := Training
		demand.Busy = d.between(0.3, 0.5)
		return GPU{Work: Steady(demand)}
	}},
	{name: "tiny kernels", verdict: diagnose.Underutilized, build: doing(TinyKernels)},
	{name: "hang in a collective", verdict: diagnose.Stalled, build: func(_ Card, d dice) GPU {
		return GPU{Work: Steady(Training).Then(d.between(10, 30), Steady(Spinning))}
	}},
	{name: "streaming from the host", verdict: diagnose.TransferBound, build: doing(Copying)},
	{name: "training", verdict: diagnose.ComputeBound, build: doing(Training)},
	{name: "training with memory reserved", verdict: diagnose.ComputeBound, build: func(Card, dice) GPU {
		return GPU{Work: Steady(Training).Holding(always(0.98))}
	}},
	{name: "token generation", verdict: diagnose.MemoryBandwidthBound, build: doing(Decoding)},
	{name: "allocator retries", verdict: diagnose.MemoryCapacityBound, build: func(_ Card, d dice) GPU {
		full := Training
		full.Held = 0.99
		return GPU{Work: Alternate(full, d.between(3, 5), Demand{Held: d.between(0.6, 0.8)}, d.between(2, 3))}
	}},
	{name: "paging to the host", verdict: diagnose.MemoryCapacityBound,
		build: doing(Demand{Busy: 1, SMs: 0.9, Compute: 0.04, Bandwidth: 0.05, Held: 0.99, CopyIn: 0.3, CopyOut: 0.25})},
	{name: "mixed kernels", verdict: diagnose.Balanced, build: doing(MixedWork)},
	{name: "lowered power limit", verdict: diagnose.PowerLimited, build: func(c Card, d dice) GPU {
		hungry := DenseMatmul
		hungry.Bandwidth = 0.55
		return GPU{Work: Steady(hungry), PowerLimit: max(c.MinLimit, math.Round(c.Limit*d.between(0.45, 0.6)))}
	}},
	{name: "blocked airflow", verdict: diagnose.ThermalThrottled, build: func(_ Card, d dice) GPU {
		return GPU{Work: Steady(DenseMatmul), Cooling: always(d.between(2.2, 2.8))}
	}},
	{name: "locked clock", verdict: diagnose.ClockLimited, build: func(c Card, d dice) GPU {
		return GPU{Work: Steady(Training), LockedClock: c.BoostClock * d.between(0.35, 0.6)}
	}},
	{name: "power brake", verdict: diagnose.ClockLimited, build: func(Card, dice) GPU {
		return GPU{Work: Steady(Training), Brake: always(true)}
	}},
	{name: "training, logged without memory utilisation", verdict: diagnose.Unknown, build: doing(Training),
		logged: []gpu.Reading{gpu.Busy, gpu.Power, gpu.Temperature, gpu.MemoryUsed}},
}

// Cases returns every scene on every card. Together they cover all the verdicts.
func Cases(seed uint64) []Case {
	d := newDice(seed)
	var cases []Case
	for _, scene := range scenes {
		for _, card := range Cards {
			g := scene.build(card, d)
			g.Card = card
			recording := Record(d.Uint64(), 3*time.Minute, d.interval(), g)
			if samples := recording.Tracks[0].Samples; scene.logged != nil {
				for i := range samples {
					samples[i] = samples[i].Only(scene.logged...)
				}
			}
			cases = append(cases, Case{scene.name + ", " + card.Name, scene.verdict, recording})
		}
	}
	return cases
}
