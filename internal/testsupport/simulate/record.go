package simulate

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Start is the time of every recording's first sample.
var Start = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

const longestTick = 250 * time.Millisecond

// Record runs the GPUs for the given time, and samples them at the interval.
func Record(seed uint64, length, interval time.Duration, gpus ...GPU) *gpu.Recording {
	recording := &gpu.Recording{Notes: []string{"Synthetic: made by a simulator, not recorded from a GPU."}}
	ticks := int(math.Ceil(float64(interval) / float64(longestTick)))
	tick := interval.Seconds() / float64(ticks)
	for i, g := range gpus {
		m := newMachine(g, rand.New(rand.NewPCG(seed, uint64(i))))
		track := gpu.Track{Device: gpu.Device{Index: i, Name: g.Card.Name}, Samples: make([]gpu.Sample, 0, length/interval+1)}
		for at := time.Duration(0); at < length; at += interval {
			for left := ticks - 1; left >= 0; left-- {
				m.tick(max(0, at.Seconds()-float64(left)*tick), tick)
			}
			sample := m.read()
			sample.Time = Start.Add(at)
			track.Samples = append(track.Samples, sample)
		}
		recording.Tracks = append(recording.Tracks, track)
	}
	return recording
}
