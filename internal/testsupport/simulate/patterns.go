package simulate

import (
	"math"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// PatternCase is a synthetic recording of one GPU that shows a pattern over time.
type PatternCase struct {
	Name      string
	Pattern   string
	Recording *gpu.Recording
}

const patternSeconds = 300

var patternScenes = []struct {
	name, pattern string
	build         func(Card, dice) GPU
}{
	{"a cap that bites in every other phase", diagnose.ClockOscillation, func(c Card, d dice) GPU {
		light := Training
		light.Compute, light.Bandwidth = 0.25, 0.15
		virus := DenseMatmul
		virus.Bandwidth = 0.9
		return GPU{Work: Alternate(virus, d.between(5, 9), light, d.between(5, 9)), PowerLimit: max(c.MinLimit, 0.6*c.Limit)}
	}},
	{"a failing fan", diagnose.TemperatureRising, func(_ Card, d dice) GPU {
		worst := d.between(1.4, 1.5)
		return GPU{Work: Steady(Training), Cooling: func(second float64) float64 { return 1 + (worst-1)*second/patternSeconds }}
	}},
	{"a checkpoint now and then", diagnose.UtilizationDips, func(_ Card, d dice) GPU {
		return GPU{Work: Bursts(Training, d.between(20, 40), d.between(4, 7))}
	}},
	{"a leak", diagnose.MemoryCreep, func(_ Card, d dice) GPU {
		growth := d.between(0.05, 0.4)
		return GPU{Work: Steady(Training).Holding(func(second float64) float64 { return 0.4 + growth*second/patternSeconds })}
	}},
	{"a supply at its edge", diagnose.ThrottleCycling, func(_ Card, d dice) GPU {
		period := d.between(15, 25)
		return GPU{Work: Steady(Training), Brake: func(second float64) bool { return math.Mod(second, period) > 0.75*period }}
	}},
}

// PatternCases returns every pattern on every card.
func PatternCases(seed uint64) []PatternCase {
	d := newDice(seed)
	var cases []PatternCase
	for _, scene := range patternScenes {
		for _, card := range Cards {
			g := scene.build(card, d)
			g.Card = card
			cases = append(cases, PatternCase{scene.name + ", " + card.Name, scene.pattern,
				Record(d.Uint64(), patternSeconds*time.Second, d.interval(), g)})
		}
	}
	return cases
}
