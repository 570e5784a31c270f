package drift

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

var origin = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// A synthetic card: heat follows the power spent in the core, and boost falls with heat and at the power limit.
type card struct {
	air, resistance, limit, top float64 // °C, °C/W, W, MHz
	locked                      bool
}

type job struct{ busy, memory, watts float64 }

func newJob(r *rand.Rand) job {
	return job{100 - 30*r.Float64()*r.Float64(), 10 + 80*r.Float64(), 150 + 220*r.Float64()}
}

func (c card) look(r *rand.Rand, j job, air float64) []gpu.Sample {
	samples := make([]gpu.Sample, 4)
	wanted := j.watts * c.top / 1900 * (1 + 0.015*r.NormFloat64())
	power, warmed := min(wanted, c.limit), 1.0
	if r.IntN(10) == 0 { // the job has just begun
		warmed = r.Float64()
	}
	for i := range samples {
		s, mask := &samples[i], uint64(0)
		heat := air + warmed*c.resistance*power*(1-0.003*j.memory) + 0.5*r.NormFloat64()
		if wanted > c.limit {
			mask |= 0x4
		}
		if c.locked {
			mask |= 0x2
		}
		s.Reserve(15)
		s.SetReasons(mask)
		s.Set(gpu.Busy, min(100, j.busy+2*r.NormFloat64()))
		s.Set(gpu.MemoryBusy, j.memory+2*r.NormFloat64())
		s.Set(gpu.Power, power*(1+0.02*r.NormFloat64()))
		s.Set(gpu.PowerLimit, c.limit)
		s.Set(gpu.Temperature, math.Round(heat))
		s.Set(gpu.SMClock, c.top*math.Sqrt(power/wanted)-2.5*max(0, heat-50)+10*r.NormFloat64())
	}
	return samples
}

const simulatedDays = 90

// life is three looks a day at one of three jobs. Change acts on each day.
func life(seed uint64, change func(r *rand.Rand, day int, c *card, jobs []job)) (points []Point, scores []Score) {
	r := rand.New(rand.NewPCG(seed, 1))
	c, jobs, weather := card{air: 25, resistance: 0.17, limit: 330, top: 1900}, []job{newJob(r), newJob(r), newJob(r)}, 0.0
	for day := range simulatedDays {
		change(r, day, &c, jobs)
		weather = 0.7*weather + r.NormFloat64()
		at := origin.AddDate(0, 0, day)
		for hour := range 3 {
			points = append(points, Point{at.Add(time.Duration(hour) * time.Hour), LoadOf(c.look(r, jobs[r.IntN(3)], c.air+weather+r.NormFloat64())), absent, absent})
		}
		if day%7 == 0 {
			score := Score{Time: at, ID: "fp32", Unit: "TFLOPS", PowerLimit: c.limit, Value: c.top / 40 * math.Sqrt(c.limit/330) * (1 + 0.01*r.NormFloat64())}
			if r.IntN(10) == 0 { // beside another job, which one time in five goes unnoticed
				score.Value, score.Shared = score.Value/2, r.IntN(5) > 0
			}
			scores = append(scores, score)
		}
	}
	return points, scores
}

func TestRatesOnSyntheticCards(t *testing.T) {
	const cards = 100
	onDay := func(at int, change func(*rand.Rand, *card, []job)) func(*rand.Rand, int, *card, []job) {
		return func(r *rand.Rand, day int, c *card, jobs []job) {
			if day == at {
				change(r, c, jobs)
			}
		}
	}
	for _, test := range []struct {
		name        string
		change      func(*rand.Rand, int, *card, []job)
		check       string // empty for any
		least, most int
	}{
		{"nothing changes", func(*rand.Rand, int, *card, []job) {}, "", 0, 1},
		{"new jobs", onDay(70, func(r *rand.Rand, _ *card, jobs []job) { copy(jobs, []job{newJob(r), newJob(r), newJob(r)}) }), "", 0, 1},
		{"a new job every day", func(r *rand.Rand, day int, _ *card, jobs []job) { jobs[day%3] = newJob(r) }, "", 0, 1},
		{"the same jobs draw 30% more", onDay(70, func(_ *rand.Rand, _ *card, jobs []job) {
			for i := range jobs {
				jobs[i].watts *= 1.3
			}
		}), "", 0, 1},
		{"the power limit falls", onDay(70, func(_ *rand.Rand, c *card, _ []job) { c.limit = 200 }), "", 0, 1},
		{"the power limit rises", onDay(70, func(_ *rand.Rand, c *card, _ []job) { c.limit = 400 }), "", 0, 1},
		{"the clocks are set lower", onDay(70, func(_ *rand.Rand, c *card, _ []job) { c.top, c.locked = 1400, true }), "clock", 0, 1},
		{"cooling gets 25% worse, slowly", func(_ *rand.Rand, _ int, c *card, _ []job) { c.resistance += 0.25 * 0.17 / simulatedDays }, "temperature", 80, cards},
		{"cooling gets 10% worse, slowly", func(_ *rand.Rand, _ int, c *card, _ []job) { c.resistance += 0.1 * 0.17 / simulatedDays }, "temperature", 3, 50},
		{"the same 25%, a new job every day", func(r *rand.Rand, day int, c *card, jobs []job) {
			c.resistance, jobs[day%3] = c.resistance+0.25*0.17/simulatedDays, newJob(r)
		}, "temperature", 15, cards},
		{"the air gets 8 C warmer", onDay(83, func(_ *rand.Rand, c *card, _ []job) { c.air += 8 }), "temperature", 80, cards},
		{"the clock falls 10%, slowly", func(_ *rand.Rand, _ int, c *card, _ []job) { c.top -= 190.0 / simulatedDays }, "clock", 80, cards},
		{"the score falls 10%", onDay(60, func(_ *rand.Rand, c *card, _ []job) { c.top *= 0.9 }), "benchmark_fp32", 80, cards},
	} {
		alarms := 0
		for seed := range uint64(cards) {
			points, scores := life(seed, test.change)
			if slices.ContainsFunc(Find(points, scores, origin), func(c Check) bool { return c.Status == Degraded && (test.check == "" || c.Name == test.check) }) {
				alarms++
			}
		}
		t.Logf("%-34s %3d of %d", test.name, alarms, cards)
		assert.True(t, test.least <= alarms && alarms <= test.most, "%s: %d alarms", test.name, alarms)
	}
}
