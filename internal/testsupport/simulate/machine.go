package simulate

import (
	"cmp"
	"math"
	"math/rand/v2"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// GPU is a card, its work and what is wrong with it. Zero values are a sound card.
type GPU struct {
	Card Card
	Work Workload

	PowerLimit  float64 // W
	LockedClock float64 // MHz
	// Cooling multiplies the heat sink's resistance: 2 cools half as well.
	Cooling func(second float64) float64
	// Brake says when the chassis asserts the power brake.
	Brake func(second float64) bool
	// Cold starts the card at the air's temperature, not already at work.
	Cold bool
}

const (
	// Dynamic power goes with the clock times the voltage squared.
	powerExponent = 2.4
	// A sound heat sink holds a card at its limit this far above the air.
	riseAtLimit = 42
	clockStep   = 15 // MHz
	lowestSpeed = 0.15

	capReason, settingReason, thermalReason, brakeReasons = 0x4, 0x2, 0x20, 0x88
)

// machine is a GPU as it runs.
type machine struct {
	GPU
	random *rand.Rand

	// No two cards are alike.
	appetite, air, heatSeconds, extraMiB float64

	temperature float64
	// The driver's figures are means over about the last second.
	recent  []instant
	speed   float64 // share of the boost clock
	reasons uint64
}

// instant is what the GPU did for one tick. The units' shares are of all the time.
type instant struct {
	Demand
	watts float64
}

func newMachine(g GPU, random *rand.Rand) *machine {
	g.PowerLimit = cmp.Or(g.PowerLimit, g.Card.Limit)
	m := &machine{
		GPU: g, random: random, appetite: 1 + 0.03*random.NormFloat64(), air: 22 + 10*random.Float64(),
		heatSeconds: 25 + 45*random.Float64(), extraMiB: math.Round(200 * random.Float64()),
	}
	m.temperature = m.air
	if !g.Cold {
		for range 60 {
			m.tick(0, m.heatSeconds/10)
		}
	}
	return m
}

func (m *machine) noisy(value, spread float64) float64 {
	return value * (1 + spread*m.random.NormFloat64())
}

// tick runs the GPU for a short time.
func (m *machine) tick(second, seconds float64) {
	d, card := m.Work(second), m.Card
	if d.Busy < 1 {
		d.Busy = min(1, m.noisy(d.Busy, 0.05))
	}
	d.Compute, d.Bandwidth = min(1, m.noisy(d.Compute, 0.06)), min(1, m.noisy(d.Bandwidth, 0.06))
	dynamic := (card.Limit - card.RestWatts) * m.appetite * d.Busy * (0.1*d.SMs + 1.05*d.Compute + 0.5*d.Bandwidth)
	resistance := riseAtLimit / card.Limit
	if m.Cooling != nil {
		resistance *= m.Cooling(second)
	}
	m.govern(second, dynamic, resistance)
	watts := card.RestWatts + dynamic*math.Pow(m.speed, powerExponent)
	m.temperature += (m.air + watts*resistance - m.temperature) * seconds / m.heatSeconds

	// Kernels that the SMs limit ask for less memory when the clock falls.
	if d.Compute > d.Bandwidth {
		d.Bandwidth *= m.speed
	}
	d.SMs, d.Compute, d.Bandwidth = d.SMs*d.Busy, d.Compute*d.Busy, d.Bandwidth*d.Busy
	m.recent = append(m.recent, instant{d, watts})
	m.recent = m.recent[max(0, len(m.recent)-max(1, int(math.Round(1/seconds)))):]
}

// govern picks the highest clock that every limit allows.
func (m *machine) govern(second, dynamic, resistance float64) {
	m.speed, m.reasons = 1, 0
	limit := func(speed float64, reason uint64) {
		if speed < m.speed {
			m.speed, m.reasons = max(lowestSpeed, speed), reason
		}
	}
	speedAt := func(watts float64) float64 {
		if budget := watts - m.Card.RestWatts; budget < dynamic {
			return math.Pow(max(0, budget)/dynamic, 1/powerExponent)
		}
		return 1
	}
	if m.LockedClock > 0 {
		limit(m.LockedClock/m.Card.BoostClock, settingReason)
	}
	limit(speedAt(m.PowerLimit), capReason)
	if m.temperature >= m.Card.ThrottleAt-0.5 {
		limit(speedAt((m.Card.ThrottleAt-m.air)/resistance), thermalReason)
	}
	if m.Brake != nil && m.Brake(second) {
		limit(0.25, brakeReasons)
	}
}

// read takes a sample, rounded as the driver rounds it.
func (m *machine) read() gpu.Sample {
	mean := func(of func(instant) float64) float64 {
		sum := 0.0
		for _, x := range m.recent {
			sum += of(x)
		}
		return sum / float64(len(m.recent))
	}
	card, busy := m.Card, mean(func(x instant) float64 { return x.Busy })
	bandwidth := mean(func(x instant) float64 { return x.Bandwidth })
	var s gpu.Sample
	s.Reserve(32)
	s.Set(gpu.Busy, math.Round(100*busy))
	// Memory reads as in use for longer than its bandwidth alone would take.
	s.Set(gpu.MemoryBusy, math.Round(100*min(busy, 1.15*bandwidth)))
	s.Set(gpu.MemoryUsed, min(card.MemoryMiB, math.Round(m.recent[len(m.recent)-1].Held*card.MemoryMiB)+m.extraMiB)*gpu.MiB)
	s.Set(gpu.MemoryTotal, card.MemoryMiB*gpu.MiB)
	s.Set(gpu.Power, m.noisy(mean(func(x instant) float64 { return x.watts }), 0.012))
	s.Set(gpu.PowerLimit, m.PowerLimit)
	s.Set(gpu.PowerLimitDefault, card.Limit)
	s.Set(gpu.PowerLimitMin, card.MinLimit)
	s.Set(gpu.PowerLimitMax, card.MaxLimit)
	s.Set(gpu.Temperature, math.Round(m.temperature+0.5*m.random.NormFloat64()))
	s.Set(gpu.SMClock, clockStep*math.Round(m.speed*card.BoostClock/clockStep))
	s.Set(gpu.MaxSMClock, card.StatedClock)
	s.SetReasons(m.reasons)
	s.Set(gpu.PCIeGen, card.PCIeGen)
	s.Set(gpu.PCIeWidth, 16)
	s.Set(gpu.PCIeReceive, card.linkRate()*m.noisy(mean(func(x instant) float64 { return x.CopyIn }), 0.1))
	s.Set(gpu.PCIeTransmit, card.linkRate()*m.noisy(mean(func(x instant) float64 { return x.CopyOut }), 0.1))
	if card.Counters {
		s.Set(gpu.SMActive, 100*mean(func(x instant) float64 { return x.SMs }))
		s.Set(gpu.TensorActive, 100*mean(func(x instant) float64 { return x.Compute }))
		s.Set(gpu.DRAMActive, 100*bandwidth)
	}
	return s
}
