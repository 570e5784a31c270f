package diagnose_test

import (
	"maps"
	"slices"
	"strings"
	"time"

	judged "github.com/gpuwhy/gpuwhy/internal/assess"
	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
	"github.com/gpuwhy/gpuwhy/internal/testsupport/simulate"
)

// All fixtures of this package are synthetic, apart from the corpus.

type readings map[gpu.Reading]float64

// sound is a healthy 400 W card at compute-bound work.
var sound = readings{
	gpu.Busy: 99, gpu.MemoryBusy: 30, gpu.Power: 320, gpu.PowerLimit: 400, gpu.Temperature: 68,
	gpu.SMClock: 1400, gpu.MaxSMClock: 1400, gpu.MemoryUsed: 40_000 * gpu.MiB, gpu.MemoryTotal: 80_000 * gpu.MiB,
	gpu.EventPowerCap: 0, gpu.EventSoftThermal: 0,
}

var (
	resting = sound.with(readings{gpu.Busy: 0, gpu.MemoryBusy: 0, gpu.Power: 75})
	capped  = sound.with(readings{gpu.Power: 399, gpu.SMClock: 1050, gpu.EventPowerCap: 100})
	hot     = sound.with(readings{gpu.Temperature: 85, gpu.SMClock: 980, gpu.EventSoftThermal: 100})
	spin    = sound.with(readings{gpu.Busy: 100, gpu.MemoryBusy: 0, gpu.Power: 90})
)

func (r readings) with(changes readings) readings {
	changed := maps.Clone(r)
	maps.Copy(changed, changes)
	return changed
}

func (r readings) without(dropped ...gpu.Reading) readings {
	kept := maps.Clone(r)
	for _, reading := range dropped {
		delete(kept, reading)
	}
	return kept
}

func (r readings) at(offset time.Duration) gpu.Sample {
	s := gpu.Sample{Time: simulate.Start.Add(offset)}
	for reading, value := range r {
		s.Set(reading, value)
	}
	return s
}

// course gives a GPU's readings at each second.
type course func(second int) readings

func steady(r readings) course { return func(int) readings { return r } }

func turns(first readings, firstSeconds int, then readings, thenSeconds int) course {
	return func(second int) readings {
		if second%(firstSeconds+thenSeconds) < firstSeconds {
			return first
		}
		return then
	}
}

func changing(reading gpu.Reading, value func(second float64) float64) course {
	return func(second int) readings { return sound.with(readings{reading: value(float64(second))}) }
}

// logOf samples each course once a second. The GPUs are numbered from 2.
func logOf(seconds int, courses ...course) *gpu.Recording {
	recording := &gpu.Recording{}
	for i, c := range courses {
		track := gpu.Track{Device: gpu.Device{Index: 2 + i}}
		for second := range seconds {
			track.Samples = append(track.Samples, c(second).at(time.Duration(second)*time.Second))
		}
		recording.Tracks = append(recording.Tracks, track)
	}
	return recording
}

func assessAll(recording *gpu.Recording) []diagnose.Assessment {
	return judged.Recording(recording, diagnose.DefaultWindow)
}

func assess(seconds int, c course) diagnose.Assessment { return assessAll(logOf(seconds, c))[0] }

func newLive(window time.Duration) *diagnose.Judge {
	return diagnose.NewJudge(diagnose.Options{Window: window, Live: true})
}

func observe(judge *diagnose.Judge, round ...gpu.Observation) []diagnose.Assessment {
	judge.Observe(round)
	judge.TakeBookings()
	return judge.Current()
}

// follow plays a recording through a live judge, and returns the assessments of each round.
func follow(recording *gpu.Recording, window time.Duration) [][]diagnose.Assessment {
	live := newLive(window)
	rounds := make([][]diagnose.Assessment, len(recording.Tracks[0].Samples))
	for i := range rounds {
		rounds[i] = observe(live, roundOf(recording, i)...)
	}
	return rounds
}

func roundOf(recording *gpu.Recording, i int) []gpu.Observation {
	var round []gpu.Observation
	for _, track := range recording.Tracks {
		round = append(round, gpu.Observation{Device: track.Device, Sample: track.Samples[i]})
	}
	return round
}

func names(findings []diagnose.Finding) []string {
	var all []string
	for _, f := range findings {
		all = append(all, f.Name)
	}
	return all
}

func actions(a diagnose.Assessment) string {
	var all []string
	for _, advice := range a.Recommendations {
		all = slices.Concat(all, advice.Actions)
	}
	return strings.Join(all, "\n")
}

func titles(a diagnose.Assessment) []string {
	var all []string
	for _, advice := range a.Recommendations {
		all = append(all, advice.Title)
	}
	return all
}

func missing(a diagnose.Assessment) []string {
	var all []string
	for _, m := range a.Missing {
		all = append(all, m.Reading)
	}
	return all
}
