// Package drift finds hardware that has got worse over days or months. It
// compares like with like, so that another job or another power limit is not
// taken for decay. It is pure, and a reading that is missing is NaN.
package drift

import (
	"math"
	"slices"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Point is what the rules know of one GPU at one time.
type Point struct {
	Time time.Time
	Load Load
	// The ECC errors since the driver loaded.
	Corrected, Uncorrected float64
}

// Load is the mean state of a GPU under a load that has settled.
type Load struct {
	Busy, MemoryBusy float64 // %
	Power            float64 // W
	Temperature      float64 // °C
	Clock            float64 // MHz
	// Held is the % of time for which the power limit or a setting chose the clock.
	Held float64
}

var absent = math.NaN()

// NoLoad is the load of a GPU that was idle, or between two loads.
var NoLoad = Load{absent, absent, absent, absent, absent, absent}

const (
	// Under this busy %, the driver lowers the clocks and stops the fans by choice.
	loadedFrom = 50
	// Heat lags power, so a load counts only if its last two quarters agree this well.
	settledPower       = 0.15
	settledTemperature = 2 // °C
)

// LoadOf reads the later half of the samples, since a job starts on a cool card.
func LoadOf(samples []gpu.Sample) Load {
	late := samples[len(samples)/2:]
	of := func(part []gpu.Sample, readings ...gpu.Reading) float64 {
		return mean(part, func(s *gpu.Sample) float64 { return s.Value(readings...) })
	}
	step := func(r gpu.Reading) float64 { return math.Abs(of(late[len(late)/2:], r) - of(late[:len(late)/2], r)) }
	load := Load{
		Busy: of(late, gpu.Busy), MemoryBusy: of(late, gpu.MemoryBusy), Power: of(late, gpu.Power),
		Temperature: of(late, gpu.Temperature), Clock: of(late, gpu.SMClock, gpu.GraphicsClock), Held: mean(late, held),
	}
	if !(load.Busy >= loadedFrom) || step(gpu.Power) > settledPower*load.Power || step(gpu.Temperature) > settledTemperature {
		return NoLoad
	}
	return load
}

func held(s *gpu.Sample) float64 {
	if diagnose.AtPowerLimit(s) {
		return 100
	}
	share := s.Value(gpu.EventPowerCap)
	if s.Value(gpu.EventSoftThermal) > 0 { // a driver that slows for heat may flag the cap too, far under it
		share = 0
	}
	for _, r := range []gpu.Reading{gpu.EventClockSetting, gpu.EventSyncBoost, gpu.EventDisplayClock, gpu.EventIdle} {
		if value, ok := s.Get(r); ok {
			share = max(share, value)
		}
	}
	return share
}

func mean(samples []gpu.Sample, of func(*gpu.Sample) float64) float64 {
	var sum, count float64
	for i := range samples {
		if value := of(&samples[i]); !math.IsNaN(value) {
			sum, count = sum+value, count+1
		}
	}
	return sum / count
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
